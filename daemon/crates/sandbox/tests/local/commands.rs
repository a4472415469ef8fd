use std::time::Duration;

use hermes_sandbox::{Command, Error, Program, SessionSpec};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Rig, marker, sleepers, until, write};

#[tokio::test]
async fn output_is_merged_in_order_and_stdin_is_at_its_end() {
    let rig = Rig::new("", "").await;
    let done = rig.run("cat; echo out; echo err >&2; echo more >/dev/stderr; exit 7").await;
    assert_eq!((done.output.as_str(), done.exit_code), ("out\nerr\nmore\n", 7));
    assert_eq!(rig.run("kill -9 $$").await.exit_code, 137);
    assert_eq!(rig.run("if then").await.exit_code, 2);
    assert_eq!(rig.output("printf 'a\\377\\033[31mb'").await, "a\u{fffd}b");
}

#[tokio::test]
async fn the_directory_and_exports_carry_over_within_a_session_only() {
    let rig = Rig::new("GREETING: hello", "").await;
    let show = r#"echo "${PWD##*/} [$KEPT] [$plain] [$GREETING]""#;
    rig.run("mkdir \"it's here\"; cd it*; export KEPT=$'a \"b\"\\né'; plain=1; unset GREETING")
        .await;
    assert_eq!(rig.output(show).await, "it's here [a \"b\"\né] [] []\n");

    let other = rig.sandboxes.session(SessionSpec { id: "two".into(), ..Default::default() });
    let seen = other.run(&rig.cx, Command::new(show), None).await.unwrap();
    assert_eq!(seen.output, "user [] [] [hello]\n");
}

#[tokio::test]
async fn state_survives_whatever_a_command_does_to_its_shell() {
    let rig = Rig::new("", "").await;
    let scripts = ["exit 3", "trap 'echo bye' EXIT", "set -euo pipefail; false", "PATH=/none"];
    for (n, script) in scripts.iter().enumerate() {
        rig.run(&format!("export N={n}; {script}")).await;
        assert_eq!(rig.output("echo $N").await, format!("{n}\n"), "after {script}");
    }
    assert_eq!(rig.output("set -x; echo hi").await, "++ echo hi\nhi\n");
    assert!(rig.output("printf -v BIG %200000s; export BIG").await.contains("too large"));
    assert!(rig.succeeds("true").await);
}

#[tokio::test]
async fn a_workdir_is_for_one_command() {
    let rig = Rig::new("", "").await;
    rig.run("mkdir -p a/b; cd a").await;
    for (workdir, code, end) in [("b", 0, "a/b\n"), ("~/a", 0, "user/a\n"), ("no", 126, "y\n")] {
        let command = Command { workdir: Some(workdir.into()), ..Command::new("pwd") };
        let done = rig.session.run(&rig.cx, command, None).await.unwrap();
        assert!(done.exit_code == code && done.output.ends_with(end), "{done:?}");
    }
    assert_eq!(rig.session.cwd(&rig.cx.live.now()), Some(rig.user.join("a")));
}

#[tokio::test]
async fn a_deleted_directory_is_reported_and_later_commands_work() {
    let rig = Rig::new("", "").await;
    assert!(rig.output("mkdir -p a/b; cd a/b; rmdir ../b").await.contains("no longer exists"));
    assert!(rig.output("pwd").await.ends_with("user/a\n"));

    std::fs::remove_dir(rig.user.join("a")).unwrap();
    let done = rig.run("touch misplaced").await;
    assert!(done.exit_code == 126 && done.output.contains("did not run"), "{done:?}");
    assert_eq!(rig.output("ls").await, "");
}

