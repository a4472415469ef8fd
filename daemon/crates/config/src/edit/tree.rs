//! Putting a value into a tree, and taking one out.

use serde_json::{Map, Value};

use crate::{Error, Result, path};

/// Sets `steps`, making maps on the way. A list index must exist.
pub(crate) fn put(tree: &mut Value, steps: &[String], value: Value) -> Result<()> {
    let mut node = tree;
    for (depth, step) in steps.iter().enumerate() {
        if !node.is_array() && !node.is_object() {
            *node = Map::new().into();
        }
        node = match node {
            Value::Array(items) => {
                let count = items.len();
                let index = path::index(step, count).ok_or_else(|| {
                    let list = path::display(&steps[..depth]);
                    Error::Invalid(format!("'{list}' is a list of {count}, so it has no item '{step}'. Count from 0, or add one with `config set --append {list} VALUE`."))
                })?;
                &mut items[index]
            }
            map => &mut map[step],
        };
    }
    *node = value;
    Ok(())
}

/// Removes `steps`, and the maps that this leaves empty.
pub(crate) fn take(node: &mut Value, steps: &[String]) -> Option<Value> {
    let (step, below) = steps.split_first()?;
    match node {
        Value::Array(items) => {
            let index = path::index(step, items.len())?;
            if below.is_empty() {
                Some(items.remove(index))
            } else {
                take(&mut items[index], below)
            }
        }
        Value::Object(entries) if below.is_empty() => entries.shift_remove(step),
        Value::Object(entries) => {
            let child = entries.get_mut(step)?;
            let taken = take(child, below)?;
            if child.as_object().is_some_and(Map::is_empty) {
                entries.shift_remove(step);
            }
            Some(taken)
        }
        _ => None,
    }
}
