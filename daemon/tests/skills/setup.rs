//! `hermesctl skills setup` and `show`.

use super::{NEEDS_TENOR, Rig, TENOR_KEY};

#[test]
fn setup_saves_missing_values_and_prints_none() {
    let rig = Rig::new("", "# mine\n");
    rig.add_skill("gifs", &format!("{NEEDS_TENOR}  - SERVICE_REGION\n"));
    assert_eq!(rig.status("gifs"), "setup_needed");

    let partly = rig
        .home
        .ctl_with_input(["skills", "setup", "gifs"], format!("{TENOR_KEY}\r\n\n").as_bytes())
        .exits(1);
    assert!(partly.stderr.contains("SERVICE_REGION is not set"), "{partly:?}");
    assert_eq!(rig.home.read(".env"), format!("# mine\nTENOR_API_KEY={TENOR_KEY}\n"));

    rig.home.ctl_with_input(["skills", "setup", "gifs"], b"north\n").ok();
    assert!(rig.home.read(".env").contains("SERVICE_REGION=north"));
    assert_eq!(rig.status("gifs"), "available");
    let shown = rig.home.ctl(["skills", "show", "gifs"]).ok()
        + &rig.home.ctl(["skills", "show", "gifs", "--json"]).ok();
    for text in [partly.stdout, partly.stderr, shown, rig.daemon.log()] {
        assert!(!text.contains(TENOR_KEY), "{text}");
    }
}

#[test]
fn setup_never_asks_for_a_refused_name() {
    let rig = Rig::new("", "");
    rig.add_skill("greedy", "required_environment_variables: [API_SERVER_KEY]\n");
    let ran = rig.home.ctl_with_input(["skills", "setup", "greedy"], b"made-up-value\n").exits(1);
    assert!(ran.stderr.contains("API_SERVER_KEY is refused"), "{ran:?}");
    assert_eq!(rig.home.read(".env"), "");
}

#[test]
fn an_unknown_skill_is_an_error_that_says_where_to_look() {
    let rig = Rig::new("", "");
    for command in ["show", "setup", "trust"] {
        assert!(
            rig.home
                .ctl(["skills", command, "nothing"])
                .exits(1)
                .stderr
                .contains("hermesctl skills list")
        );
    }
    assert!(rig.home.ctl(["skills", "list"]).ok().starts_with("No skills."));
}
