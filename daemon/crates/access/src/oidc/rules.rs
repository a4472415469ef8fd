//! From a token's claims to a user and a policy.

use std::sync::Arc;

use hermes_config::keys::oidc::{self, Rule};
use hermes_core::{Credential, Identity, Policy, Principal, Scope};
use serde_json::Value;

use super::claims::{Claims, denied};
use crate::{AuthError, check_policy};

pub(super) fn identity(
    issuer: &str,
    rules: &[Rule],
    claims: &Claims,
) -> Result<Identity, AuthError> {
    let rule = rules.iter().find(|rule| is_met(rule, claims));
    let rule = rule.ok_or_else(|| denied("is genuine, but no rule of its issuer lets it in"))?;
    let user_claim = rule.user_claim.as_deref().unwrap_or("sub");
    let user = claim(claims, user_claim).and_then(text);
    let principal = user.and_then(|user| Principal::of_issuer(issuer, &user)).ok_or_else(|| {
        denied(&match issuer.contains(':') {
            true => "cannot be used until the colon is taken out of its issuer's name".into(),
            false => format!("names no user in its `{user_claim}` claim"),
        })
    })?;
    let policy = policy(rule);
    check_policy(&policy).map_err(|problem| {
        denied(&format!("matches a rule that the operator must mend: {problem}"))
    })?;
    let credential = Credential::Token { issuer: issuer.to_owned() };
    Ok(Identity { principal, credential, policy: Arc::new(policy) })
}

fn policy(rule: &Rule) -> Policy {
    let scope = |scope: &oidc::Scope| match scope {
        oidc::Scope::Run => Scope::Run,
        oidc::Scope::Read => Scope::Read,
        oidc::Scope::Approve => Scope::Approve,
        oidc::Scope::Admin => Scope::Admin,
    };
    let scopes = rule.scopes.as_ref().map(|scopes| scopes.iter().map(scope).collect());
    Policy {
        scopes: scopes.unwrap_or_else(|| Policy::default().scopes),
        toolsets: rule.toolsets.clone(),
        models: rule.models.clone(),
        grants: rule.grants.clone(),
        deliver: rule.deliver.clone(),
        budget: rule.budget(),
        max_runs: rule.max_runs,
        rate: rule.rate,
    }
}

/// A claim that is a list matches if any of its items does.
fn is_met(rule: &Rule, claims: &Claims) -> bool {
    rule.conditions.iter().all(|(name, patterns)| {
        let Some(value) = claim(claims, name) else { return false };
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut texts = items.iter().filter_map(text);
        texts.any(|text| patterns.iter().any(|pattern| matches(pattern, &text)))
    })
}

/// A dot leads into a claim that is a map. Names may hold dots too, as `kubernetes.io` does.
fn claim<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| {
        let mut splits = name.match_indices('.').map(|(at, _)| (&name[..at], &name[at + 1..]));
        splits.find_map(|(outer, inner)| claim(claims.get(outer)?.as_object()?, inner))
    })
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// `*` stands for any text. Nothing else is special, as claims hold brackets and question marks.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let mut parts = middle.split('*');
    inner
        .and_then(|text| parts.try_fold(text, |text, part| Some(text.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_matches_the_whole_text() {
        for (pattern, text, expected) in [
            ("acme/*", "acme/app", true),
            ("acme/*", "not-acme/app", false),
            ("*@acme.com", "ann@acme.com.evil.example", false),
            ("repo:*:ref:*/main", "repo:a/b:ref:refs/heads/main", true),
            ("repo:*:ref:*/main", "repo:a/b:pull/main", false),
            ("ab*ba", "aba", false),
            ("bot[1]", "bot[1]", true),
            ("main", "Main", false),
            ("*", "", true),
        ] {
            assert_eq!(matches(pattern, text), expected, "{pattern} {text}");
        }
    }

    #[test]
    fn the_first_rule_whose_claims_all_match_names_the_user_and_the_policy() {
        let rules: Vec<Rule> = serde_json::from_value(json!([
            {"match": {"groups": ["ops", "sre"], "verified": true}, "user_claim": "email",
             "scopes": "run, approve", "budget_usd": 2, "per": "day"},
            {"match": {"kubernetes.io.pod.name": "ci-*"}},
        ]))
        .unwrap();
        let identify = |claims: Value| identity("corp", &rules, claims.as_object().unwrap());
        let ann = identify(json!({"groups": ["dev", "sre"], "verified": true, "email": "a@b.c"}));
        let Identity { principal, policy, .. } = ann.unwrap();
        assert_eq!(principal.as_str(), "@corp:a@b.c");
        assert_eq!(policy.scopes, [Scope::Run, Scope::Approve].into());
        assert_eq!(policy.budget.unwrap().to_string(), "$2 a day");
        let pod = identify(json!({"sub": "owner", "kubernetes.io": {"pod": {"name": "ci-7"}}}));
        let Identity { principal, policy, .. } = pod.unwrap();
        assert_eq!((principal.as_str(), &*policy), ("@corp:owner", &Policy::default()));
        for refused in [
            json!({"groups": ["sre"], "verified": false, "email": "a@b.c"}),
            json!({"groups": ["sre"], "email": "a@b.c"}),
            json!({"groups": ["sre"], "verified": true, "email": ["a@b.c"]}),
        ] {
            assert!(identify(refused).is_err());
        }
    }
}
