# Jobs have a Kustomization of their own, since its timeout must cover a whole run.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: models, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: xgbjob}
  path: examples/gitops/jobs/production
  prune: true
  wait: true
  timeout: 1h
  interval: 2h
  # Also covers the first minutes, in which the operator's release has not made the CRD yet.
  retryInterval: 2m
