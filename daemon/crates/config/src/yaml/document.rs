//! A parsed file, and the line of each of its nodes.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::finding::Flaw;

pub(crate) const MAX_DEPTH: usize = 64;

/// A parsed file whose top level is a map.
#[derive(Debug)]
pub(crate) struct Document {
    pub tree: Arc<Value>,
    pub warnings: Vec<Flaw>,
    pub(super) lines: Lines,
}

/// The line of a node, and of the nodes below it. There is one for each scalar, so it is small.
#[derive(Clone, Debug, Default)]
pub(super) struct Lines {
    pub(super) line: usize,
    pub(super) children: Option<Box<Children>>,
}

#[derive(Clone, Debug)]
pub(super) enum Children {
    Items(Vec<Lines>),
    Entries(HashMap<String, Lines>),
}

impl Lines {
    pub(super) fn of(children: Children) -> Self {
        Self { line: 0, children: Some(Box::new(children)) }
    }

    pub(super) fn child(&self, step: &str) -> Option<&Self> {
        match self.children.as_deref()? {
            Children::Items(items) => items.get(step.parse::<usize>().ok()?),
            Children::Entries(entries) => entries.get(step),
        }
    }
}

impl Default for Document {
    fn default() -> Self {
        Self { tree: Arc::new(Map::new().into()), warnings: Vec::new(), lines: Lines::default() }
    }
}
