apiVersion: v1
kind: Service
metadata:
  {{- include "hermesd.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "hermesd.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 8642, targetPort: api}
