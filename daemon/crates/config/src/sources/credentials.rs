//! systemd's `LoadCredential=NAME:PATH`: each file in `$CREDENTIALS_DIRECTORY` is a variable.

use std::path::Path;

use hermes_secret::Secret;

use crate::layers::{Fetched, FetchedSecret, Rank};
use crate::{Environment, Finding, Place, disk, dotenv, text};

pub(crate) fn credentials(inherited: &Environment) -> Fetched {
    let mut fetched = Fetched::default();
    let Some(directory) =
        inherited.get("CREDENTIALS_DIRECTORY").filter(|path| !path.is_empty()).map(Path::new)
    else {
        return fetched;
    };
    let mut paths: Vec<_> = match directory.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(error) => {
            fetched.findings.push(
                Finding::error(format!("cannot be read: {error}")).at(Place::new(directory, None)),
            );
            return fetched;
        }
    };
    paths.sort();
    for path in paths {
        match read(&path) {
            Ok(secret) => fetched.secrets.push(secret),
            Err(cause) => fetched.findings.push(
                Finding::warning(format!("this credential is skipped: {cause}"))
                    .at(Place::new(&path, None)),
            ),
        }
    }
    fetched
}

fn read(path: &Path) -> Result<FetchedSecret, String> {
    let name = path
        .file_name()
        .and_then(|name| name.to_str())
        .filter(|name| dotenv::is_name(name) && !dotenv::is_loader_name(name));
    let name =
        name.ok_or("name it after its variable, as in LoadCredential=OPENROUTER_API_KEY:PATH")?;
    let bytes = disk::read(path).map_err(|error| error.to_string())?;
    let (value, _) = text::decode(&bytes).map_err(|flaw| flaw.cause)?;
    let value = Secret::new(value.trim_end_matches(['\r', '\n']));
    Ok(FetchedSecret {
        name: name.to_owned(),
        value,
        supplier: "a systemd credential",
        rank: Rank::FillsGap,
    })
}
