{{- $shared := .Values.database.secret }}
{{- if and (gt (int .Values.replicas) 1) (not $shared) }}
{{- fail "SQLite allows only one replica; set `database.secret` to use PostgreSQL" }}
{{- end }}
{{- $secret := required "set `secret` to the name of a Secret that has the key .env" .Values.secret }}
{{- /* hermesd names these directories when `config set` is refused. */}}
{{- $settings := printf "/etc/hermesd/configmap/%s" .Release.Name }}
{{- $keys := printf "/etc/hermesd/secret/%s" $secret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hermesd.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $shared }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- else }}
  # One daemon serves a home, so the old one goes first.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "hermesd.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hermesd.selector" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ dig "agent" "restart_drain_timeout" 20 .Values.settings | int | add 25 (.Values.stopDelaySeconds | int) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "hermesd.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      initContainers:
        # Links, since a file that is mounted with subPath never changes.
        - name: link-settings
          {{- include "hermesd.container" . | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              {{- if $shared }}
              # With none, each replica would use a SQLite file that goes with its pod.
              : "${HERMESD_DATABASE_URL:?the Secret in database.secret holds no URL}"
              {{- end }}
              mkdir -p -m 700 "$HERMES_HOME"
              cd "$HERMES_HOME"
              for name in config.yaml .env; do
                if [ -f $name ] && [ ! -L $name ]; then mv $name $name.replaced; fi
              done
              ln -sf "$1/config.yaml" "$2/.env" .
            - sh
            - {{ $settings | quote }}
            - {{ $keys | quote }}
          {{- if $shared }}
          env:
            - {{- include "hermesd.databaseVariable" . | nindent 14 }}
          {{- end }}
          volumeMounts:
            - {name: home, mountPath: /var/lib/hermes}
      containers:
        - name: hermesd
          {{- include "hermesd.container" . | nindent 10 }}
          env:
            # So that a missing key is an error in the log.
            - {name: API_SERVER_ENABLED, value: "true"}
            - name: HERMESD_POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # So that hermesctl never starts a daemon of its own.
            - {name: HERMESD_SOCKET, value: /var/lib/hermes/.hermes/hermesd.sock}
            {{- if $shared }}
            - {{- include "hermesd.databaseVariable" . | nindent 14 }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ .Values.stopDelaySeconds }}}
            {{- end }}
          ports:
            - {name: api, containerPort: 8642}
            - {name: proxy, containerPort: 8643}
          startupProbe:
            httpGet: {path: /health, port: api}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health, port: api}
            timeoutSeconds: 5
          # The database answers. A fault of the model or the sandbox is for clients to see.
          readinessProbe:
            exec: {command: [hermesctl, runs, list, --limit, "1"]}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: home, mountPath: /var/lib/hermes}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: {{ $settings | quote }}, readOnly: true}
            - {name: keys, mountPath: {{ $keys | quote }}, readOnly: true}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        - name: home
          {{- if $shared }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ .Release.Name | quote }}}
          {{- end }}
        - name: tmp
          emptyDir: {}
        - name: settings
          configMap: {name: {{ .Release.Name | quote }}}
        - name: keys
          secret:
            secretName: {{ $secret | quote }}
            items: [{key: .env, path: .env}]
            defaultMode: 0440
