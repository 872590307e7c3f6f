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
  # The worst RMSE to accept, in dollars. Set it from a first run: raw trips can score well above this.
  accept: {threshold: 5.0}
  output:
    uri: s3://taxi/staging/yellow-fares
