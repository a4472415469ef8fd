//! What a call cost: the provider's own figure, else the operator's prices, else the bundled ones.

mod bundled;

use hermes_config::keys::model::CacheTtl;
use hermes_config::keys::pricing::Pricing;
use hermes_core::{Cost, Usage};

use crate::error::ModelError;
use crate::target::{Dialect, Target};

const TOKENS_PER_PRICE: f64 = 1e6;
/// Stands in for the price of a model that has none, but whose provider reports each call's cost.
const DEAR: Pricing = Pricing { input: 15.0, output: 75.0, cache_read: None, cache_write: None };

/// The cost of one reply. `None` if the price or the usage is unknown.
pub(crate) fn cost(target: &Target, usage: Usage, reported: Option<Cost>) -> Option<Cost> {
    reported.or_else(|| charge(pricing(target, usage.input)?, usage))
}

/// What `usage` is expected to cost, where no reply says.
pub(crate) fn estimate(target: &Target, usage: Usage) -> Option<Cost> {
    let pricing = pricing(target, usage.input).or(reports_cost(target).then_some(DEAR))?;
    Some(charge(pricing, usage).unwrap_or_default())
}

/// Fails unless the target's replies can be expected to have a cost.
pub(crate) fn require(target: &Target) -> Result<(), ModelError> {
    if reports_cost(target) || pricing(target, 0).is_some() {
        return Ok(());
    }
    Err(ModelError::Unpriced(match &target.pricing {
        Some(Err(error)) => format!(
            "{target} has no price, which a limit or budget in dollars needs, because its pricing {error}; set model.pricing, or the model's pricing under `providers`"
        ),
        _ => format!(
            "{target} has no known price, and a limit or budget in dollars needs one; set model.pricing (input and output, in dollars a million tokens), or, if it is not the configured model, its pricing under `providers`"
        ),
    }))
}

/// OpenRouter always does. Its name alone can be left over beside another server's address, but its
/// key goes only to an address that was given as OpenRouter's.
fn reports_cost(target: &Target) -> bool {
    target.dialect == Dialect::OpenRouter
        && (target.base_url.host_str() == Some("openrouter.ai")
            || target.key_source == "OPENROUTER_API_KEY")
}

fn pricing(target: &Target, input_tokens: u64) -> Option<Pricing> {
    if let Some(stated) = &target.pricing {
        return stated.as_ref().ok().copied();
    }
    let in_body = |field| target.extra_body.get(field).and_then(|value| value.as_str());
    let tier = in_body("speed").or(in_body("service_tier")).or(target.service_tier.as_deref());
    bundled::find(&bundled::Query {
        url: &target.base_url,
        model: &target.model,
        tier,
        input_tokens,
        hour_cache: target.cache_ttl == CacheTtl::OneHour,
    })
}

/// Cached tokens with no price of their own cost as much as other input.
fn charge(pricing: Pricing, usage: Usage) -> Option<Cost> {
    if usage.total() == 0 {
        return None;
    }
    let uncached = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
    let items = [
        (uncached, pricing.input),
        (usage.cache_read, pricing.cache_read.unwrap_or(pricing.input)),
        (usage.cache_write, pricing.cache_write.unwrap_or(pricing.input)),
        (usage.output, pricing.output),
    ];
    let sum: f64 = items.iter().map(|&(tokens, price)| tokens as f64 * price).sum();
    Cost::from_dollars(sum / TOKENS_PER_PRICE)
}
