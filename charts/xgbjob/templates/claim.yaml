{{- if .Values.claim.enabled }}
{{- if and .Values.watchNamespaces (not (has .Values.claim.namespace .Values.watchNamespaces)) }}
{{- fail "claim.namespace should be one of watchNamespaces, or no job could use the claim" }}
{{- end }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Values.claim.name | quote }}
  namespace: {{ .Values.claim.namespace | quote }}
  labels: {{- include "xgbjob.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ .Values.claim.size | quote }}}
  {{- with .Values.claim.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
