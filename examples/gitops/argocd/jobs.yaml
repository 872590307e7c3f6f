apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: models, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/ml/xgbjob.git
    targetRevision: main
    path: examples/gitops/jobs/production
  destination: {server: "https://kubernetes.default.svc", namespace: ml}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
