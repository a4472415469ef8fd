//! List prices at the providers' own addresses. `prices/refresh.py` writes the table.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use hermes_config::keys::pricing::Pricing;
use url::Url;

const TABLE: &str = include_str!("../../prices/prices.tsv");
const STANDARD_TIER: &str = "standard";

/// Each host's stretch of the table, found at the first model call.
static BY_HOST: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
    let (mut stretches, mut end) = (BTreeMap::new(), 0);
    for line in TABLE.split_inclusive('\n') {
        let start = end;
        end += line.len();
        if let Some((host, _)) = line.split_once('\t') {
            stretches.entry(host).or_insert(start..end).end = end;
        }
    }
    stretches.into_iter().map(|(host, stretch)| (host, &TABLE[stretch])).collect()
});

pub(super) struct Query<'a> {
    pub url: &'a Url,
    pub model: &'a str,
    pub tier: Option<&'a str>,
    pub input_tokens: u64,
    /// Prompts are cached for an hour, which costs more to write.
    pub hour_cache: bool,
}

struct Row<'a> {
    names: &'a str,
    tier: &'a str,
    /// The row prices the whole of a call that has at least this much input.
    from_tokens: u64,
    pricing: Pricing,
    hour_cache_write: Option<f64>,
}

impl<'a> Row<'a> {
    /// From the columns after the host.
    fn parse(line: &'a str) -> Option<Self> {
        let mut columns = line.split('\t');
        let (names, tier) = (columns.next()?, columns.next()?);
        let from_tokens = columns.next()?.parse().ok()?;
        let mut price = || columns.next()?.parse().ok();
        let pricing = Pricing {
            input: price()?,
            output: price()?,
            cache_read: price(),
            cache_write: price(),
        };
        Some(Self { names, tier, from_tokens, pricing, hour_cache_write: price() })
    }

    fn is_for(&self, model: &str) -> bool {
        self.names.split(' ').any(|name| name == model)
    }
}

pub(super) fn find(query: &Query<'_>) -> Option<Pricing> {
    find_in(BY_HOST.get(query.url.host_str()?)?, query)
}

fn find_in(table: &str, query: &Query<'_>) -> Option<Pricing> {
    // A coding plan is a subscription, served from the same host.
    let host = query.url.host_str().filter(|_| !query.url.path().contains("/coding"))?;
    let lines = table.lines().filter_map(|line| line.strip_prefix(host)?.strip_prefix('\t'));
    let rows = lines.filter_map(Row::parse);
    let model = query.model.to_ascii_lowercase();
    let is_listed = rows.clone().any(|row| row.is_for(&model));
    let model = if is_listed { &model } else { undated(&model) };
    let tier = query.tier.filter(|tier| !matches!(*tier, "auto" | "default"));
    let row = rows
        .filter(|row| row.is_for(model) && row.tier == tier.unwrap_or(STANDARD_TIER))
        .filter(|row| row.from_tokens <= query.input_tokens)
        .max_by_key(|row| row.from_tokens)?;
    let cache_write = row.hour_cache_write.filter(|_| query.hour_cache);
    Some(Pricing { cache_write: cache_write.or(row.pricing.cache_write), ..row.pricing })
}

/// Less a final `-20250929` or `-2025-09-29`. Any other suffix may mean a dearer model.
fn undated(model: &str) -> &str {
    let fits = |(byte, shape): (u8, u8)| byte == shape || (shape == b'#' && byte.is_ascii_digit());
    let stem = |shape: &str| {
        let (stem, end) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        end.bytes().zip(shape.bytes()).all(fits).then_some(stem)
    };
    stem("-20######").or(stem("-20##-##-##")).unwrap_or(model)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resolve::PROVIDERS;

    const SAMPLE: &str = "\
        api.example.com\tbig big-latest\tstandard\t0\t3\t15\t0.3\t3.75\t6\n\
        api.example.com\tbig big-latest\tstandard\t200001\t6\t22.5\t0.6\t7.5\t12\n\
        api.example.com\tbig big-latest\tflex\t0\t1.5\t7.5\t-\t-\t-\n\
        api.example.com\tbig-2024-05-13\tstandard\t0\t5\t20\t-\t-\t-\n";

    fn price(url: &str, model: &str, change: impl Fn(&mut Query<'_>)) -> Option<Pricing> {
        let url = &url.parse().unwrap();
        let mut query = Query { url, model, tier: None, input_tokens: 10, hour_cache: false };
        change(&mut query);
        find_in(SAMPLE, &query)
    }

    #[test]
    fn a_price_needs_the_providers_host_and_the_models_whole_name() {
        for (url, model, input) in [
            ("https://api.example.com/v1", "big", Some(3.0)),
            ("https://api.example.com", "Big-Latest", Some(3.0)),
            ("https://api.example.com", "big-20250929", Some(3.0)),
            ("https://api.example.com", "big-2025-09-29", Some(3.0)),
            ("https://api.example.com", "big-2024-05-13", Some(5.0)),
            ("https://api.example.com", "big-pro", None),
            ("https://api.example.com", "bïg-größer", None),
            ("https://api.example.com/api/coding/v4", "big", None),
            ("https://api.example.co", "big", None),
            ("https://api.example.com.example.org", "big", None),
            ("http://localhost:8000/v1", "big", None),
        ] {
            assert_eq!(price(url, model, |_| ()).map(|it| it.input), input, "{url} {model}");
        }
    }

    #[test]
    fn long_prompts_service_tiers_and_hour_caches_have_their_own_prices() {
        let big = |change: fn(&mut Query<'_>)| {
            price("https://api.example.com", "big", change).map(|it| (it.output, it.cache_write))
        };
        assert_eq!(big(|query| query.input_tokens = 200_000), Some((15.0, Some(3.75))));
        assert_eq!(big(|query| query.input_tokens = 200_001), Some((22.5, Some(7.5))));
        assert_eq!(big(|query| query.hour_cache = true), Some((15.0, Some(6.0))));
        assert_eq!(big(|query| query.tier = Some("auto")), Some((15.0, Some(3.75))));
        assert_eq!(big(|query| query.tier = Some("flex")), Some((7.5, None)));
        assert_eq!(big(|query| query.tier = Some("priority")), None);
    }

    #[test]
    fn every_row_is_readable_and_belongs_to_a_known_provider() {
        let lines: Vec<_> = TABLE.lines().filter(|line| !line.starts_with('#')).collect();
        assert!(lines.len() > 100);
        for line in lines {
            let (host, rest) = line.split_once('\t').unwrap();
            assert!(BY_HOST[host].contains(line), "{line}");
            let prefix = format!("https://{host}");
            assert!(PROVIDERS.iter().any(|known| known.base_url.starts_with(&prefix)), "{line}");
            let Pricing { input, output, .. } = Row::parse(rest).expect(line).pricing;
            assert!(input > 0.0 && output > 0.0, "{line}");
        }
    }
}
