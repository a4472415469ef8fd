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
  ingress:
    - ports: [{port: 8643}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ include "hermesd.sandboxNamespace" . | quote }}
          podSelector:
            matchLabels:
              hermesd.instance: {{ include "hermesd.instance" . | quote }}
  {{- /* A rule with an empty `from` would admit everyone. */}}
  {{- with .Values.networkPolicy.clients }}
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
    - ports: [{port: 8643}]
      to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
          podSelector:
            matchLabels:
              {{- include "hermesd.selector" . | nindent 14 }}
    {{- if eq (dig "terminal" "network" "host" .Values.settings | toString) "host" }}
    {{- with .Values.networkPolicy.sandboxEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
