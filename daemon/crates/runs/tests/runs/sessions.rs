use std::time::Duration;

use crate::rig::*;

fn new(id: &str, title: &str) -> NewSession {
    NewSession { id: Some(id.into()), title: Some(title.into()), ..Default::default() }
}

#[tokio::test]
async fn sessions_are_created_changed_and_found() {
    let rig = Rig::new("").await;
    let create = |new| rig.sessions().create(Platform::ApiServer, new);
    create(NewSession {
        system_prompt: Some("Speak French.".into()),
        ..new("alpha", " My\tplans ")
    })
    .await
    .unwrap();
    create(new("alpine", "")).await.unwrap();
    for (new, code) in [
        (new("alpha", ""), "session_exists"),
        (new("a/b", ""), "invalid_session_id"),
        (new("b", "My plans"), "invalid_title"),
        (new("b", &"é".repeat(101)), "invalid_title"),
    ] {
        assert_eq!(create(new).await.unwrap_err().code(), Some(code));
    }
    for name in ["alpha", "My plans", "alph"] {
        assert_eq!(rig.sessions().find(name).await.unwrap().id, "alpha");
    }
    assert_eq!(rig.sessions().find("alp").await.unwrap_err().code(), Some("ambiguous_id"));

    rig.model.push([Step::call("todo", json!({}))]);
    rig.finish(prompt_in("alpha", "hello")).await;
    assert!(rig.model.last_request().system().contains("Speak French."));
    let listed = rig.sessions().list(SessionFilter::default()).await.unwrap();
    let Session { id, preview, message_count, totals, model, .. } = &listed[0];
    assert_eq!((id.as_str(), preview.as_deref(), *message_count), ("alpha", Some("hello"), 4));
    assert_eq!((totals.api_calls, totals.tool_calls, totals.input_tokens), (2, 1, 20));
    assert!(model.is_some());
    let latest = MessagePage { limit: Some(1), from_end: true, ..Default::default() };
    assert_eq!(rig.sessions().messages("alpha", latest).await.unwrap()[0].message.text(), "ok");

    let patch = SessionPatch { title: Some(None), archived: Some(true), ..Default::default() };
    assert_eq!(rig.sessions().update("alpha", patch).await.unwrap().title, None);
    assert_eq!(rig.sessions().list(SessionFilter::default()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_fork_is_a_numbered_copy_that_goes_its_own_way() {
    let rig = Rig::new("").await;
    rig.sessions().create(Platform::ApiServer, new("s", "Plans")).await.unwrap();
    rig.finish(prompt_in("s", "a")).await;
    let fork = rig.sessions().fork("s", Some("f".into()), None).await.unwrap();
    assert_eq!(
        (fork.title.as_deref(), fork.parent_id.as_deref(), fork.message_count),
        (Some("Plans #2"), Some("s"), 2)
    );
    assert_eq!(rig.sessions().fork("f", None, None).await.unwrap().title.unwrap(), "Plans #3");
    assert_eq!(rig.sessions().get("s").await.unwrap().end_reason.unwrap(), "branched");
    rig.finish(prompt_in("f", "b")).await;
    assert_eq!(rig.transcript("s").await, ["a", "ok"]);
    rig.sessions().delete("s").await.unwrap();
    assert_eq!(rig.transcript("f").await, ["a", "ok", "b", "ok"]);
}

#[tokio::test]
async fn a_session_at_work_is_neither_deleted_nor_pruned() {
    let rig = Rig::new("").await;
    rig.finish(prompt_in("idle", "hi")).await;
    rig.start_on(Step::hang(), prompt_in("busy", "a")).await;
    rig.start(prompt_in("busy", "b")).await;
    assert_eq!(
        rig.sessions().delete("busy").await.unwrap_err().code(),
        Some("session_active_turn")
    );
    assert!(rig.sessions().prune(Duration::from_secs(3600), false).await.unwrap().is_empty());
    for dry_run in [true, false] {
        assert_eq!(rig.sessions().prune(Duration::ZERO, dry_run).await.unwrap(), ["idle"]);
        assert_eq!(rig.sessions().get("idle").await.is_ok(), dry_run);
    }
    patiently(rig.sessions().stop("busy")).await.unwrap();
    rig.sessions().delete("busy").await.unwrap();
    assert_eq!(rig.model.request_count(), 2);
}

#[tokio::test]
async fn the_latest_session_is_found_by_workspace_and_remembers_its_directory() {
    let rig = Rig::new("").await;
    let mut made = Vec::new();
    for name in ["one", "two"] {
        std::fs::create_dir_all(rig.path(name).join("inner")).unwrap();
        rig.model.push([Step::terminal("cd inner")]);
        let submission =
            Submission { platform: Platform::Cli, cwd: Some(rig.path(name)), ..prompt("hi") };
        made.push(rig.finish(submission).await.session_id);
    }
    assert_eq!(made[0].split('_').map(str::len).collect::<Vec<_>>(), [8, 6, 6]);
    for (workspace, latest) in [(None, &made[1]), (Some(rig.path("one")), &made[0])] {
        let workspace = workspace.map(|path| path.display().to_string());
        let filter = SessionFilter { source: Some("cli".into()), workspace, ..Default::default() };
        assert_eq!(&rig.sessions().list(filter).await.unwrap()[0].id, latest);
    }
    assert_eq!(
        rig.sessions().cwd(&made[0]).await.unwrap().as_deref(),
        rig.path("one/inner").to_str()
    );
}
