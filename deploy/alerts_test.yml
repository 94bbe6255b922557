# promtool test rules deploy/alerts_test.yml
# Each case lists every alert that fires, so it also shows that the others stay quiet. A series has a value a minute.
rule_files: [alerts.yml]

tests:
  - name: a busy, healthy fleet
    interval: 1m
    input_series:
      - {series: 'taskbrief_serving{instance="a"}', values: 1x40}
      - {series: 'taskbrief_serving{instance="b"}', values: 1x27 0 0 0 1x9} # a short outage
      - {series: taskbrief_retries_total, values: 0x26 1x13} # a single retry
      - {series: taskbrief_backlog, values: 90000-2000x40} # a bulk load that drains
      - {series: 'taskbrief_task_latency_seconds_bucket{le="0.512"}', values: 0+999x40}
      - {series: 'taskbrief_task_latency_seconds_bucket{le="2.048"}', values: 0+1000x40}
      - {series: 'taskbrief_task_latency_seconds_bucket{le="+Inf"}', values: 0+1000x40}
      - {series: taskbrief_ready_total, values: 0+1000x40}
      - {series: taskbrief_degraded_total, values: 0+5x40}
      - {series: 'taskbrief_queue_oldest_seconds{queue="coder",shard="1/2"}', values: 600x40}
      - {series: 'taskbrief_queue_tasks{queue="coder",shard="1/2",state="running"}', values: 0x40}
      - {series: 'taskbrief_queue_tasks{queue="coder",shard="2/2",state="running"}', values: 3x40} # busy in another shard
      - {series: 'taskbrief_queue_oldest_seconds{queue="idle",shard="1/2"}', values: 0x40}
      - {series: 'taskbrief_queue_tasks{queue="idle",shard="1/2",state="running"}', values: 0x40}
      - {series: 'taskbrief_queue_outcomes_total{queue="coder",outcome="claimed"}', values: 0+10x40}
      - {series: 'taskbrief_queue_outcomes_total{queue="coder",outcome="failed"}', values: 0+1x40}
      - {series: 'taskbrief_queue_outcomes_total{queue="coder",outcome="cancelled"}', values: 0+5x40}
      - {series: 'taskbrief_queue_outcomes_total{queue="coder",outcome="expired"}', values: 4x20 0x19} # a restart
      - {series: 'taskbrief_rejected_total{code="missing_field"}', values: 7x40}
      - {series: 'taskbrief_queries_total{status="404"}', values: 0+9x40}
      - {series: taskbrief_damaged_pieces, values: 0x40}
    promql_expr_test:
      - {expr: &firing 'max without (alertstate, severity) (ALERTS{alertstate="firing"})', eval_time: 31m, exp_samples: []}
      - {expr: *firing, eval_time: 40m, exp_samples: []}

  - name: the workers are gone
    interval: 1m
    input_series:
      - {series: 'taskbrief_serving{instance="a"}', values: 1x9 stale}
      - {series: 'taskbrief_serving{instance="b"}', values: 1x9 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="TaskbriefNoWorkerServes"}', value: 1}
          - {labels: '{alertname="TaskbriefWorkerNotServing",instance="b"}', value: 1}

  - name: a worker in trouble
    interval: 1m
    input_series:
      - {series: taskbrief_serving, values: 1x20}
      - {series: 'taskbrief_retries_total{instance="a"}', values: 0+3x20}
      - {series: taskbrief_backlog, values: 500+100x20}
      - {series: 'taskbrief_task_latency_seconds_bucket{le="1.024"}', values: 0+90x20}
      - {series: 'taskbrief_task_latency_seconds_bucket{le="2.048"}', values: 0+100x20}
      - {series: 'taskbrief_task_latency_seconds_bucket{le="+Inf"}', values: 0+100x20}
      - {series: taskbrief_ready_total, values: 0+100x20}
      - {series: taskbrief_degraded_total, values: 0+2x20}
      - {series: 'taskbrief_rejected_total{code="missing_field"}', values: 0x9 1x10} # only one
      - {series: 'taskbrief_queries_total{status="503"}', values: 0+1x20}
      - {series: 'taskbrief_damaged_pieces{instance="a"}', values: 0x18 1x1}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TaskbriefAnswersNotStored",instance="a"}', value: 1}
          - {labels: '{alertname="TaskbriefBacklogGrows"}', value: 1}
          - {labels: '{alertname="TaskbriefBriefsSlow"}', value: 1}
          - {labels: '{alertname="TaskbriefBriefsDegraded"}', value: 1}
          - {labels: '{alertname="TaskbriefInputsRejected",code="missing_field"}', value: 1}
          - {labels: '{alertname="TaskbriefQueriesFail",status="503"}', value: 1}
          - {labels: '{alertname="TaskbriefEventsLost",instance="a"}', value: 1}

  - name: agents in trouble
    interval: 1m
    input_series:
      - {series: taskbrief_serving, values: 1x40}
      - {series: 'taskbrief_queue_oldest_seconds{queue="dead",instance="a"}', values: 0x25 60+60x14}
      - {series: 'taskbrief_queue_oldest_seconds{queue="dead",instance="b"}', values: 0x25 60+60x14}
      - {series: 'taskbrief_queue_tasks{queue="dead",state="running"}', values: 1x25 0x14}
      - {series: 'taskbrief_queue_tasks{queue="dead",state="ready"}', values: 9x40}
      - {series: 'taskbrief_queue_outcomes_total{queue="dead",outcome="expired"}', values: 0x28 1x11}
      - {series: 'taskbrief_queue_oldest_seconds{queue="slow"}', values: 0+60x40}
      - {series: 'taskbrief_queue_tasks{queue="slow",state="running"}', values: 1x40}
      - {series: 'taskbrief_queue_outcomes_total{queue="flaky",outcome="claimed",instance="a"}', values: 0+10x40}
      - {series: 'taskbrief_queue_outcomes_total{queue="flaky",outcome="failed",instance="b"}', values: 0+3x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="TaskbriefQueueHasNoAgent",queue="dead"}', value: 1}
          - {labels: '{alertname="TaskbriefLeasesEnd",queue="dead"}', value: 1}
          - {labels: '{alertname="TaskbriefTasksUnclaimed",queue="slow"}', value: 1}
          - {labels: '{alertname="TaskbriefTasksFail",queue="flaky"}', value: 1}
