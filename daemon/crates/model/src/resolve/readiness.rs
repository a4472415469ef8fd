//! Whether the settings name a model that can answer, as far as that shows without calling it.

use hermes_config::keys::agent::MAX_COST_USD;
use hermes_config::keys::auxiliary::{self, Task};
use hermes_config::keys::model::{self as keys, PoolStrategy};
use hermes_config::{Finding, Snapshot};
use hermes_core::Cost;

use super::endpoint::NO_MODEL;
use super::table::Provider;
use super::{check_provider, chosen, fallbacks, pool};
use crate::call::Choice;
use crate::error::ModelError;
use crate::models::Models;
use crate::target::Target;

/// Parts of the text that examples show where a key belongs.
const TEMPLATE_MARKS: [&str; 9] =
    ["your", "<", "...", "…", "***", "xxxx", "changeme", "placeholder", "replace"];

impl Models {
    /// What is wrong with the model and each fallback: errors if none of them can answer, and
    /// otherwise warnings. Contacts no one, but runs each `key_command`.
    pub async fn diagnose(&self, snapshot: &Snapshot) -> Vec<Finding> {
        let choice = Choice::default();
        let mut obstacles = vec![self.obstacle(chosen(snapshot, &choice)).await];
        for fallback in fallbacks(snapshot, &choice).collect::<Vec<_>>() {
            obstacles.push(self.obstacle(fallback).await);
        }
        let can_answer = obstacles.iter().any(Option::is_none);
        let finding = |(position, obstacle): (usize, Option<String>)| {
            let obstacle = obstacle?;
            Some(match (position, can_answer) {
                (0, false) => Finding::error(format!("no prompt can be answered: {obstacle}")),
                (0, true) => Finding::warning(format!("only a fallback can answer: {obstacle}")),
                (_, false) => {
                    Finding::error(format!("fallback {position} cannot answer: {obstacle}"))
                }
                (_, true) => {
                    Finding::warning(format!("fallback {position} cannot answer: {obstacle}"))
                }
            })
        };
        let mut findings: Vec<_> = obstacles.into_iter().enumerate().filter_map(finding).collect();
        findings.extend(self.diagnose_price(snapshot));
        findings.extend(pool_problems(snapshot).into_iter().map(Finding::warning));
        for task in
            [&auxiliary::COMPRESSION, &auxiliary::VISION, &auxiliary::TITLE, &auxiliary::REVIEW]
        {
            findings.extend(self.diagnose_task(snapshot, task).await.map(Finding::warning));
        }
        findings
    }

    /// Only for the limits in dollars that bind every run.
    fn diagnose_price(&self, snapshot: &Snapshot) -> Option<Finding> {
        let budget = snapshot.profile_budget().and_then(|budget| budget.cost);
        let limit = snapshot.get(&MAX_COST_USD).and_then(Cost::from_dollars);
        let key = budget.map(|_| "budgets.profile.usd").or(limit.map(|_| MAX_COST_USD.path()))?;
        match self.resolve(snapshot, &Choice::default()).ok()?.priced_only() {
            Err(ModelError::Unpriced(problem)) => {
                Some(Finding::error(format!("{key} is set, so runs are refused: {problem}")))
            }
            _ => None,
        }
    }

    async fn diagnose_task(&self, snapshot: &Snapshot, task: &Task) -> Option<String> {
        let (name, choice) = (task.name, Choice::for_task(snapshot, task, &Choice::default())?);
        if let Some(obstacle) = self.obstacle(chosen(snapshot, &choice)).await {
            return Some(format!("{name} cannot answer: {obstacle}"));
        }
        let own = chosen(snapshot, &choice).ok()?;
        let main = chosen(snapshot, &Choice::default()).ok()?;
        let borrows_name = choice.model.is_none() && own.model == main.model;
        (borrows_name && own.provider != main.provider).then(|| {
            let (provider, model) = (&own.provider, &own.model);
            format!("{name} names no model, so {provider} is asked for {model}; set {name}.model")
        })
    }

    async fn obstacle(&self, target: Result<Target, ModelError>) -> Option<String> {
        let target = match target {
            Ok(target) => target,
            Err(error) => return Some(error.to_string()),
        };
        let (provider, source) = (&target.provider, &target.key_source);
        let key = target.key.as_ref().map_or("", |key| key.expose());
        // A server of the user's own may take any key.
        let needs_real_key = Provider::at(&target.base_url).is_some_and(Provider::needs_key);
        let unfilled =
            |what: &str| Some(format!("{what} names a variable that is not set; add it to .env"));
        if target.model.is_empty() {
            Some(NO_MODEL.to_owned())
        } else if target.model.contains("${") {
            unfilled(&format!("the model of provider {provider}"))
        } else if has_reference(target.base_url.as_str()) {
            unfilled(&format!("the base_url of provider {provider}"))
        } else if has_reference(key)
            || target
                .headers
                .values()
                .any(|value| has_reference(&String::from_utf8_lossy(value.as_bytes())))
        {
            unfilled(&format!("the key or a header of provider {provider}"))
        } else if needs_real_key && key.starts_with('$') {
            Some(format!("{source} starts with $, but only ${{NAME}} is filled in; add the braces"))
        } else if needs_real_key && is_placeholder(key) {
            Some(format!(
                "{source} is a placeholder; put your key for {provider} there, or run `hermesctl setup`"
            ))
        } else if let Err(error) = self.keyed(&target).await {
            Some(error.to_string())
        } else {
            self.client(&target).await.err().map(|error| error.to_string())
        }
    }
}

/// A URL's path has the brace escaped.
fn has_reference(text: &str) -> bool {
    text.contains("${") || text.contains("$%7B")
}

fn is_placeholder(key: &str) -> bool {
    // A generated key may hold such letters by chance, but then has digits too.
    let is_generated = key.len() >= 24 && key.bytes().filter(u8::is_ascii_digit).count() > 2;
    let key = key.to_ascii_lowercase();
    let is_random_text = |mark: &str| mark.chars().all(|c| c.is_ascii_alphabetic());
    TEMPLATE_MARKS.iter().any(|mark| key.contains(mark) && !(is_generated && is_random_text(mark)))
}

/// What keeps a listed key from being used.
fn pool_problems(snapshot: &Snapshot) -> Vec<String> {
    let mut problems = Vec::new();
    for (id, items) in snapshot.get(&keys::CREDENTIAL_POOLS) {
        if let Err(error) = check_provider(snapshot, &id) {
            problems.push(format!("credential_pools.{id} is not used: {error}"));
        }
        let unset = items.iter().filter(|item| pool::key(snapshot, &id, 0, item).is_none());
        problems.extend(unset.map(|item| {
            format!("credential_pools.{id} lists {item}, which is not set; add it to .env")
        }));
    }
    let pools = snapshot.get(&keys::CREDENTIAL_POOLS);
    for (id, strategy) in snapshot.get(&keys::POOL_STRATEGIES).0 {
        if strategy != PoolStrategy::FillFirst
            && !pools.keys().any(|own| pool::canonical(own) == pool::canonical(&id))
        {
            problems.push(format!(
                "credential_pool_strategies.{id} has no keys to choose from; list them in credential_pools.{id}, or take those of auth.json with `hermesctl import`"
            ));
        }
    }
    problems
}
