"""From typed columns to the matrix that XGBoost sees. Training and `xgbjob predict` share all of it."""
