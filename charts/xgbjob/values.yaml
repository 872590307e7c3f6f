# No image is published. Build them from the Dockerfile, and give their full references here.
images:
  operator: localhost/xgbjob-operator:0.1.0
  # For the driver and executors of a job that names no image. The second is for `device: cuda`.
  cpu: localhost/xgbjob-cpu:0.1.0
  gpu: localhost/xgbjob-gpu:0.1.0
  pullPolicy: IfNotPresent

# One replica acts; the others stand by.
replicas: 2

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}
