//! The API keys in `auth.json`. They go to `.env`, and a provider's further ones into its pool.

use hermes_config::{Author, Profile, Source, keys};
use hermes_core::Credential;
use hermes_model::KeyVariable;
use hermes_secret::Secret;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::importer::{Importer, wait};
use crate::{NoteKind, json_file};

pub(crate) const FILE: &str = "auth.json";

/// An entry from one of these is a copy of a key that the settings have, or once had.
const BORROWED_FROM: [&str; 3] = ["env:", "config:", "model_config"];

pub(crate) fn import(importer: &mut Importer) -> Result<()> {
    let snapshot = importer.runs.snapshot();
    let read = json_file::read(&importer.home().join(FILE));
    let file = importer.unless_damaged(FILE, read)?.unwrap_or_default();
    let mut pools = file["credential_pool"].as_object().cloned().unwrap_or_default();
    // A profile with no key for its provider uses the default profile's.
    let own = snapshot.get(&keys::model::PROVIDER);
    if snapshot.home() != snapshot.root() && entries(pools.get(&own)).is_empty() {
        let shared = json_file::read(&snapshot.root().join(FILE)).unwrap_or_default();
        pools.insert(own.clone(), shared["credential_pool"][&own].clone());
    }

    let states = file["providers"].as_object().into_iter().flatten();
    let has_token =
        |state: &Value| ["tokens", "access_token"].iter().any(|it| !state[it].is_null());
    let mut logins: Vec<_> = states.filter(|(_, it)| has_token(it)).map(|(id, _)| id).collect();
    for (provider, pool) in &pools {
        for entry in entries(Some(pool)) {
            if entry["auth_type"] != "oauth" {
                import_key(importer, provider, entry)?;
            } else if !logins.contains(&provider) {
                logins.push(provider);
            }
        }
    }
    for provider in logins {
        let instead = hermes_model::login_alternative(provider).unwrap_or("use an API key");
        let reason = format!("hermesd has no subscription logins; {instead}");
        importer.note(NoteKind::Unsupported, &format!("the login for {provider}"), reason)?;
    }
    Ok(())
}

/// In the order in which Python tries them.
fn entries(pool: Option<&Value>) -> Vec<&Value> {
    let mut entries: Vec<_> = pool.and_then(Value::as_array).into_iter().flatten().collect();
    entries.sort_by_key(|entry| entry["priority"].as_i64());
    entries
}

fn import_key(importer: &mut Importer, provider: &str, entry: &Value) -> Result<()> {
    let text = |name: &str| entry[name].as_str().map(str::trim).filter(|text| !text.is_empty());
    let is_borrowed =
        BORROWED_FROM.iter().any(|it| text("source").is_some_and(|own| own.starts_with(it)));
    let Some(key) = text("access_token").filter(|_| !is_borrowed).map(Secret::new) else {
        return Ok(());
    };
    let snapshot = importer.runs.snapshot();
    let fingerprint = hex::encode(&Sha256::digest(key.expose())[..8]);
    let mark = format!("key {provider:.100} {fingerprint}");
    if importer.mark(&mark)?.is_some() {
        return Ok(());
    }
    let subject = format!(
        "the key {} for {provider}",
        text("label").or(text("id")).unwrap_or("with no label")
    );
    let place = match hermes_model::variable_for_key(&snapshot, provider, &key, text("base_url")) {
        Ok(place) => place,
        Err(error) => return importer.note(NoteKind::Unsupported, &subject, error),
    };
    let is_stored = snapshot.vars().any(|it| {
        it.source != Source::Inherited && it.name.starts_with(&place.stem) && key.matches(&it.value)
    });
    let profile = importer.runs.profile().clone();
    let uid = match importer.runs.identity().credential {
        Credential::Socket { uid } => Some(uid),
        _ => None,
    };
    let author = Author { name: "import".to_owned(), uid, ..Author::default() };
    if !is_stored
        && importer.add(mark, &subject, || wait(save(&profile, provider, &place, &key, author)))?
    {
        importer.counts.keys += 1;
    }
    Ok(())
}

/// The pool names the variable before it has a value, so no command is ever granted that.
async fn save(
    profile: &Profile,
    provider: &str,
    place: &KeyVariable,
    key: &Secret,
    author: Author,
) -> hermes_config::Result<bool> {
    let mut name = place.stem.clone();
    if !place.is_usual {
        let snapshot = profile.snapshot();
        let numbered = (2..).map(|number| format!("{}_{number}", place.stem));
        // A custom provider reads no variable of its own, so its first key needs no number.
        let plain = Some(name.clone()).filter(|name| name.starts_with("CUSTOM_"));
        name = plain
            .into_iter()
            .chain(numbered)
            .find(|name| snapshot.var(name).is_none())
            .unwrap_or(name);
        let pool = format!("credential_pools.{}", provider.replace('.', "\\."));
        profile.append_to_list(&pool, &name, author.clone()).await?;
    }
    profile.set_variable(&name, key, author).await.map(|_| true)
}
