//! What a trace keeps only so that people can look at it: dropped writes, unset keys, and the shared
//! values that a call which cannot be replayed has read.

use toolcell::{CallError, FnTool, State};

use crate::support::*;

on_both_stores!(it_stays_within_the_grants_and_is_erased_with_its_user);

/// A native tool, whose calls cannot be replayed. It tries keys that it has and has not asked for, and fails.
fn careless() -> FnTool {
    let body = |_: Value, state: State| async move {
        state.get::<Value>("user:diary").await?;
        state.get::<Value>("user:never-set").await?;
        state.set("user:draft", &"a dropped write").await?;
        assert!(state.get::<Value>("user:pin").await.is_err());
        assert!(state.set("user:pin", &"a refused write").await.is_err());
        Err::<bool, _>(CallError::tool("no"))
    };
    FnTool::new("careless", "Fail.", body)
        .reads("user:diary")
        .reads("user:never-set")
        .writes("user:draft")
}

async fn it_stays_within_the_grants_and_is_erased_with_its_user(db: Db) {
    let agent = obedient().db(db.url()).tool(careless());
    let agent = agent.build().await.unwrap();
    let adas = agent.session("other").user("ada");
    adas.create().await.unwrap();
    let diary = "dear diary ".repeat(1000);
    adas.stored().set("user:diary", &diary).await.unwrap();
    adas.stored().set("user:pin", &"not granted").await.unwrap();
    let session = agent.session("s").user("ada");

    let run = calls(&session, json!([["careless", {}]])).await;

    assert_eq!(run.calls[0].result().unwrap_err().message, "no");
    let kept = ["dear diary", "user:never-set", "a dropped write"];
    let export = session.export().await.unwrap();
    for text in kept {
        assert_has(&export, text);
    }
    for text in ["not granted", "a refused write"] {
        assert!(!export.contains(text), "{text}");
    }

    agent.delete_user("ada").await.unwrap();
    for text in kept {
        assert!(!db.holds(text), "{text}");
    }
}

#[tokio::test]
async fn it_is_bounded_and_absent_from_an_ordinary_call() {
    let agent = obedient().tool(careless()).plugin("probe", probe());
    let session = agent.build().await.unwrap().session("s").user("ada");
    ops(&session, json!([{"add": "n", "by": 1}])).await;
    let export = session.export().await.unwrap();
    assert!(!export.contains(r#""unset":"#), "{export}");
    assert!(!export.contains(r#""dropped":"#), "{export}");

    let diary = "dear diary ".repeat(1500);
    session.stored().set("user:diary", &diary).await.unwrap();
    let run = calls(&session, json!([["careless", {}]])).await;
    assert!(run.calls[0].reads.contains(&"user:diary".to_owned()));
    assert!(!session.export().await.unwrap().contains("dear diary"));
}
