use hermes_test_support::{Step, processes_with, wait_until};
use serde_json::json;

use super::rig::{Rig, text, unique_sleep};

const SKILL: &str = "---\nname: gifs\ndescription: Finds GIFs\nrequired_environment_variables: [TENOR_API_KEY]\n\
    required_credential_files: [oauth/token.json]\n---\nRun scripts/find.sh.\n";

/// The processes that are that very command, and not a shell whose script mentions it.
pub fn sleepers(sleep: &str) -> usize {
    let is_sleep = |pid: &i32| {
        std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.starts_with(b"sleep"))
    };
    processes_with(sleep).iter().filter(|pid| is_sleep(pid)).count()
}

/// Four children that each try another way of staying behind.
pub fn stubborn(sleep: &str) -> String {
    format!(
        "trap '' TERM HUP; setsid {sleep} & env -i {sleep} & (setsid env -i {sleep} >/dev/null 2>&1 &); {sleep}"
    )
}

pub fn state_carries_over_within_a_session_and_never_between_two(rig: Rig) {
    let directory = rig.enter_scratch("a");
    rig.sh("a", "mkdir 'two words' && cd 'two words' && export KEPT=$'x\\ny'; plain=1");
    let probe = "echo \"$PWD|$KEPT|$plain\"";
    assert_eq!(rig.sh("a", probe), format!("{directory}/two words|x\ny|"));
    let other = rig.sh("b", probe);
    assert!(other.ends_with("||") && !other.contains(&directory), "{other}");

    let elsewhere = rig.call("a", "terminal", json!({"command": "pwd", "workdir": "/usr"}));
    assert_eq!(text(&elsewhere), "/usr");
    assert_eq!(rig.sh("a", "pwd"), format!("{directory}/two words"));
}

pub fn output_and_exit_codes_arrive_whole(rig: Rig) {
    let result = rig.terminal("a", "echo out; echo é >&2; cat; exit 7");
    assert_eq!((text(&result), &result["exit_code"]), ("out\né", &json!(7)));
    assert_eq!(rig.terminal("a", "kill -9 $$")["exit_code"], 137);
    assert_eq!(rig.sh("a", r"printf 'a\377b'; exec > >(tee /dev/null)"), "a\u{fffd}b");
    let flood = rig.sh("a", "seq 500000");
    assert!(
        flood.starts_with("1\n2\n") && flood.ends_with("499999\n500000") && flood.len() < 51_000
    );
    let terminal = rig.call(
        "a",
        "terminal",
        json!({"command": "test -t 0 && test -t 1 && echo tty; exit 3", "pty": true}),
    );
    assert_eq!((text(&terminal), &terminal["exit_code"]), ("tty", &json!(3)));
}

pub fn long_output_can_be_read_whole_with_the_tools(rig: Rig) {
    let result = rig.terminal("a", "seq 30000");
    let path = result["full_output_path"].as_str().unwrap();
    let read = rig.call("a", "read_file", json!({"path": path, "offset": 15000, "limit": 1}));
    assert_eq!(read["content"], "15000|15000");
    assert_eq!(rig.sh("a", &format!("seq 30000 | cmp - {path}; echo $GIT_EDITOR")), "true");
}

pub fn a_lost_directory_is_reported_and_left(rig: Rig) {
    let directory = rig.enter_scratch("a");
    rig.sh("a", "mkdir gone && cd gone");
    let told = rig.sh("a", "rmdir \"$PWD\"");
    assert!(told.contains("gone"), "{told}");
    assert_eq!(rig.sh("a", "pwd"), directory);
    assert_eq!(
        rig.call("a", "terminal", json!({"command": "true", "workdir": "/no/such"}))["exit_code"],
        126
    );
}

pub fn a_timeout_ends_its_own_tree_only(rig: Rig) {
    let (left, timed) = (unique_sleep(), unique_sleep());
    assert_eq!(rig.sh("a", &format!("{left} & echo started")), "started");
    rig.set("terminal.timeout", "3");
    let result = rig.terminal("a", &format!("echo partial; {}", stubborn(&timed)));
    assert_eq!(result["exit_code"], 124);
    assert!(text(&result).starts_with("partial"), "{result}");
    assert_eq!((sleepers(&timed), sleepers(&left)), (0, 1));
    let pipeline = rig.terminal("a", &format!("(trap '' TERM; {timed}) | (trap '' TERM; {timed})"));
    assert_eq!((&pipeline["exit_code"], sleepers(&timed)), (&json!(124), 0));
}

