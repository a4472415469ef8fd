//! `session_search`: finding and reading what was said in the sessions that this run may see.

use std::sync::Arc;

use async_trait::async_trait;
use hermes_model::ToolSpec;
use hermes_store::{
    Db, MessagePage, SearchHit, SearchOrder, SearchQuery, SearchScope, Session, SessionFilter,
    Store, StoreError, StoredMessage,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::text::head_and_tail;
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{Platform, ToolContext, ToolScope};

/// Messages shown on each side of a match, and from each end of its session.
const CONTEXT_MESSAGES: u32 = 2;
/// Messages shown from each end of a session that is read without an anchor.
const END_MESSAGES: u32 = 15;
/// The room that all of a result's messages share.
const TEXT_BYTES: usize = 30_000;

pub(crate) fn tools(store: Store) -> Vec<Arc<dyn Tool>> {
    let description = "Recall earlier conversations, including parts of this one that were \
        summarised. Give `query` to find sessions, `session_id` to read one (add \
        `around_message_id` to read near a message), or nothing to list recent sessions.";
    let parameters = json!({
        "type": "object",
        "properties": {
            "query": {
                "type": "string",
                "description": "Words that must all occur in one message. Also: \"a phrase\", prefix*, OR, NOT."
            },
            "limit": {"type": "integer", "description": "Sessions to return, 1 to 10. Default 3."},
            "sort": {"type": "string", "enum": ["newest", "oldest"], "description": "Default: best match first."},
            "session_id": {"type": "string"},
            "around_message_id": {"type": "integer"},
            "window": {"type": "integer", "description": "Messages on each side of that one, 1 to 20. Default 5."},
            "role_filter": {
                "type": "string",
                "description": "Roles to search, with commas. Default: user,assistant. Add tool for tool output."
            }
        }
    });
    vec![Arc::new(SessionSearch {
        spec: ToolSpec::new("session_search", description, parameters),
        store,
    })]
}

struct SessionSearch {
    spec: ToolSpec,
    store: Store,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    query: String,
    limit: Option<i64>,
    sort: String,
    session_id: String,
    around_message_id: Option<i64>,
    window: Option<i64>,
    role_filter: String,
    profile: String,
}

#[async_trait]
impl Tool for SessionSearch {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn toolset(&self) -> &str {
        "session_search"
    }

    fn read_only(&self, _args: &Value) -> bool {
        true
    }

    fn preview(&self, args: &Value) -> String {
        args["query"]
            .as_str()
            .or(args["session_id"].as_str())
            .unwrap_or("recent sessions")
            .to_owned()
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args: Args = parse_args(args)?;
        if !args.profile.is_empty() && args.profile != cx.snapshot().profile() {
            return Err(ToolError::new("another profile's sessions cannot be searched"));
        }
        let (store, scope) = (&self.store, visible_to(&cx.scope));
        let limit = args.limit.unwrap_or(3).clamp(1, 10) as u32;
        let has_query = !args.query.trim().is_empty();
        let result = match (args.session_id.is_empty(), has_query) {
            (true, false) => recent(store, cx, scope, limit).await?,
            (true, true) => search(store, cx, scope, args, limit).await?,
            (false, true) if args.around_message_id.is_none() => {
                let session = visible_session(store, cx, &scope, &args.session_id).await?;
                search(store, cx, SearchScope::Session(session.id), args, limit).await?
            }
            (false, _) => {
                read(store, visible_session(store, cx, &scope, &args.session_id).await?, &args)
                    .await?
            }
        };
        Ok(ToolOutput::ok(result))
    }
}

/// HTTP clients share one bearer key, so without a session key nothing says whose a session is.
fn visible_to(scope: &ToolScope) -> SearchScope {
    match (&scope.session_key, scope.platform) {
        (None, Platform::ApiServer) => SearchScope::Session(scope.session_id.clone()),
        (key, _) => SearchScope::Key(key.clone()),
    }
}

/// A session outside the scope reads as one that does not exist.
async fn visible_session(
    store: &Store,
    cx: &ToolContext,
    scope: &SearchScope,
    id: &str,
) -> Result<Session, ToolError> {
    let wanted = id.to_owned();
    let session = store.read(move |db| db.session(&wanted)).await?;
    session
        .filter(|session| scope.contains(session) || session.id == cx.scope.session_id)
        .ok_or_else(|| ToolError::new(format!("there is no session {id:?}")))
}

async fn recent(
    store: &Store,
    cx: &ToolContext,
    scope: SearchScope,
    limit: u32,
) -> Result<Value, StoreError> {
    let mut sessions = match scope {
        SearchScope::Session(_) => Vec::new(),
        SearchScope::Key(key) => {
            let filter = SessionFilter { key: Some(key), limit: limit + 1, ..Default::default() };
            store.scan(move |db| db.sessions(&filter)).await?
        }
    };
    sessions.retain(|session| session.id != cx.scope.session_id);
    let results: Vec<Value> = sessions.iter().take(limit as usize).map(describe).collect();
    Ok(json!({"success": true, "mode": "browse", "count": results.len(), "results": results}))
}

async fn search(
    store: &Store,
    cx: &ToolContext,
    scope: SearchScope,
    args: Args,
    limit: u32,
) -> Result<Value, StoreError> {
    let roles =
        if args.role_filter.trim().is_empty() { "user,assistant" } else { &args.role_filter };
    let query = SearchQuery {
        text: args.query.clone(),
        roles: roles.split(',').map(|role| role.trim().to_lowercase()).collect(),
        skip_run: Some(cx.scope.run_id.clone()),
        order: match args.sort.as_str() {
            "newest" => SearchOrder::Newest,
            "oldest" => SearchOrder::Oldest,
            _ => SearchOrder::Relevance,
        },
        limit,
    };
    let hits = store.search(scope, query).await?;
    let room = TEXT_BYTES / hits.len().max(1);
    let expand = move |db: &Db| -> Result<Vec<Value>, StoreError> {
        hits.iter().filter_map(|hit| in_context(db, hit, room).transpose()).collect()
    };
    let results = store.scan(expand).await?;
    Ok(
        json!({"success": true, "mode": "discover", "query": args.query, "count": results.len(), "results": results}),
    )
}

/// A match, the messages around it, and how its session began and ended.
fn in_context(db: &Db, hit: &SearchHit, room: usize) -> Result<Option<Value>, StoreError> {
    let Some(session) = db.session(&hit.session_id)? else { return Ok(None) };
    let near = db.messages_around(&session.id, hit.message_id, CONTEXT_MESSAGES)?;
    let [mut start, mut end] = ends(db, &session.id, CONTEXT_MESSAGES)?;
    for bookend in [&mut start, &mut end] {
        bookend.retain(|message| near.iter().all(|shown| shown.id != message.id));
    }
    let each = room / (near.len() + start.len() + end.len()).max(1);
    let mut result = describe(&session);
    result["snippet"] = json!(hit.snippet);
    result["match_message_id"] = json!(hit.message_id);
    result["messages"] = show(&near, each);
    result["bookend_start"] = show(&start, each);
    result["bookend_end"] = show(&end, each);
    Ok(Some(result))
}

async fn read(store: &Store, session: Session, args: &Args) -> Result<Value, ToolError> {
    let (id, anchor) = (session.id.clone(), args.around_message_id);
    let window = args.window.unwrap_or(5).clamp(1, 20) as u32;
    let fetch = move |db: &Db| -> Result<(Vec<StoredMessage>, bool), StoreError> {
        if let Some(anchor) = anchor {
            return Ok((db.messages_around(&id, anchor, window)?, false));
        }
        let beyond = MessagePage {
            offset: 2 * END_MESSAGES,
            limit: Some(1),
            include_compacted: true,
            from_end: false,
        };
        Ok((ends(db, &id, END_MESSAGES)?.concat(), !db.messages(&id, beyond)?.is_empty()))
    };
    let (messages, has_gap) = store.scan(fetch).await?;
    if let Some(anchor) = anchor.filter(|_| messages.is_empty()) {
        return Err(ToolError::new(format!("session {:?} has no message {anchor}", session.id)));
    }
    let mut result = json!({
        "success": true,
        "mode": if anchor.is_some() { "scroll" } else { "read" },
        "session_id": session.id,
        "session_meta": describe(&session),
        "messages": show(&messages, TEXT_BYTES / messages.len().max(1)),
    });
    if has_gap {
        result["note"] = json!("The middle is left out; use around_message_id to read it.");
    }
    Ok(result)
}

/// The first and the last `count` messages, with none in both.
fn ends(db: &Db, session_id: &str, count: u32) -> Result<[Vec<StoredMessage>; 2], StoreError> {
    let page =
        |from_end| MessagePage { limit: Some(count), offset: 0, from_end, include_compacted: true };
    let (start, mut end) =
        (db.messages(session_id, page(false))?, db.messages(session_id, page(true))?);
    end.retain(|message| start.iter().all(|shown| shown.id != message.id));
    Ok([start, end])
}

fn describe(session: &Session) -> Value {
    let when = jiff::Timestamp::from_second(session.started_at as i64).unwrap_or_default();
    json!({
        "session_id": session.id,
        "when": when.to_string(),
        "source": session.source,
        "model": session.model,
        "title": session.title,
        "preview": session.preview,
        "message_count": session.message_count,
    })
}

fn show(messages: &[StoredMessage], bytes_each: usize) -> Value {
    let one = |message: &StoredMessage| {
        let content = head_and_tail(&message.text, bytes_each);
        json!({"id": message.id, "role": message.role, "content": content, "timestamp": message.timestamp})
    };
    messages.iter().map(one).collect()
}
