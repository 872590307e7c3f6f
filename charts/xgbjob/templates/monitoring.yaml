{{- $labels := include "xgbjob.labels" . | fromYaml }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: xgbjob-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.serviceMonitor.labels $labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "xgbjob.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # A series' namespace is its job's, not the operator's.
      honorLabels: true
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups | first }}
{{- $rules := list }}
{{- range $group.rules }}
{{- if not (has .alert $.Values.prometheusRule.without) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: xgbjob
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.prometheusRule.labels $labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: xgbjob-dashboards
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.dashboards.labels $labels | toYaml | nindent 4 }}
data: {{- (.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