pub fn a_stop_ends_all_that_the_run_started(rig: Rig) {
    let (earlier, own) = (unique_sleep(), unique_sleep());
    rig.sh("a", &format!("{earlier} &"));
    let job = Step::call("terminal", json!({"command": own, "background": true}));
    let run =
        rig.start("a", [job, Step::terminal(format!("{own} &")), Step::terminal(stubborn(&own))]);
    wait_until("the processes", || sleepers(&own) == 6);
    rig.home.ctl(["runs", "stop", &run]).ok();
    assert_eq!((sleepers(&own), sleepers(&earlier)), (0, 1));
    assert_eq!(rig.sh("a", "echo usable"), "usable");
}

pub fn nothing_outlives_the_daemon(mut rig: Rig) {
    let sleep = unique_sleep();
    rig.start("a", [Step::terminal(stubborn(&sleep))]);
    wait_until("the processes", || sleepers(&sleep) == 4);
    rig.daemon.kill();
    wait_until("the processes to end", || sleepers(&sleep) == 0);
}

pub fn background_jobs_take_input_and_can_be_killed(rig: Rig) {
    let start = |command: &str| {
        rig.call("a", "terminal", json!({"command": command, "background": true}))["session_id"]
            .clone()
    };
    let job = start("read -r word; echo got $word; exit 4");
    rig.call("a", "process", json!({"action": "submit", "session_id": job, "data": "quince"}));
    let ended =
        rig.call("a", "process", json!({"action": "wait", "session_id": job, "timeout": 60}));
    assert_eq!((text(&ended), &ended["exit_code"]), ("got quince", &json!(4)));

    let sleep = unique_sleep();
    let job = start(&stubborn(&sleep));
    wait_until("the processes", || sleepers(&sleep) == 4);
    assert_eq!(
        rig.call("b", "process", json!({"action": "kill", "session_id": job}))["status"],
        "not_found"
    );
    rig.call("a", "process", json!({"action": "kill", "session_id": job}));
    assert_eq!(sleepers(&sleep), 0);
}

pub fn file_tools_act_in_the_sandbox(rig: Rig) {
    rig.enter_scratch("a");
    let path = "new dir/it's $(x).txt";
    rig.call("a", "write_file", json!({"path": path, "content": "one\r\ntwö\r\n"}));
    let patched = rig.call(
        "a",
        "patch",
        json!({"mode": "replace", "path": path, "old_string": "twö", "new_string": "three"}),
    );
    assert_eq!(patched["success"], true, "{patched}");
    assert_eq!(rig.sh("a", "tr '\\r' R < 'new dir'/*"), "oneR\nthreeR");
    let read = rig.call("a", "read_file", json!({"path": path}));
    assert!(read["content"].as_str().unwrap().contains("2|three"), "{read}");
    let found = rig.call("a", "search_files", json!({"pattern": "thr.e"}));
    assert_eq!(
        (&found["total_count"], &found["matches"][0]["line"]),
        (&json!(1), &json!(2)),
        "{found}"
    );
}

