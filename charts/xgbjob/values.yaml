# No image is published. Build them from the Dockerfile, and give their full references here.
images:
  operator: localhost/xgbjob-operator:0.1.0
  # For the driver and executors of a job that names no image. The second is for `device: cuda`.
  cpu: localhost/xgbjob-cpu:0.1.0
  gpu: localhost/xgbjob-gpu:0.1.0
  pullPolicy: IfNotPresent
  # Names of Secrets, for the operator and for job pods. A pod can only use those in its own namespace.
  pullSecrets: []

# The namespaces to run jobs in, which must exist. The operator then gets a Role in each, and no cluster-wide right.
# Empty means every namespace.
watchNamespaces: []

# Turn this off where someone else applies crds/.
installCRD: true

# Whether the built-in view, edit and admin roles cover jobs. That takes ClusterRoles, so auto means: unless
# watchNamespaces is set.
aggregateRoles: auto

# The operator's pods. One replica is the leader; the others are standbys.
replicas: 2
podDisruptionBudget: true
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# For every executor that holds a GPU. A job's executors.podTemplate adds to these, or overrides them.
gpuPods:
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  nodeSelector: {}
  runtimeClassName: ""

# A claim for first models. It is kept on uninstall. Where the storage class binds only once a pod uses the claim,
# install without --wait, which would wait for that.
claim:
  enabled: false
  name: models
  namespace: default
  size: 1Gi
  # Empty means the cluster's default.
  storageClassName: ""

# These two need the Prometheus Operator's CRDs. Their labels are whatever your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  without: []

# A ConfigMap with two Grafana dashboards.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
