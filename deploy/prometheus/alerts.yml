# Every worker reports the lag and the models of the whole pipeline, so those are joined with max, not sum.
groups:
  - name: skipwise
    rules:
      - alert: SkipwiseNoWorker
        expr: absent(skipwise_ready == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is ready, so no event is answered.

      # A container that stops also leaves DNS, and so has no `up` at all. Its replacement may have another address,
      # so workers are counted. Scaling in looks the same for an hour: under an autoscaler, keep only the first line.
      - alert: SkipwiseWorkerDown
        expr: >
          up{job="skipwise"} == 0
          or (count(up{job="skipwise"}) or vector(0)) < max_over_time(count(up{job="skipwise"})[1h:1m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.instance }}{{ . }} cannot be scraped: it is down, or the token is wrong.
            {{- else }}There are fewer workers than in the last hour.{{ end }}

      - alert: SkipwiseWorkerInTrouble
        expr: skipwise_trouble{cause!~"starting|joining|recovering"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot work ({{ $labels.cause }}); its log and /readyz say why."

      - alert: SkipwiseWorkerNotServing
        expr: sum without (cause) (skipwise_trouble{cause=~"starting|joining|recovering"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been starting, joining or recovering for ten minutes."

      # Loss is found at a worker's start, before any scrape has seen the counter at zero.
      - alert: SkipwiseRecordsExpired
        expr: >
          increase(skipwise_dropped_records_total{cause="expired"}[1h]) > 0
          or (skipwise_dropped_records_total{cause="expired"} > 0 and on (job, instance) time() - process_start_time_seconds < 3600)
        labels: {severity: critical}
        annotations:
          summary: Retention removed records before any worker read them; keep them longer, or add workers.

      - alert: SkipwiseForwarding
        expr: sum(rate(skipwise_forwarded_records_total[15m])) > 0.1 * sum(rate(skipwise_events_total[15m]))
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Many events arrive outside their listener's partition and take a detour; partition by murmur2.

      - alert: SkipwiseStandbyBehind
        expr: skipwise_standby_lag > 100000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The standby copies on {{ $labels.instance }} are far behind, so a failover would be slow."

      - alert: SkipwiseBehind
        expr: max by (group) (kafka_consumergroup_group_max_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is over a minute behind: add workers."

      - alert: SkipwiseStalled
        expr: >
          min_over_time(max by (group, topic, partition) (kafka_consumergroup_group_lag)[5m:30s]) > 0
          and changes(max by (group, topic, partition) (kafka_consumergroup_group_offset)[5m:30s]) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topic }} partition {{ $labels.partition }} has records waiting and does not move."

      - alert: SkipwiseSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(skipwise_latency_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one event in a hundred waits over a second for its answer.

      - alert: SkipwiseDeadLetters
        expr: sum(rate(skipwise_dead_letters_total[5m])) > 0.01 * sum(rate(skipwise_events_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of records are refused; `skipwise dead-letters` says why.

      - alert: SkipwiseModelRefused
        expr: max(skipwise_model_refused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last batch run was refused and the old parameters kept; `skipwise models list` says why.

      - alert: SkipwiseAttentionFlat
        expr: max(skipwise_model_attention_after_20) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last model has everybody listening, even after 20 untouched plays. Plays are not weighted.

      - alert: SkipwiseModelPinned
        expr: max(skipwise_model_pinned) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A model has been pinned for an hour, so nothing is learnt; `skipwise models resume` lifts the pin.

      - alert: SkipwiseModelStale
        expr: changes(max(skipwise_model)[2d:1h]) == 0 and sum(increase(skipwise_events_total[1d] offset 2d)) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Events came, but the model has not changed for two days; is one pinned?
