//! What is special about a path. All paths here are already resolved.

use super::words::among;
use crate::risk::Risk;
use crate::shell::{Place, is_placeholder};
use crate::wildcard;

const SYSTEM_DIRECTORIES: &str =
    "/bin /boot /dev /etc /home /lib /lib32 /lib64 /opt /proc /root /run /sbin /srv /sys /usr /var";
const SYSTEM_FILES: &str =
    "/etc /boot /bin /sbin /lib /lib64 /usr/bin /usr/sbin /usr/lib /proc/sys /sys /var/spool/cron";
const DISKS: &str = "sd hd vd xvd nvme mmcblk md dm- loop mapper/ disk/ mem kmem";
const CREDENTIAL_DIRECTORIES: &str =
    "/.ssh/ /.aws/ /.gnupg/ /.kube/ /.docker/ /.azure/ /.config/gh/ /.config/gcloud/";
const CREDENTIAL_FILES: &str = ".netrc .pgpass .npmrc .pypirc .git-credentials";
const STARTUP_FILES: &str = ".bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin config.fish";

/// Whether removing `path` recursively takes the root, a home or a system directory.
pub(super) fn is_vital(path: &str, place: &Place) -> bool {
    let mut directory = path;
    while let Some(parent) = directory.strip_suffix("/*").or_else(|| directory.strip_suffix("/**"))
    {
        directory = parent;
    }
    let is_a_home = directory
        .strip_prefix("/home/")
        .is_some_and(|user| !user.contains('/') && !user.contains(is_placeholder));
    let is_top_level = directory.rfind('/') == Some(0);
    matches!(directory, "" | "/")
        || is_a_home
        || directory == place.home
        || is_top_level
            && SYSTEM_DIRECTORIES.split(' ').any(|name| wildcard::matches(directory, name))
}

pub(super) fn is_within(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(super) fn is_disk(path: &str) -> bool {
    path.strip_prefix("/dev/")
        .is_some_and(|name| DISKS.split(' ').any(|disk| name.starts_with(disk)))
}

/// The risk of writing to `path`, replacing it or removing it.
pub(super) fn writing(path: &str, place: &Place) -> Option<Risk> {
    let name = path.rsplit('/').next().unwrap_or_default();
    let as_directory = format!("{path}/");
    let is_dotenv = name == ".env"
        || name == ".envrc"
        || name
            .strip_prefix(".env.")
            .is_some_and(|kind| !among(kind, "example sample template dist"));
    if is_disk(path) {
        Some(Risk::WriteDisk)
    } else if path == "/proc/sysrq-trigger" {
        Some(Risk::Shutdown)
    } else if SYSTEM_FILES.split(' ').any(|directory| is_within(path, directory)) {
        Some(Risk::SystemConfig)
    } else if among(name, CREDENTIAL_FILES)
        || CREDENTIAL_DIRECTORIES.split(' ').any(|directory| as_directory.contains(directory))
        || name == "auth.json" && is_within(path, &place.hermes_home)
    {
        Some(Risk::Credentials)
    } else if among(name, STARTUP_FILES) {
        Some(Risk::ShellStartup)
    } else {
        (is_dotenv || name == "config.yaml" || name == "shell-hooks-allowlist.json")
            .then_some(Risk::Settings)
    }
}
