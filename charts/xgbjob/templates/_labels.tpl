{{- define "xgbjob.selector" -}}
app.kubernetes.io/name: xgbjob-operator
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "xgbjob.labels" -}}
{{ include "xgbjob.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
