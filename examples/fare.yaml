# Trains the fare recipe on built-in synthetic data, and publishes to the claim `models`.
# With no cluster: xgbjob run examples/fare.yaml --output models/fare
apiVersion: xgbjob.io/v1alpha1
kind: XGBoostTrainingJob
metadata:
  name: fare
spec:
  recipe: fare
  data:
    train: sample://fare
  output:
    uri: pvc://models/fare
