//! Hooks, as library code and as a plugin's tools.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use toolcell::{
    Agent, AgentBuilder, CallError, History, Hook, HookPoint, Input, Reply, RunErrorKind,
    TestClient, Verdict,
};

use crate::support::*;

on_both_stores!(
    a_hooks_effect_happens_once_when_its_call_waits_for_approval,
    a_hooks_effect_and_writes_stand_when_its_call_is_rejected
);

fn always(point: HookPoint, verdict: Verdict) -> Hook {
    Hook::new(point, move |_, _| std::future::ready(Ok(verdict.clone())))
}

#[test]
fn check_and_call_say_which_tools_are_hooks_or_need_approval() {
    let project = Project::new(
        "hooks = [{ on = 'before_call', tool = 'hook', only = ['text'] }]
        [plugins.probe]
        path = '@probe@'
        tools = ['hook', 'text']
        write = ['run:*', 'session:*', 'user:*', 'app:*']
        approve = ['text']",
    );
    assert_has(
        project.run(&["check"]).succeeded().stdout,
        "  needs approval\n\nhook: `hook` runs at before_call, only for `text`\n",
    );
    project
        .run(&["-a", "agent.toml", "call", "probe", "hook"])
        .refused(1, &["`hook` is the agent's `before_call` hook"]);
}

#[test]
fn a_plugins_tool_is_told_of_each_point_and_is_not_offered() {
    let points = [
        "before_run",
        "before_model",
        "before_call",
        "after_call",
        "after_run",
    ];
    let project = Project::probe(
        &points
            .map(|point| format!("[[hooks]]\non = '{point}'\ntool = 'hook'\n"))
            .concat(),
    );
    assert!(
        !project.json(&["check"])["tools"]
            .as_array()
            .unwrap()
            .iter()
            .any(|tool| tool["name"] == "hook")
    );
    let call = project.say("increment session:n 0")["calls"][0].clone();
    assert_eq!(call["logs"], "hooked before_call\nhooked after_call\n");
    let seen = project.get("seen/*");
    assert_eq!(
        seen["seen/before_run"],
        json!({"on": "before_run", "message": "increment session:n 0"})
    );
    assert_eq!(
        seen["seen/before_model"]["messages"][2],
        json!({"role": "tool", "text": "1", "call_id": call["id"]})
    );
    assert_eq!(
        seen["seen/after_call"],
        json!({"on": "after_call", "id": call["id"], "tool": "increment", "args": call["args"], "result": 1})
    );
    assert_eq!(
        seen["seen/after_run"],
        json!({"on": "after_run", "output": "1"})
    );
}

#[test]
fn a_sandboxed_hook_that_rejects_fails_or_babbles_stops_the_call_from_every_front_end() {
    for (config, message) in [
        ("verdict = { reject = 'over budget' }", "over budget"),
        ("fail = true", "the hook `hook` failed"),
        ("verdict = 5", "it must return null"),
        ("verdict = []", "it must return null"),
        ("verdict = [{ key = 'session:n' }]", "it must return null"),
    ] {
        let project =
            Project::probe("[[hooks]]\non = 'before_call'\ntool = 'hook'\nonly = ['increment']");
        project.write(
            "agent.toml",
            project
                .read("agent.toml")
                .replace("[model]", &format!("config = {{ {config} }}\n[model]")),
        );
        let error = &project.say("increment session:n 0")["calls"][0]["error"];
        assert_eq!(error["kind"], "rejected");
        assert_has(&error["message"], message);
        assert_eq!(project.get("*"), json!({}));
        assert_eq!(project.say("ops []")["calls"][0]["ok"], true);
        project
            .run(&[
                "-a",
                "agent.toml",
                "call",
                "probe",
                "increment",
                r#"{"key": "session:n"}"#,
            ])
            .refused(1, &["rejected"]);
    }
}

