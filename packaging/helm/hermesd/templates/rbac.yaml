apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hermesd.metadata" . | nindent 2 }}
---
# The daemon has rights only where its sessions' pods run.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "hermesd.sandboxMetadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/attach, pods/exec], verbs: [create, get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, patch, delete]}
  {{- if dig "terminal" "kubernetes_volume_size" "" .Values.settings }}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, get, delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "hermesd.sandboxMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "hermesd.instance" . | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name | quote }}
    namespace: {{ .Release.Namespace | quote }}
