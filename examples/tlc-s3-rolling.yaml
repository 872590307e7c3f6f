# Trains on twelve months of raw TLC trips in a bucket, and evaluates on the month after them, the newest.
# Each night it looks for a new month. If there is none, it ends as Unchanged and asks for no GPU.
# The Secret holds AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION, and AWS_ENDPOINT_URL if it is not AWS.
apiVersion: xgbjob.io/v1alpha1
kind: XGBoostTrainingJob
metadata:
  name: yellow-fares
spec:
  recipe: fare
  data:
    train: s3://taxi/yellow/yellow_tripdata_*.parquet
    window: {train: 12, evaluation: 1}
  executors: {instances: 1, gpus: 1, cores: 8, memory: 16Gi}
  envFrom:
    - secretRef: {name: taxi-bucket}
  accept: {maxRegressionPercent: 2}
  retrain: {schedule: "0 3 * * *", timeZone: America/New_York}
  output:
    uri: s3://taxi/models/yellow-fares
