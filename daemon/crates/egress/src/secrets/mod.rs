//! A session's placeholders: swapped for secrets in requests, and back in replies.

mod body;
mod needles;
mod scrub;
pub(crate) mod websocket;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use hermes_secret::{MIN_MASKED_CHARS, Secret, spellings};
use http::header::HOST;
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;

pub(crate) use self::body::scrub_reply;
use self::needles::Needles;
pub(crate) use self::scrub::Scrubber;
use crate::{Binding, NetError};

const PLACEHOLDER_PREFIX: &str = "hermesd_placeholder_";
/// A host may still echo a value that was rotated since.
const MOST_VALUES: usize = 256;
const MOST_LOGINS: usize = 16;
const MAX_LOGIN_BYTES: usize = 4096;

/// 128 random bits.
pub(crate) fn random_word() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}

#[derive(Default)]
pub(crate) struct Placeholders(Mutex<State>);

#[derive(Default)]
struct State {
    by_name: BTreeMap<String, String>,
    /// Each secret, and what stands for it.
    values: VecDeque<(Secret, String)>,
    /// Basic credentials as they were sent, and as the command wrote them.
    logins: VecDeque<(Secret, String)>,
    /// Made from the two lists when it is next needed.
    needles: Option<Arc<Needles>>,
}

impl Placeholders {
    /// The same for as long as the session lasts, whatever the value.
    pub fn of(&self, name: &str) -> io::Result<String> {
        let by_name = &mut self.0.lock().by_name;
        if let Some(known) = by_name.get(name) {
            return Ok(known.clone());
        }
        let placeholder = format!("{PLACEHOLDER_PREFIX}{}", random_word()?);
        by_name.insert(name.to_owned(), placeholder.clone());
        Ok(placeholder)
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().by_name.is_empty()
    }

    /// Has replies searched for these values from now on.
    pub fn learn(&self, bindings: &[Binding]) {
        let State { by_name, values, needles, .. } = &mut *self.0.lock();
        // Values in force are never the ones to make room.
        let is_current = |value: &Secret| bindings.iter().any(|binding| binding.value == *value);
        while values.len() > MOST_VALUES
            && let Some(oldest) = values.iter().position(|(value, _)| !is_current(value))
        {
            values.remove(oldest);
        }
        for Binding { name, value, .. } in bindings {
            let placeholder = by_name.get(name).map_or(PLACEHOLDER_PREFIX, String::as_str);
            if remember(values, usize::MAX, value.expose(), placeholder) {
                *needles = None;
            }
        }
    }

    /// Puts values in place of their placeholders, and returns the bindings that had one.
    pub fn swap<'b>(
        &self,
        headers: &mut HeaderMap,
        bindings: impl Iterator<Item = &'b Binding>,
    ) -> Result<Vec<&'b Binding>, NetError> {
        let State { by_name, logins, needles, .. } = &mut *self.0.lock();
        let known: Vec<_> = bindings.filter_map(|it| Some((it, by_name.get(&it.name)?))).collect();
        let mut used: Vec<&Binding> = Vec::new();
        for (_, header) in headers.iter_mut().filter(|(name, _)| *name != HOST) {
            let Ok(text) = str::from_utf8(header.as_bytes()) else { continue };
            let login = basic_login(text);
            let text = login.as_ref().map_or(text, |(_, decoded)| decoded);
            let present: Vec<_> = known.iter().filter(|(_, it)| text.contains(*it)).collect();
            let Some((first, _)) = present.first() else { continue };
            let mut swapped =
                present.iter().fold(text.to_owned(), |text, (binding, placeholder)| {
                    text.replace(*placeholder, binding.value.expose())
                });
            if let Some((written, _)) = login {
                let sent = STANDARD.encode(swapped);
                if sent.len() <= MAX_LOGIN_BYTES && remember(logins, MOST_LOGINS, &sent, written) {
                    *needles = None;
                }
                swapped = format!("Basic {sent}");
            }
            *header = HeaderValue::from_bytes(swapped.as_bytes())
                .map_err(|_| NetError::UnusableSecret(first.name.clone()))?;
            header.set_sensitive(true);
            used.extend(present.iter().map(|(binding, _)| *binding));
        }
        Ok(used)
    }

    fn needles(&self) -> io::Result<Arc<Needles>> {
        let State { values, logins, needles, .. } = &mut *self.0.lock();
        if let Some(needles) = needles {
            return Ok(needles.clone());
        }
        // Replacing a short value would damage every reply that happens to contain it.
        let values = values.iter().filter(|(value, _)| value.expose().len() >= MIN_MASKED_CHARS);
        let values = values.flat_map(|(value, placeholder)| {
            // Header names arrive in lower case.
            let forms = spellings(value.expose()).chain([value.expose().to_lowercase()]);
            forms.map(|form| (form, placeholder.clone()))
        });
        let logins = logins.iter().map(|(sent, own)| (sent.expose().to_owned(), own.clone()));
        Ok(needles.insert(Arc::new(Needles::new(values.chain(logins))?)).clone())
    }
}

/// Returns whether `secret` is new. The oldest entry makes room for it.
fn remember(
    list: &mut VecDeque<(Secret, String)>,
    most: usize,
    secret: &str,
    stand_in: &str,
) -> bool {
    if list.iter().any(|(known, _)| known.matches(secret)) {
        return false;
    }
    if list.len() >= most {
        list.pop_front();
    }
    list.push_back((Secret::new(secret), stand_in.to_owned()));
    true
}

/// The credentials in a `Basic` header, as written and as decoded.
pub(crate) fn basic_login(header: &str) -> Option<(&str, String)> {
    let (_, written) = header.split_once(' ').filter(|it| it.0.eq_ignore_ascii_case("basic"))?;
    let decoded = STANDARD_PAD_INDIFFERENT.decode(written.trim()).ok()?;
    Some((written.trim(), String::from_utf8(decoded).ok()?))
}
