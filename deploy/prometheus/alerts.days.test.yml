# As alerts.test.yml, for what takes days to show.
rule_files: [alerts.yml]
evaluation_interval: 1h

tests:
  - name: a model a day for two days, then no more
    interval: 5m
    input_series:
      - {series: skipwise_events_total, values: 0+900x1300}
      - {series: skipwise_model, values: 1+0x287 2+0x287 3+0x724}
      - {series: skipwise_model_pinned, values: 0+0x600 1+0x700}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="SkipwiseModelPinned"}', eval_time: 49h, exp_samples: []}
      - expr: count(ALERTS{alertname="SkipwiseModelPinned", alertstate="firing"})
        eval_time: 53h
        exp_samples: [{labels: "{}", value: 1}]
      - {expr: 'ALERTS{alertname="SkipwiseModelStale"}', eval_time: 71h, exp_samples: []}
      - expr: count(ALERTS{alertname="SkipwiseModelStale", alertstate="firing"})
        eval_time: 100h
        exp_samples: [{labels: "{}", value: 1}]
