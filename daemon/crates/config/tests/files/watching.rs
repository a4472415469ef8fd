//! Saves, as editors and tools make them.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use hermes_config::keys::terminal::TIMEOUT;

use crate::home::{Closed, ENV, Home, YAML, assert_has};

fn timeout(seconds: u64) -> String {
    format!("terminal:\n  timeout: {seconds}\n")
}

#[tokio::test]
async fn every_way_of_saving_applies_again_and_again() {
    let home = Closed::new().open().await;
    for seconds in 1..=9 {
        match seconds % 3 {
            1 => home.write(YAML, timeout(seconds)),
            2 => home.rename_over(YAML, &timeout(seconds)),
            _ => {
                fs::rename(home.path(YAML), home.path("config.yaml~")).unwrap();
                home.write(YAML, timeout(seconds));
            }
        }
        home.until(|now| now.get(&TIMEOUT) == seconds).await;
    }
}

#[tokio::test]
async fn a_burst_ends_on_its_last_value_and_never_passes_through_the_default() {
    let home = Home::with(&timeout(1), "").await;
    let path = home.path(YAML);
    let burst = std::thread::spawn(move || {
        (2..=150).for_each(|seconds| fs::write(&path, timeout(seconds)).unwrap())
    });
    home.until(|now| {
        assert_ne!(now.get(&TIMEOUT), 180);
        now.get(&TIMEOUT) == 150
    })
    .await;
    burst.join().unwrap();
}

#[tokio::test]
async fn a_symlinked_file_is_followed_also_when_a_link_on_the_way_is_swapped() {
    let closed =
        Closed::new().file("../v1/config.yaml", timeout(1)).file("../v2/config.yaml", timeout(3));
    symlink("v1", closed.path("../current")).unwrap();
    symlink("../current/config.yaml", closed.path(YAML)).unwrap();
    let home = closed.open().await;
    home.rename_over("../v1/config.yaml", &timeout(2));
    home.until(|now| now.get(&TIMEOUT) == 2).await;
    symlink("v2", home.path("../next")).unwrap();
    fs::rename(home.path("../next"), home.path("../current")).unwrap();
    home.until(|now| now.get(&TIMEOUT) == 3).await;
    home.write("../v2/config.yaml", timeout(4));
    home.until(|now| now.get(&TIMEOUT) == 4).await;
}

#[tokio::test]
async fn a_half_written_file_waits_for_its_close() {
    let home = Home::with(&timeout(7), "").await;
    let mut file = fs::File::create(home.path(YAML)).unwrap();
    file.write_all(b"terminal:\n  timeout: 1").unwrap();
    home.write(ENV, "SEEN=1\n");
    home.until(|now| now.var("SEEN").is_some()).await;
    home.profile.refresh().await;
    assert_eq!(home.now().get(&TIMEOUT), 7);
    file.write_all(b"2\n").unwrap();
    drop(file);
    home.until(|now| now.get(&TIMEOUT) == 12).await;
}

#[tokio::test]
async fn a_missing_or_emptied_file_is_believed_only_after_a_second() {
    for remove in [false, true] {
        let home = Home::with(&timeout(7), "").await;
        let start = std::time::Instant::now();
        if remove {
            fs::remove_file(home.path(YAML)).unwrap()
        } else {
            home.write(YAML, "")
        }
        home.until(|now| now.get(&TIMEOUT) == 180).await;
        assert!(start.elapsed().as_secs() >= 1);
    }
}

#[tokio::test]
async fn a_broken_save_keeps_the_last_good_settings_until_it_is_mended() {
    let home = Home::with(&timeout(7), "").await;
    home.write(YAML, "terminal:\n  timeout: 8\n bad: [\n");
    home.until(|now| now.problem().is_some()).await;
    assert_eq!((home.now().get(&TIMEOUT), home.now().refuses_runs()), (7, None));
    assert_has(&home.now().read("terminal.timeout", false).unwrap().warnings[0], "config.yaml:3");

    let home = home.close().open().await;
    assert!(home.now().refuses_runs().is_some());
    home.write(YAML, timeout(9));
    home.until(|now| now.get(&TIMEOUT) == 9 && now.refuses_runs().is_none()).await;
}

#[tokio::test]
async fn a_replaced_home_is_read_as_at_start_and_watched_again() {
    let other = Home::with("", "").await;
    other.set("terminal.ssh_port", "2").await;
    let other = other.close().file(YAML, timeout(2));
    let home = Home::with(&timeout(1), "").await;
    let root = home.config.root();
    fs::rename(root, root.with_file_name("old")).unwrap();
    fs::rename(other.path(""), root).unwrap();
    home.until(|now| now.get(&TIMEOUT) == 2).await;
    assert_eq!(home.read(ENV), "TERMINAL_SSH_PORT=2\n");
    assert_eq!(home.now().var("TERMINAL_SSH_PORT"), None, "a stale copy counts as a setting");
    home.rename_over(YAML, &timeout(3));
    home.until(|now| now.get(&TIMEOUT) == 3).await;
}

#[tokio::test]
async fn a_hand_edit_that_the_watcher_cannot_have_seen_is_not_lost_to_a_set() {
    let home = Home::with("a: 1\n", "A=1\n").await;
    for round in 0..10 {
        // The test's one thread does not yield between the edit and the `set`.
        home.write(YAML, format!("{}hand{round}: 1\n", home.read(YAML)));
        home.write(ENV, format!("{}HAND{round}=1\n", home.read(ENV)));
        home.set("terminal.timeout", &(round + 1).to_string()).await;
    }
    assert_eq!(
        (home.read(YAML).matches("hand").count(), home.read(ENV).matches("HAND").count()),
        (10, 10)
    );
}

/// As kubelet does: a new directory, and then a new `..data` link to it.
fn project(home: &Closed, version: u64) {
    home.write(&format!("../volume/..{version}/{YAML}"), timeout(version));
    home.write(&format!("../volume/..{version}/{ENV}"), format!("MY_TOKEN=made-up-{version}\n"));
    symlink(format!("..{version}"), home.path("../volume/..data_tmp")).unwrap();
    fs::rename(home.path("../volume/..data_tmp"), home.path("../volume/..data")).unwrap();
    let _ = fs::remove_dir_all(home.path(&format!("../volume/..{}", version - 1)));
}

#[tokio::test]
async fn a_kubernetes_volume_is_followed_and_never_written() {
    let closed = Closed::new();
    project(&closed, 1);
    for name in [YAML, ENV] {
        symlink(format!("..data/{name}"), closed.path(&format!("../volume/{name}"))).unwrap();
        symlink(format!("../volume/{name}"), closed.path(name)).unwrap();
    }
    let home = closed.open().await;
    for version in [2, 3] {
        project(&home, version);
        let token = format!("made-up-{version}");
        home.until(|now| now.get(&TIMEOUT) == version && now.var("MY_TOKEN") == Some(&token)).await;
    }
    for key in ["terminal.timeout", "OTHER_TOKEN"] {
        assert_has(home.refused(key, "9").await, "/volume. Change it there");
    }
    assert_eq!((home.read(YAML), home.read(ENV)), (timeout(3), "MY_TOKEN=made-up-3\n".into()));
}
