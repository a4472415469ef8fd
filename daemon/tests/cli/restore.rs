use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use hermes_test_support::{Home, Step, run, wait_until};
use zip::write::{SimpleFileOptions, ZipWriter};

use super::common::{assert_has, session_id, with_model};
use super::hermes_name::hermes;

#[test]
fn a_backup_replaces_what_it_has_and_loses_nothing() {
    let (home, _model) = with_model([Step::text("Kept."), Step::text("Later.")]);
    home.write("profiles/work/config.yaml", "timezone: UTC\n");
    let mut daemon = home.start();
    let ask = || session_id(&home.ctl(["chat", "-Q", "-q", "Go"]).exits(0).stderr).to_owned();
    let kept = ask();
    home.ctl(["backup", "saved.tar.gz"]).ok();
    let later = ask();
    home.write("profiles/work/config.yaml", "timezone: Asia/Tokyo\n");
    home.write("profiles/work/state.db", "Python's");

    assert_has(&home.ctl(["restore", "--force", "saved.tar.gz"]).exits(1).stderr, "is running");
    // Its write-ahead log stays behind, with the later session in it.
    daemon.kill();
    assert_has(&home.ctl(["restore", "saved.tar.gz"]).exits(1).stderr, "--force");
    let restored = home.ctl(["restore", "--force", "--json", "saved.tar.gz"]).json();
    let aside = restored["replaced"].as_str().unwrap();
    assert_eq!(home.read(format!("{aside}/profiles/work/config.yaml")), "timezone: Asia/Tokyo\n");
    assert_eq!(home.read("profiles/work/config.yaml"), "timezone: UTC\n");
    assert_eq!(home.read("profiles/work/state.db"), "Python's");
    assert_has(&home.ctl(["sessions", "show", &kept]).ok(), "Kept.");
    home.ctl(["sessions", "show", &later]).exits(1);
}

#[test]
fn under_the_other_name_the_archive_is_a_zip_file() {
    let (home, new) = (Home::new(), Home::new());
    home.write(".env", "A_TOKEN=made-up-value\n");
    home.write_script("scripts/go.sh", "#!/bin/sh\n");
    let printed = hermes(&home, "backup").ok();
    let archive = printed.split_whitespace().find(|word| word.ends_with(".zip")).unwrap();
    assert_eq!(std::path::Path::new(archive).parent(), Some(home.user_dir()));
    assert!(
        zip::ZipArchive::new(std::fs::File::open(archive).unwrap())
            .unwrap()
            .by_name(".env")
            .is_ok()
    );

    hermes(&new, &format!("import {archive}")).ok();
    assert_eq!(new.read(".env"), home.read(".env"));
    let mode = |name| new.path().join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([".", ".env", "scripts/go.sh"].map(mode), [0o700, 0o600, 0o700]);
}

#[test]
fn a_bad_archive_changes_nothing() {
    let home = Home::new();
    home.write("config.yaml", "timezone: UTC\n");
    home.ctl(["backup", "whole"]).ok();
    wait_until("the daemon to leave", || home.daemon_pid().is_none());
    home.write("config.yaml", "timezone: Asia/Tokyo\n");
    let whole = std::fs::read(home.project().join("whole")).unwrap();
    let zip_of = |names: &[&str]| {
        let mut zip = ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for name in names {
            zip.start_file(*name, SimpleFileOptions::default()).unwrap();
            zip.write_all(b"text").unwrap();
        }
        zip.finish().unwrap().into_inner()
    };
    let cut = whole[..whole.len() - 4].to_vec();
    for bytes in [
        cut,
        Vec::new(),
        b"text".to_vec(),
        zip_of(&["photo.jpg"]),
        zip_of(&[".env", "../config.yaml"]),
    ] {
        home.write(home.project().join("bad"), bytes);
        assert_has(&home.ctl(["restore", "--force", "bad"]).exits(1).stderr, "nothing was changed");
        assert_eq!(home.read("config.yaml"), "timezone: Asia/Tokyo\n");
    }
}

#[test]
#[ignore = "needs root, to restore another user's home"]
fn root_restores_with_the_rights_of_the_homes_owner() {
    let (old, home) = (Home::new(), Home::of_ordinary_user());
    old.write("config.yaml", "timezone: UTC\n");
    old.write("profiles/work/config.yaml", "timezone: UTC\n");
    old.ctl(["backup", "saved.tar.gz"]).ok();
    let owner = home.write("config.yaml", "").metadata().unwrap().uid();
    assert_ne!(owner, 0);
    let restore = || {
        let mut command = old.command("hermesctl");
        run(command.env("HERMES_HOME", home.path()).args(["restore", "-f", "saved.tar.gz"]), b"")
    };
    restore().ok();
    let profile = home.path().join("profiles/work");
    assert_eq!(profile.join("config.yaml").metadata().unwrap().uid(), owner);

    let roots_own = home.user_dir().join("roots-own");
    std::fs::create_dir(&roots_own).unwrap();
    std::fs::remove_dir_all(&profile).unwrap();
    symlink(&roots_own, &profile).unwrap();
    restore().exits(1);
    assert_eq!(roots_own.read_dir().unwrap().count(), 0);
}

#[test]
fn a_restore_warns_that_revoked_keys_work_again() {
    let home = Home::new();
    let mut daemon = home.start();
    home.ctl(["keys", "create", "ci"]).ok();
    home.ctl(["backup", "saved.tar.gz"]).ok();
    home.ctl(["keys", "revoke", "ci"]).ok();
    daemon.kill();
    let restored = home.ctl(["restore", "--force", "saved.tar.gz"]).exits(0);
    assert_has(&restored.stderr, "revoked or rotated since then works again");
    assert!(!restored.stdout.contains("revoked"), "{}", restored.stdout);
    assert_eq!(home.ctl(["keys", "show", "ci", "--json"]).json()["state"], "active");
}
