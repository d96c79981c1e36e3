//! Standalone calls: `Session::call` and `POST …/calls`, which happen once for each id.

mod approvals;
mod copies;
mod mcp;
mod served;

use futures::future::join_all;
use toolcell::{
    AgentBuilder, CallErrorKind, CallOutcome, CallRequest, ErrorKind, History, Input, Json,
    KeyRule, Reducer, Session, SessionStatus, Status,
};

use crate::support::*;

on_both_stores!(
    a_repeat_gives_the_recorded_outcome_even_a_failure,
    twenty_calls_at_once_from_two_hosts_all_count_and_each_runs_once,
    calls_that_name_a_run_share_its_scope,
    a_waiting_run_is_left_alone_and_its_model_sees_no_call,
    a_call_reads_no_record_but_its_own,
    a_run_reads_no_record_of_a_call,
    a_dropped_call_goes_on_unless_it_had_not_begun,
);

/// An agent whose tool `text` needs approval.
fn builder(db: &Db) -> AgentBuilder {
    obedient()
        .db(db.url())
        .plugin("probe", probe().approve("text"))
        .state("run:log", KeyRule::new().reducer(Reducer::Append))
}

/// The session `s` of a newly started agent.
async fn open(db: &Db) -> Session {
    builder(db).build().await.unwrap().session("s")
}

fn request(tool: &str, args: Value) -> CallRequest {
    CallRequest::new(tool, Json::new(&args).unwrap())
}

fn increment(key: &str) -> CallRequest {
    request("increment", json!({"key": key}))
}

fn text(id: &str, length: u32) -> CallRequest {
    request("text", json!({"length": length})).id(id)
}

#[track_caller]
fn result(outcome: &CallOutcome) -> Value {
    outcome.call.as_ref().unwrap().result().unwrap()
}

#[track_caller]
fn error_kind(outcome: &CallOutcome) -> CallErrorKind {
    outcome.call.as_ref().unwrap().result().unwrap_err().kind
}

async fn result_of(session: &Session, request: CallRequest) -> Value {
    result(&session.call(request).await.unwrap())
}

/// The session's status, which its transcript and the listing must agree on.
async fn status(session: &Session) -> SessionStatus {
    let shown = session.transcript().await.unwrap().info;
    let listed = session.agent().sessions(None).await.unwrap();
    assert!(listed.contains(&shown), "{shown:?} is not in {listed:?}");
    shown.status
}

async fn a_repeat_gives_the_recorded_outcome_even_a_failure(db: Db) {
    let session = open(&db).await;
    let args = r#"{"key": "session:n", "sleep_ms": 0}"#.parse().unwrap();
    let first = CallRequest::new("increment", args).id("call_0");
    let first = session.call(first).await.unwrap();
    assert_eq!((first.status, first.repeated), (Status::Completed, false));
    assert_eq!(first.text(), "1");

    // Neither a restart nor another way of writing the arguments makes it a new call.
    let session = open(&db).await;
    let args = r#"{"sleep_ms": 0, "key": "session:\u006e"}"#.parse().unwrap();
    let again = CallRequest::new("increment", args).id("call_0");
    let again = session.call(again).await.unwrap();
    assert!(again.repeated);
    assert_eq!(again.call, first.call);

    let other_tool = request(
        "session_increment",
        json!({"key": "session:n", "sleep_ms": 0}),
    );
    assert_eq!(result_of(&session, other_tool.id("call_0")).await, 2);
    assert_eq!(result_of(&session, increment("n").id("call_0")).await, 3);
    assert_eq!(result_of(&session, increment("n")).await, 4);
    assert_eq!(result_of(&session, increment("n")).await, 5);
    let elsewhere = session.agent().session("other");
    assert_eq!(result_of(&elsewhere, increment("n").id("call_0")).await, 1);

    let failing = request(
        "ops",
        json!({"ops": [{"add": "n", "by": 1}, {"fail": "no"}]}),
    )
    .id("f");
    for is_repeat in [false, true] {
        let failed = session.call(failing.clone()).await.unwrap();
        assert_eq!(
            (failed.status, failed.repeated),
            (Status::Failed, is_repeat)
        );
        assert_eq!(failed.text(), "error (tool): no");
    }
    assert_eq!(session.get("n").await.unwrap(), Some(5));
    assert_eq!(session.transcript().await.unwrap().runs.len(), 6);
}

