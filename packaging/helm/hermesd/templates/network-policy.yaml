{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "hermesd.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "hermesd.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with an empty `from` would admit everyone. */}}
  {{- with .Values.networkPolicy.clients }}
  ingress:
    - ports: [{port: api}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
---
# Nothing connects to a session's pod: the daemon reaches it through the API server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "hermesd.sandboxMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      hermesd.instance: {{ include "hermesd.instance" . | quote }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- toYaml .Values.networkPolicy.sandboxEgress | nindent 4 }}
{{- end }}
