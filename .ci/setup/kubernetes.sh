# shellcheck shell=bash
# The programs of the test cluster that .ci/kubernetes/run starts. debian.sh installs containerd.

if [ ! -e "$HERMESD_TEST_KUBERNETES.done" ]; then
    micromamba create -q -y -p "$HERMESD_TEST_KUBERNETES" -c conda-forge \
        kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 kubernetes-helm etcd cni-plugins
    touch "$HERMESD_TEST_KUBERNETES.done"
fi
