apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: xgbjob, namespace: flux-system}
spec:
  url: https://git.example.com/ml/xgbjob.git
  ref: {branch: main}
  interval: 1m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: xgbjob, namespace: flux-system}
spec:
  releaseName: xgbjob
  targetNamespace: xgbjob-system
  install: {createNamespace: true}
  interval: 1h
  chart:
    spec:
      chart: charts/xgbjob
      sourceRef: {kind: GitRepository, name: xgbjob}
  values:
    images:
      operator: registry.example.com/ml/xgbjob-operator:0.1.0
      cpu: registry.example.com/ml/xgbjob-cpu:0.1.0
      gpu: registry.example.com/ml/xgbjob-gpu:0.1.0
