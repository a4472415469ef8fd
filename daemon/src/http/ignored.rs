//! `X-Hermes-Ignored`: the fields of a request that had no effect.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa::openapi::{RefOr, Schema};

/// Proxies refuse a reply whose headers pass 4 KiB.
const MAX_NAMES: usize = 32;
const MAX_NAME_CHARS: usize = 48;

/// One request's list, shared by its handler and the gate that writes the header.
#[derive(Clone, Default)]
pub(super) struct Ignored(Arc<Mutex<Vec<String>>>);

impl Ignored {
    pub fn add(&self, field: &str) {
        let plain = |c: char| if c.is_ascii_graphic() && c != ',' { c } else { '?' };
        let mut names = self.0.lock();
        match names.len() {
            ..MAX_NAMES => names.push(field.chars().take(MAX_NAME_CHARS).map(plain).collect()),
            MAX_NAMES => names.push("...".to_owned()),
            _ => {}
        }
    }

    /// Adds the fields of `body` that the schema of `T` does not list. Nulls ask for nothing.
    pub fn add_unlisted<T: ToSchema + 'static>(&self, body: &Value) {
        static KNOWN: Mutex<BTreeMap<TypeId, Arc<Fields>>> = Mutex::new(BTreeMap::new());
        let listed = KNOWN.lock().entry(TypeId::of::<T>()).or_insert_with(Fields::of::<T>).clone();
        self.add_below("", body, &listed);
    }

    fn add_below(&self, path: &str, object: &Value, listed: &Fields) {
        for (name, value) in object.as_object().into_iter().flatten() {
            match listed.0.get(name) {
                None if !value.is_null() => self.add(&format!("{path}{name}")),
                Some(inner) if !inner.0.is_empty() => {
                    self.add_below(&format!("{path}{name}."), value, inner);
                }
                _ => {}
            }
        }
    }

    pub fn header(&self) -> Option<String> {
        Some(self.0.lock().join(", ")).filter(|names| !names.is_empty())
    }
}

/// The names of an object's fields, each with those of the object that it holds.
#[derive(Default)]
struct Fields(BTreeMap<String, Fields>);

impl Fields {
    fn of<T: ToSchema>() -> Arc<Self> {
        let mut named = Vec::new();
        T::schemas(&mut named);
        Arc::new(Self::default().and(&T::schema(), &named))
    }

    fn and(mut self, schema: &RefOr<Schema>, named: &[(String, RefOr<Schema>)]) -> Self {
        let parts = match schema {
            RefOr::Ref(reference) => {
                let name = reference.ref_location.rsplit('/').next();
                let found = named.iter().find(|(each, _)| Some(each.as_str()) == name);
                found.map_or(&[][..], |(_, schema)| std::slice::from_ref(schema))
            }
            RefOr::T(Schema::AllOf(all)) => &all.items,
            RefOr::T(Schema::OneOf(one)) => &one.items,
            RefOr::T(Schema::Object(object)) => {
                for (name, schema) in &object.properties {
                    self.0.insert(name.clone(), Self::default().and(schema, named));
                }
                &[]
            }
            RefOr::T(_) => &[],
        };
        parts.iter().fold(self, |fields, part| fields.and(part, named))
    }
}
