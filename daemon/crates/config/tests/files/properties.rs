//! Any value that is set reads back equal, for us, for PyYAML and for `sh`. The cases are seeded.

use std::process::Command;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::home::{ENV, Home, YAML};

const CASES: usize = 150;
const YAML_HEAD: &str =
    "# head\nkept: &k {mode: 0755, flag: off}   # note\nagent:\n  max_turns: 7\n  system_prompt:";
const YAML_TAIL: &str = "\n# tail\nlast:\n- *k\n- \"${NOT_SET}\"\n";
const ENV_HEAD: &str = "# head\nexport FIRST='a b'  # note\nA_TOKEN=";
const ENV_TAIL: &str = "\n\nLAST=\"z\"";

fn samples<T>(strategy: impl Strategy<Value = T>) -> Vec<T> {
    let mut runner = TestRunner::deterministic();
    (0..CASES).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

fn text() -> impl Strategy<Value = String> {
    let words = "off Yes ~ null 090 0o7 0x1F 1_000 1e3 12:30 2001-12-14 .inf -.5 +1 = << --- ... ${A} $(id) \\$ \\n y";
    prop_oneof![
        proptest::sample::select(words.split(' ').collect::<Vec<_>>()).prop_map(str::to_owned),
        r#"[-a0 :#'"\\$`{}\[\],&*!|>%@?=~.\n\t]{0,8}"#,
        "[0-9:._e+-]{1,6}",
        "[^\r\\x00]{0,6}",
        "[a \u{85}\u{a0}\u{2028}\u{feff}\u{7f}\u{1b}é]{1,4}",
    ]
}

fn value() -> impl Strategy<Value = Value> {
    let float =
        any::<f32>().prop_map(|number| json!(format!("{number:e}").parse::<f64>().unwrap()));
    let leaf = prop_oneof![4 => text().prop_map(Value::from), 1 => any::<i64>().prop_map(Value::from), 1 => float, 1 => any::<Option<bool>>().prop_map(Value::from)];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            proptest::collection::btree_map(text(), inner, 0..3)
                .prop_map(|entries| entries.into_iter().collect()),
        ]
    })
}

/// JSON with the characters that YAML takes for line breaks or forbids written as escapes.
fn literal(value: &Value) -> String {
    let escape = |next: char| match next {
        '\u{7f}'..='\u{ffff}' => format!("\\u{:04x}", u32::from(next)),
        _ => next.to_string(),
    };
    // YAML 1.1 reads `1e-7` as text, so numbers get a point.
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", "))
        }
        Value::Object(entries) => format!(
            "{{{}}}",
            entries
                .iter()
                .map(|(name, item)| format!("{}: {}", literal(&json!(name)), literal(item)))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        Value::Number(number) if number.is_f64() => format!("{:.60}", number.as_f64().unwrap()),
        _ => value.to_string().chars().map(escape).collect(),
    }
}

/// Sets each sample in turn, and calls `check` with what config.yaml's tree should hold at a pointer.
async fn write_yaml(mut check: impl FnMut(&Home, &str, &Value)) {
    let home = Home::with(&format!("{YAML_HEAD} old{YAML_TAIL}"), "").await;
    for text in samples(text()).into_iter().filter(|text| !["null", "~"].contains(&text.as_str())) {
        home.set("agent.system_prompt", &text).await;
        let file = home.read(YAML);
        assert!(
            file.starts_with(YAML_HEAD) && file.ends_with(YAML_TAIL) && file.lines().count() == 9,
            "{file}"
        );
        check(&home, "/agent/system_prompt", &json!(text));
    }
    for (head, tail) in [
        ("# head\nbox:\n  kept: 1 # note\n  v:", "\n# tail\nlast: 'z'\n"),
        ("box: {kept: 1, v:", "} # note\n"),
    ] {
        let home = Home::with(&format!("{head} old{tail}"), "").await;
        for value in samples(value()).into_iter().map(|value| json!([value])) {
            home.set("box.v", &literal(&value)).await;
            let file = home.read(YAML);
            assert!(file.starts_with(head) && file.ends_with(tail), "{file}");
            check(&home, "/box/v", &value);
        }
    }
}

#[tokio::test]
async fn any_value_reads_back_from_config_yaml_with_all_other_bytes_unchanged() {
    write_yaml(|home, pointer, value| {
        assert_eq!(
            hermes_config::parse_yaml(&home.read(YAML)).unwrap().pointer(pointer),
            Some(value)
        );
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Python with PyYAML, named by CONFIG_PYTHON"]
async fn pyyaml_reads_the_same_values() {
    let mut cases = Vec::new();
    write_yaml(|home, pointer, value| cases.push(json!([home.read(YAML), pointer, value]))).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(cases).to_string()).unwrap();
    let script = "import json, sys, yaml
for text, pointer, value in json.load(open(sys.argv[1], encoding='utf-8')):
    _, section, key = pointer.split('/')
    read = yaml.safe_load(text)[section][key]
    assert json.dumps(read, sort_keys=True) == json.dumps(value, sort_keys=True), (text, value)";
    let python = std::env::var("CONFIG_PYTHON").unwrap();
    let ran = Command::new(python).args(["-c", script]).arg(file.path()).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
}

#[tokio::test]
async fn any_value_reads_back_from_dotenv_for_us_and_for_sh_with_all_other_bytes_unchanged() {
    let home = Home::with("", &format!("{ENV_HEAD}old{ENV_TAIL}")).await;
    for text in samples(text()) {
        home.set("A_TOKEN", &text).await;
        let file = home.read(ENV);
        assert!(file.starts_with(ENV_HEAD) && file.ends_with(ENV_TAIL), "{file}");
        assert_eq!(crate::home::parsed("", &file).var("A_TOKEN"), Some(text.as_str()));
        let script = r#". "$0"; printf %s "$A_TOKEN""#;
        let sourced = Command::new("/bin/sh")
            .args(["-c", script])
            .arg(home.path(ENV))
            .current_dir(home.path(""))
            .output()
            .unwrap();
        assert_eq!(String::from_utf8(sourced.stdout).unwrap(), text, "{file}");
    }
}
