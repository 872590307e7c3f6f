apiVersion: apps/v1
kind: Deployment
metadata:
  name: xgbjob-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "xgbjob.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "xgbjob.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "xgbjob.labels" . | nindent 8 }}
    spec:
      serviceAccountName: xgbjob-operator
      {{- with .Values.images.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "xgbjob.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ .Values.images.operator | quote }}
          imagePullPolicy: {{ .Values.images.pullPolicy }}
          args:
            - --cpu-image={{ .Values.images.cpu }}
            - --gpu-image={{ .Values.images.gpu }}
            - --image-pull-policy={{ .Values.images.pullPolicy }}
            {{- range .Values.images.pullSecrets }}
            - --image-pull-secret={{ . }}
            {{- end }}
            {{- $gpuPod := dict }}
            {{- range $field, $value := .Values.gpuPods }}
            {{- if $value }}{{ $_ := set $gpuPod $field $value }}{{ end }}
            {{- end }}
            - {{ printf "--gpu-pod=%s" (toJson $gpuPod) | quote }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            - --lease-namespace={{ .Release.Namespace }}
            # The pod's name, so that a restarted container takes up its own Lease at once.
            - --identity=$(POD_NAME)
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 10
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: xgbjob-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "xgbjob.labels" . | nindent 4 }}
spec:
  selector: {{- include "xgbjob.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
