//! The cost that some providers put in a reply's `usage`.

use hermes_core::Cost;
use serde_json::Value;

use super::lenient::{self, lenient};

const TICKS_PER_DOLLAR: f64 = 1e10;

lenient! {
    struct Bill {
        /// OpenRouter's, and that of gateways which follow it.
        cost: Option<f64>,
        /// The user's own key paid the provider behind OpenRouter, so `cost` is only the fee.
        is_byok: bool,
        cost_details: Details,
        /// xAI's.
        cost_in_usd_ticks: Option<f64>,
    }

    struct Details {
        upstream_inference_cost: Option<f64>,
    }
}

/// From an event or a whole reply, of any protocol.
pub(super) fn reported_cost(event: &Value) -> Option<Cost> {
    let usage = event.get("response").unwrap_or(event).get("usage")?;
    let bill: Bill = lenient::read(usage);
    let dollars = match bill.cost {
        Some(fee) if bill.is_byok => fee + bill.cost_details.upstream_inference_cost?,
        Some(cost) => cost,
        None => bill.cost_in_usd_ticks? / TICKS_PER_DOLLAR,
    };
    Cost::from_dollars(dollars)
}