pub fn images_and_documents_are_read_from_the_sandbox(rig: Rig) {
    rig.enter_scratch("a");
    rig.sh("a", r"printf 'GIF89a\x80\x02\xe0\x01\0\0\0' > a.gif");
    let image = rig.call("a", "read_file", json!({"path": "a.gif"}));
    assert_eq!(image["hint"], "This is a GIF image of 640 x 480 pixels.");
    // Larger than any text file that is read whole.
    rig.sh("a", r#"printf '{"cells": [%9000000s{"cell_type": "code", "source": "x"}]}' > a.ipynb"#);
    let notebook = rig.call("a", "read_file", json!({"path": "a.ipynb"}));
    assert_eq!(notebook["content"], "1|--- Cell 1 (code) ---\n2|x");
}

pub fn scripts_run_and_call_tools(rig: Rig) {
    let directory = rig.enter_scratch("a");
    let code = "import os\nfrom hermes_tools import terminal\nprint(os.getcwd(), terminal('echo inner')['output'].strip())";
    let result = rig.call("a", "execute_code", json!({"code": code}));
    assert_eq!(
        (text(&result), &result["tool_calls_made"]),
        (&*format!("{directory} inner"), &json!(1))
    );
}

pub fn grants_follow_the_settings_at_each_command(rig: Rig) {
    let probe = "echo ${#MY_CUSTOM_KEY} ${#OTHER_TOKEN} ${#OPENAI_API_KEY}";
    for (name, value) in [
        ("MY_CUSTOM_KEY", "made-up 'value"),
        ("OTHER_TOKEN", "made-up-other"),
        ("OPENAI_API_KEY", "made-up-provider"),
    ] {
        rig.set(name, value);
    }
    assert_eq!(rig.sh("a", probe), "0 0 0");
    rig.set("terminal.env_passthrough", "[MY_CUSTOM_KEY, OPENAI_API_KEY]");
    assert_eq!(rig.sh("a", probe), "14 0 0");
    rig.set("MY_CUSTOM_KEY", "made-up-and-rotated");
    assert_eq!(rig.sh("a", probe), "19 0 0");
    rig.home.ctl(["config", "unset", "MY_CUSTOM_KEY"]).ok();
    assert_eq!(rig.sh("a", probe), "0 0 0");

    let read = "cat $HERMES_HOME/token.json 2>/dev/null || echo none";
    rig.home.write("token.json", "first");
    assert_eq!(rig.sh("a", read), "none");
    rig.set("terminal.credential_files", "[token.json]");
    assert_eq!(rig.sh("a", read), "first");
    rig.home.write("token.json", "later");
    assert_eq!(rig.sh("a", read), "later");
    rig.set("terminal.credential_files", "[.env]");
    assert_eq!(rig.sh("a", &format!("{read}; test ! -e $HERMES_HOME/.env")), "none");
}

pub fn a_skill_brings_its_grants_and_files(rig: Rig) {
    rig.home.write("skills/fun/gifs/SKILL.md", SKILL);
    let script =
        "#!/bin/sh\necho ${#TENOR_API_KEY} $(cat $HERMES_HOME/oauth/token.json 2>/dev/null)\n";
    rig.home.write_script("skills/fun/gifs/scripts/find.sh", script);
    rig.set("TENOR_API_KEY", "made-up-tenor");
    let find = "$HERMES_HOME/skills/fun/gifs/scripts/find.sh";
    assert_eq!(rig.sh("a", find), "0");

    let skill = rig.call("a", "skill_view", json!({"name": "gifs"}));
    assert_eq!(skill["readiness_status"], "setup_needed");
    assert_eq!(
        rig.sh("a", &format!("{}/scripts/find.sh", skill["skill_dir"].as_str().unwrap())),
        "13"
    );
    rig.home.write("oauth/token.json", "made-in-mid-session");
    assert_eq!(rig.sh("a", find), "13 made-in-mid-session");
    assert_eq!(rig.sh("b", find), "0");

    rig.terminal("a", &format!("chmod u+w {find}; echo changed > {find}"));
    rig.sh("a", "true");
    assert_eq!(rig.home.read("skills/fun/gifs/scripts/find.sh"), script);
}

pub fn no_secret_value_is_left_anywhere(mut rig: Rig) {
    let secret = format!("made-up-granted-{}", unique_sleep().replace(' ', "-"));
    rig.home.ctl_with_input(["config", "set", "GRANTED_TOKEN", "--stdin"], secret.as_bytes()).ok();
    rig.set("terminal.env_passthrough", "[GRANTED_TOKEN]");
    rig.enter_scratch("a");

    let sleep = unique_sleep();
    let leak = "echo $GRANTED_TOKEN | tee leaked; export COPY=$GRANTED_TOKEN; env; printf %s ${GRANTED_TOKEN:0:9}; sleep 0.1; echo ${GRANTED_TOKEN:9}";
    let run = rig.start(
        "a",
        [
            Step::terminal(leak),
            Step::call("read_file", json!({"path": "leaked"})),
            Step::call("search_files", json!({"pattern": "made-up"})),
            Step::call(
                "terminal",
                json!({"command": format!("echo $GRANTED_TOKEN; {sleep}"), "background": true}),
            ),
            Step::call("process", json!({"action": "list"})),
            Step::text("done"),
        ],
    );
    rig.home.ctl(["runs", "wait", &run]).ok();
    let results = rig.model.last_request().tool_results();
    assert!(results[1..4].iter().all(|result| result.contains("[hermesd:masked]")), "{results:?}");
    wait_until("the job", || sleepers(&sleep) == 1);
    assert_eq!(processes_with(&secret), [0; 0]);
    assert!(!rig.request(&format!("/v1/runs/{run}/events"), None).contains(&secret));
    assert!(!rig.model.requests().iter().any(|request| request.contains(&secret)));

    rig.sh("a", "rm leaked");
    rig.daemon.stop();
    assert!(!rig.daemon.log().contains(&secret));
    let files = walkdir::WalkDir::new(rig.home.user_dir())
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let holders = files
        .filter(|file| rig.home.read(file.path()).contains(&secret))
        .map(|file| file.into_path());
    assert_eq!(holders.collect::<Vec<_>>(), [rig.home.path().join(".env")]);
}
