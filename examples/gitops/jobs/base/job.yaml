# yaml-language-server: $schema=../../../../schemas/xgboosttrainingjob.json
apiVersion: xgbjob.io/v1alpha1
kind: XGBoostTrainingJob
metadata:
  name: yellow-fares
spec:
  recipe: fare
  data:
    train: s3://taxi/yellow/yellow_tripdata_*.parquet
    window: {train: 1, evaluation: 1}
  envFrom:
    - secretRef: {name: taxi-bucket}
  # The worst RMSE to accept, in dollars. Set your own from a first run.
  accept: {threshold: 12.0}
  output:
    uri: s3://taxi/staging/yellow-fares
