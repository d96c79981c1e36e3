//! Sessions of many runs come back exactly from an export, an import, a fork and a replay.

use std::collections::BTreeMap;

use toolcell::{Agent, History, Json, KeyRule, Reducer, Replay, Session};

use crate::support::*;

on_both_stores!(
    many_appends_and_merges_are_rebuilt_to_the_same_text,
    a_replay_loads_each_calls_values_only_for_that_call,
    an_export_of_many_runs_has_each_record_and_value_once
);

async fn agent(db: &Db) -> Agent {
    obedient()
        .db(db.url())
        .history(History::all().runs(1))
        .state("log", KeyRule::new().reducer(Reducer::Append))
        .state("profile", KeyRule::new().reducer(Reducer::Merge))
        .plugin("probe", probe())
        .build()
        .await
        .unwrap()
}

/// The session's stored keys. Two values are equal only if their text is.
async fn stored(session: &Session) -> BTreeMap<String, Json> {
    session.stored().list("*").await.unwrap()
}

/// The probe's operations for one turn. They append to one key and merge into another.
fn growing_ops(turn: u32) -> Value {
    // The journal keeps only the steps of a large value.
    let padding = "x".repeat(300);
    let patch = json!({
        format!("k{}", turn * 7 % 11): {"text": padding, "share": f64::from(turn) / 7.0},
        format!("k{}", turn * 3 % 11): {"text": null, "turn": turn},
    });
    let merge = json!({"set": "session:profile", "value": patch});
    if turn == 10 {
        return json!([merge, {"delete": "session:log"}]);
    }
    json!([merge, {"set": "session:log", "value": [turn, padding]}])
}

async fn many_appends_and_merges_are_rebuilt_to_the_same_text(db: Db) {
    let agent = agent(&db).await;
    let session = agent.session("s");
    let mut runs = Vec::new();
    let mut states = Vec::new();
    for turn in 0..20 {
        runs.push(calls(&session, json!([["ops", {"ops": growing_ops(turn)}]])).await);
        states.push(stored(&session).await);
    }

    let export = session.export().await.unwrap();
    assert_has(&export, r#"{"append":["#);
    assert_has(&export, r#"{"merge":{"#);
    let imported = agent.import(&export, Some("imported")).await.unwrap();
    assert_eq!(stored(&imported).await, states[19]);

    for turn in [9, 10, 11, 19] {
        let new_id = format!("fork {turn}");
        let fork = session.fork(&runs[turn].run, &new_id).await.unwrap();
        assert_eq!(stored(&fork).await, states[turn]);
    }

    let last = &runs[19];
    let changes = session.call_state(&last.run, &last.calls[0].id).await;
    let changes = changes.unwrap();
    assert_eq!(changes.len(), 2);
    for change in changes {
        let name = change.key.name();
        assert_eq!(change.before.unwrap().value.unwrap(), states[18][name]);
        assert_eq!(change.after.unwrap().value.unwrap(), states[19][name]);
    }
}

async fn a_replay_loads_each_calls_values_only_for_that_call(db: Db) {
    let session = agent(&db).await.session("s");
    session.stored().set("big", &"x".repeat(300)).await.unwrap();
    for key in ["runtime:messages", "session:big", "runtime:messages"] {
        ops(&session, json!([{"get": key}])).await;
    }
    execute(&db, "DELETE FROM toolcell_texts");

    let replayed = Replay::of(&session).await.unwrap().run().await;
    let counts: Vec<_> = replayed.iter().map(|call| call.differences.len()).collect();
    assert_eq!(counts, [0, 1, 0], "{replayed:?}");
    assert!(replayed.iter().all(|call| call.skipped.is_none()));
    assert_has(&replayed[1].differences[0], "is missing");
}

/// An export reads 32 runs or values at a time, so this session takes three reads of each.
async fn an_export_of_many_runs_has_each_record_and_value_once(db: Db) {
    let agent = agent(&db).await;
    let session = agent.session("s");
    let large_value = |turn: usize| format!("{turn} {}", "x".repeat(300));
    session.stored().set("big", &large_value(0)).await.unwrap();
    for turn in 1..=65 {
        let read = json!({"get": "session:big"});
        let write = json!({"set": "session:big", "value": large_value(turn)});
        ops(&session, json!([read, write])).await;
    }

    let text = session.export().await.unwrap();
    let export: Value = text.parse().unwrap();
    assert_eq!(export["state"]["big"], large_value(65));
    assert_eq!(export["blobs"].as_object().unwrap().len(), 65);
    for hash in export["blobs"].as_object().unwrap().keys() {
        assert_eq!(text.matches(&format!(r#""{hash}":"#)).count(), 1);
    }
    // A run is a start, two replies, a call and an end. There is also the first edit.
    assert_eq!(export["journal"].as_array().unwrap().len(), 65 * 5 + 1);

    let elsewhere = obedient().build().await.unwrap();
    let copy = elsewhere.import(&text, None).await.unwrap();
    assert_eq!(copy.export().await.unwrap(), text);
}
