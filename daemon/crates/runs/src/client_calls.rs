//! How the results of a client's tools find the calls that they answer.
//!
//! A run that ends at such calls leaves a bookmark under a digest of their ids. Those ids are
//! unique, so the bookmark is found however the client has changed the rest of its history.

use hermes_core::{Message, Principal, SessionId, ToolCall};
use hermes_store::{NewBookmark, Store};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::bookmarks::{Bookmark, BookmarkDetail, ClientView};
use crate::digest::Digest;
use crate::{Error, Result};

pub(crate) fn bookmark(
    calls: &[ToolCall],
    session: &SessionId,
    view: Option<&ClientView>,
    directories: &Option<Value>,
) -> NewBookmark {
    let family = view.and_then(ClientView::family).unwrap_or(session.as_str());
    let digest = Digest::of_calls(calls.iter().map(|call| call.id.as_str())).scoped(None);
    NewBookmark { digest, detail: json!(BookmarkDetail::new(family, directories)) }
}

/// The results that `history` ends with.
pub(crate) fn results(history: &[Message]) -> &[Message] {
    let before = history.iter().rposition(|message| !matches!(message, Message::Tool { .. }));
    &history[before.map_or(0, |at| at + 1)..]
}

/// The end of the run whose calls have exactly the results that `history` ends with.
pub(crate) async fn find(
    store: &dyn Store,
    owner: &Principal,
    history: &[Message],
) -> Result<Option<Bookmark>> {
    let ids = results(history).iter().filter_map(|result| match result {
        Message::Tool { call_id, .. } => Some(call_id.as_str()),
        _ => None,
    });
    let digest @ Digest(Some(_)) = Digest::of_calls(ids) else { return Ok(None) };
    let found = store.bookmarks(owner, digest.scoped(None), 1).await?;
    Ok(found.into_iter().find_map(|record| {
        let detail = BookmarkDetail::deserialize(&record.detail).ok()?;
        Some(Bookmark { record, detail, covers: history.len(), rewritten: false })
    }))
}

/// Divides a client's history into what its session may have already, and what the turn must add
/// before its input. `awaited`: the session ends with the calls that the last results answer.
pub(crate) fn divide(
    history: &[Message],
    awaited: bool,
    has_input: bool,
) -> Result<(&[Message], &[Message])> {
    let results = results(history);
    if results.is_empty() {
        return Ok((history, &[]));
    }
    if awaited {
        return Ok((&[], results));
    }
    let reply = history.len().checked_sub(results.len() + 1);
    match reply.filter(|&at| !history[at].tool_calls().is_empty()) {
        Some(_) if has_input => Ok((history, &[])),
        Some(at) => Ok(history.split_at(at)),
        None => Err(Error::coded(
            "input",
            "tool_results_mismatch",
            "must have one result for each call of the reply that it continues, and no others",
        )),
    }
}
