//! The copy of hermesd that makes the proxy's sockets inside a container.
//!
//! The image may have any C library or none, so the daemon's own libraries go with it.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use hermes_process::NetworkNamespace;

/// Where a container has [`Helper::directory`].
pub(super) const INSIDE: &str = "/hermesd/helper";
const PROGRAM: &str = "hermesd";

pub(super) struct Helper {
    pub directory: PathBuf,
    libraries: Vec<String>,
}

impl Helper {
    /// It blocks. A copy, since an upgrade may remove the files that the daemon started from.
    pub fn install(directory: PathBuf) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        fs::set_permissions(&directory, Permissions::from_mode(0o755))?;
        let copy = |source: &Path, name: &str| -> io::Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(&directory)?;
            io::copy(&mut File::open(source)?, draft.as_file_mut())?;
            draft.as_file().set_permissions(Permissions::from_mode(0o755))?;
            Ok(draft.into_temp_path().persist(directory.join(name))?)
        };
        copy("/proc/self/exe".as_ref(), PROGRAM)?;
        let (maps, mut libraries) = (fs::read_to_string("/proc/self/maps")?, Vec::new());
        for (path, name) in libraries_in(&maps) {
            copy(path.as_ref(), name)?;
            libraries.push(format!("{INSIDE}/{name}"));
        }
        Ok(Self { directory, libraries })
    }

    /// What to run in the container, for it to connect to `socket` there.
    pub fn command(&self, socket: &str) -> Vec<String> {
        let (loader, others): (Vec<_>, Vec<_>) =
            self.libraries.iter().cloned().partition(|path| path.contains("/ld-"));
        // Preloaded, they are known by the names that they give themselves, whatever their files'.
        let start = ["env".into(), "-i".into(), format!("LD_PRELOAD={}", others.join(":"))];
        let program = format!("{INSIDE}/{PROGRAM}");
        let end = [program, NetworkNamespace::HELPER_ARGUMENT.into(), socket.into()];
        start.into_iter().chain(loader).chain(end).collect()
    }
}

/// The path and the name of each.
fn libraries_in(maps: &str) -> BTreeSet<(&str, &str)> {
    let code =
        maps.lines().filter(|line| line.split(' ').nth(1).is_some_and(|it| it.contains('x')));
    let paths =
        code.filter_map(|line| Some(line[line.find('/')?..].trim_end_matches(" (deleted)")));
    let named = paths.filter_map(|path| Some((path, path.rsplit_once('/')?.1)));
    named.filter(|(_, name)| name.contains(".so")).collect()
}
