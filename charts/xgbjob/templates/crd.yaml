{{- /* A template, since Helm never upgrades what is in crds/. Kept on uninstall, since every job would go with it. */}}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{ toYaml $crd }}
