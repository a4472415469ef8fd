//! Where and how commands run.

use std::collections::BTreeMap;

use serde_json::Value;

choices! {
    pub enum Confine {
        Auto = "auto",
        Required = "required",
        Off = "off",
    }

    pub enum SplitRuntime {
        Auto = "auto",
        Allow = "allow",
        Deny = "deny",
    }

    pub enum HomeMode {
        Auto = "auto",
        Real = "real",
        Profile = "profile",
    }

    pub enum ModalMode {
        Auto = "auto",
        Direct = "direct",
        Managed = "managed",
    }
}

keys! {
    /// Where commands run.
    BACKEND: String = "terminal.backend" => "local", variable("TERMINAL_ENV"),
        aliases(&["terminal.env_type"]), strict(),
        one_of(&["local", "docker", "ssh", "modal", "kubernetes"]);
    /// The directory in which a session starts. `.`, `auto` and `cwd` mean the user's home.
    CWD: String = "terminal.cwd" => ".", variable("TERMINAL_CWD");
    /// Seconds that a command may run.
    TIMEOUT: u64 = "terminal.timeout" => 180, variable("TERMINAL_TIMEOUT"), min(1.0);
    /// The longest timeout that the model may ask for, unless `terminal.timeout` is longer.
    MAX_FOREGROUND_TIMEOUT: u64 = "terminal.max_foreground_timeout" => 600,
        variable("TERMINAL_MAX_FOREGROUND_TIMEOUT"), min(1.0);
    /// Seconds that an idle session keeps its sandbox and the processes it left.
    LIFETIME_SECONDS: u64 = "terminal.lifetime_seconds" => 300,
        variable("TERMINAL_LIFETIME_SECONDS");
    /// Whether local commands run in namespaces that hide the Hermes home.
    CONFINE: Result<Confine, String> = "terminal.confine" => "auto", strict();
    /// With `profile`, local commands get `home` in the Hermes home as their `HOME`, so that each
    /// profile has its own logins. `auto` and `real` keep the user's.
    HOME_MODE: HomeMode = "terminal.home_mode" => "auto";
    /// Paths in the Hermes home that confined commands may also use.
    CONFINE_ALLOW: Vec<String> = "terminal.confine_allow" => [];
    /// Variables granted to every command.
    ENV_PASSTHROUGH: Vec<String> = "terminal.env_passthrough" => [], commas();
    /// Files in the Hermes home granted to every command.
    CREDENTIAL_FILES: Vec<String> = "terminal.credential_files" => [];
    /// Files that the shell reads when its environment is captured.
    SHELL_INIT_FILES: Vec<String> = "terminal.shell_init_files" => [];
    /// Read `~/.bashrc` when no `shell_init_files` are listed.
    AUTO_SOURCE_BASHRC: bool = "terminal.auto_source_bashrc" => true;
    /// Whether `chat --here` may run commands on its caller's machine, where no wall holds. `auto`
    /// refuses it while the settings ask for a wall.
    SPLIT_RUNTIME: Result<SplitRuntime, String> = "terminal.split_runtime" => "auto", strict();
    /// The most sandboxes alive at once on a backend other than `local`.
    MAX_SANDBOXES: usize = "terminal.max_sandboxes" => 16, min(1.0);
    /// Where persistent sandbox directories are kept, instead of `sandboxes` in the home.
    SANDBOX_DIR: Option<String> = "terminal.sandbox_dir", variable("TERMINAL_SANDBOX_DIR");
    /// CPUs for a container; 0 is no limit.
    CONTAINER_CPU: f64 = "terminal.container_cpu" => 1, variable("TERMINAL_CONTAINER_CPU"),
        min(0.0), unlimited();
    /// Memory for a container, in MB; 0 is no limit.
    CONTAINER_MEMORY: u64 = "terminal.container_memory" => 5120,
        variable("TERMINAL_CONTAINER_MEMORY"), unlimited();
    /// Disk for a container, in MB; 0 is no limit.
    CONTAINER_DISK: u64 = "terminal.container_disk" => 51200, variable("TERMINAL_CONTAINER_DISK"),
        unlimited();
    /// Keep a container's files after it ends.
    CONTAINER_PERSISTENT: bool = "terminal.container_persistent" => true,
        variable("TERMINAL_CONTAINER_PERSISTENT");
    /// The image for the Docker backend.
    DOCKER_IMAGE: String = "terminal.docker_image" => "nikolaik/python-nodejs:python3.11-nodejs20",
        variable("TERMINAL_DOCKER_IMAGE");
    /// Variables granted to commands in Docker.
    DOCKER_FORWARD_ENV: Vec<String> = "terminal.docker_forward_env" => [],
        variable("TERMINAL_DOCKER_FORWARD_ENV"), commas();
    /// Fixed variables for commands in Docker.
    DOCKER_ENV: BTreeMap<String, String> = "terminal.docker_env" => {},
        variable("TERMINAL_DOCKER_ENV");
    /// Mounts, each as `HOST:CONTAINER[:ro]`.
    DOCKER_VOLUMES: Vec<String> = "terminal.docker_volumes" => [],
        variable("TERMINAL_DOCKER_VOLUMES");
    /// More `docker run` options.
    DOCKER_EXTRA_ARGS: Vec<String> = "terminal.docker_extra_args" => [],
        variable("TERMINAL_DOCKER_EXTRA_ARGS");
    /// Give containers a network.
    DOCKER_NETWORK: bool = "terminal.docker_network" => true, variable("TERMINAL_DOCKER_NETWORK"),
        strict();
    /// Mount the run's directory at `/workspace`.
    DOCKER_MOUNT_CWD_TO_WORKSPACE: bool = "terminal.docker_mount_cwd_to_workspace" => false,
        variable("TERMINAL_DOCKER_MOUNT_CWD_TO_WORKSPACE");
    /// Run containers as the daemon's user instead of root.
    DOCKER_RUN_AS_HOST_USER: bool = "terminal.docker_run_as_host_user" => false,
        variable("TERMINAL_DOCKER_RUN_AS_HOST_USER");
    /// The host for the SSH backend.
    SSH_HOST: Option<String> = "terminal.ssh_host", variable("TERMINAL_SSH_HOST");
    /// The user on that host.
    SSH_USER: Option<String> = "terminal.ssh_user", variable("TERMINAL_SSH_USER");
    /// The port on that host.
    SSH_PORT: u16 = "terminal.ssh_port" => 22, variable("TERMINAL_SSH_PORT"), min(1.0),
        max(65535.0);
    /// The path of the private key.
    SSH_KEY: Option<String> = "terminal.ssh_key", variable("TERMINAL_SSH_KEY");
    /// The image for the Modal backend.
    MODAL_IMAGE: String = "terminal.modal_image" => "nikolaik/python-nodejs:python3.11-nodejs20",
        variable("TERMINAL_MODAL_IMAGE");
    /// `auto` and `direct` use your own Modal account; `managed` is refused.
    MODAL_MODE: ModalMode = "terminal.modal_mode" => "auto", variable("TERMINAL_MODAL_MODE");
    /// The Python that has Modal's SDK: a path, or a name to look up in PATH.
    MODAL_PYTHON: String = "terminal.modal_python" => "python3";
    /// The image for the Kubernetes backend.
    KUBERNETES_IMAGE: String = "terminal.kubernetes_image"
        => "nikolaik/python-nodejs:python3.11-nodejs20";
    /// The kubeconfig's context to use, instead of its current one.
    KUBERNETES_CONTEXT: Option<String> = "terminal.kubernetes_context", strict();
    /// The namespace for sessions' pods, instead of the context's or the daemon's own.
    KUBERNETES_NAMESPACE: Option<String> = "terminal.kubernetes_namespace", strict();
    /// The RuntimeClass of sessions' pods.
    KUBERNETES_RUNTIME_CLASS: Option<String> = "terminal.kubernetes_runtime_class", strict();
    /// `metadata` and `spec` to merge into each session's pod.
    KUBERNETES_POD_TEMPLATE: Value = "terminal.kubernetes_pod_template" => {}, map(), strict();
    /// With a size such as `10Gi`, each session keeps `/workspace` on a volume of its own.
    KUBERNETES_VOLUME_SIZE: Option<String> = "terminal.kubernetes_volume_size", strict();
    /// The StorageClass of those volumes, instead of the cluster's default.
    KUBERNETES_STORAGE_CLASS: Option<String> = "terminal.kubernetes_storage_class", strict();
    /// A name that daemons with the same sessions share, so that they find the same pods and
    /// volumes. By default it is made from the host's name and the home's path.
    KUBERNETES_INSTANCE: Option<String> = "terminal.kubernetes_instance", strict();
    /// Where the proxy listens for pods: an IP address of this machine that they can reach, with a
    /// port if not 8643.
    KUBERNETES_PROXY_ADDRESS: Option<String> = "terminal.kubernetes_proxy_address", strict();
    /// Behind the network wall, refuse commands in a pod that can connect past the proxy.
    KUBERNETES_REQUIRE_NETWORK_POLICY: bool = "terminal.kubernetes_require_network_policy" => true, strict();
    /// Seconds that a pod may take to start, its image's download included.
    KUBERNETES_START_TIMEOUT: u32 = "terminal.kubernetes_start_timeout" => 180, min(1.0);
    /// The most output that a command returns to the model, in bytes. A file has the rest.
    OUTPUT_MAX_BYTES: usize = "tool_output.max_bytes" => 50000, min(1.0);
}

/// The lists that grant variables to commands.
pub(crate) static GRANT_LISTS: [&super::Key<Vec<String>>; 2] =
    [&ENV_PASSTHROUGH, &DOCKER_FORWARD_ENV];
