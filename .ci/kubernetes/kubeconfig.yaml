apiVersion: v1
kind: Config
clusters:
  - name: test
    cluster: {server: "https://10.200.0.1:6443", certificate-authority: /run/cluster/apiserver.crt}
users:
  - name: admin
    user: {token: "TOKEN"}
contexts:
  - name: test
    context: {cluster: test, user: admin}
current-context: test
