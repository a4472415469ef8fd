# Required: an image built from packaging/Containerfile, with its tag.
image: ""
imagePullSecrets: []

# Required: the name of a Secret whose key `.env` holds API_SERVER_KEY and the provider's key.
secret: ""

# The content of config.yaml. The chart adds terminal.backend, terminal.kubernetes_namespace,
# terminal.kubernetes_instance and terminal.kubernetes_proxy_address.
settings: {}

# The name of a Secret, and its key that holds a PostgreSQL URL. With none, the database is SQLite.
database:
  secret: ""
  key: url

# More than one needs PostgreSQL. 0 stops hermesd.
replicas: 1

# Seconds for which a pod that is to stop serves on, until Services and load balancers have let it go.
# It applies on PostgreSQL.
stopDelaySeconds: 5

# The volume for the Hermes home, on SQLite. It stays when the release is uninstalled.
storage:
  size: 10Gi
  className: ""

sandboxes:
  # Where sessions' pods run. By default NAMESPACE-RELEASE-sandboxes.
  namespace: ""
  # Make that namespace, admitting only `restricted` pods, and delete it with the release.
  createNamespace: true

networkPolicy:
  enabled: true
  # Who may reach the API, as NetworkPolicy peers. By default the pods of the release's namespace.
  clients:
    - podSelector: {}
  # Where commands may connect besides the proxy, as NetworkPolicy egress rules. By default name
  # servers and public IPv4 addresses. With any settings.terminal.network but `host`, they reach
  # only the proxy.
  sandboxEgress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]

# These are for the daemon's pod. Sessions' pods follow `settings`.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
nodeSelector: {}
tolerations: []
affinity: {}
# More files for it, such as your own skills or the database's CA.
volumes: []
volumeMounts: []
