//! Checks an answer against a caller's JSON Schema.
//!
//! A schema's patterns and references can be made to take for ever, so a child process does it.

use std::io;

use hermes_process::Isolated;
use hermes_tools::text::one_line;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const VALIDATOR: Isolated = Isolated { argument: "--internal-check-schema", work: validate };
const MAX_PROBLEMS: usize = 8;
const MAX_PROBLEM_CHARS: usize = 300;

#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    #[error("is not a valid JSON Schema: {0}")]
    Invalid(String),
    #[error("takes too much time or memory to check; make it simpler")]
    TooHard,
    #[error("could not be checked: {0}")]
    Process(#[from] hermes_process::Error),
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// The JSON alone.
    Matches(String),
    Differs(String),
}

/// What the child says.
#[derive(Serialize, Deserialize)]
enum Finding {
    BadSchema(String),
    Problems(Vec<String>),
}

pub(super) fn instructions(schema: &Value) -> String {
    format!(
        "# The form of your answer\nA program reads your final reply. It must be one JSON value \
         that matches this JSON Schema, with no code fence and no other text. You may call tools \
         first.\n{schema}"
    )
}

pub(super) fn complaint(problem: &str) -> String {
    format!(
        "[hermesd cannot accept that reply: {problem}. Reply again with only the JSON value that \
         the schema asks for.]"
    )
}

/// Whether answers can be checked against `schema`. A reference to another document cannot.
pub async fn check_schema(schema: &Value) -> Result<(), SchemaError> {
    problems(schema, &Value::Null).await.map(drop)
}

pub(super) async fn judge(schema: &Value, answer: &str) -> Result<Verdict, SchemaError> {
    let json = without_fence(answer);
    let problems = match serde_json::from_str(json) {
        Ok(value) => problems(schema, &value).await?,
        Err(error) => vec![format!("it is not JSON ({error})")],
    };
    Ok(match problems.is_empty() {
        true => Verdict::Matches(json.to_owned()),
        false => Verdict::Differs(problems.join("; ")),
    })
}

/// Models put JSON in a code fence whatever they are told, and a repair would cost a call.
fn without_fence(answer: &str) -> &str {
    let answer = answer.trim();
    let fenced = answer.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.and_then(|inner| inner.split_once('\n')).map_or(answer, |(_, json)| json.trim())
}

async fn problems(schema: &Value, answer: &Value) -> Result<Vec<String>, SchemaError> {
    let output = VALIDATOR.run(format!("{schema}\n{answer}").as_bytes()).await?;
    match output.and_then(|output| serde_json::from_slice(&output).ok()) {
        Some(Finding::Problems(problems)) => Ok(problems),
        Some(Finding::BadSchema(problem)) => Err(SchemaError::Invalid(problem)),
        None => Err(SchemaError::TooHard),
    }
}

/// Call early in `main`: never returns when this process was started to check an answer.
pub fn check_schema_if_helper() {
    VALIDATOR.serve_if_asked();
}

fn validate(input: Vec<u8>) -> io::Result<Vec<u8>> {
    let values: Result<Vec<Value>, _> =
        serde_json::Deserializer::from_slice(&input).into_iter().collect();
    let [schema, answer] = &values?[..] else { return Err(io::ErrorKind::InvalidInput.into()) };
    let describe = |error: jsonschema::ValidationError| {
        let problem = match error.instance_path().as_str() {
            "" => error.to_string(),
            path => format!("at {path}, {error}"),
        };
        // The message opens with the value, which may be long, and ends with what is wrong.
        one_line(&hermes_tools::text::head_and_tail(&problem, MAX_PROBLEM_CHARS), usize::MAX)
    };
    // The crate is built without the features that would fetch a reference.
    let finding = match jsonschema::options().should_validate_formats(true).build(schema) {
        Ok(validator) => Finding::Problems(
            validator.iter_errors(answer).take(MAX_PROBLEMS).map(describe).collect(),
        ),
        Err(error) => Finding::BadSchema(describe(error)),
    };
    Ok(serde_json::to_vec(&finding)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fence_around_the_whole_answer_is_dropped() {
        assert_eq!(without_fence("```json\r\n{\"a\": 1}\r\n```\n"), "{\"a\": 1}");
        assert_eq!(without_fence("```\n[]\n```"), "[]");
        assert_eq!(without_fence(" \"```\" "), "\"```\"");
        assert_eq!(without_fence("Here:\n```\n[]\n```"), "Here:\n```\n[]\n```");
    }
}
