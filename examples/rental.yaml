# Trains the rental recipe on built-in synthetic data, and publishes to the claim `models`.
# With no cluster: xgbjob run examples/rental.yaml --output models/rental
apiVersion: xgbjob.io/v1alpha1
kind: XGBoostTrainingJob
metadata:
  name: rental
spec:
  recipe: rental
  data:
    train: sample://rental
  output:
    uri: pvc://models/rental
