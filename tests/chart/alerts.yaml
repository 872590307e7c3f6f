# For `promtool test rules`. Each alert is shown to fire for the job that deserves it, and for no other.
rule_files: [../../charts/xgbjob/files/alerts.yaml]
tests:
  - name: failures and refusals
    interval: 1m
    input_series:
      - {series: 'xgbjob_job_phase{namespace="ml", name="invalid", phase="Failed"}', values: 1x5}
      - {series: 'xgbjob_job_phase{namespace="ml", name="trying-again", phase="Running"}', values: 1x5}
      - {series: 'xgbjob_job_last_outcome{namespace="ml", name="trying-again", outcome="Failed"}', values: 1x5}
      - {series: 'xgbjob_job_phase{namespace="ml", name="worse", phase="Failed"}', values: 1x5}
      - {series: 'xgbjob_job_last_outcome{namespace="ml", name="worse", outcome="NotAccepted"}', values: 1x5}
      - {series: 'xgbjob_job_last_outcome{namespace="ml", name="edited", outcome="Superseded"}', values: 1x5}
    alert_rule_test:
      - alertname: XGBJobRunFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {namespace: ml, name: invalid, severity: warning}
            exp_annotations: {summary: "ml/invalid has failed, and has no retry left"}
          - exp_labels: {namespace: ml, name: trying-again, severity: warning}
            exp_annotations: {summary: "ml/trying-again has failed, and has no retry left"}
      - alertname: XGBJobModelRefused
        eval_time: 2m
        exp_alerts:
          - exp_labels: {namespace: ml, name: worse, severity: warning}
            exp_annotations: {summary: The newest model of ml/worse did not pass its gate}

  - name: only a scheduled job goes stale
    interval: 1m
    input_series:
      # The clock starts at 0, so these are 46 and 44 days old.
      - {series: 'xgbjob_model_accepted_timestamp_seconds{namespace="ml", name="old"}', values: -3974400+0x20}
      - {series: 'xgbjob_model_accepted_timestamp_seconds{namespace="ml", name="one-off"}', values: -3974400+0x20}
      - {series: 'xgbjob_model_accepted_timestamp_seconds{namespace="ml", name="recent"}', values: -3801600+0x20}
      - {series: 'xgbjob_job_next_run_timestamp_seconds{namespace="ml", name="old"}', values: 9000x20}
      - {series: 'xgbjob_job_next_run_timestamp_seconds{namespace="ml", name="recent"}', values: 9000x20}
    alert_rule_test:
      - alertname: XGBJobModelStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: {namespace: ml, name: old, severity: warning}
            exp_annotations: {summary: "ml/old has a schedule, but no new model for 45 days"}

  - name: never succeeded, through changes of phase
    interval: 1m
    input_series:
      - {series: 'xgbjob_job_phase{namespace="ml", name="new", phase="Running"}', values: 1x99 stale}
      - {series: 'xgbjob_job_phase{namespace="ml", name="new", phase="Failed"}', values: _x100 1x300}
      - {series: 'xgbjob_job_phase{namespace="ml", name="parked", phase="Suspended"}', values: 1x400}
      - {series: 'xgbjob_job_phase{namespace="ml", name="served", phase="Failed"}', values: 1x400}
      - {series: 'xgbjob_model_accepted_timestamp_seconds{namespace="ml", name="served"}', values: 1x400}
    alert_rule_test:
      - {alertname: XGBJobNeverSucceeded, eval_time: 5h, exp_alerts: []}
      - alertname: XGBJobNeverSucceeded
        eval_time: 6h1m
        exp_alerts:
          - exp_labels: {namespace: ml, name: new, severity: warning}
            exp_annotations: {summary: ml/new has no model after six hours}

  - name: stuck pending, through a change of leader
    interval: 1m
    input_series:
      - {series: 'xgbjob_job_phase{namespace="ml", name="stuck", phase="Pending", pod="a"}', values: 1x5 stale}
      - {series: 'xgbjob_job_phase{namespace="ml", name="stuck", phase="Pending", pod="b"}', values: _x6 1x9}
      - {series: 'xgbjob_job_phase{namespace="ml", name="slow", phase="Pending", pod="b"}', values: 1x8 stale}
    alert_rule_test:
      - alertname: XGBJobStuckPending
        eval_time: 11m
        exp_alerts:
          - exp_labels: {namespace: ml, name: stuck, severity: warning}
            exp_annotations: {summary: ml/stuck has waited ten minutes to start}

  - name: a standby alone is no operator
    interval: 1m
    input_series:
      - {series: 'xgbjob_operator_leader{pod="a"}', values: 1x9 stale}
      - {series: 'xgbjob_operator_leader{pod="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: XGBJobOperatorAbsent, eval_time: 12m, exp_alerts: []}
      - alertname: XGBJobOperatorAbsent
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The xgbjob operator has no leader, so no run starts and no other xgbjob alert can fire"}