#[tokio::test]
async fn the_login_shell_is_read_once() {
    let rig = Rig::new("", "").await;
    let profile = "echo noise; echo x >>~/logins; export PATH=~/tools:$PATH FROM=profile A_TOKEN=t";
    write(&rig.user.join(".profile"), profile);
    write(&rig.user.join(".bashrc"), "export FROM=$FROM+bashrc");
    let expected = format!("profile+bashrc [] {}/tools\n", rig.user.display());
    assert_eq!(rig.output(r#"echo "$FROM [$A_TOKEN] ${PATH%%:*}""#).await, expected);
    assert_eq!(rig.output("cat logins").await, "x\n");
}

#[tokio::test]
async fn what_a_shell_leaves_does_not_hold_it_up_and_goes_with_the_session() {
    let (rig, mark) = (Rig::new("", "").await, marker());
    let done = rig.run(&format!("sleep {mark} & export P=$!; setsid sleep {mark} & echo up")).await;
    assert_eq!((done.output.as_str(), done.exit_code), ("up\n", 0));
    assert_eq!(rig.output("exec > >(cat); echo late").await, "late\n");
    assert!(rig.succeeds("kill $P").await);
    until("one is left", || sleepers(&mark) == 1).await;
    rig.sandboxes.end_session("one").await;
    assert_eq!(sleepers(&mark), 0);
}

#[tokio::test]
async fn an_idle_session_loses_its_processes_and_keeps_its_exports() {
    let (rig, mark) = (Rig::new("terminal: {lifetime_seconds: 1}", "").await, marker());
    rig.run(&format!(
        "export KEPT=yes; sleep {mark} & until grep -q ^sleep /proc/$!/comm; do :; done"
    ))
    .await;
    until("it is reaped", || sleepers(&mark) == 0).await;
    assert_eq!(rig.output("echo $KEPT").await, "yes\n");
}

#[tokio::test]
async fn a_crowd_of_empty_sessions_is_forgotten_and_displaces_no_other() {
    let rig = Rig::new("", "").await;
    let session =
        |id: &str| rig.sandboxes.session(SessionSpec { id: id.into(), ..Default::default() });
    session("kept").run(&rig.cx, Command::new("export KEPT=yes"), None).await.unwrap();
    let empty = std::sync::Arc::downgrade(&session("empty"));
    (0..1000).for_each(|number| drop(session(&number.to_string())));
    assert!(empty.upgrade().is_none());
    let kept = session("kept").run(&rig.cx, Command::new("echo $KEPT"), None).await.unwrap();
    assert_eq!(kept.output, "yes\n");
}

#[tokio::test]
async fn a_timeout_ends_that_command_alone_and_keeps_its_output() {
    let (rig, earlier, mark) = (Rig::new("", "").await, marker(), marker());
    rig.run(&format!("sleep {earlier} &")).await;
    let script = format!("echo partial; (trap '' TERM; sleep {mark} | setsid sleep {mark})");
    let command = Command { timeout: Some(Duration::from_secs(2)), ..Command::new(script) };
    let done = rig.session.run(&rig.cx, command, None).await.unwrap();
    assert!(done.timed_out && done.exit_code == 124 && done.output.starts_with("partial\n"));
    assert_eq!((sleepers(&mark), sleepers(&earlier)), (0, 1));
}

#[tokio::test]
async fn a_stop_gets_past_a_reader_that_does_not_read() {
    let rig = Rig::new("", "").await;
    let (sink, unread) = tokio::sync::mpsc::channel(1);
    let stop = async {
        until("the sink is full", || !unread.is_empty()).await;
        rig.cx.cancel.cancel();
    };
    let (done, ()) = tokio::join!(rig.session.run(&rig.cx, Command::new("yes"), Some(sink)), stop);
    assert_eq!(done.unwrap().exit_code, 130);
}

#[tokio::test]
async fn a_flood_keeps_its_head_and_tail() {
    let rig = Rig::new("tool_output: {max_bytes: 100}", "").await;
    let done = rig.run("echo first; yes é | head -c 3000000; echo last").await;
    assert!(done.truncated && done.output.len() < 150 && !done.output.contains('\u{fffd}'));
    assert!(done.output.starts_with("first\né") && done.output.ends_with("é\nlast\n"));
    assert!(rig.succeeds("yes &").await);
}

#[tokio::test]
async fn a_pty_is_a_terminal() {
    let rig = Rig::new("", "").await;
    let command = Command { pty: true, ..Command::new("[ -t 0 -a -t 1 ] && echo terminal") };
    assert_eq!(rig.session.run(&rig.cx, command, None).await.unwrap().output, "terminal\n");
}

#[tokio::test]
async fn a_program_gets_raw_streams_and_the_sessions_state() {
    let rig = Rig::new("", "").await;
    rig.run("cd /usr; export FROM=session").await;
    let argv = ["sh", "-c", "cat; echo $FROM $PWD"].map(String::from).into();
    let program = Program { argv, ..Program::default() };
    let mut process = rig.session.spawn(&rig.cx, program).await.unwrap();
    process.stdin.take().unwrap().write_all(b"\xff\x1b[0m").await.unwrap();
    let mut output = Vec::new();
    process.stdout.take().unwrap().read_to_end(&mut output).await.unwrap();
    assert_eq!(output, b"\xff\x1b[0msession /usr\n");
    assert_eq!(process.wait().await.unwrap().code, 0);
}

#[tokio::test]
async fn what_cannot_be_run_is_refused_by_name() {
    let mut rig = Rig::new("", "").await;
    let long = rig.session.run(&rig.cx, Command::new(":".repeat(200_000)), None).await;
    assert!(matches!(long, Err(Error::CommandTooLong { .. })));
    for backend in ["singularity", "daytona"] {
        rig.configure(&format!("terminal: {{backend: {backend}}}"), "");
        let error = rig.session.run(&rig.cx, Command::new("true"), None).await.unwrap_err();
        assert!(error.to_string().starts_with(&format!("the {backend} backend is not supported")));
        assert!(!rig.sandboxes.health(&rig.cx.live.now()).await.ok);
    }
}
