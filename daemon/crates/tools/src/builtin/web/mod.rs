//! `web_search` and `web_extract`.

mod charset;
mod extract;
pub(crate) mod fetch;
mod markdown;
mod search;
mod service;

use std::sync::Arc;

pub use markdown::read_html_if_helper;

use crate::tool::Tool;

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![Arc::new(search::Search::new()), Arc::new(extract::Extract::new())]
}
