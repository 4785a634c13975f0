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

      - alert: SkipwiseWorkerDown
        expr: up{job="skipwise"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: it is down, or the token is wrong."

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

      - alert: SkipwiseModelStale
        expr: changes(max(skipwise_model)[2d:1h]) == 0 and sum(increase(skipwise_events_total[1d] offset 2d)) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Events came, but the model has not changed for two days; is one pinned?