#[tokio::test]
async fn hooks_replace_each_points_value_in_order() {
    let shout = Hook::new(HookPoint::BeforeRun, |event, _| async move {
        Ok(Verdict::Replace(
            event.message.unwrap().to_uppercase().into(),
        ))
    });
    let last_only = Hook::new(HookPoint::BeforeModel, |event, _| async move {
        Ok(Verdict::Replace(json!(
            event
                .messages
                .unwrap()
                .rsplit(|message| message.text == "polished")
                .next()
        )))
    });
    let agent = Agent::builder("test")
        .plugin("probe", probe())
        .hook(always(
            HookPoint::BeforeRun,
            Verdict::Replace("redacted".into()),
        ))
        .hook(shout)
        .hook(last_only)
        .hook(always(
            HookPoint::BeforeCall,
            Verdict::Replace(json!({"length": 2})),
        ))
        .hook(Hook::new(HookPoint::AfterCall, |event, _| async move {
            Ok(Verdict::Replace(
                format!("{}!", event.result.unwrap().to_text()).into(),
            ))
        }))
        .hook(always(
            HookPoint::AfterRun,
            Verdict::Replace("polished".into()),
        ));
    let client = TestClient::new(agent).await.unwrap();
    let run = client
        .reply(Reply::call("text", json!({"length": 9})))
        .reply(Reply::text("raw"))
        .run("my password")
        .await
        .unwrap();
    assert_eq!(
        (results(&run), run.calls[0].args.as_str(), run.text()),
        (json!(["xx!"]), r#"{"length":2}"#, "polished".into())
    );
    let _ = client.reply(Reply::text("ok")).run("again").await.unwrap();
    let texts = |at: usize| {
        client.requests()[at]
            .messages
            .iter()
            .map(|message| message.text.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (texts(1), texts(2)),
        (
            vec!["REDACTED".into(), String::new(), "xx!".into()],
            vec!["REDACTED".to_owned()]
        )
    );
}

#[tokio::test]
async fn replaced_arguments_and_results_are_checked_again() {
    for (point, kind) in [
        (HookPoint::BeforeCall, "invalid-args"),
        (HookPoint::AfterCall, "invalid-output"),
    ] {
        let agent = obedient()
            .plugin("probe", probe())
            .hook(always(point, Verdict::Replace(json!({"length": "long"}))));
        assert_eq!(
            results(
                &calls(
                    &agent.build().await.unwrap().session("s"),
                    json!([["text", {"length": 1}]])
                )
                .await
            ),
            json!([{"failed": kind}])
        );
    }
}

#[tokio::test]
async fn a_calls_hooks_share_its_transaction_and_its_call_scope() {
    let before = Hook::new(HookPoint::BeforeCall, |_, state| async move {
        state.set("call:from", "hook").await?;
        state
            .edit("count", |count: &mut u32| *count += 1)
            .await
            .map(|_| Verdict::Continue)
            .map_err(CallError::from)
    });
    let after = Hook::new(HookPoint::AfterCall, |_, state| async move {
        Ok(if state.get::<bool>("call:veto").await?.is_some() {
            Verdict::Reject("vetoed".into())
        } else {
            Verdict::Continue
        })
    });
    let session = obedient()
        .plugin("probe", probe())
        .hook(before.writes("count"))
        .hook(after)
        .build()
        .await
        .unwrap()
        .session("s");
    let vetoed = json!([{"set": "session:a", "value": 1}, {"set": "call:veto", "value": true}]);
    let run = calls(
        &session,
        json!([["ops", {"ops": [{"get": "call:from"}]}], ["ops", {"ops": [{"fail": "no"}]}], ["ops", {"ops": vetoed}]]),
    )
    .await;
    assert_eq!(
        results(&run),
        json!([[{"value": "hook"}], {"failed": "tool"}, {"failed": "rejected"}])
    );
    assert_eq!(
        json!(session.stored().list("*").await.unwrap()),
        json!({"count": 1})
    );
}

#[tokio::test]
async fn what_a_guard_rejects_or_has_yet_to_pass_never_reaches_the_model_nor_takes_a_place_in_history()
 {
    for point in [
        HookPoint::BeforeRun,
        HookPoint::BeforeModel,
        HookPoint::AfterRun,
    ] {
        let guard = Hook::new(point, |event, _| async move {
            let text = json!(event).to_string();
            if text.contains("slow") {
                std::future::pending::<()>().await;
            }
            Ok(if text.contains("bad") {
                Verdict::Reject("not that".into())
            } else {
                Verdict::Continue
            })
        });
        let agent = Agent::builder("test")
            .hook(guard)
            .history(History::all().runs(3))
            .run_timeout(Duration::from_secs(1));
        let client = TestClient::new(agent).await.unwrap();
        let _ = client.reply(Reply::text("hi")).run("first").await.unwrap();
        for (text, kind) in [
            ("bad", RunErrorKind::Rejected),
            ("slow", RunErrorKind::Budget),
        ] {
            let message = if point == HookPoint::AfterRun {
                (client.reply(Reply::text(text)), "say it").1
            } else {
                text
            };
            assert_eq!(client.run(message).await.unwrap().error.unwrap().kind, kind);
        }
        for _ in 0..5 {
            let _ = client
                .run(Input::call("direct", "{}".parse().unwrap()))
                .await
                .unwrap();
        }
        assert_eq!(
            client
                .reply(Reply::text("ok"))
                .run("last")
                .await
                .unwrap()
                .text(),
            "ok"
        );
        let sent: Vec<_> = client
            .requests()
            .pop()
            .unwrap()
            .messages
            .into_iter()
            .map(|message| message.text)
            .filter(|text| text != "say it")
            .collect();
        assert_eq!(sent, ["first", "hi", "last"], "{point}");
    }
}

#[tokio::test]
async fn replaced_messages_are_not_journalled() {
    let rewrite = Hook::new(HookPoint::BeforeModel, |_, state| async move {
        state.set("hooked", &true).await?;
        Ok(Verdict::Replace(
            json!([{"role": "user", "text": "rewritten"}]),
        ))
    });
    let client = TestClient::new(Agent::builder("test").hook(rewrite.writes("hooked")))
        .await
        .unwrap();
    let _ = client.reply(Reply::text("ok")).run("go").await.unwrap();
    let export = client.session().export().await.unwrap();
    assert_eq!(
        (
            &*client.requests()[0].messages[0].text,
            export.contains("hooked"),
            export.contains("rewritten")
        ),
        ("rewritten", true, false)
    );
}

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
