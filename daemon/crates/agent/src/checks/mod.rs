//! The step that checks an answer: its form against a schema, then the work with `verify`.

pub(crate) mod schema;
mod verify;

use hermes_core::{AgentEvent, Message, Reason, Verification, Verify};
use serde_json::Value;

use self::schema::Verdict;
use crate::journal::Journal;
use crate::turn::Exit;
use crate::{TurnContext, TurnError};

const MAX_REPAIRS: u32 = 2;

pub(crate) struct Checker {
    pub schema: Option<Value>,
    pub verify: Option<Verify>,
}

impl Checker {
    pub fn is_needed(&self) -> bool {
        self.schema.is_some() || self.verify.is_some()
    }

    /// What the system prompt says of the checks.
    pub fn instructions(&self, cx: &TurnContext) -> impl Iterator<Item = String> + use<> {
        let verify = self.verify.as_ref().map(|verify| verify::instructions(cx, verify));
        verify.into_iter().chain(self.schema.as_ref().map(schema::instructions))
    }

    /// Before the first step, so that no tokens go to a run that cannot pass.
    pub async fn begin(&self, cx: &TurnContext, journal: &mut Journal) -> Result<(), TurnError> {
        let Some(verify) = &self.verify else { return Ok(()) };
        journal.state.receipt.verify = Some(Verification::default());
        journal.state.checks.directory = verify::directory(cx, journal).await?;
        verify::check_allowed(cx, verify, journal).await
    }

    /// Ends the turn, or stores what the model must mend. `answer` loses any wrapping of its JSON.
    pub async fn check(
        &self,
        cx: &TurnContext,
        journal: &mut Journal,
        answer: &mut String,
    ) -> Result<Option<Exit>, TurnError> {
        if let Some(schema) = &self.schema {
            let judged = cx.scope.cancel.run_until_cancelled(schema::judge(schema, answer));
            match judged.await.transpose()? {
                None => return Ok(Some(Exit::Ended(Reason::Stopped))),
                Some(Verdict::Matches(json)) => {
                    *answer = json;
                    (journal.state.checks.matches_schema, journal.state.checks.repairs) = (true, 0);
                }
                Some(Verdict::Differs(problem)) if journal.state.checks.repairs >= MAX_REPAIRS => {
                    return Ok(Some(Exit::Ended(Reason::InvalidOutput { problem })));
                }
                Some(Verdict::Differs(problem)) => {
                    journal.state.checks.repairs += 1;
                    let text = format!("the answer does not match the schema: {problem}");
                    cx.host.emit(AgentEvent::Status { kind: "repair".to_owned(), text });
                    return send_back(journal, schema::complaint(&problem)).await;
                }
            }
        }
        let Some(verify) = &self.verify else { return Ok(Some(Exit::Ended(Reason::Answered))) };
        match verify::run(cx, verify, journal).await? {
            verify::Outcome::Ends(exit) => Ok(Some(exit)),
            verify::Outcome::Failed { complaint } => {
                if self.schema.is_none() && !answer.trim().is_empty() {
                    cx.host.emit(AgentEvent::Interim { text: answer.clone() });
                }
                send_back(journal, complaint).await
            }
        }
    }
}

async fn send_back(journal: &mut Journal, complaint: String) -> Result<Option<Exit>, TurnError> {
    journal.push(Message::user(complaint));
    (journal.state.checks.are_due, journal.state.checks.matches_schema) = (false, false);
    journal.commit().await?;
    Ok(None)
}
