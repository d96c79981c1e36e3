//! Hooks, as library code and as a plugin's tools.

use std::time::Duration;

use toolcell::{
    Agent, CallError, History, Hook, HookPoint, Input, Reply, RunErrorKind, TestClient, Verdict,
};

use crate::support::*;

pub(crate) fn always(point: HookPoint, verdict: Verdict) -> Hook {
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
