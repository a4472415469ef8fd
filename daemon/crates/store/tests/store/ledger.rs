//! Charges, reservations and the sums that come from them.

use futures_util::future::join_all;

use crate::rig::*;
use crate::runs::{ALL, admit, claimed};

fn runtime(model: &str) -> Runtime {
    Runtime { provider: "p".into(), model: model.into() }
}

fn call(micros: u64) -> Tally {
    Tally::call(Usage { input: 10, output: 5, ..Usage::default() }, Some(Cost::from_micros(micros)))
}

pub fn spend(calls: &[(&str, u64)], reserved: Option<u64>) -> Spend {
    let reserved = reserved.map(|micros| Charge {
        runtime: runtime("m"),
        tally: Tally::estimate(100, Some(Cost::from_micros(micros))),
    });
    let mut spend = Spend { key: "ci".into(), charges: Vec::new(), reserved };
    calls.iter().for_each(|(model, micros)| spend.add(runtime(model), call(*micros)));
    spend
}

pub fn step(spend: Spend) -> Step {
    let mut step = Step::default();
    step.state.set_spend(spend);
    step
}

fn limit(account: Account, micros: u64) -> Vec<Limit> {
    let budget = Budget { cost: Some(Cost::from_micros(micros)), tokens: None, per: Period::Month };
    vec![Limit { account, budget }]
}

pub fn by(by: &[Grouping]) -> UsageQuery {
    let (since, until, by) = (Day(0), Day(Day::today().0 + 1), by.to_vec());
    UsageQuery { user: None, key: None, model: None, since, until, by, limit: 99 }
}

async fn costs(store: &dyn Store, query: UsageQuery) -> Vec<u64> {
    store.usage(query).await.unwrap().iter().map(|row| row.tally.cost.micros()).collect()
}

#[tokio::test]
async fn each_call_is_charged_once_and_outlives_its_run() {
    let (_home, store) = open().await;
    assert_eq!(store.usage(by(&[])).await, Ok(Vec::new()));
    let claim = admit(store, "r", "s", ALL.limits).await.unwrap().unwrap();
    for _ in 0..2 {
        let commit = Commit { step: Some(step(spend(&[("a", 7)], None))), ..Commit::default() };
        store.commit(&claim.lease, commit).await.unwrap();
    }
    assert_eq!(costs(store, by(&[])).await, [7]);
    let long = "m".repeat(10_000);
    let step = step(spend(&[("a", 7), ("a", 20), (&long, 300)], None));
    let total = step.state.spend.total();
    store.finish(&claim.lease, Finish { step, ..finish(&claim) }).await.unwrap();
    store.expire_runs(Time::from(1e11), false).await.unwrap();
    assert_eq!(store.run(OWNER, "r").await, Ok(None));

    assert_eq!(
        store.usage(by(&[])).await,
        Ok(vec![UsageRow { tally: total, ..UsageRow::default() }])
    );
    assert_eq!(costs(store, by(&[Grouping::Model])).await, [27, 300]);
    let row =
        store.usage(by(&[Grouping::Model, Grouping::Key, Grouping::User])).await.unwrap().remove(0);
    assert_eq!((row.user.as_deref(), row.key.as_deref()), (Some("owner"), Some("ci")));
    assert_eq!((row.runtime, row.day), (Some(runtime("a")), None));
    let model = Some("a".to_owned());
    assert_eq!(
        costs(store, UsageQuery { user: Some(OWNER.clone()), model, ..by(&[]) }).await,
        [27]
    );
    for other in [
        UsageQuery { user: Some(Principal::new("other".into())), ..by(&[]) },
        UsageQuery { key: Some("other".into()), ..by(&[]) },
        UsageQuery { until: Day(Day::today().0 - 2), ..by(&[Grouping::Day]) },
    ] {
        assert_eq!(store.usage(other).await, Ok(Vec::new()));
    }
}

#[tokio::test]
async fn calls_wait_for_reservations_and_fail_once_the_budget_is_spent() {
    for account in [Account::Profile, Account::User("owner".into()), Account::Key("ci".into())] {
        let (_home, store) = open().await;
        let (limits, mut claims) = (limit(account.clone(), 100), Vec::new());
        for name in ["a", "b", "c", "d", "e", "f"] {
            claims.push(admit(store, name, name, ALL.limits).await.unwrap().unwrap());
        }
        let ask = |claim: &Claim| {
            let (lease, limits) = (claim.lease.clone(), limits.clone());
            async move { store.reserve(&lease, spend(&[], Some(60)), limits).await.unwrap() }
        };
        let verdicts = join_all(claims.iter().map(ask)).await;
        let (granted, waiting): (Vec<_>, Vec<_>) =
            claims.iter().zip(verdicts).partition(|(_, verdict)| *verdict == Verdict::Granted);
        assert_eq!(granted.len(), 2);
        assert_eq!(waiting[0].1, Verdict::Wait(account));
        let unrelated = limit(Account::Key("other".into()), 1);
        assert_eq!(store.balances(unrelated).await.unwrap()[0].reserved, Amount::default());

        store.reserve(&granted[0].0.lease, spend(&[("m", 30)], None), Vec::new()).await.unwrap();
        assert_eq!(ask(waiting[0].0).await, Verdict::Granted);
        let commit = Commit { step: Some(step(spend(&[("m", 70)], None))), ..Commit::default() };
        store.commit(&granted[1].0.lease, commit).await.unwrap();
        assert_eq!(ask(waiting[1].0).await, Verdict::Spent(limits[0].clone()));
        let Balance { spent, reserved, .. } = store.balances(limits).await.unwrap().remove(0);
        assert_eq!((spent.cost.micros(), spent.tokens, reserved.cost.micros()), (100, 30, 60));
    }
}

#[tokio::test]
async fn a_reservation_that_a_crash_left_counts_at_once_and_is_charged_once() {
    let (_home, store) = open().await;
    let limits = limit(Account::Profile, 100);
    let old = admit(store, "r", "s", ALL.limits).await.unwrap().unwrap();
    store.reserve(&old.lease, spend(&[("m", 5)], Some(200)), limits.clone()).await.unwrap();
    store.recover().await.unwrap();
    assert!(store.balances(limits.clone()).await.unwrap()[0].is_spent());
    let lost = store.reserve(&old.lease, spend(&[("m", 9)], None), Vec::new()).await;
    assert_eq!(lost, Err(Refusal::LeaseLost.into()));

    let mut new = claimed(store, ALL.limits).await.remove(0);
    new.state.charge_what_was_left();
    assert_eq!(new.state.receipt.cost(), Some(Cost::from_micros(205)));
    let step = Step { state: new.state.clone(), ..Step::default() };
    store.finish(&new.lease, Finish { step, ..finish(&new) }).await.unwrap();
    let Balance { spent, reserved, .. } = store.balances(limits).await.unwrap().remove(0);
    assert_eq!((spent.cost.micros(), spent.tokens, reserved), (205, 115, Amount::default()));
    assert_eq!(store.usage(by(&[])).await.unwrap()[0].tally.estimated_calls, 1);
}

#[tokio::test]
async fn absurd_counts_overflow_nothing() {
    let (_home, store) = open().await;
    for name in ["a", "b"] {
        let claim = admit(store, name, name, ALL.limits).await.unwrap().unwrap();
        let step = step(spend(&[("m", u64::MAX), ("m", u64::MAX)], None));
        store.finish(&claim.lease, Finish { step, ..finish(&claim) }).await.unwrap();
    }
    assert_eq!(costs(store, by(&[])).await, [2_000_000_000_000]);
}
