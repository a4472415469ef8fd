//! The same promises where the files are on another machine.

use hermes_test_support::Step;
use serde_json::{Value, json};

use super::{COMMIT, changed, left_out};
use crate::conformance::rig::Rig;
use crate::conformance::{docker, ssh};
use crate::http::server::id_of;

const STATE: &str = "find . -name .git -prune -o -printf '%y %m %l %p\\n' | sort | cksum; cat a.txt data.bin | cksum";

fn run(rig: &Rig, command: &str, mut options: Value) -> Value {
    rig.model.push([Step::terminal(command), Step::text("done")]);
    (options["input"], options["session_id"]) = (json!("go"), json!("s"));
    let accepted = serde_json::from_str(&rig.request("/v1/runs", Some(options))).unwrap();
    let id = id_of(&accepted, "run_id");
    rig.home.ctl(["runs", "wait", &id]).ok();
    serde_json::from_str(&rig.request(&format!("/v1/runs/{id}"), None)).unwrap()
}

fn everything_works(rig: Rig) {
    let directory = rig.enter_scratch("s");
    rig.sh(
        "s",
        &format!(
            "git init -qb main; echo one > a.txt; head -c 3000000 /dev/urandom > data.bin; \
             echo '*.log' > .gitignore; ln -s a.txt link; {COMMIT} Start; echo notes > 'my notes'; chmod 600 my*"
        ),
    );
    let before = rig.sh("s", STATE);

    let change =
        "echo two > a.txt; printf '\\0' > data.bin; rm my* link; mkdir d; touch d/$'odd\\n' x.log";
    let recorded = run(&rig, change, json!({"checkpoint": true, "artifacts": ["*.txt"]}));
    let expected = [
        "modified a.txt",
        "added d/odd\n",
        "modified data.bin",
        "deleted link",
        "deleted my notes",
    ];
    assert_eq!(changed(&recorded), expected, "{recorded}");
    assert_eq!(left_out(&recorded), ["ignored x.log"]);
    let id = id_of(&recorded, "run_id");
    assert_eq!(rig.home.ctl(["runs", "artifacts", &id, "a.txt"]).ok(), "two\n");
    let (patch, after) =
        (rig.home.ctl(["runs", "diff", &id]).ok(), rig.sh("s", &format!("rm x.log; {STATE}")));

    rig.sh("s", "echo mine > a.txt");
    assert!(rig.home.ctl(["runs", "undo", &id]).exits(1).stderr.contains("a.txt"));
    rig.home.ctl(["runs", "undo", &id, "--force"]).ok();
    assert_eq!(rig.sh("s", STATE), before);
    let files = json!({"files": [{"path": "in/fix.patch", "content": patch}]});
    run(&rig, "umask 22; git apply in/fix.patch; rm -r in", files);
    assert_eq!(rig.sh("s", STATE), after);

    let unchanged = run(&rig, "cat a.txt", json!({"workspace": "worktree"}));
    assert_eq!(rig.model.last_tool_json()["output"].as_str().unwrap().trim(), "one");
    assert_eq!(unchanged["receipt"]["branch"], Value::Null, "{unchanged}");
    let worked = run(&rig, &format!("touch made; {COMMIT} Made"), json!({}));
    assert_eq!(changed(&worked), ["added made"]);
    let log =
        format!("git -C {directory} log --format=%s main..{}", id_of(&worked["receipt"], "branch"));
    assert_eq!(rig.sh("s", &log), "Made");
    assert_eq!(rig.sh("s", &format!("cd {directory}; {STATE}")), after);
}

#[test]
#[ignore = "needs sshd"]
fn over_ssh() {
    everything_works(ssh::rig());
}

#[test]
#[ignore = "needs a Docker engine"]
fn in_docker() {
    everything_works(docker::rig());
}
