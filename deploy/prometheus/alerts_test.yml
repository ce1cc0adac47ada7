# For `promtool test rules`: each alert is quiet while all is well, and then fires.
rule_files: [alerts.yml]
# Scrapes come at the default interval. As in life, evaluations do not fall on them.
evaluation_interval: 47s
tests:
  - interval: 1m
    input_series:
      - series: 'wayfix_model_info{site="depot",version="1"}'
        values: 1x10 stale
    alert_rule_test:
      - { alertname: WayfixUnavailable, eval_time: 9m }
      - alertname: WayfixUnavailable
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: No running worker has a model.
              runbook: docs/runbook.md#wayfixunavailable

  - interval: 1m
    input_series:
      - series: 'wayfix_consumer_lag_records{instance="a",partition="0"}'
        values: 5x30
      - series: 'wayfix_scans_total{site="depot",outcome="located",instance="a"}'
        values: 0+60x10 600x20
    alert_rule_test:
      - { alertname: WayfixConsumerStalled, eval_time: 10m }
      - alertname: WayfixConsumerStalled
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: page, instance: a }
            exp_annotations:
              summary: a has scans waiting, and is answering none.
              runbook: docs/runbook.md#wayfixconsumerstalled

  - interval: 1m
    input_series:
      - series: 'wayfix_dependency_errors_total{operation="kafka_fetch",instance="a"}'
        values: 0 9 9x9 9+30x20
    alert_rule_test:
      - { alertname: WayfixKafkaUnreachable, eval_time: 10m }
      - alertname: WayfixKafkaUnreachable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: page, instance: a }
            exp_annotations:
              summary: a cannot reach Kafka.
              runbook: docs/runbook.md#wayfixkafkaunreachable

  - interval: 1m
    input_series:
      - series: 'wayfix_scan_latency_seconds_bucket{le="1.0"}'
        values: 0+600x15 9000+500x30
      - series: 'wayfix_scan_latency_seconds_bucket{le="2.5"}'
        values: 0+600x46
      - series: 'wayfix_scan_latency_seconds_bucket{le="+Inf"}'
        values: 0+600x46
      - series: 'wayfix_scan_latency_seconds_count'
        values: 0+600x46
    alert_rule_test:
      - { alertname: WayfixLatencyHigh, eval_time: 15m }
      - alertname: WayfixLatencyHigh
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: One scan in a hundred waits over a second for its position.
              runbook: docs/runbook.md#wayfixlatencyhigh

  - interval: 1m
    input_series:
      - series: 'wayfix_scans_total{site="depot",outcome="located",instance="a"}'
        values: 0+600x46
      - series: 'wayfix_scans_total{site="depot",outcome="failed",instance="a"}'
        values: 0+1x15 15+30x30
      - series: 'wayfix_scans_total{site="quiet",outcome="failed",instance="a"}'
        values: 0+1x46
    alert_rule_test:
      - { alertname: WayfixErrorRatioHigh, eval_time: 15m }
      - alertname: WayfixErrorRatioHigh
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: page, site: depot }
            exp_annotations:
              summary: The model fails on over 1% of the scans of site depot.
              runbook: docs/runbook.md#wayfixerrorratiohigh

  - interval: 1m
    input_series:
      - series: 'wayfix_model_loads_total{site="depot",outcome="success"}'
        values: 0 1x40
      - series: 'wayfix_model_loads_total{site="depot",outcome="failure"}'
        values: 0+2x40
    alert_rule_test:
      - { alertname: WayfixModelLoadFailing, eval_time: 10m }
      - alertname: WayfixModelLoadFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: ticket, site: depot }
            exp_annotations:
              summary: Workers refuse a version of site depot.
              runbook: docs/runbook.md#wayfixmodelloadfailing

  - interval: 1m
    input_series:
      - series: 'wayfix_scans_total{site="depot",outcome="located",instance="a"}'
        values: 0+600x101
      - series: 'wayfix_scans_total{site="depot",outcome="no_fix",instance="a"}'
        values: 0+30x40 1200+300x60
      - series: 'wayfix_scans_total{site="quiet",outcome="no_fix",instance="a"}'
        values: 0+1x101
    alert_rule_test:
      - { alertname: WayfixNoFixRatioHigh, eval_time: 40m }
      - alertname: WayfixNoFixRatioHigh
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: ticket, site: depot }
            exp_annotations:
              summary: Over 20% of the scans of site depot get no fix.
              runbook: docs/runbook.md#wayfixnofixratiohigh

  - interval: 1m
    input_series:
      - series: 'wayfix_scans_total{site="depot",outcome="located",instance="a"}'
        values: 0+60x20 1200x60
      - series: 'wayfix_scans_total{site="busy",outcome="located",instance="a"}'
        values: 0+60x81
      - series: 'wayfix_scans_total{site="unused",outcome="located",instance="a"}'
        values: 0x81
    alert_rule_test:
      - { alertname: WayfixSiteSilent, eval_time: 40m }
      - alertname: WayfixSiteSilent
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: ticket, site: depot }
            exp_annotations:
              summary: Site depot has sent no scan for 30 minutes.
              runbook: docs/runbook.md#wayfixsitesilent

  - interval: 1m
    input_series:
      - series: 'wayfix_api_connected{instance="a",server="mqtt"}'
        values: 1x5 0 1x5 0x10
    alert_rule_test:
      - { alertname: WayfixApiDisconnected, eval_time: 11m }
      - alertname: WayfixApiDisconnected
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: page, instance: a, server: mqtt }
            exp_annotations:
              summary: The API at a cannot use mqtt.
              runbook: docs/runbook.md#wayfixapidisconnected

  - interval: 1m
    input_series:
      - series: 'wayfix_recorder_delay_seconds{instance="a"}'
        values: 1x5 90 1x5 90x10 1x5 stale
    alert_rule_test:
      - { alertname: WayfixRecorderBehind, eval_time: 11m }
      - alertname: WayfixRecorderBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: page, instance: a }
            exp_annotations: &behind
              summary: Positions are not being recorded in time.
              runbook: docs/runbook.md#wayfixrecorderbehind
      - alertname: WayfixRecorderBehind
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: *behind

  - interval: 1m
    input_series:
      - series: 'wayfix_recorder_undelivered_events{output="kafka"}'
        values: 0 3x10 0 3x10 0 3x10 0 3x10
      - series: 'wayfix_recorder_undelivered_events{output="mqtt"}'
        values: 0+1x45
    alert_rule_test:
      - alertname: WayfixEventsUndelivered
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket, output: mqtt }
            exp_annotations:
              summary: Events are waiting for mqtt.
              runbook: docs/runbook.md#wayfixeventsundelivered
