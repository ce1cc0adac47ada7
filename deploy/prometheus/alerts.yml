# Thresholds are starting values. Each ratio has a floor of traffic, below which it means little.
# A rate needs two samples, so no window is under three of Prometheus's default one-minute scrapes.
groups:
  - name: wayfix
    rules:
      - alert: WayfixUnavailable
        expr: absent(wayfix_model_info)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No running worker has a model.
          runbook: docs/runbook.md#wayfixunavailable

      - alert: WayfixConsumerStalled
        expr: |
          sum by (instance) (wayfix_consumer_lag_records) > 0
          and sum by (instance) (rate(wayfix_scans_total[3m])) == 0
        for: 3m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} has scans waiting, and is answering none."
          runbook: docs/runbook.md#wayfixconsumerstalled

      - alert: WayfixKafkaUnreachable
        expr: sum by (instance) (rate(wayfix_dependency_errors_total{operation="kafka_fetch"}[3m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka."
          runbook: docs/runbook.md#wayfixkafkaunreachable

      - alert: WayfixApiDisconnected
        expr: wayfix_api_connected == 0
        for: 3m
        labels: { severity: page }
        annotations:
          summary: "The API at {{ $labels.instance }} cannot use {{ $labels.server }}."
          runbook: docs/runbook.md#wayfixapidisconnected

      - alert: WayfixRecorderBehind
        expr: |
          wayfix_recorder_delay_seconds > 60
          or (absent(wayfix_recorder_delay_seconds) and on () count(last_over_time(wayfix_recorder_delay_seconds[1d])))
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Positions are not being recorded in time.
          runbook: docs/runbook.md#wayfixrecorderbehind

      - alert: WayfixEventsUndelivered
        expr: min_over_time(wayfix_recorder_undelivered_events[15m]) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "Events are waiting for {{ $labels.output }}."
          runbook: docs/runbook.md#wayfixeventsundelivered

      - alert: WayfixLatencyHigh
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(wayfix_scan_latency_seconds_bucket[5m]))) > 1
          and on () sum(rate(wayfix_scan_latency_seconds_count[5m])) > 1
        for: 10m
        labels: { severity: page }
        annotations:
          summary: One scan in a hundred waits over a second for its position.
          runbook: docs/runbook.md#wayfixlatencyhigh

      - alert: WayfixErrorRatioHigh
        expr: |
          sum by (site) (rate(wayfix_scans_total{outcome="failed"}[5m]))
            / sum by (site) (rate(wayfix_scans_total[5m])) > 0.01
          and sum by (site) (rate(wayfix_scans_total[5m])) > 0.1
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "The model fails on over 1% of the scans of site {{ $labels.site }}."
          runbook: docs/runbook.md#wayfixerrorratiohigh

      - alert: WayfixModelLoadFailing
        expr: |
          sum by (site) (increase(wayfix_model_loads_total{outcome="failure"}[15m])) > 0
          unless sum by (site) (increase(wayfix_model_loads_total{outcome="success"}[15m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: "Workers refuse a version of site {{ $labels.site }}."
          runbook: docs/runbook.md#wayfixmodelloadfailing

      - alert: WayfixNoFixRatioHigh
        expr: |
          sum by (site) (rate(wayfix_scans_total{outcome="no_fix"}[10m]))
            / sum by (site) (rate(wayfix_scans_total[10m])) > 0.2
          and sum by (site) (rate(wayfix_scans_total[10m])) > 0.1
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "Over 20% of the scans of site {{ $labels.site }} get no fix."
          runbook: docs/runbook.md#wayfixnofixratiohigh

      # Unknown readings are no part of this: every site has some, and they do no harm.
      - alert: WayfixSiteChanged
        expr: |
          avg by (site) (wayfix_drift_ratio{change="vanished"}
            and on (instance, site) increase(wayfix_scans_total[1d]) > 100) > 0.2
          or avg by (site) (wayfix_drift_ratio{change="unrecognised"}
            and on (instance, site) increase(wayfix_scans_total[1d]) > 100) > 0.5
          or avg by (site) (wayfix_drift_ratio{change="anchors"}
            and on (instance, site) increase(wayfix_scans_total[1d]) > 100) > 0
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: "The access points of site {{ $labels.site }} are no longer those that its model knows."
          runbook: docs/runbook.md#wayfixsitechanged

      # Most answers miss, or the mean error is half as large again as last week's, and 1 m more.
      - alert: WayfixFixedTagErrorHigh
        expr: |
          (
            sum by (site) (rate(wayfix_fixed_tag_scans_total{outcome!~"within_radius|right_zone"}[6h]))
              / sum by (site) (rate(wayfix_fixed_tag_scans_total[6h])) > 0.5
            or
            sum by (site) (rate(wayfix_fixed_tag_error_meters_sum[6h]))
              / sum by (site) (rate(wayfix_fixed_tag_error_meters_count[6h]))
              > 1.5 * sum by (site) (rate(wayfix_fixed_tag_error_meters_sum[7d] offset 1d))
              / sum by (site) (rate(wayfix_fixed_tag_error_meters_count[7d] offset 1d))
              > 1 + sum by (site) (rate(wayfix_fixed_tag_error_meters_sum[7d] offset 1d))
              / sum by (site) (rate(wayfix_fixed_tag_error_meters_count[7d] offset 1d))
          )
          and sum by (site) (increase(wayfix_fixed_tag_scans_total[6h])) > 20
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: "The fixed tags of site {{ $labels.site }} are placed badly."
          runbook: docs/runbook.md#wayfixfixedtagerrorhigh

      - alert: WayfixSiteSilent
        expr: |
          sum by (site) (increase(wayfix_scans_total{site!=""}[1d])) > 0
          unless sum by (site) (increase(wayfix_scans_total[30m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: "Site {{ $labels.site }} has sent no scan for 30 minutes."
          runbook: docs/runbook.md#wayfixsitesilent