async fn twenty_calls_at_once_from_two_hosts_all_count_and_each_runs_once(db: Db) {
    let hosts = [open(&db).await, open(&db).await];
    let mut calls = Vec::new();
    for nth in 0..20 {
        for host in &hosts {
            calls.push(host.call(increment("n").id(format!("call_{nth}"))));
        }
    }
    let outcomes = join_all(calls).await;

    let mut counts = Vec::new();
    for pair in outcomes.chunks(2) {
        let [ours, theirs] = [0, 1].map(|host| pair[host].as_ref().unwrap());
        assert_eq!(ours.call, theirs.call);
        assert_ne!(ours.repeated, theirs.repeated);
        counts.push(result(ours).as_u64().unwrap());
    }
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=20));
}

async fn calls_that_name_a_run_share_its_scope(db: Db) {
    let session = open(&db).await;
    for (run, count) in [("a", 1), ("b", 1), ("a", 2), ("a", 3), ("b", 2)] {
        assert_eq!(
            result_of(&session, increment("run:n").run(run)).await,
            count
        );
    }
    assert_eq!(result_of(&session, increment("run:n")).await, 1);
    assert_eq!(result_of(&session, increment("run:n")).await, 1);
    let elsewhere = session.agent().session("other");
    assert_eq!(result_of(&elsewhere, increment("run:n").run("a")).await, 1);
    let in_a_run = ops(&session, json!([{"get": "run:n"}])).await;
    assert_eq!(in_a_run, json!([{"unset": true}]));

    // A value that one call is given lies over the shared one, for that call alone.
    let given = session.clone().state("run:n", &10).state("run:m", &0);
    assert_eq!(result_of(&given, increment("run:n").run("a")).await, 11);
    let look = json!({"ops": [{"get": "run:*"}, {"get": "run:n"}, {"get": "runtime:run_id"}]});
    assert_eq!(
        result_of(&open(&db).await, request("ops", look).run("a")).await,
        json!([{"value": ["n"]}, {"value": 11}, {"value": "a"}])
    );
}

async fn a_waiting_run_is_left_alone_and_its_model_sees_no_call(db: Db) {
    let session = open(&db).await;
    let later_ops = json!([{"get": "run:n"}, {"get": "n"}, {"get": "runtime:messages"}]);
    let message = json!([
        ["increment", {"key": "run:n"}],
        ["text", {"length": 1}],
        ["ops", {"ops": later_ops}],
    ]);
    let waiting = calls(&session, message).await;
    let pending = &waiting.pending[0].id;

    // Not even the waiting call's own id and arguments reach it.
    let twin = session
        .call(text(pending, 1).reject("unseen"))
        .await
        .unwrap();
    assert_eq!(error_kind(&twin), CallErrorKind::Rejected);
    let writes = json!({"ops": [{"set": "run:n", "value": 9}, {"set": "n", "value": 7}, {"print": "unseen"}]});
    let _ = result_of(&session, request("ops", writes).run(&waiting.run)).await;
    assert_eq!(status(&session).await, SessionStatus::Waiting);
    assert_eq!(session.transcript().await.unwrap().runs[0], waiting);

    let done = session.run(Input::approve(pending)).await.unwrap();
    let seen = &results(&done)[2];
    assert_eq!(done.calls.len(), 3);
    assert_eq!([&seen[0]["value"], &seen[1]["value"]], [1, 7]);
    let next = ops(&session, json!([{"get": "runtime:messages"}])).await;
    assert_has(&next, "increment");
    assert!(!next.to_string().contains("unseen"), "{next}");
}

/// Any read of the rest of the journal would fail, so a call's cost cannot grow with that.
async fn a_call_reads_no_record_but_its_own(db: Db) {
    let session = open(&db).await;
    let shared = |id: &str| increment("run:n").id(id).run("r");
    assert_eq!(result_of(&session, shared("first")).await, 1);
    let _ = calls(&session, json!([])).await;
    assert_eq!(result_of(&session, shared("second")).await, 2);

    let spoil = "UPDATE toolcell_journal SET record = 'spoiled' WHERE record NOT LIKE '%first%'";
    match &db {
        Db::Sqlite(_) => db.connect().execute_batch(spoil).unwrap(),
        Db::Postgres(server) => drop(server.sql(spoil)),
    }
    assert!(session.transcript().await.is_err());
    assert_eq!(result_of(&session, shared("first")).await, 1);
    assert_eq!(result_of(&session, shared("third")).await, 3);
}

