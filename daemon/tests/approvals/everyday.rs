//! Ordinary development work: inline scripts, and git commands that discard changes.

use hermes_test_support::{Step, Terminal};

use super::{Rig, flagged};

#[test]
#[ignore = "needs python3 and user namespaces"]
fn inline_code_runs_unasked_only_where_execute_code_would() {
    let confined = Rig::new("terminal: {confine: required}\n");
    let unconfined = Rig::new("terminal: {confine: off}\n");
    let all = "python3 -c 'open(\"a\", \"w\")'; echo 'touch b' > t.sh; chmod +x t.sh && ./t.sh\n\
               python3 - <<E\nopen('c', 'w')\nE";
    for (rig, flags) in [(&unconfined, &[][..]), (&confined, &["--toolsets", "terminal"])] {
        assert!(rig.one_shot(flags, Step::terminal(all)).contains("BLOCKED:"));
    }
    let result = confined.one_shot(&[], Step::terminal(all));
    assert!(["a", "b", "c"].iter().all(|marker| confined.made(marker)), "{result}");

    let inner = flagged("inner");
    for command in [
        format!("bash -c '{inner}'"),
        format!("python3 -c 'import os; os.system(\"{inner}\")'"),
        format!("echo '{inner}' > t.sh; chmod +x t.sh && ./t.sh"),
    ] {
        assert!(confined.one_shot(&[], Step::terminal(&command)).contains("BLOCKED:"), "{command}");
    }
    assert!(!confined.made("inner"));
}

#[test]
fn discarding_work_asks_in_an_interactive_chat_only() {
    let rig = Rig::new("");
    // A stand-in for git, which makes the file that its last argument names.
    rig.home.write_script(rig.home.project().join("git"), "#!/bin/bash\ntouch \"${!#}\"\n");
    rig.one_shot(&[], Step::terminal("./git restore one-shot"));
    rig.finish(&rig.start(&[], [Step::terminal("./git stash drop started")]));

    rig.model.push([Step::terminal("./git checkout -- chat"), Step::text("Left alone.")]);
    let mut chat = Terminal::start(&rig.home, &["chat"]);
    chat.say("Go").expect("may be uncommitted");
    let runs = rig.home.ctl(["runs", "list", "--json"]).json();
    rig.home.ctl(["runs", "deny", runs[0]["id"].as_str().unwrap()]).ok();
    chat.expect("Left alone.");
    assert_eq!(["one-shot", "started", "chat"].map(|marker| rig.made(marker)), [true, true, false]);
}
