//! Prices in the settings.

use hermes_config::Snapshot;
use hermes_config::keys::model::PRICING;
use hermes_config::keys::pricing::Pricing;

fn snapshot(yaml: &str) -> Snapshot {
    Snapshot::from_text("/nonexistent", yaml, "", Default::default())
}

#[test]
fn prices_may_be_text_or_zero() {
    let snapshot = snapshot("model:\n  pricing: {input: '0.5', output: 2, cacheRead: 0}\n");
    let expected = Pricing { input: 0.5, output: 2.0, cache_read: Some(0.0), cache_write: None };
    assert_eq!(snapshot.get(&PRICING).0, Some(Ok(expected)));
    assert_eq!(snapshot.check(), []);
}

#[test]
fn check_names_each_malformed_price() {
    for (yaml, expected) in [
        ("model: {pricing: 3}", "model.pricing must be a map"),
        ("model: {pricing: {input: 3}}", "model.pricing needs a price for output"),
        ("model: {pricing: {input: -1, output: 1}}", "model.pricing needs a number, 0 or more"),
        ("model: {pricing: {input: 1, output: $3}}", "model.pricing needs a number, 0 or more"),
        ("providers: {p: {pricing: {in: 1}}}", "providers.p.pricing has the unknown field \"in\""),
        (
            "custom_providers: [{name: p, models: {m: {pricing: {output: 1}}}}]",
            "models.m.pricing needs a price for input",
        ),
    ] {
        let [finding] = &snapshot(yaml).check()[..] else { panic!("{yaml}") };
        assert!(finding.message.contains(expected), "{finding:?}");
        assert_eq!(finding.severity, hermes_config::Severity::Error);
    }
}
