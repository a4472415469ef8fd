use std::fs;
use std::os::unix::fs::symlink;

use hermes_sandbox::Isolation;

use crate::{Rig, write};

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn only_the_listed_parts_of_the_home_show() {
    let yaml =
        "terminal: {confine_allow: [data/, notes.txt, .env, .]}\nskills: {external_dirs: [~/more]}";
    let rig = Rig::new(yaml, "A_KEY=made-up").await;
    for file in ["skills/a/SKILL.md", "bin/tool", "memories/USER.md", "notes.txt", "../more/b"] {
        write(&rig.home.join(file), "text");
    }
    assert_eq!(rig.output("cd .hermes; ls -A").await, "bin\ndata\nnotes.txt\nskills\nworkspace\n");
    for path in ["workspace/a", "data/a", "notes.txt", "../a"] {
        assert!(rig.succeeds(&format!("echo new >{path}")).await, "{path}");
        assert_eq!(fs::read_to_string(rig.home.join(path)).unwrap(), "new\n");
    }
    for path in ["skills/a/SKILL.md", "bin/tool", "../more/b", "config.yaml", ".env"] {
        assert!(!rig.succeeds(&format!("echo new >{path}")).await, "{path}");
    }
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn files_linked_out_of_the_home_keep_their_protection() {
    let rig = Rig::new("", "").await;
    write(&rig.user.join("dotfiles/env"), "PLAIN=made-up");
    write(&rig.user.join("dotfiles/skills/a"), "text");
    fs::remove_file(rig.home.join(".env")).unwrap();
    symlink("../dotfiles/env", rig.home.join(".env")).unwrap();
    symlink("../dotfiles/skills", rig.home.join("skills")).unwrap();
    assert_eq!(rig.output("cat .hermes/skills/a").await, "text");
    for script in ["cat dotfiles/env", "rm dotfiles/env", "rm dotfiles/skills/a", "mv dotfiles x"] {
        assert!(!rig.succeeds(script).await, "{script}");
    }
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn a_workspace_that_is_a_link_cannot_be_pointed_at_the_home() {
    let rig = Rig::new("", "A_KEY=made-up").await;
    fs::create_dir(rig.user.join("project")).unwrap();
    symlink("../project", rig.home.join("workspace")).unwrap();
    assert!(
        rig.succeeds("touch .hermes/workspace/a && rm -r project && ln -s .hermes project").await
    );
    assert!(!rig.succeeds("cat .hermes/workspace/.env").await);
    assert!(rig.succeeds("true").await);
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn confinement_switches_live() {
    let mut rig = Rig::new("", "").await;
    for (setting, state, isolation) in [
        ("required", "on", Isolation::Confined),
        ("off", "off", Isolation::Unconfined),
        ("auto", "on", Isolation::Confined),
    ] {
        rig.configure(&format!("terminal: {{confine: {setting}}}"), "");
        assert_eq!(rig.succeeds("sleep 300 & cat .hermes/.env").await, state == "off");
        assert_eq!(rig.sandboxes.health(&rig.cx.live.now()).await.confinement, state);
        assert_eq!(rig.session.isolation(&rig.cx).await, isolation);
    }
}
