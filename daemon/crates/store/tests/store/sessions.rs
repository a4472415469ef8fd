//! Sessions' own records.

use crate::rig::*;

#[tokio::test]
async fn any_text_comes_back_as_it_was() {
    let (_home, store) = open().await;
    let odd = "it's \\ \0 \u{1}0 $1 hermesd.runs é";
    let text = || Some(odd.to_owned());
    let session = Session {
        key: text(),
        title: text(),
        system_prompt: text(),
        model_config: odd.into(),
        ..Session::new("s", odd)
    };
    assert_eq!(store.create_session(OWNER, session.clone(), None).await, Ok(session));
    say(store, "s", None, &[odd]).await;
    assert_eq!(texts(store, "s").await, [odd]);
    let found = store.session(OWNER, SessionName::Title(odd.into())).await.unwrap().unwrap();
    assert_eq!((found.preview, found.message_count), (text(), 1));
    assert_eq!(store.run(OWNER, odd).await, Ok(None));
}

#[tokio::test]
async fn an_id_or_a_title_that_is_taken_is_refused() {
    let (_home, store) = open().await;
    let titled = |id| Session { title: Some("Plans".into()), ..Session::new(id, "cli") };
    store.create_session(OWNER, titled("s"), None).await.unwrap();
    let taken = Err(Refusal::TitleTaken("s".into()).into());
    let exists = Err(Refusal::SessionExists("s".into()).into());
    assert_eq!(store.create_session(OWNER, titled("s"), None).await, exists);
    assert_eq!(store.create_session(OWNER, titled("t"), None).await, taken);
    create(store, "t", None).await;
    let change = SessionChange { title: Some(Some("Plans".into())), ..SessionChange::default() };
    assert_eq!(store.change_session(OWNER, "t", change).await, taken);
}

#[tokio::test]
async fn sessions_are_listed_by_each_filter_and_only_idle_ones_expire() {
    let (_home, store) = open().await;
    for (id, key) in [("a1", None), ("B", Some("k")), ("a2", None), ("busy", None)] {
        create(store, id, key).await;
    }
    store.admit(OWNER, admission("r", "busy")).await.unwrap();
    let change = SessionChange { pinned: Some(true), hidden: Some(true), ..Default::default() };
    store.change_session(OWNER, "a2", change).await.unwrap();
    let listed = async |change: fn(&mut SessionFilter)| {
        let mut filter = SessionFilter::all(9);
        change(&mut filter);
        let sessions = store.sessions(OWNER, filter).await.unwrap();
        sessions.iter().map(|session| session.id.as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(listed(|it| it.include_hidden = false).await, "busy B a1");
    assert_eq!(listed(|it| (it.offset, it.limit) = (1, 2)).await, "a2 B");
    assert_eq!(listed(|it| it.key = Some(Some("k".into()))).await, "B");
    assert_eq!(listed(|it| it.key = Some(None)).await, "busy a2 a1");
    assert_eq!(listed(|it| it.id_prefix = Some("a".into())).await, "a1 a2");
    assert_eq!(listed(|it| it.after = Some(String::new())).await, "B a1 a2 busy");

    let busy = Err(Refusal::SessionBusy("busy".into()).into());
    assert_eq!(store.delete_session(OWNER, "busy").await, busy);
    let (now, all) = (Time::now(), ["a1", "B", "a2", "busy"].map(SessionId::from));
    assert_eq!(store.idle_sessions(now, None).await.unwrap().ids, ["a1", "B"]);
    assert_eq!(store.expire_sessions(all.into(), now).await.unwrap(), ["a1", "B"]);
    assert_eq!(listed(|_| ()).await, "busy a2");
}