/// Reading a call's record would fail, so a run's cost cannot grow with the session's calls.
async fn a_run_reads_no_record_of_a_call(db: Db) {
    let histories = [
        History::all(),
        History::all().runs(2),
        History::all().compact_at(100_000),
    ];
    for (nth, history) in histories.into_iter().enumerate() {
        let agent = builder(&db).history(history).build().await.unwrap();
        let session = agent.session(format!("s{nth}"));
        // The first turn loads the journal, and the others add to what the store remembers of it.
        for count in 1..=3 {
            assert_eq!(result_of(&session, increment("n")).await, count);
            execute(
                &db,
                r#"UPDATE toolcell_journal SET record = 'spoiled' WHERE record LIKE '{"standalone"%'"#,
            );
            let seen = ops(&session, json!([{"get": "n"}, {"get": "runtime:messages"}])).await;
            assert_eq!(seen[0]["value"], count);
            let messages = seen[1]["value"].as_array().unwrap();
            let from_user = messages.iter().filter(|message| message["role"] == "user");
            assert_eq!(from_user.count(), count);
        }
        assert!(session.transcript().await.is_err());
    }
}

async fn a_dropped_call_goes_on_unless_it_had_not_begun(db: Db) {
    let site = Site::start();
    let agent = obedient()
        .db(db.url())
        .plugin("probe", probe().http(site.url()));
    let session = agent.build().await.unwrap().session("s");
    // This id has the form that the first release gave to hooks.
    let pay = request("shared_ops", json!({"ops": [site.post("pay")]})).id("hook:before_run");
    site.hold("pay");
    let paying = tokio::spawn({
        let (session, pay) = (session.clone(), pay.clone());
        async move { session.call(pay).await }
    });
    site.wait_for("pay");
    assert_eq!(status(&session).await, SessionStatus::Running);
    paying.abort();
    assert!(paying.await.unwrap_err().is_cancelled());
    let mut queued = Box::pin(session.call(increment("n")));
    assert!(futures::poll!(&mut queued).is_pending());
    drop(queued);

    site.release("pay");
    let repeat = session.call(pay).await.unwrap();
    assert_eq!((repeat.status, repeat.repeated), (Status::Completed, true));
    assert_eq!(site.count("pay"), 1);
    assert_eq!(session.get::<u32>("n").await.unwrap(), None);
}

#[tokio::test]
async fn a_call_is_held_to_its_sessions_user_and_a_bad_request_stores_nothing() {
    let agent = obedient().plugin("probe", probe()).build().await.unwrap();
    let session = agent.session("s");
    for bad in [
        increment("n").id(""),
        increment("n").id("a\nb"),
        increment("n").run("r".repeat(257)),
        increment("n").approve(),
        request(&"t".repeat(257), json!({})),
    ] {
        assert_eq!(
            session.call(bad).await.unwrap_err().kind(),
            ErrorKind::Invalid
        );
    }
    assert!(!session.exists().await.unwrap());

    let as_ada = |id: &str| agent.session(id).user("ada");
    assert_eq!(
        result_of(&as_ada("hers"), increment("user:n").id("c")).await,
        1
    );
    assert_eq!(
        result_of(&agent.session("nobodys"), increment("n").id("c")).await,
        1
    );
    for stranger in [
        agent.session("hers"),
        agent.session("hers").user("bob"),
        as_ada("nobodys"),
    ] {
        let repeat = stranger.call(increment("user:n").id("c")).await;
        assert_eq!(repeat.unwrap_err().kind(), ErrorKind::Denied);
        assert_eq!(
            stranger.run("[]").await.unwrap_err().kind(),
            ErrorKind::Denied
        );
    }

    for (call, kind) in [
        (request("missing", json!({})), CallErrorKind::UnknownTool),
        (request("text", json!([1])), CallErrorKind::InvalidArgs),
    ] {
        assert_eq!(error_kind(&as_ada("hers").call(call).await.unwrap()), kind);
    }
}

#[tokio::test]
async fn session_show_says_that_a_direct_call_failed() {
    let project = Project::probe("");
    let agent = AgentBuilder::from_file(project.path("agent.toml"));
    let session = agent.build().await.unwrap().session("s");
    let _ = session.call(increment("n")).await.unwrap();
    let _ = session.call(request("missing", json!({}))).await.unwrap();
    let direct = Input::call("missing", "{}".parse().unwrap());
    // The first release gave such a run this status, so programs still get it.
    assert_eq!(session.run(direct).await.unwrap().status, Status::Completed);

    let shown = project.run(&["session", "show", "s"]).succeeded().stdout;
    let headings = shown.lines().filter(|line| line.starts_with("run "));
    let statuses: Vec<_> = headings.filter_map(|line| line.split(' ').nth(2)).collect();
    assert_eq!(statuses, ["completed,", "failed,", "failed,"]);
}
