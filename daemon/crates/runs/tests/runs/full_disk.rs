//! A disk that really fills up: a small tmpfs, mounted where only this test sees it.

use std::process::Command;

use crate::rig::*;

const SMALL_DISK: &str = "HERMESD_TEST_SMALL_DISK";

#[tokio::test]
#[ignore = "needs unshare, mount and user namespaces"]
async fn a_full_disk_refuses_new_runs_and_loses_no_accepted_one() {
    let Some(disk) = std::env::var_os(SMALL_DISK) else { return run_again_on_a_small_disk() };
    let directory = tempfile::tempdir_in(disk).unwrap();
    std::fs::create_dir(directory.path().join("home")).unwrap();
    let rig = Rig::open(directory, "").await;
    let gate = Gate::new();
    let run = rig.start_on(Step::text("answer ".repeat(9000)).after(&gate), keyed("k", "hi")).await;

    std::fs::write(rig.path("filler"), vec![1; 8 << 20]).unwrap_err();
    let refusal = rig.refusal(prompt("hi")).await;
    assert!(refusal.kind() == ErrorKind::Unavailable && refusal.to_string().contains("full"));
    gate.open();
    let ended = rig.settled(&run).await;
    assert!(ended.ending.as_ref().unwrap().error().unwrap().contains("full"), "{:?}", ended.ending);
    let events = rig.all_events(&run, None).await;
    assert_eq!(rig.start(keyed("k", "hi")).await, ended);
    let checks = rig.runtime.readiness(None).await.unwrap().checks;
    assert!(checks.iter().any(|check| check.name == "session_store" && !check.ok));

    std::fs::remove_file(rig.path("filler")).unwrap();
    until(async || rig.after_crash("").await.get(&run.id).await.unwrap().status == Status::Failed)
        .await;
    assert!(rig.after_crash("").await.all_events(&run, None).await == events);
    assert_eq!(rig.finish(prompt_in(&run.session_id, "again")).await.status, Status::Completed);
    let checks = rig.runtime.readiness(None).await.unwrap().checks;
    assert!(checks.iter().any(|check| check.name == "session_store" && check.ok));
}

fn run_again_on_a_small_disk() {
    let disk = tempfile::tempdir().unwrap();
    let script = format!(
        r#"mount -t tmpfs -o size=4m tmpfs "${SMALL_DISK}" && exec "$0" --ignored full_disk::"#
    );
    let output = Command::new("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", &script])
        .arg(std::env::current_exe().unwrap())
        .env(SMALL_DISK, disk.path())
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
}
