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
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SkipwiseNoWorker"}', value: 1}
          - {labels: '{alertname="SkipwiseWorkerDown"}', value: 1}
          - {labels: '{alertname="SkipwiseBehind"}', value: 1}
          - {labels: '{alertname="SkipwiseStalled"}', value: 1}
          - {labels: '{alertname="SkipwiseSlow"}', value: 1}
          - {labels: '{alertname="SkipwiseDeadLetters"}', value: 1}
          - {labels: '{alertname="SkipwiseModelRefused"}', value: 1}

  - name: a model a day for two days, then no more
    interval: 5m
    input_series:
      - {series: skipwise_events_total, values: 0+900x1300}
      - {series: skipwise_model, values: 1+0x287 2+0x287 3+0x724}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="SkipwiseModelStale"}', eval_time: 71h, exp_samples: []}
      - expr: count(ALERTS{alertname="SkipwiseModelStale", alertstate="firing"})
        eval_time: 100h
        exp_samples: [{labels: "{}", value: 1}]
