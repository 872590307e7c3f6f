# One month on a CPU, trained whenever the manifest changes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ml-staging
resources: [../base]
patches:
  - patch: |
      apiVersion: xgbjob.io/v1alpha1
      kind: XGBoostTrainingJob
      metadata: {name: yellow-fares}
      spec:
        executors: {cores: 4, memory: 8Gi}
