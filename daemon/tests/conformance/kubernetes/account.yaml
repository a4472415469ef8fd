# A namespace that admits only restricted pods, and an account with the rights that the manual lists.
apiVersion: v1
kind: Namespace
metadata:
  name: sandboxes
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: hermesd, namespace: sandboxes}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hermesd, namespace: sandboxes}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/attach, pods/exec], verbs: [create, get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hermesd, namespace: sandboxes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hermesd}
subjects: [{kind: ServiceAccount, name: hermesd, namespace: sandboxes}]
