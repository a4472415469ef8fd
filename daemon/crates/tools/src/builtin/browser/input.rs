//! Clicking, typing and scrolling, with the events that a person's mouse and keys would send.

use serde_json::{Value, json};

use super::events::{VIEWPORT, text};
use super::page::{Command, Page, script_result};
use super::snapshot::Element;
use crate::tool::ToolError;

/// Each script answers "input" if events are to follow, "done", or why the element is unusable.
const PREPARE_CLICK: &str = r#"function () {
    if (!this.isConnected) return "is gone; call browser_snapshot";
    if (this.matches(":disabled")) return "is disabled";
    if (this.matches("input[type=file]")) return "asks for a file, and the browser uploads none";
    const list = this.localName === "option" && this.closest("select");
    if (list) {
        this.selected = !list.multiple || !this.selected;
        for (const type of ["input", "change"]) list.dispatchEvent(new Event(type, {bubbles: true}));
        return "done";
    }
    if (this.localName === "select") return "is a drop-down; click an option, or use browser_type";
    this.scrollIntoView({block: "center", inline: "center", behavior: "instant"});
    const box = [...this.getClientRects()].find(box => box.width > 1 && box.height > 1);
    if (!box) {
        this.click();
        return "done";
    }
    const hit = this.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    if (!hit || [this, ...this.labels ?? []].some(own => own.contains(hit))) return "input";
    if (!this.parentNode.contains(hit) && !hit.contains(this) || getComputedStyle(hit).position === "fixed")
        return `is covered by <${hit.localName}> ${(hit.innerText ?? "").slice(0, 80)}`;
    this.click();
    return "done";
}"#;

const PREPARE_TYPING: &str = r#"function (text) {
    if (!this.isConnected) return "is gone; call browser_snapshot";
    if (this.matches(":disabled") || this.readOnly) return "cannot be changed";
    const changed = () => {
        for (const type of ["input", "change"]) this.dispatchEvent(new Event(type, {bubbles: true}));
        return "done";
    };
    this.focus();
    if (this.localName === "select") {
        const options = [...this.options].filter(option => !option.disabled);
        const same = name => name.trim().toLowerCase() === text.trim().toLowerCase();
        const option = options.find(o => same(o.label)) ?? options.find(o => same(o.value));
        if (!option) return "has no such option";
        option.selected = true;
        return changed();
    }
    const type = this.localName === "input" ? this.type : this.localName;
    if (/^(color|date|datetime-local|month|range|time|week)$/.test(type)) {
        const before = this.value;
        this.value = text;
        if (this.value === text.toLowerCase().replace("t", "T").replace("w", "W")) return changed();
        this.value = before;
        return `takes a ${type} in HTML's own format, such as 2030-01-31, 13:45 or #00ff00`;
    }
    if (/^(email|number|password|search|tel|text|textarea|url)$/.test(type)) this.select();
    else if (this.isContentEditable) this.ownerDocument.getSelection().selectAllChildren(this);
    else return "takes no text";
    return this.getRootNode().activeElement?.contains(this) ? "input" : "cannot be focused";
}"#;

pub(super) async fn click(page: &Page, element: &Element) -> Result<(), ToolError> {
    if !prepare(page, element, PREPARE_CLICK, Value::Null).await? {
        return page.interact(Vec::new()).await;
    }
    // Input is routed by what was last drawn, and the element may just have scrolled.
    run_on(page, element, TWO_FRAMES, Value::Null).await?;
    let (x, y) = centre(page, element).await?;
    let mouse = |kind: &str, button: &str| -> Command {
        let event = json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": 1});
        ("Input.dispatchMouseEvent", event)
    };
    let moved = mouse("mouseMoved", "none");
    page.interact(vec![moved, mouse("mousePressed", "left"), mouse("mouseReleased", "left")]).await
}

const TWO_FRAMES: &str = "function () { return new Promise(done => {
    requestAnimationFrame(() => requestAnimationFrame(() => done()));
    setTimeout(done, 1000);
}); }";

pub(super) async fn fill(page: &Page, element: &Element, text: &str) -> Result<(), ToolError> {
    let commands = match prepare(page, element, PREPARE_TYPING, text.into()).await? {
        false => Vec::new(),
        true if text.is_empty() => super::keyboard::events("Delete")?,
        true => vec![("Input.insertText", json!({"text": text}))],
    };
    page.interact(commands).await
}

/// The wheel moves whatever scrolls in the middle of the screen, which is not always the document.
pub(super) async fn scroll(page: &Page, down: bool) -> Result<(), ToolError> {
    let (width, height) = VIEWPORT;
    let distance = f64::from(height) * if down { 0.8 } else { -0.8 };
    let wheel = json!({
        "type": "mouseWheel", "x": width / 2, "y": height / 2, "deltaX": 0, "deltaY": distance,
    });
    page.interact(vec![("Input.dispatchMouseEvent", wheel)]).await
}

async fn prepare(
    page: &Page,
    element: &Element,
    script: &str,
    argument: Value,
) -> Result<bool, ToolError> {
    match text(&run_on(page, element, script, argument).await?) {
        "input" => Ok(true),
        "done" => Ok(false),
        reason => Err(ToolError::new(format!("the element {reason}"))),
    }
}

/// Calls a JavaScript function with the element as `this`.
pub(super) async fn run_on(
    page: &Page,
    element: &Element,
    function: &str,
    argument: Value,
) -> Result<Value, ToolError> {
    let gone = || ToolError::new("the element is gone; call browser_snapshot");
    if !element.realm.is_current(page).await {
        return Err(gone());
    }
    let session = &element.realm.session;
    let found = page.cdp.call(session, "DOM.resolveNode", json!({"backendNodeId": element.node}));
    let object = found.await.map_err(|_| gone())?["object"]["objectId"].take();
    let call = json!({
        "objectId": object,
        "functionDeclaration": function,
        "arguments": [{"value": argument}],
        "returnByValue": true,
        "awaitPromise": true,
        "userGesture": true,
    });
    let reply = page.cdp.call(session, "Runtime.callFunctionOn", call).await?;
    page.cdp.notify(session, "Runtime.releaseObject", json!({"objectId": object}));
    Ok(script_result(reply)?["value"].take())
}

/// In the tab's coordinates: each frame of another site adds its own corner.
async fn centre(page: &Page, element: &Element) -> Result<(f64, f64), ToolError> {
    let ask = async |method, element: &Element| {
        page.cdp.call(&element.realm.session, method, json!({"backendNodeId": element.node})).await
    };
    let at = |quad: &Value, index: usize| quad[index].as_f64().unwrap_or_default();
    let quads = ask("DOM.getContentQuads", element).await?;
    let mut quads = quads["quads"].as_array().into_iter().flatten();
    let quad = quads.find(|quad| at(quad, 0) != at(quad, 4) && at(quad, 1) != at(quad, 5));
    let quad = quad.ok_or_else(|| ToolError::new("the element is not visible"))?;
    let (mut x, mut y) = ((at(quad, 0) + at(quad, 4)) / 2.0, (at(quad, 1) + at(quad, 5)) / 2.0);
    let mut inner = element;
    while let Some(holder) = &inner.realm.holder {
        let content = &ask("DOM.getBoxModel", holder).await?["model"]["content"];
        (x, y, inner) = (x + at(content, 0), y + at(content, 1), holder);
    }
    Ok((x, y))
}
