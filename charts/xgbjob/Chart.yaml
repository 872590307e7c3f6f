apiVersion: v2
name: xgbjob
description: An operator that trains XGBoost models on Spark executor pods with NVIDIA GPUs
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
