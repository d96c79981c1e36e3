//! An approval with the person's own arguments, and a rejection with a reason.

use reqwest::Method;
use toolcell::{ErrorKind, Hook, HookPoint, Input, Json, Session, Status, Verdict};

use crate::serve::client::{Client, assert_refused};
use crate::support::*;

on_both_stores!(the_model_is_told_the_reason_or_the_new_arguments);

/// An agent whose model answers with what it was told of its call.
fn shop(db: &Db) -> Project {
    Project::new(&format!(
        "{}[plugins.cart]\npath = '@cart@'\nwrite = ['session:cart']\napprove = ['add_item']",
        db.setting()
    ))
}

fn ask(project: &Project) -> String {
    pending_id(&project.say("add apple"))
}

async fn the_model_is_told_the_reason_or_the_new_arguments(db: Db) {
    let project = shop(&db);
    let resume = |flags: &[&str]| project.run(&[&["resume", "--session", "s"], flags].concat());

    let call = ask(&project);
    let told = resume(&["--reject", &call, "--reason", "Apples are out."]).succeeded();
    assert_has(told.stdout, "a person rejected the call: Apples are out.");

    let call = ask(&project);
    resume(&["--approve", &call, "--args", r#"{"item": 5}"#])
        .refused(2, &["do not fit", "still waits"]);
    resume(&["--approve", &call, "--args", "[]"]).refused(2, &["JSON object", "still waits"]);
    resume(&["--approve", &call, "--reason", "why"]).exited(2);
    resume(&["--reject", &call, "--args", "{}"]).exited(2);
    resume(&["--args", "{}"]).exited(2);
    let told = resume(&["--approve", &call, "--args", r#"{"item": "pear"}"#]).succeeded();
    assert_has(
        told.stdout,
        r#"A person changed the call's arguments to {"item":"pear"}"#,
    );
    assert_eq!(project.get("cart"), json!({"pear": 1}));
    project.run(&["replay", "--session", "s"]).succeeded();
}

#[tokio::test]
async fn http_takes_a_reason_and_arguments() {
    const RESUME: &str = "/v1/sessions/s/resume";
    let db = Db::sqlite();
    let project = shop(&db);
    let (_server, client) = Client::of_new_server(&project, &[]);

    let call = ask(&project);
    for bad in [
        json!({"approve": call, "reason": "why"}),
        json!({"reject": call, "args": {}}),
    ] {
        assert_refused(
            client.request(Method::POST, RESUME).json(&bad),
            400,
            "invalid",
        )
        .await;
    }
    let run = client
        .post(RESUME, json!({"reject": call, "reason": "No."}))
        .await
        .body;
    assert_has(&run["output"], "a person rejected the call: No.");

    let answer = json!({"approve": ask(&project), "args": {"item": "pear"}});
    let run = client.post(RESUME, answer).await.body;
    assert_eq!(run["calls"][0]["args"], json!({"item": "pear"}));
    assert_eq!(project.get("cart"), json!({"pear": 1}));
}

/// A session with this hook, and the id of its call of `text`, which waits.
async fn waiting_under(hook: Hook) -> (Session, String) {
    let agent = obedient()
        .plugin("probe", probe().approve("text"))
        .hook(hook);
    let session = agent.build().await.unwrap().session("s");
    let mut waiting = calls(&session, json!([["text", {"length": 1}]])).await;
    (session, waiting.pending.remove(0).id)
}

fn with_length(call: &str, length: u32) -> Input {
    Input::approve_with(call, Json::new(&json!({"length": length})).unwrap())
}

#[tokio::test]
async fn a_persons_arguments_pass_the_hooks() {
    let guard = || {
        Hook::new(HookPoint::BeforeCall, |event, _| async move {
            let args: Value = event.args.unwrap().to()?;
            Ok(match args["length"].as_u64().unwrap() {
                0..=3 => Verdict::Continue,
                4..=9 => Verdict::Replace(json!({"length": 3})),
                _ => Verdict::Reject("far too long".into()),
            })
        })
    };
    let (session, call) = waiting_under(guard()).await;
    let refused = session.run(with_length(&call, 10)).await.unwrap();
    assert_eq!(results(&refused), json!([{"failed": "rejected"}]));

    // What a hook makes of them has not been approved.
    let (session, call) = waiting_under(guard()).await;
    let again = session.run(with_length(&call, 5)).await.unwrap();
    assert_eq!(again.status, Status::Waiting);
    let done = session
        .run(Input::approve(&again.pending[0].id))
        .await
        .unwrap();
    assert_eq!(results(&done), json!(["xxx"]));
}

#[tokio::test]
async fn arguments_cannot_be_changed_behind_a_hook_that_must_not_run_again() {
    let notify = Hook::new(HookPoint::BeforeCall, |_, state| async move {
        state.begin_effect().await?;
        Ok(Verdict::Continue)
    });
    let (session, call) = waiting_under(notify).await;
    let refusal = session.run(with_length(&call, 2)).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Conflict);

    let unchanged = session.run(with_length(&call, 1)).await.unwrap();
    assert_eq!(results(&unchanged), json!(["x"]));
}
