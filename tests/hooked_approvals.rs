//! Calls that wait for approval after a hook has had an effect.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use toolcell::{AgentBuilder, Hook, HookPoint, Input, Verdict};

use crate::hooks::always;
use crate::support::*;

on_both_stores!(
    a_hooks_effect_happens_once_when_its_call_waits_for_approval,
    a_hooks_effect_and_writes_stand_when_its_call_is_rejected
);

#[tokio::test]
async fn a_rejected_call_owns_up_to_its_hooks_effect() {
    let notify = Hook::new(HookPoint::BeforeCall, |_, state| async move {
        Ok(state.begin_effect().await.map(|()| Verdict::Continue)?)
    });
    let session = obedient()
        .plugin("probe", probe().approve("text"))
        .hook(notify)
        .build()
        .await
        .unwrap()
        .session("s");
    let waiting = calls(&session, json!([["text", {"length": 1}]])).await;
    assert!(
        session
            .run(Input::reject(waiting.pending[0].id.clone()))
            .await
            .unwrap()
            .calls[0]
            .effect
    );
}

/// An agent whose `ops` needs approval, after a hook that has an effect. `effects` counts those.
/// The hook also writes two keys, and changes the arguments so that the tool reads both.
fn notifying(db: &Db, effects: &Arc<AtomicU32>) -> AgentBuilder {
    let effects = effects.clone();
    let notify = Hook::new(HookPoint::BeforeCall, move |_, state| {
        let effects = effects.clone();
        async move {
            state.begin_effect().await?;
            effects.fetch_add(1, SeqCst);
            state.edit("notices", |count: &mut u32| *count += 1).await?;
            state.set("call:ticket", "T-1").await?;
            let reads = json!([{"get": "call:ticket"}, {"get": "session:notices"}]);
            Ok(Verdict::Replace(json!({"ops": reads})))
        }
    });
    obedient()
        .db(db.url())
        .plugin("probe", probe().approve("ops"))
        .hook(notify.writes("notices"))
}

async fn a_hooks_effect_happens_once_when_its_call_waits_for_approval(db: Db) {
    for id in ["same host", "restarted"] {
        let effects = Arc::new(AtomicU32::new(0));
        let builder = notifying(&db, &effects);
        let mut session = builder.clone().build().await.unwrap().session(id);
        let waiting = calls(&session, json!([["ops", {"ops": []}]])).await;
        let notices_while_waiting = session.get::<u32>("notices").await.unwrap();
        if id == "restarted" {
            session = builder.build().await.unwrap().session(id);
        }

        let approve = Input::approve(&waiting.pending[0].id);
        let run = session.run(approve).await.unwrap();
        assert_eq!(effects.load(SeqCst), 1, "the effect was repeated");
        assert_eq!(results(&run), json!([[{"value": "T-1"}, {"value": 1}]]));
        assert_eq!(run.calls[0].args, waiting.pending[0].args);
        assert!(run.calls[0].effect);
        assert_eq!(notices_while_waiting, Some(1));
        assert_eq!(session.get("notices").await.unwrap(), Some(1));

        // A fork works its keys out from the journal.
        let fork = session.fork(&run.run, &format!("{id} fork")).await.unwrap();
        assert_eq!(fork.get("notices").await.unwrap(), Some(1));
    }
}

async fn a_hooks_effect_and_writes_stand_when_its_call_is_rejected(db: Db) {
    let effects = Arc::new(AtomicU32::new(0));
    let session = notifying(&db, &effects).build().await.unwrap().session("s");
    let waiting = calls(&session, json!([["ops", {"ops": []}]])).await;
    let reject = Input::reject(&waiting.pending[0].id);
    let run = session.run(reject).await.unwrap();
    assert_eq!(results(&run), json!([{"failed": "rejected"}]));
    assert_eq!(effects.load(SeqCst), 1);
    assert_eq!(session.get("notices").await.unwrap(), Some(1));
}

#[test]
fn a_sandboxed_hook_with_an_effect_is_not_run_again_after_approval() {
    // Any call that is given a writable folder counts as an effect.
    let project = Project::new(
        "[[hooks]]
        on = 'before_call'
        tool = 'hook'

        [plugins.probe]
        path = '@probe@'
        tools = ['hook']
        write = ['session:seen/*']
        dirs = [{ host = 'outbox', guest = '/outbox', write = true }]

        [plugins.cart]
        path = '@cart@'
        write = ['session:cart']
        approve = ['add_item']",
    );
    std::fs::create_dir(project.path("outbox")).unwrap();
    let waiting = project.say("add apple");
    let id = waiting["pending"][0]["id"].as_str().unwrap();

    // The hook would overwrite this if it ran again.
    project
        .run(&["state", "set", "--session", "s", "seen/before_call=once"])
        .succeeded();
    let run = project.json(&["resume", "--session", "s", "--approve", id]);
    assert_eq!(run["calls"][0]["result"], json!({"apple": 1}));
    assert_eq!(project.get("seen/before_call"), "once");
}

#[tokio::test]
async fn a_call_is_rejected_if_nobody_can_tell_which_of_its_hooks_had_the_effect() {
    let db = Db::sqlite();
    let effects = Arc::new(AtomicU32::new(0));
    let session = notifying(&db, &effects).build().await.unwrap().session("s");
    let waiting = calls(&session, json!([["ops", {"ops": []}]])).await;

    let changed = notifying(&db, &effects).hook(always(HookPoint::BeforeCall, Verdict::Continue));
    let session = changed.build().await.unwrap().session("s");
    let run = session
        .run(Input::approve(&waiting.pending[0].id))
        .await
        .unwrap();
    assert_has(
        run.calls[0].result().unwrap_err(),
        "hooks changed while it waited",
    );
    assert!(run.calls[0].effect);
    assert_eq!(effects.load(SeqCst), 1);
}
