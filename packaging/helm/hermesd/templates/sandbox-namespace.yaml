{{- if .Values.sandboxes.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "hermesd.sandboxNamespace" . | quote }}
  labels:
    {{- include "hermesd.selector" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
