//! The variables that a login shell has in a remote sandbox.

use super::Machine;
use crate::backend::Environment;

/// Holds the sandbox's own PATH while the login files run.
const OWN_PATH: &str = "HERMESD_OWN_PATH";

const PRINT: &str =
    r#"printf '\0\0'; for name in $(compgen -e); do printf '%s=%s\0' "$name" "${!name}"; done"#;

/// Whose order wins where the sandbox's PATH and the login's have the same directory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PathFrom {
    Login,
    /// /etc/profile sets PATH anew, which would lose what the image put there.
    Image,
}

/// Nothing, if the login files fail or take over ten seconds: commands can run without them.
pub(crate) async fn login_variables(machine: &Machine, path_from: PathFrom) -> Environment {
    let script = format!(r#"{OWN_PATH}=$PATH exec timeout -s KILL 10 bash -lc "$0""#);
    match machine.run(&["bash", "-c", &script, PRINT], b"").await {
        Ok(output) => parse(&String::from_utf8_lossy(&output), path_from),
        Err(error) => {
            tracing::warn!("commands run without the login shell's variables: {error}");
            Environment::new()
        }
    }
}

/// What [`PRINT`] wrote after whatever the login files did.
fn parse(output: &str, path_from: PathFrom) -> Environment {
    let listing = output.rsplit_once("\0\0").unwrap_or_default().1;
    let pairs = listing.split('\0').filter_map(|pair| pair.split_once('='));
    let lasting = pairs.filter(|(name, _)| !["PWD", "OLDPWD", "SHLVL", "_"].contains(name));
    let mut variables: Environment =
        lasting.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let own = variables.remove(OWN_PATH).filter(|_| path_from == PathFrom::Image);
    if let (Some(own), Some(path)) = (own, variables.get_mut("PATH")) {
        let added = path.split(':').filter(|entry| own.split(':').all(|known| known != *entry));
        *path = added.chain([own.as_str()]).collect::<Vec<_>>().join(":");
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_images_path_survives_the_profile_and_gains_its_additions() {
        let output = "hi\0\0HERMESD_OWN_PATH=/venv:/bin\0PATH=/cargo:/bin\0PWD=/\0";
        let only_path = |path: &str| Environment::from([("PATH".into(), path.into())]);
        assert_eq!(parse(output, PathFrom::Image), only_path("/cargo:/venv:/bin"));
        assert_eq!(parse(output, PathFrom::Login), only_path("/cargo:/bin"));
        assert_eq!(parse("A=the profile exited", PathFrom::Login), Environment::new());
    }
}
