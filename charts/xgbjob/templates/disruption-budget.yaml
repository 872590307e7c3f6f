{{- if and .Values.podDisruptionBudget (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: xgbjob-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "xgbjob.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "xgbjob.selector" . | nindent 6 }}
{{- end }}
