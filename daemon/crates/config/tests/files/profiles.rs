//! Several homes under one root.

use hermes_config::keys::{api, terminal};

use crate::home::{Closed, ENV, Home, YAML, assert_has, mode};

#[tokio::test]
async fn a_clone_gets_the_settings_but_neither_the_port_nor_the_key() {
    let home = Closed::new()
        .env("API_SERVER_KEY", "made-up-inherited-key")
        .file(YAML, "# mine\nmodel: m\nAPI_SERVER_PORT: 1\nplatforms:\n  api_server:\n    extra: {port: 2, key: made-up-yaml-key}\n")
        .file(ENV, "A_TOKEN=a\nexport API_SERVER_PORT=3\nAPI_SERVER_KEY=made-up-file-key\nAPI_SERVER_ENABLED=true\n")
        .file("skills/s/SKILL.md", "skill")
        .file("memories/USER.md", "user")
        .open()
        .await;
    home.set("terminal.timeout", "4").await;
    let clone = home.config.create_profile("Work", Some(&home.profile)).await.unwrap().snapshot();
    assert_eq!(
        (clone.get(&api::ENABLED), clone.is_set(&api::PORT), clone.get(&api::KEY)),
        (false, false, None)
    );
    assert_eq!((clone.get(&terminal::TIMEOUT), clone.var("A_TOKEN")), (4, Some("a")));
    let copies = [YAML, "skills/s/SKILL.md", "memories/USER.md"]
        .map(|name| home.read(&format!("profiles/work/{name}")));
    assert_eq!(copies, ["# mine\nmodel: m\nterminal:\n  timeout: 4\n", "skill", "user"]);
    assert_eq!((mode(clone.home()), mode(clone.env_file())), (0o700, 0o600));
}

#[tokio::test]
async fn profiles_are_chosen_and_deleted() {
    let home = Home::with("", "").await;
    let work = home.config.create_profile("work", None).await.unwrap();
    for (name, cause) in [
        ("work", "already exists"),
        ("root", "reserved"),
        ("../up", "not a profile name"),
        ("", "not a profile name"),
    ] {
        assert_has(home.config.create_profile(name, None).await.err().unwrap().to_string(), cause);
    }
    home.config.use_profile("work").await.unwrap();
    assert_eq!(
        [home.read("active_profile").trim(), home.config.profile(None).unwrap().name()],
        ["work"; 2]
    );
    assert!(home.config.delete_profile(&home.profile).await.is_err());
    home.config.delete_profile(&work).await.unwrap();
    assert_eq!(home.config.profile(None).unwrap().name(), "default");
    assert_eq!(home.path("profiles").read_dir().unwrap().count(), 0);
    assert_has(
        home.config.profile(Some("work")).err().unwrap().to_string(),
        "Profile 'work' does not exist",
    );
}

#[tokio::test]
async fn a_profile_made_by_hand_is_picked_up_and_watched() {
    let home = Home::with("", "").await;
    home.write("profiles/side/config.yaml", "terminal: {timeout: 1}\n");
    let appeared = async {
        let side =
            home.config.profiles().wait_for(|all| all.contains_key("side")).await.unwrap()["side"]
                .clone();
        home.write("profiles/side/config.yaml", "terminal: {timeout: 2}\n");
        side.subscribe().wait_for(|now| now.get(&terminal::TIMEOUT) == 2).await.unwrap();
    };
    tokio::time::timeout(std::time::Duration::from_secs(30), appeared).await.unwrap();
    assert_eq!(home.now().get(&terminal::TIMEOUT), 180);
}
