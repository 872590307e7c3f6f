# A year on a GPU, trained again in the night after a new month arrives.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ml
resources: [../base]
patches:
  - patch: |
      apiVersion: xgbjob.io/v1alpha1
      kind: XGBoostTrainingJob
      metadata: {name: yellow-fares}
      spec:
        data:
          window: {train: 12}
        executors: {gpus: 1, cores: 8, memory: 16Gi}
        accept: {maxRegressionPercent: 2}
        retrain: {schedule: "0 3 * * *", timeZone: America/New_York}
        output:
          uri: s3://taxi/production/yellow-fares
