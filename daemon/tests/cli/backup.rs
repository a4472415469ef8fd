//! `backup`, and restoring it with tar.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use hermes_test_support::{Home, Step, run};

use super::common::*;

#[test]
fn a_backup_taken_during_a_run_restores_into_an_empty_home() {
    let (home, model) = with_model([Step::text("Noted."), Step::hang(), Step::text("Plum.")]);
    let dotfile =
        home.write(home.user_dir().join("dotfiles/env"), "SOME_TOKEN=made-up-token-value\n");
    symlink(dotfile, home.path().join(".env")).unwrap();
    home.write("profiles/work/memories/MEMORY.md", "Likes tea.");
    home.write(format!("skills/{}/SKILL.md", "long".repeat(40)), "A skill.");
    home.write("logs/old.log", "noise");
    let abandoned = home.path().join(".hermesd-backup-scratch-old");
    fs::create_dir(&abandoned).unwrap();
    fs::File::open(&abandoned).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let _daemon = home.start();
    home.ctl(["chat", "-Q", "-q", "The word is plum"]).ok();
    home.ctl(["-p", "work", "exec", "true"]).ok();
    home.ctl(["runs", "start", "Think", "--source", "other"]).ok();
    model.wait_for_requests(2);

    let made = home.ctl(["backup", "--json"]).json();
    assert_eq!(made["left_out"], serde_json::json!(["logs"]));
    assert!(!abandoned.exists());
    let archive = home.project().join(made["path"].as_str().unwrap());
    assert_eq!(fs::metadata(&archive).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(newest_run(&home)["status"], "running");

    let restored = Home::new();
    fs::create_dir(restored.path()).unwrap();
    run(Command::new("tar").arg("-xzf").arg(&archive).arg("-C").arg(restored.path()), b"").ok();
    let env = restored.path().join(".env").symlink_metadata().unwrap();
    assert!(env.is_file() && env.permissions().mode() & 0o777 == 0o600);
    assert_eq!(restored.read(".env"), "SOME_TOKEN=made-up-token-value\n");
    assert_eq!(restored.read("profiles/work/memories/MEMORY.md"), "Likes tea.");
    assert_eq!(restored.read(format!("skills/{}/SKILL.md", "long".repeat(40))), "A skill.");
    assert_eq!(restored.read("logs/old.log"), "");

    assert_eq!(newest_run(&restored)["status"], "interrupted");
    assert_has(&restored.ctl(["-p", "work", "runs", "list"]).ok(), "$ true");
    assert_eq!(restored.ctl(["chat", "-Q", "-c", "-q", "The word?"]).ok(), "Plum.\n");
    assert_eq!(model.last_request().texts("user"), ["The word is plum", "The word?"]);
}

#[test]
fn an_existing_file_is_kept_and_a_failure_leaves_no_draft() {
    let home = Home::new();
    fs::write(home.project().join("taken"), "mine").unwrap();
    assert_has(&home.ctl(["backup", "taken"]).exits(1).stderr, "--force");
    home.ctl(["backup", "--socket", "absent.sock", "new"]).exits(3);
    assert_eq!(home.read(home.project().join("taken")), "mine");
    assert_eq!(fs::read_dir(home.project()).unwrap().count(), 1);
}
