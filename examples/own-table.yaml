# Predicts which customers leave, from a table of one's own on the claim `data`.
apiVersion: xgbjob.io/v1alpha1
kind: XGBoostTrainingJob
metadata:
  name: churn
spec:
  task: classification
  data:
    train: pvc://data/customers.csv
    label: churned
    positiveLabel: "yes"
    exclude: [customer_id]
    categorical: [postcode]
    derive:
      spend_per_month: total_spend / months_active
    filter: months_active > 0
    split: {fraction: 0.2, key: [customer_id]}
  tuning: {strategy: auto}
  output:
    uri: pvc://models/churn
