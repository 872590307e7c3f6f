apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: xgbjob, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/ml/xgbjob.git
    targetRevision: main
    path: charts/xgbjob
    helm:
      valuesObject:
        images:
          operator: registry.example.com/ml/xgbjob-operator:0.1.0
          cpu: registry.example.com/ml/xgbjob-cpu:0.1.0
          gpu: registry.example.com/ml/xgbjob-gpu:0.1.0
  destination: {server: "https://kubernetes.default.svc", namespace: xgbjob-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
