apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "hermesd.metadata" . | nindent 2 }}
spec:
  # Not minAvailable, which would keep a lone replica's node from ever being drained.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "hermesd.selector" . | nindent 6 }}
