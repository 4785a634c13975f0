# promtool test rules alerts.test.yml: a healthy pipeline raises nothing, and each fault raises its own alert.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: healthy, with one idle partition
    interval: 1m
    input_series:
      - {series: skipwise_ready, values: 1+0x30}
      - {series: 'up{job="skipwise"}', values: 1+0x30}
      - {series: 'kafka_consumergroup_group_max_lag_seconds{group="g"}', values: 2+0x30}
      - {series: 'kafka_consumergroup_group_lag{partition="0"}', values: 50+0x30}
      - {series: 'kafka_consumergroup_group_offset{partition="0"}', values: 0+900x30}
      - {series: 'kafka_consumergroup_group_lag{partition="1"}', values: 0+0x30}
      - {series: 'kafka_consumergroup_group_offset{partition="1"}', values: 7+0x30}
      - {series: 'skipwise_latency_seconds_bucket{le="0.1"}', values: 0+900x30}
      - {series: 'skipwise_latency_seconds_bucket{le="+Inf"}', values: 0+900x30}
      - {series: skipwise_events_total, values: 0+900x30}
      - {series: skipwise_dead_letters_total, values: 0+1x30}
      - {series: skipwise_model, values: 3+0x30}
      - {series: skipwise_model_refused, values: 0+0x30}
      - {series: skipwise_model_attention_after_20, values: 0.2+0x30}
      - {series: 'skipwise_trouble{cause="kafka"}', values: 0+0x30}
      - {series: 'skipwise_trouble{cause="joining"}', values: 0+0x20 1+0x4 0+0x4}
      - {series: 'skipwise_dropped_records_total{cause="expired"}', values: 0+0x30}
      - {series: 'skipwise_dropped_records_total{cause="repeated"}', values: 0+50x30}
      - {series: process_start_time_seconds, values: 0+0x30}
      - {series: skipwise_forwarded_records_total, values: 0+1x30}
      - {series: skipwise_standby_lag, values: 40+0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: everything wrong
    interval: 1m
    input_series:
      - {series: skipwise_ready, values: 0+0x30}
      - {series: 'up{job="skipwise"}', values: 0+0x30}
      - {series: 'kafka_consumergroup_group_max_lag_seconds{group="g"}', values: 0+60x30}
      - {series: 'kafka_consumergroup_group_lag{partition="0"}', values: 1+50x30}
      - {series: 'kafka_consumergroup_group_offset{partition="0"}', values: 7+0x30}
      - {series: 'skipwise_latency_seconds_bucket{le="1"}', values: 0+800x30}
      - {series: 'skipwise_latency_seconds_bucket{le="5"}', values: 0+900x30}
      - {series: 'skipwise_latency_seconds_bucket{le="+Inf"}', values: 0+900x30}
      - {series: skipwise_events_total, values: 0+900x30}
      - {series: skipwise_dead_letters_total, values: 0+20x30}
      - {series: skipwise_model_refused, values: 1+0x30}
      - {series: skipwise_model_attention_after_20, values: 0.99+0x30}
      - {series: 'skipwise_trouble{cause="kafka"}', values: 1+0x30}
      - {series: 'skipwise_trouble{cause="joining"}', values: 1+0x24 0+0x5}
      - {series: 'skipwise_trouble{cause="recovering"}', values: 0+0x24 1+0x5}
      - {series: 'skipwise_dropped_records_total{cause="expired"}', values: 301+0x30}
      - {series: process_start_time_seconds, values: 0+0x30}
      - {series: skipwise_forwarded_records_total, values: 0+400x32}
      - {series: skipwise_standby_lag, values: 900000+0x32}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 32m
        exp_samples:
          - {labels: '{alertname="SkipwiseWorkerInTrouble"}', value: 1}
          - {labels: '{alertname="SkipwiseWorkerNotServing"}', value: 1}
          - {labels: '{alertname="SkipwiseRecordsExpired"}', value: 1}
          - {labels: '{alertname="SkipwiseForwarding"}', value: 1}
          - {labels: '{alertname="SkipwiseStandbyBehind"}', value: 1}
          - {labels: '{alertname="SkipwiseNoWorker"}', value: 1}
          - {labels: '{alertname="SkipwiseWorkerDown"}', value: 1}
          - {labels: '{alertname="SkipwiseBehind"}', value: 1}
          - {labels: '{alertname="SkipwiseStalled"}', value: 1}
          - {labels: '{alertname="SkipwiseSlow"}', value: 1}
          - {labels: '{alertname="SkipwiseDeadLetters"}', value: 1}
          - {labels: '{alertname="SkipwiseModelRefused"}', value: 1}
          - {labels: '{alertname="SkipwiseAttentionFlat"}', value: 1}

  - name: a container leaves DNS, and much later another takes its place at a new address
    interval: 1m
    input_series:
      - {series: 'up{job="skipwise", instance="a"}', values: 1+0x40}
      - {series: 'up{job="skipwise", instance="b"}', values: 1+0x10 stale}
      - {series: 'up{job="skipwise", instance="c"}', values: _x30 1+0x10}
    alert_rule_test:
      - {alertname: SkipwiseWorkerDown, eval_time: 10m}
      - alertname: SkipwiseWorkerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: There are fewer workers than in the last hour.}
      - {alertname: SkipwiseWorkerDown, eval_time: 35m}
