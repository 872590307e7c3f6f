apiVersion: v1
kind: ServiceAccount
metadata:
  name: xgbjob-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "xgbjob.labels" . | nindent 4 }}
{{- /* The same rules: once for the cluster, or once in each watched namespace. */}}
{{- $kind := empty .Values.watchNamespaces | ternary "ClusterRole" "Role" }}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- /* The release's own namespace may be among them, and has a Role for the Lease. */}}
{{- $name := empty $namespace | ternary "xgbjob-operator" "xgbjob-operator-jobs" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "xgbjob.labels" $ | nindent 4 }}
rules:
  - apiGroups: [xgbjob.io]
    resources: [xgboosttrainingjobs]
    verbs: [get, list, watch]
  - apiGroups: [xgbjob.io]
    resources: [xgboosttrainingjobs/status]
    verbs: [patch]
  # These include the drivers' rights, as Kubernetes lets no one grant what they do not hold.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The rest is made by server-side apply, which takes both create and patch.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [xgbjob-driver]
    verbs: [create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    resourceNames: [xgbjob-driver]
    verbs: [create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [create, patch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "xgbjob.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: xgbjob-operator, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: xgbjob-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "xgbjob.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [xgbjob-operator]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: xgbjob-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "xgbjob.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: xgbjob-operator}
subjects:
  - {kind: ServiceAccount, name: xgbjob-operator, namespace: {{ .Release.Namespace | quote }}}
