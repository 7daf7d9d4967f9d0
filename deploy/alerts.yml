# Prometheus rules for `viewtide run`. docs/operations.md says what to do about each.
# Every worker reports the gauges of every view, so the rules take them by view.
groups:
  - name: viewtide
    rules:
      - alert: ViewtideDown
        expr: absent(viewtide_state)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No Viewtide worker is being scraped.

      - alert: ViewtideViewStale
        expr: >
          max by (view) (viewtide_lag_seconds > viewtide_max_lag_seconds)
          unless on (view) viewtide_state{state="paused"} == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.view }} is {{ $value | humanizeDuration }} behind."

      - alert: ViewtideViewFailing
        expr: max by (view) (viewtide_state{state="failed"}) == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.view }} keeps failing; `viewtide status` has the error."

      - alert: ViewtideViewBlocked
        expr: max by (view) (viewtide_state{state="blocked"}) == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.view }} would lose rows, and waits for a person."

      - alert: ViewtideOplogHeadroomLow
        expr: >
          min by (view) (viewtide_oplog_headroom_seconds < 3600 and viewtide_oplog_headroom_seconds < viewtide_lag_seconds)
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "The oplog is about to lose the checkpoint of {{ $labels.view }}."

      - alert: ViewtideQuarantine
        expr: max by (view) (viewtide_quarantined) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.view }} leaves out {{ $value }} documents or rows."

      - alert: ViewtideDrift
        expr: sum by (view) (increase(viewtide_drift_rows_total[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: "A reconciliation found and mended wrong rows in {{ $labels.view }}."

      - alert: ViewtideRescanning
        expr: sum by (view, cause) (increase(viewtide_rescans_total{cause!="requested"}[6h])) > 3
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.view }} keeps being rescanned ({{ $labels.cause }})."
