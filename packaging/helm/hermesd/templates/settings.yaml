{{- $own := dict "backend" "kubernetes" "kubernetes_namespace" (include "hermesd.sandboxNamespace" .) "kubernetes_instance" (include "hermesd.instance" .) "kubernetes_proxy_address" "${HERMESD_POD_IP}" }}
{{- range $key, $value := $own }}
{{- if ne (dig "terminal" $key $value $.Values.settings) $value }}
{{- fail (printf "remove settings.terminal.%s: the chart sets it to %s" $key $value) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "hermesd.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- mergeOverwrite (deepCopy .Values.settings) (dict "terminal" $own) | toYaml | nindent 4 }}
