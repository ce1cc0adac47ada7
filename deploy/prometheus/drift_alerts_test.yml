# As alerts_test.yml, for the alerts that take hours or days, and so are evaluated less often.
rule_files: [alerts.yml]
evaluation_interval: 10m
tests:
  - interval: 1m
    input_series:
      # Half of its readings are unknown, since access points were replaced. One worker is idle.
      - series: 'wayfix_drift_ratio{site="depot",change="vanished",instance="a"}'
        values: 0.05x60 0.4x120
      - series: 'wayfix_scans_total{site="depot",outcome="located",instance="a"}'
        values: 0+5x181
      - series: 'wayfix_drift_ratio{site="depot",change="vanished",instance="b"}'
        values: 0x181
      - series: 'wayfix_scans_total{site="depot",outcome="located",instance="b"}'
        values: 0x181
      # Most of its readings are passers-by's, and the power is off for half an hour.
      - series: 'wayfix_drift_ratio{site="mall",change="vanished",instance="a"}'
        values: 0.05x20 0.9x30 0.05x130
      - series: 'wayfix_scans_total{site="mall",outcome="located",instance="a"}'
        values: 0+60x181
      - series: 'wayfix_known_access_points_ratio_sum{site="mall",instance="a"}'
        values: 0+20x181
      - series: 'wayfix_known_access_points_ratio_count{site="mall",instance="a"}'
        values: 0+60x181
      - series: 'wayfix_drift_ratio{site="annex",change="unrecognised",instance="a"}'
        values: 0x60 1x120
      - series: 'wayfix_scans_total{site="annex",outcome="no_fix",instance="a"}'
        values: 0+5x181
      - series: 'wayfix_drift_ratio{site="lab",change="anchors",instance="a"}'
        values: 0x60 0.1x120
      - series: 'wayfix_scans_total{site="lab",outcome="located",instance="a"}'
        values: 0+5x181
    alert_rule_test:
      - { alertname: WayfixSiteChanged, eval_time: 50m }
      - { alertname: WayfixSiteChanged, eval_time: 110m }
      - alertname: WayfixSiteChanged
        eval_time: 130m
        exp_alerts:
          - exp_labels: { severity: ticket, site: depot }
            exp_annotations:
              summary: The access points of site depot are no longer those that its model knows.
              runbook: docs/runbook.md#wayfixsitechanged
          - exp_labels: { severity: ticket, site: annex }
            exp_annotations:
              summary: The access points of site annex are no longer those that its model knows.
              runbook: docs/runbook.md#wayfixsitechanged
          - exp_labels: { severity: ticket, site: lab }
            exp_annotations:
              summary: The access points of site lab are no longer those that its model knows.
              runbook: docs/runbook.md#wayfixsitechanged

  - interval: 1h
    input_series:
      # Its mean error goes from 2 m to 4 m, within the radius.
      - series: 'wayfix_fixed_tag_error_meters_sum{site="depot"}'
        values: 0+120x30 3840+240x10
      - series: 'wayfix_fixed_tag_error_meters_count{site="depot"}'
        values: 0+60x41
      - series: 'wayfix_fixed_tag_scans_total{site="depot",outcome="within_radius"}'
        values: 0+60x41
      # From 0.2 m to 0.5 m, which is no matter.
      - series: 'wayfix_fixed_tag_error_meters_sum{site="lab"}'
        values: 0+12x30 390+30x10
      - series: 'wayfix_fixed_tag_error_meters_count{site="lab"}'
        values: 0+60x41
      - series: 'wayfix_fixed_tag_scans_total{site="lab",outcome="within_radius"}'
        values: 0+54x41
      - series: 'wayfix_fixed_tag_scans_total{site="lab",outcome="outside_radius"}'
        values: 0+6x41
      # Zones alone.
      - series: 'wayfix_fixed_tag_scans_total{site="home",outcome="right_zone"}'
        values: 0+60x30 1800x10
      - series: 'wayfix_fixed_tag_scans_total{site="home",outcome="wrong_zone"}'
        values: 0x30 60+60x10
    alert_rule_test:
      - { alertname: WayfixFixedTagErrorHigh, eval_time: 30h }
      - alertname: WayfixFixedTagErrorHigh
        eval_time: 37h
        exp_alerts:
          - exp_labels: { severity: ticket, site: depot }
            exp_annotations:
              summary: The fixed tags of site depot are placed badly.
              runbook: docs/runbook.md#wayfixfixedtagerrorhigh
          - exp_labels: { severity: ticket, site: home }
            exp_annotations:
              summary: The fixed tags of site home are placed badly.
              runbook: docs/runbook.md#wayfixfixedtagerrorhigh
