//! The facts of a JSON Schema. They name places in the value, so components may be rearranged.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::fact::{ANY, Facts, Relation, Terms};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input,
    /// An input outside the body, which is absent rather than null.
    Parameter,
    Output,
}

/// Adds the facts of `schema`, whose references point into `document`.
pub fn describe(facts: &mut Facts, subject: &str, role: Role, schema: &Value, document: &Value) {
    Walk { facts, role, document }.describe(subject, schema, Vec::new());
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// What `value` refers to, or itself.
pub fn resolve<'a>(value: &'a Value, document: &'a Value) -> &'a Value {
    value["$ref"].as_str().map_or(value, |target| document.pointer(&target[1..]).expect(target))
}

struct Walk<'a> {
    facts: &'a mut Facts,
    role: Role,
    document: &'a Value,
}

impl Walk<'_> {
    /// `outer` has the references that led here, at which a recursive schema stops.
    fn describe(&mut self, subject: &str, schema: &Value, outer: Vec<Value>) {
        let mut followed = outer.clone();
        let forms = self.forms(schema, &outer, &mut followed);
        if self.role == Role::Output {
            self.describe_output(subject, &forms);
        } else {
            self.describe_input(subject, &forms);
        }

        let mut children: BTreeMap<String, Vec<&Value>> = BTreeMap::new();
        for form in &forms {
            let named = entries(&form["properties"]).map(|(name, it)| (format!(".{name}"), it));
            let unnamed =
                [("[]".into(), &form["items"]), (".*".into(), &form["additionalProperties"])];
            for (step, child) in named.chain(unnamed).filter(|(_, child)| child.is_object()) {
                children.entry(step).or_default().push(child);
            }
        }
        for (step, schemas) in children {
            self.describe(
                &format!("{subject}{step}"),
                &json!({"anyOf": schemas}),
                followed.clone(),
            );
        }
    }

    fn describe_input(&mut self, subject: &str, forms: &[Value]) {
        let terms = forms.iter().flat_map(accepted);
        let terms = terms.filter(|term| self.role == Role::Input || term != "null");
        self.facts.add(subject, Relation::Accepts, terms);
        // A bare object promises nothing about its fields.
        for form in forms.iter().filter(|form| form["properties"].is_object()) {
            self.facts.add(subject, Relation::Requires, required(form));
        }
    }

    fn describe_output(&mut self, subject: &str, forms: &[Value]) {
        self.facts.add(subject, Relation::Returns, forms.iter().flat_map(types));
        self.facts.add(subject, Relation::Choices, forms.iter().flat_map(choices));
        let objects = forms.iter().filter(|form| types(form).contains(&"object"));
        let always = objects.map(required).reduce(|left, right| &left & &right);
        self.facts.add(subject, Relation::Always, always.unwrap_or_default());
    }

    /// The alternatives that `schema` allows, with `$ref`, `allOf`, `oneOf` and `anyOf` worked in.
    fn forms(&self, schema: &Value, outer: &[Value], followed: &mut Vec<Value>) -> Vec<Value> {
        let mut parts = Vec::new();
        if let Some(target) = schema.get("$ref").filter(|target| !outer.contains(target)) {
            followed.push(target.clone());
            parts.push(self.forms(resolve(schema, self.document), outer, followed));
        }
        parts.extend(items(&schema["allOf"]).map(|part| self.forms(part, outer, followed)));
        for union in ["oneOf", "anyOf"].iter().filter_map(|keyword| schema.get(keyword)) {
            parts.push(items(union).flat_map(|it| self.forms(it, outer, followed)).collect());
        }
        parts.iter().fold(vec![schema.clone()], |forms, part| {
            forms.iter().flat_map(|form| part.iter().map(|other| merge(form, other))).collect()
        })
    }
}

fn merge(left: &Value, right: &Value) -> Value {
    let mut merged = left.clone();
    for (keyword, value) in entries(right) {
        match keyword.as_str() {
            "required" => {
                merged[keyword] = items(&left[keyword]).chain(items(value)).cloned().collect()
            }
            "properties" => {
                entries(value).for_each(|(name, it)| merged[keyword][name] = it.clone())
            }
            _ => merged[keyword] = value.clone(),
        }
    }
    merged
}

fn types(form: &Value) -> Vec<&str> {
    match &form["type"] {
        Value::Null => vec![ANY],
        Value::String(name) => vec![name],
        names => items(names).filter_map(Value::as_str).collect(),
    }
}

fn required(form: &Value) -> Terms {
    items(&form["required"]).filter_map(Value::as_str).map(str::to_owned).collect()
}

fn choices(form: &Value) -> Vec<String> {
    items(&form["enum"]).chain(form.get("const")).map(Value::to_string).collect()
}

fn accepted(form: &Value) -> Vec<String> {
    let choices = choices(form);
    if !choices.is_empty() {
        return choices;
    }
    let bound = |keyword: &str| form[keyword].as_f64();
    let term = |kind: &str| {
        let (low, high) = match kind {
            "integer" | "number" => {
                let widest = (form["format"] == "int32").then_some(i32::MAX.into());
                let low = bound("minimum").or(bound("exclusiveMinimum").map(f64::next_up));
                let high = bound("maximum").or(bound("exclusiveMaximum").map(f64::next_down));
                (low, high.or(widest))
            }
            "string" => (bound("minLength"), bound("maxLength")),
            "array" => (bound("minItems"), bound("maxItems")),
            _ => (None, None),
        };
        let show = |bound: Option<f64>| bound.map(|it| it.to_string()).unwrap_or_default();
        match form["pattern"].as_str() {
            Some(pattern) if kind == "string" => format!("string matching {pattern}"),
            _ if low.or(high).is_some() => format!("{kind} {}..{}", show(low), show(high)),
            _ => kind.to_owned(),
        }
    };
    types(form).into_iter().map(term).collect()
}
