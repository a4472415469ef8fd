//! The facts of the OpenAPI document.

use hermes_test_support::{API_KEY, Home, http_client};
use serde_json::Value;

use super::fact::{Facts, Relation, edited};
use super::schema::{self, Role, entries, items, resolve};

const METHODS: [&str; 7] = ["get", "put", "post", "delete", "options", "head", "patch"];

pub fn current() -> Facts {
    let home = Home::new();
    let url = format!("{}/openapi.json", home.enable_api());
    let _daemon = home.start();
    let fetch = async {
        http_client().get(url).bearer_auth(API_KEY).send().await?.error_for_status()?.json().await
    };
    facts(&tokio::runtime::Runtime::new().unwrap().block_on(fetch).unwrap())
}

fn facts(document: &Value) -> Facts {
    let mut facts = Facts::default();
    for (path, item) in entries(&document["paths"]) {
        for (method, operation) in entries(item).filter(|it| METHODS.contains(&it.0.as_str())) {
            let subject = format!("{path} {}", method.to_uppercase());
            facts.add(&subject, Relation::Is, operation["operationId"].as_str());
            describe_request(&mut facts, &subject, item, operation, document);
            for (status, response) in entries(&operation["responses"]) {
                let (subject, response) =
                    (format!("{subject} {status}"), resolve(response, document));
                if entries(&response["content"]).next().is_none() {
                    facts.add(&subject, Relation::Is, ["empty"]);
                }
                describe_content(&mut facts, &subject, Role::Output, response, document);
            }
        }
    }
    facts
}

fn describe_request(
    facts: &mut Facts,
    subject: &str,
    path_item: &Value,
    operation: &Value,
    document: &Value,
) {
    let mut required = Vec::new();
    for parameter in items(&path_item["parameters"]).chain(items(&operation["parameters"])) {
        let parameter = resolve(parameter, document);
        let [place, name] = ["in", "name"].map(|field| parameter[field].as_str().unwrap());
        let name = if place == "header" { name.to_lowercase() } else { name.to_owned() };
        let full_name = format!("{subject} {place} {name}");
        schema::describe(facts, &full_name, Role::Parameter, &parameter["schema"], document);
        required.extend((parameter["required"] == true).then_some(name));
    }
    let body = resolve(&operation["requestBody"], document);
    describe_content(facts, &format!("{subject} body"), Role::Input, body, document);
    required.extend((body["required"] == true).then(|| "a body".to_owned()));
    let security = operation.get("security").unwrap_or(&document["security"]);
    required.extend(items(security).next().map(|_| "a key".to_owned()));
    facts.add(subject, Relation::Requires, required);
}

fn describe_content(facts: &mut Facts, subject: &str, role: Role, body: &Value, document: &Value) {
    for (media_type, content) in entries(&body["content"]) {
        let subject = match media_type.as_str() {
            "application/json" => subject.to_owned(),
            _ => format!("{subject} {media_type}"),
        };
        schema::describe(facts, &subject, role, &content["schema"], document);
    }
}

const SAMPLE: &str = r##"{
  "paths": {"/runs": {"post": {
    "operationId": "start",
    "summary": "Starts a run",
    "parameters": [{"name": "limit", "in": "query", "schema": {"type": ["integer", "null"], "minimum": 0}}],
    "requestBody": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Start"}}}},
    "responses": {
      "202": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Run"}}}},
      "204": {}
    }
  }}},
  "components": {"schemas": {
    "Start": {"allOf": [
      {"type": "object", "properties": {"model": {"type": ["string", "null"]}}},
      {"type": "object", "required": ["input"], "properties": {
        "input": {"oneOf": [{"type": "string"}, {"type": "array", "items": {"enum": ["text", "image"]}}]},
        "options": {"type": "object"}
      }}
    ]},
    "Run": {"type": "object", "required": ["id"], "properties": {
      "id": {"type": "string"},
      "status": {"type": "string", "enum": ["queued", "done"]},
      "usage": {"type": "object"},
      "output": {},
      "parent": {"$ref": "#/components/schemas/Run"}
    }}
  }}
}"##;

fn facts_of(text: &str) -> Facts {
    facts(&serde_json::from_str(text).unwrap())
}

