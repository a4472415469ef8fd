//! Damage to one row stays with its run or session, and a locked or full database has a way out.

use hermes_test_support::{Home, ScriptedModel, Step, run};
use rusqlite::Connection;
use serde_json::json;

use super::api::Api;
use super::machine::{mount, with_own_mounts};
use super::resume::Rig;

fn database(rig: &Rig) -> Connection {
    Connection::open(rig.home.path().join("hermesd.db")).unwrap()
}

#[test]
fn an_unreadable_row_of_an_unfinished_run_fails_that_run_alone() {
    let mut rig = Rig::new("");
    let damages = [
        "UPDATE runs SET detail = '{' WHERE number = 1",
        "UPDATE run_specs SET spec = '[]' WHERE run = 2",
        r#"UPDATE live_runs SET state = '{"v":9,"data":{}}' WHERE run = 3"#,
        "UPDATE live_runs SET inbox = 'x' WHERE run = 4",
    ];
    rig.model.push((0..=damages.len()).map(|_| Step::hang()));
    let damaged = damages.map(|_| rig.start(json!({"input": "hi"})));
    let sound = rig.start(json!({"input": "hi"}));
    rig.model.wait_for_requests(damages.len() + 1);
    rig.daemon.kill();
    database(&rig).execute_batch(&damages.join(";")).unwrap();

    rig.crash();
    assert_eq!(rig.api.settled(&sound)["status"], "completed");
    for id in &damaged {
        let run = rig.api.settled(id);
        assert_eq!(run["turn_exit_reason"], "stored_data_damaged", "{run}");
        assert!(run["error"].as_str().unwrap().contains(id.as_str()), "{run}");
    }
    assert_eq!(rig.home.ctl(["runs", "list", "--json"]).json().as_array().unwrap().len(), 5);
    assert_eq!(rig.model.request_count(), damages.len() + 2);
}

#[test]
fn an_unreadable_part_of_a_session_is_named_and_never_takes_a_default() {
    let rig = Rig::new("");
    let chat =
        |id: &str| rig.api.post(&format!("/api/sessions/{id}/chat"), json!({"message": "hi"}));
    for id in ["message", "state", "model", "sound"] {
        rig.api.post("/api/sessions", json!({"id": id})).json();
        chat(id).json();
    }
    let damage = r#"UPDATE messages SET body = '{"role":"king"}' WHERE session_id = 'message';
        UPDATE session_state SET value = '7', shared = NULL WHERE session_id = 'state';
        UPDATE sessions SET model_config = '{' WHERE id = 'model'"#;
    database(&rig).execute_batch(damage).unwrap();

    for id in ["message", "state", "model"] {
        let refused = chat(id);
        assert!(refused.status >= 400 && refused.text.contains("is damaged"), "{refused:?}");
    }
    assert_eq!(rig.model.request_count(), 4);
    chat("sound").json();
    let exported = rig.home.ctl(["sessions", "export"]).exits(1);
    assert!(exported.stdout.lines().count() == 3 && exported.stderr.contains("\"message\""));
    rig.home.ctl(["sessions", "delete", "--yes", "message", "state", "model"]).ok();
}

#[test]
fn another_programs_write_lock_holds_up_no_read_and_is_named_by_status() {
    let rig = Rig::new("");
    let id = rig.api.start_run("hi").run_id();
    rig.api.settled(&id);
    let other = database(&rig);
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| rig.api.start_run("waits"));
        assert!(rig.home.ctl(["status"]).ok().contains("another program has locked it"));
        assert_eq!(
            (rig.api.run(&id)["status"].as_str(), rig.api.events(&id).len()),
            (Some("completed"), 2)
        );
        rig.api.get(&format!("/api/sessions/{id}/messages")).json();
        other.execute_batch("ROLLBACK").unwrap();
        // Had a read waited its turn behind this write, the write would have timed out.
        waiting.join().unwrap().run_id();
    });
}

#[test]
#[ignore = "needs unshare, mount and user namespaces"]
fn deleting_sessions_on_a_full_disk_makes_room_without_a_restart() {
    with_own_mounts(|| {
        let (home, model) = (Home::new(), ScriptedModel::always(Step::text("ok")));
        std::fs::create_dir(home.path()).unwrap();
        mount(&["-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs"], home.path());
        home.use_model(&model);
        let api = Api::new(home.enable_api());
        let _daemon = home.start();
        let mut sessions = Vec::new();
        let refused = loop {
            let reply = api.start_run(&format!("{} {}", sessions.len(), "word ".repeat(20_000)));
            let Some(accepted) = reply.acknowledged() else { break reply };
            sessions.push(api.settled(accepted["run_id"].as_str().unwrap())["session_id"].take());
        };
        refused.assert_refused(503, "is full");
        std::fs::write(home.path().join("filler"), vec![1; 16 << 20]).unwrap_err();

        for session in &sessions {
            api.delete(&format!("/api/sessions/{}", session.as_str().unwrap())).json();
        }
        assert_eq!(api.settled(&api.start_run("again").run_id())["status"], "completed");
        std::fs::write(home.path().join("more"), vec![1; 8 << 20]).unwrap();
        run(std::process::Command::new("umount").arg("--lazy").arg(home.path()), b"").ok();
    });
}
