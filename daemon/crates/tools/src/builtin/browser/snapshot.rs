//! Snapshots of a page and its frames, and the refs that they hand out.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::cdp::BROWSER;
use super::events::text;
use super::outline::{self, Kind, Line};
use super::page::Page;
use crate::tool::ToolError;

const MAX_FRAMES: usize = 20;
const MAX_INDENT: usize = 12;

/// Where a node lives. A frame of another site has a process, and so a session, of its own.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Realm {
    pub session: String,
    /// The `iframe` that holds it, unless it is the tab's.
    pub holder: Option<Element>,
    /// Node ids start again in a new process, so they mean something only within one document.
    document: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Element {
    pub realm: Arc<Realm>,
    pub node: u64,
}

/// An element keeps its number, and no number is used twice: a stale ref never hits a stranger.
#[derive(Default)]
pub(super) struct Refs {
    elements: BTreeMap<u64, Element>,
    last_number: u64,
    /// The tab's session and document at the last snapshot.
    taken_of: (String, u64),
    frame_sessions: HashMap<String, String>,
}

impl Refs {
    pub fn get(&self, page: &Page, name: &str) -> Result<&Element, ToolError> {
        let tab = page.tab()?;
        let number = name.trim().trim_start_matches('@').trim_start_matches('e').parse().ok();
        let element = number.and_then(|number| self.elements.get(&number));
        element.filter(|_| self.taken_of == (tab.session, tab.document)).ok_or_else(|| {
            ToolError::new(format!(
                "{name} is not on this page; call browser_snapshot for new refs"
            ))
        })
    }

    pub fn all(&self) -> impl Iterator<Item = (&u64, &Element)> {
        self.elements.iter()
    }

    pub async fn snapshot(&mut self, page: &Page, full: bool) -> Result<String, ToolError> {
        let tab = page.tab()?;
        let taken_of = (tab.session.clone(), tab.document);
        if std::mem::replace(&mut self.taken_of, taken_of) != self.taken_of {
            self.elements.clear();
            for (_, session) in self.frame_sessions.drain() {
                page.cdp.notify(BROWSER, "Target.detachFromTarget", json!({"sessionId": session}));
            }
        }
        let known: HashMap<_, _> =
            std::mem::take(&mut self.elements).into_iter().map(|(n, e)| (e, n)).collect();
        let tree = page.call("Accessibility.getFullAXTree", json!({})).await?;
        let realm = Arc::new(Realm { session: tab.session, holder: None, document: String::new() });
        let mut pending = reversed(&tree, full, 0, &realm);
        let (mut output, mut frames) = (String::new(), 0);
        while let Some((line, realm)) = pending.pop() {
            output += &format!("{}- {}", "  ".repeat(line.depth.min(MAX_INDENT)), line.text);
            match line.kind {
                Kind::Content => {}
                Kind::Control(node) => {
                    let element = Element { realm, node };
                    let number = known.get(&element).copied().unwrap_or_else(|| {
                        self.last_number += 1;
                        self.last_number
                    });
                    self.elements.insert(number, element);
                    output += &format!(" [ref=e{number}]");
                }
                Kind::Frame(_) if frames == MAX_FRAMES => output += " [not read]",
                Kind::Frame(node) => {
                    frames += 1;
                    match self.frame_tree(page, Element { realm, node }).await {
                        Ok((tree, realm)) => {
                            pending.extend(reversed(&tree, full, line.depth + 1, &realm));
                        }
                        Err(_) => output += " [not read]",
                    }
                }
            }
            output.push('\n');
        }
        Ok(output)
    }

    async fn frame_tree(
        &mut self,
        page: &Page,
        holder: Element,
    ) -> Result<(Value, Arc<Realm>), ToolError> {
        let (cdp, outer) = (&page.cdp, &holder.realm.session);
        let node =
            cdp.call(outer, "DOM.describeNode", json!({"backendNodeId": holder.node})).await?;
        let frame = text(&node["node"]["frameId"]);
        if node["node"]["contentDocument"].is_object() {
            let tree = cdp.call(outer, "Accessibility.getFullAXTree", json!({"frameId": frame}));
            return Ok((tree.await?, holder.realm));
        }
        let session = match self.frame_sessions.remove(frame) {
            Some(session) => session,
            None => {
                let target = json!({"targetId": frame, "flatten": true});
                let attached = cdp.call(BROWSER, "Target.attachToTarget", target).await?;
                text(&attached["sessionId"]).to_owned()
            }
        };
        let tree = cdp.call(&session, "Accessibility.getFullAXTree", json!({})).await?;
        self.frame_sessions.insert(frame.to_owned(), session.clone());
        let document = Realm::document_in(page, &session).await?;
        Ok((tree, Arc::new(Realm { session, holder: Some(holder), document })))
    }
}

impl Realm {
    /// [`Refs::get`] vouches for the tab's own document; this does so for a frame's.
    pub async fn is_current(&self, page: &Page) -> bool {
        self.holder.is_none()
            || Self::document_in(page, &self.session).await.is_ok_and(|now| now == self.document)
    }

    async fn document_in(page: &Page, session: &str) -> Result<String, ToolError> {
        let frames = page.cdp.call(session, "Page.getFrameTree", json!({})).await?;
        Ok(text(&frames["frameTree"]["frame"]["loaderId"]).to_owned())
    }
}

/// A frame's lines, last first, to be popped.
fn reversed(tree: &Value, full: bool, depth: usize, realm: &Arc<Realm>) -> Vec<(Line, Arc<Realm>)> {
    let lines = outline::lines(tree["nodes"].as_array().map_or(&[], Vec::as_slice), full);
    let place = |line: Line| (Line { depth: line.depth + depth, ..line }, realm.clone());
    lines.into_iter().rev().map(place).collect()
}