#[test]
fn a_removal_a_new_type_or_a_new_demand_is_caught() {
    for (from, to, fact) in [
        ("/runs", "/jobs", "/runs POST: is start (now gone)"),
        (r#""post""#, r#""put""#, "/runs POST: is start (now gone)"),
        (r#""start""#, r#""begin""#, "is start (now begin)"),
        (r#""summary""#, r#""security": [{"key": []}], "summary""#, "requires nothing (now a key)"),
        (r#""limit""#, r#""count""#, "query limit: accepts integer 0.. (now gone)"),
        (r#""query""#, r#""header""#, "query limit: accepts integer 0.. (now gone)"),
        (r#""query""#, r#""query", "required": true"#, "POST: requires nothing (now limit)"),
        (r#""integer""#, r#""boolean""#, "limit: accepts integer 0.. (now boolean)"),
        (r#""minimum": 0"#, r#""minimum": 1"#, "(now integer 1..)"),
        (r#""minimum": 0"#, r#""minimum": 0, "format": "int32""#, "(now integer 0..2147483647)"),
        (r#""requestBody": {"#, r#""requestBody": {"required": true,"#, "(now a body)"),
        (r#""model""#, r#""engine""#, "body.model: accepts null | string (now gone)"),
        (r#"["string", "null"]"#, r#""string""#, "model: accepts null | string (now string)"),
        (r#"["string", "null"]"#, r#"["string", "null"], "maxLength": 9"#, "string ..9)"),
        (r#"["input"]"#, r#"["input", "model"]"#, "body: requires input (now input | model)"),
        (r#"[{"type": "string"}, "#, "[", "body.input: accepts array | string (now array)"),
        (r#", "image""#, "", r#"input[]: accepts "image" | "text" (now "text")"#),
        (r#""202""#, r#""200""#, "202: returns object (now gone)"),
        (r#""204""#, r#""205""#, "204: is empty (now gone)"),
        (r#""202": {"content": {"application"#, r#""202": {"content": {"text"#, "202: returns"),
        (r#""output""#, r#""answer""#, "202.output: returns any (now gone)"),
        (r#""id": {"type": "string""#, r#""id": {"type": "integer""#, "string (now integer)"),
        (r#""id": {"type": "string""#, r#""id": {"type": ["string", "null"]"#, "null | string)"),
        (r#"["id"]"#, "[]", "202: always id (now gone)"),
        (r#""queued", "#, "", r#"status: choices "done" | "queued" (now "done")"#),
    ] {
        facts_of(SAMPLE).assert_broken_by(&facts_of(&edited(SAMPLE, from, to)), fact);
    }
}

#[test]
fn additions_and_other_ways_to_say_the_same_pass() {
    let precise =
        r#"{"type": "object", "required": ["n"], "properties": {"n": {"type": "number"}}}"#;
    for (from, to) in [
        (r#""paths": {"#, r#""paths": {"/jobs": {"get": {}}, "#),
        ("Starts a run", "Begins one"),
        (r#""parameters": ["#, r#""parameters": [{"name": "after", "in": "query"}, "#),
        (r#"["integer", "null"], "minimum": 0"#, r#""number""#),
        (r#""204": {}"#, r#""204": {}, "409": {}"#),
        (r#""model""#, &format!(r#""budget": {precise}, "model""#)),
        (r#""type": ["string", "null"]"#, r#""oneOf": [{"type": "null"}, {"type": "string"}]"#),
        (r#"["input"]"#, "[]"),
        (r#""image""#, r#""image", "audio""#),
        (r#""enum": ["text", "image"]"#, r#""type": "string""#),
        (r#""options": {"type": "object"}"#, &format!(r#""options": {precise}"#)),
        (r#""usage": {"type": "object"}"#, &format!(r#""usage": {precise}"#)),
        (r#""output": {}"#, r#""output": {"type": "string"}"#),
        (r#""id": {"type": "string"}"#, r#""id": {"allOf": [{"type": "string"}]}"#),
        (r#"["id"]"#, r#"["id", "status"]"#),
        (r#""done""#, r#""done", "waiting""#),
    ] {
        facts_of(SAMPLE).assert_upheld_by(&facts_of(&edited(SAMPLE, from, to)));
    }
    facts_of(SAMPLE).assert_upheld_by(&facts_of(&SAMPLE.replace("Run", "Job")));
}
