apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration

# Only the test's own network can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}

# Take the machine as it is.
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
volumePluginDir: /var/lib/volume-plugins
evictionHard: {memory.available: 50Mi}
imageGCHighThresholdPercent: 100

# Nothing answers there: the tests use addresses.
clusterDNS: [10.200.0.1]
resolvConf: ""

# How soon a changed ConfigMap or Secret reaches a pod. The default is a minute.
syncFrequency: 2s
