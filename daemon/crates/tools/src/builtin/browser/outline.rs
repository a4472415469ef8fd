//! Turns one frame's accessibility tree into the lines of a snapshot.

use std::collections::HashMap;

use serde_json::Value;

use super::events::text;

const CONTROLS: &str = "button checkbox ColorWell combobox Date DateTime DisclosureTriangle InputTime \
    link listbox menuitem menuitemcheckbox menuitemradio option radio searchbox slider spinbutton \
    switch tab textbox treeitem";
const LANDMARKS: &str = "alert alertdialog dialog heading Iframe IframePresentational";
/// Wrappers that say nothing themselves.
const SILENT: &str = "generic InlineTextBox LabelText LineBreak ListMarker MenuListPopup none \
    paragraph RootWebArea rowgroup";
const STATES: &str = "checked disabled expanded level pressed required selected";

pub(super) struct Line {
    pub depth: usize,
    pub text: String,
    pub kind: Kind,
}

/// Controls and frames carry their DOM node's id.
pub(super) enum Kind {
    Content,
    Control(u64),
    Frame(u64),
}

fn among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// `nodes` has the root first. The walk uses no recursion, because a page chooses its depth.
pub(super) fn lines(nodes: &[Value], full: bool) -> Vec<Line> {
    let mut unvisited: HashMap<_, _> = nodes.iter().map(|n| (text(&n["nodeId"]), n)).collect();
    let mut stack: Vec<_> = nodes.iter().take(1).map(|root| (root, 0, "", false)).collect();
    let mut lines = Vec::new();
    while let Some((node, mut depth, mut said, mut editing)) = stack.pop() {
        let (role, name) = (text(&node["role"]["value"]), text(&node["name"]["value"]).trim());
        let editable = property(node, "editable").is_some();
        let control = among(CONTROLS, role) || (editable && !editing && role != "StaticText");
        let shown = match role {
            _ if node["ignored"] == true => false,
            _ if control || among(LANDMARKS, role) => true,
            "StaticText" => full && !editing && !said.contains(name),
            _ => full && !among(SILENT, role),
        };
        if shown {
            let kind = match node["backendDOMNodeId"].as_u64() {
                Some(id) if control => Kind::Control(id),
                Some(id) if role.starts_with("Iframe") => Kind::Frame(id),
                _ => Kind::Content,
            };
            lines.push(Line { depth, text: describe(node, role, name), kind });
            (depth, said, editing) = (depth + 1, name, editing || editable);
        }
        let children = node["childIds"].as_array().into_iter().flatten().rev();
        let children = children.filter_map(|id| unvisited.remove(text(id)));
        stack.extend(children.map(|child| (child, depth, said, editing)));
    }
    lines
}

fn property<'a>(node: &'a Value, name: &str) -> Option<&'a Value> {
    let found = node["properties"].as_array()?.iter().find(|property| property["name"] == name);
    Some(&found?["value"]["value"])
}

/// Page text is quoted, so that it cannot pass for a line or a ref of ours.
fn describe(node: &Value, role: &str, name: &str) -> String {
    let mut line = if role == "StaticText" { "text".to_owned() } else { role.to_lowercase() };
    if !name.is_empty() {
        line += &format!(" {}", Value::from(name));
    }
    let value = &node["value"]["value"];
    if !value.is_null() && value != "" {
        line += &format!(" value={value}");
    }
    for state in STATES.split(' ').filter(|state| *state != "level" || role == "heading") {
        match property(node, state).map(Value::to_string).as_deref().map(|v| v.trim_matches('"')) {
            None | Some("false") => {}
            Some("true") => line += &format!(" [{state}]"),
            Some(other) => line += &format!(" [{state}={other}]"),
        }
    }
    line
}
