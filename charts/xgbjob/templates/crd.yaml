{{- /* A template, since Helm never upgrades what is in crds/. Kept on uninstall, since every job would go with it. */}}
{{- if .Values.installCRD }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := set $crd.metadata "annotations" $keep }}
{{ toYaml $crd }}
{{- end }}
