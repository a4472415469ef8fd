{{/* Unique in the cluster, since releases may share a namespace for sandboxes. */}}
{{- define "hermesd.instance" -}}
{{- $name := printf "%s-%s" .Release.Namespace .Release.Name -}}
{{- if gt (len $name) 53 -}}
{{- printf "%s-%s" (trunc 44 $name) (sha256sum $name | trunc 8) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "hermesd.sandboxNamespace" -}}
{{- $namespace := .Values.sandboxes.namespace | default (printf "%s-sandboxes" (include "hermesd.instance" .)) -}}
{{- if eq $namespace .Release.Namespace -}}
{{- fail "sandboxes.namespace must not be the release's own: the right to create pods there opens its Secrets" -}}
{{- end -}}
{{- $namespace -}}
{{- end }}

{{- define "hermesd.selector" -}}
app.kubernetes.io/name: hermesd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hermesd.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "hermesd.selector" . | nindent 2 }}
{{- end }}

{{- define "hermesd.sandboxMetadata" -}}
name: {{ include "hermesd.instance" . | quote }}
namespace: {{ include "hermesd.sandboxNamespace" . | quote }}
labels:
  {{- include "hermesd.selector" . | nindent 2 }}
{{- end }}

{{- define "hermesd.container" -}}
image: {{ required "set `image` to an image built from packaging/Containerfile" .Values.image | quote }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "hermesd.databaseVariable" -}}
name: HERMESD_DATABASE_URL
valueFrom:
  secretKeyRef: {name: {{ .Values.database.secret | quote }}, key: {{ .Values.database.key | quote }}}
{{- end }}
