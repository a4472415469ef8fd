//! Stored JSON and its version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Result, StoreError};

/// Raise it when a stored type changes in a way that older versions would misread.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u32,
    data: T,
}

pub(crate) fn encode(data: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&Versioned { v: VERSION, data })?)
}

/// `what` names the value in an error. Database format 1 stored values bare; they are version 1.
pub(crate) fn decode<T: DeserializeOwned>(text: &str, what: impl Fn() -> String) -> Result<T> {
    // Serde's own message may quote the stored text.
    let damaged = |error: serde_json::Error| {
        StoreError::unreadable(what(), format!("bad JSON at column {}", error.column()))
    };
    if text.starts_with(r#"{"v":1,"#) {
        return serde_json::from_str(text).map(|it: Versioned<T>| it.data).map_err(damaged);
    }
    if text.starts_with(r#"{"v":"#) {
        let Versioned::<&RawValue> { v, .. } = serde_json::from_str(text).map_err(damaged)?;
        return Err(StoreError::unreadable(what(), format!("a newer hermesd wrote version {v}")));
    }
    serde_json::from_str(text).map_err(damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_and_current_values_are_read_and_others_are_named_as_damage() {
        let read = |text: &str| decode::<Vec<u8>>(text, || "list".into());
        assert_eq!(read(&encode(&[7]).unwrap()), Ok(vec![7]));
        assert_eq!(read("[7]"), Ok(vec![7]));
        for (text, cause) in
            [(r#"{"v":2,"data":[7]}"#, "version 2"), (r#"["private"]"#, "bad JSON")]
        {
            let error = read(text).unwrap_err().to_string();
            assert!(error.contains("stored list is damaged") && error.contains(cause), "{error}");
            assert!(!error.contains("private"));
        }
    }
}
