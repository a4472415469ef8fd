//! The three protocols: how a request is written and how its reply is read. No I/O happens here.

mod bill;
mod cache;
mod chat;
mod decoder;
mod draft;
mod history;
mod lenient;
mod messages;
mod reader;
mod responses;
mod schema;
mod sse;
mod surrogates;
mod think;
mod tools;
mod tuning;

use serde::Serialize;
use serde_json::{Map, Value};

pub(crate) use draft::{Draft, Fault};
pub(crate) use reader::Reader;
pub(crate) use tools::Tools;
pub(crate) use tuning::{COMMON_MAX_TOOLS, ImageId, Tuning};

use crate::call::Request;
use crate::target::{Protocol, Target};
use history::{Content, History, Turn};

/// The JSON body of a streaming request.
pub(crate) fn body(target: &Target, request: &Request<'_>, tuning: &Tuning) -> String {
    let mut history = History::new(target, request, tuning);
    let plea = tuning.required_call.as_ref().filter(|_| !tuning.tool_choice).map(tools::ask_for);
    history.turns.extend(plea.as_deref().map(|text| Turn::User(vec![Content::Text(text)])));
    let functions = Tools::select(request.tools, tuning).functions(tuning);
    let extra = &target.extra_body;
    let written = match tuning.protocol {
        Protocol::Chat => write(&chat::Body::new(target, tuning, &history, functions), extra),
        Protocol::Messages => {
            write(&messages::Body::new(target, tuning, &history, functions), extra)
        }
        Protocol::Responses => {
            write(&responses::Body::new(target, tuning, &history, functions), extra)
        }
    };
    written.expect("a request holds nothing that JSON cannot")
}

/// The fields of `extra` replace those of `body`.
fn write(body: &impl Serialize, extra: &Map<String, Value>) -> serde_json::Result<String> {
    if extra.is_empty() {
        return serde_json::to_string(body);
    }
    let mut body = serde_json::to_value(body)?;
    for (name, value) in extra {
        body[name] = value.clone();
    }
    serde_json::to_string(&body)
}

/// The image that a provider means by a path into the request's messages.
pub(crate) fn image_at(
    target: &Target,
    request: &Request<'_>,
    tuning: &Tuning,
    path: &[usize],
) -> Option<ImageId> {
    // Behind another protocol, the path is into a translation that we have not seen.
    (tuning.protocol == Protocol::Messages)
        .then(|| messages::image_at(&History::new(target, request, tuning), path))?
}
