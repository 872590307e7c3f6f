{{- $choice := toString .Values.aggregateRoles }}
{{- if or (eq $choice "true") (and (eq $choice "auto") (not .Values.watchNamespaces)) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: xgbjob-view
  labels: {{- include "xgbjob.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [xgbjob.io]
    resources: [xgboosttrainingjobs, xgboosttrainingjobs/status]
    verbs: [get, list, watch]
---
# Whoever holds edit or admin may create pods already, so a job gives them no further reach.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: xgbjob-edit
  labels: {{- include "xgbjob.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [xgbjob.io]
    resources: [xgboosttrainingjobs]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
