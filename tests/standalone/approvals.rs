//! Standalone calls that wait for a person.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use toolcell::{CallErrorKind, ErrorKind, Hook, HookPoint, Json, SessionStatus, Status, Verdict};

use super::{builder, error_kind, increment, open, result, result_of, status, text};
use crate::support::*;

on_both_stores!(
    several_wait_at_once_and_each_is_answered_once,
    cancelling_the_session_rejects_all_that_wait,
);

async fn several_wait_at_once_and_each_is_answered_once(db: Db) {
    let session = open(&db).await;
    for id in ["yes", "no", "edit"] {
        let waiting = session.call(text(id, 1)).await.unwrap();
        assert_eq!((waiting.status, waiting.repeated), (Status::Waiting, false));
        assert_eq!((waiting.pending[0].id.as_str(), &waiting.call), (id, &None));
    }
    // Other calls and whole runs go by, and the calls still wait.
    assert_eq!(result_of(&session, increment("n")).await, 1);
    assert_eq!(calls(&session, json!([])).await.status, Status::Completed);
    assert_eq!(status(&session).await, SessionStatus::Waiting);
    let session = open(&db).await;
    let still = session.call(text("yes", 1)).await.unwrap();
    assert_eq!((still.status, still.repeated), (Status::Waiting, true));

    let rejected = session
        .call(text("no", 1).reject("too long"))
        .await
        .unwrap();
    assert_eq!(
        rejected.text(),
        "error (rejected): a person rejected the call: too long"
    );
    let too_late = session.call(text("no", 1).approve()).await.unwrap();
    assert_eq!((&too_late.call, too_late.repeated), (&rejected.call, true));

    let edit = |length: Value| {
        text("edit", 1).approve_with(Json::new(&json!({"length": length})).unwrap())
    };
    let slip = session.call(edit(json!("three"))).await.unwrap_err();
    assert_eq!(slip.kind(), ErrorKind::Invalid);
    for request in [edit(json!(3)), edit(json!(4)), text("edit", 1)] {
        assert_eq!(
            session.call(request).await.unwrap().text(),
            "xxx\nA person changed the call's arguments to {\"length\":3}"
        );
    }

    assert_eq!(status(&session).await, SessionStatus::Waiting);
    let approved = session.call(text("yes", 1).approve()).await.unwrap();
    assert_eq!((result(&approved), approved.repeated), (json!("x"), false));
    assert_eq!(result_of(&session, text("yes", 1).reject("")).await, "x");
    assert_eq!(status(&session).await, SessionStatus::Idle);
}

async fn cancelling_the_session_rejects_all_that_wait(db: Db) {
    let session = open(&db).await;
    for id in ["a", "b"] {
        let _ = session.call(text(id, 1)).await.unwrap();
    }
    assert!(session.cancel().await.unwrap());
    assert!(!session.cancel().await.unwrap());
    assert_eq!(status(&session).await, SessionStatus::Idle);
    for id in ["a", "b"] {
        let outcome = session.call(text(id, 1).approve()).await.unwrap();
        assert_eq!(error_kind(&outcome), CallErrorKind::Rejected);
    }
}

#[tokio::test]
async fn an_approval_accepts_only_what_was_shown() {
    let db = Db::sqlite();
    let length = Arc::new(AtomicU32::new(1));
    let for_hook = length.clone();
    let hook = Hook::new(HookPoint::BeforeCall, move |_, _| {
        let args = json!({"length": for_hook.load(SeqCst)});
        async move { Ok(Verdict::Replace(args)) }
    });
    let session = builder(&db).hook(hook).build().await.unwrap().session("s");

    // Nobody was shown a call that comes with its approval, even under an id that has been shown.
    for shown in [1, 2] {
        let other_args = Json::new(&json!({"length": 3})).unwrap();
        let call = text("c", shown);
        for retried in [
            call.clone().approve(),
            call.clone().approve(),
            call.clone().approve().answering("c"),
            call.clone().approve_with(other_args),
        ] {
            let refusal = session.call(retried).await.unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::NotFound);
        }
        let first = session.call(call).await.unwrap();
        assert_eq!((first.status, first.repeated), (Status::Waiting, false));
    }

    length.store(5, SeqCst);
    for _ in 0..2 {
        let again = session.call(text("c", 1).approve()).await.unwrap();
        assert_eq!(again.pending[0].id, "c.2");
        assert_eq!(again.pending[0].args.as_str(), r#"{"length":5}"#);
    }
    let stale = text("c", 1).reject("").answering("c");
    assert_eq!(session.call(stale).await.unwrap().status, Status::Waiting);
    let answer = text("c", 1).approve().answering("c.2");
    assert_eq!(result_of(&session, answer).await, "xxxxx");
}

#[tokio::test]
async fn a_rejection_keeps_even_a_tool_that_needs_no_approval_from_running() {
    let db = Db::sqlite();
    let session = open(&db).await;
    for request in [increment("n").id("c").reject(""), increment("n").id("c")] {
        let outcome = session.call(request).await.unwrap();
        assert_eq!(
            outcome.text(),
            "error (rejected): a person rejected the call"
        );
    }
    assert_eq!(session.get::<u32>("n").await.unwrap(), None);
}
