"""The operator: turns XGBoostTrainingJob resources into driver pods, and their outcomes into status."""
