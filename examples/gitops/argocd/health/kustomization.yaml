# List this folder under `components` in the Kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    files:
      - resource.customizations.health.xgbjob.io_XGBoostTrainingJob=health.lua
