# A plain Prometheus rule file. Series are merged by job, so that a change of leader restarts no alert.
groups:
  - name: xgbjob
    rules:
      - alert: XGBJobRunFailed
        # The last outcome outlasts the start of the next run. An invalid spec has a phase, but no run.
        expr: |
          max by (namespace, name) (
            xgbjob_job_last_outcome{outcome="Failed"}
            or xgbjob_job_phase{phase="Failed"}
              unless on (namespace, name) xgbjob_job_last_outcome{outcome="NotAccepted"}
          )
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has failed, and has no retry left"
      - alert: XGBJobModelRefused
        expr: max by (namespace, name) (xgbjob_job_last_outcome{outcome="NotAccepted"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The newest model of {{ $labels.namespace }}/{{ $labels.name }} did not pass its gate"
      - alert: XGBJobModelStale
        # Long enough for monthly data that comes late. A job with no schedule is not meant to get newer.
        expr: |
          time() - max by (namespace, name) (xgbjob_model_accepted_timestamp_seconds) > 45 * 86400
          and on (namespace, name) xgbjob_job_next_run_timestamp_seconds
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has a schedule, but no new model for 45 days"
      - alert: XGBJobNeverSucceeded
        expr: |
          max by (namespace, name) (xgbjob_job_phase{phase!="Suspended"})
          unless on (namespace, name) xgbjob_model_accepted_timestamp_seconds
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has no model after six hours"
      - alert: XGBJobStuckPending
        # Sooner than the default startDeadlineSeconds, while there is time to act.
        expr: max by (namespace, name) (xgbjob_job_phase{phase="Pending"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has waited ten minutes to start"
      - alert: XGBJobOperatorAbsent
        expr: absent(xgbjob_operator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The xgbjob operator has no leader, so no run starts and no other xgbjob alert can fire
