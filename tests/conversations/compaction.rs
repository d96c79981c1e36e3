//! `compact_at` keeps a conversation of any length within the model's window.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use futures::StreamExt;
use toolcell::{
    Agent, AgentBuilder, Event, FnTool, History, Hook, HookEvent, HookPoint, Input, QueueModel,
    Reply, Run, Session, State, Status, TestClient, Verdict,
};

use super::hosted::{self, FORMATS, Move, Part, WINDOW_TOKENS};
use crate::support::*;

on_both_stores!(no_record_before_the_latest_compaction_is_loaded);

/// An agent whose one tool, `read`, returns as many bytes as it is asked for.
fn reader(compact_at: u64) -> AgentBuilder {
    let read = FnTool::new("read", "Read a page.", |args: Value, _: State| async move {
        Ok("x".repeat(args["bytes"].as_u64().unwrap() as usize))
    });
    Agent::builder("test")
        .db(":memory:")
        .history(History::all().compact_at(compact_at))
        .get_chat_history(true)
        .tool(read)
}

#[track_caller]
fn completed(run: toolcell::Result<Run>) -> Run {
    let run = run.unwrap();
    assert_eq!(run.status, Status::Completed, "{:?}", run.error);
    run
}

fn refused_requests(server: &Server) -> usize {
    let received = server.received();
    let sizes = received.iter().map(|request| hosted::tokens(&request.body));
    sizes.filter(|tokens| *tokens > WINDOW_TOKENS).count()
}

#[tokio::test]
async fn five_hundred_turns_fit_a_small_window_across_restarts_and_formats() {
    let server = hosted::start(|parts| match hosted::latest(parts) {
        _ if hosted::asks_for_summary(parts) => Move::Say("They read pages.".into()),
        Part::User(text) if text == "recall" => {
            Move::Call("get_chat_history", json!({"query": "Turn 0."}))
        }
        Part::User(_) => Move::Call("read", json!({"bytes": 600})),
        _ => Move::Say("It says x. ".repeat(30)),
    });
    let db = Db::sqlite();
    let open = async |compact_at, provider| {
        let agent = reader(compact_at).db(db.url());
        let agent = agent.model(hosted::settings(provider, &server));
        agent.build().await.unwrap().session("s")
    };

    for restart in 0..10 {
        // In the last turns, only the provider's refusals show where the window ends.
        let compact_at = if restart < 7 { 8000 } else { 100_000 };
        let session = open(compact_at, FORMATS[restart % 3]).await;
        for turn in 0..50 {
            let _ = completed(session.run(format!("Turn {}.", restart * 50 + turn)).await);
        }
        assert_eq!(refused_requests(&server) > 0, restart >= 7);
    }

    let session = open(8000, FORMATS[0]).await;
    let recalled = completed(session.run("recall").await);
    assert_eq!(results(&recalled)[0][0]["text"], "Turn 0.");
    assert_eq!(results(&recalled)[0][2]["text"], "x".repeat(600));

    let transcript = session.transcript().await.unwrap();
    let sent: usize = (server.received().iter())
        .map(|request| hosted::tokens(&request.body))
        .filter(|tokens| *tokens <= WINDOW_TOKENS)
        .sum();
    assert_eq!(transcript.usage.input_tokens, sent as u64);

    let early_runs = &transcript.runs[..350];
    let compactions: Vec<_> = early_runs.iter().flat_map(|run| &run.compactions).collect();
    assert!(compactions[0].results_cut > 0 && compactions[0].summary.is_none());
    assert!(compactions.iter().any(|each| each.summary.is_some()));
    assert!(compactions.iter().all(|each| each.tokens_after <= 4000));
    assert!(compactions.len() < 50, "{}", compactions.len());
}

#[tokio::test]
async fn one_run_of_a_hundred_steps_with_large_results_fits_a_small_window() {
    for (provider, compact_at) in FORMATS.into_iter().zip([12_000, 100_000, 12_000]) {
        let steps = AtomicUsize::new(0);
        let server = hosted::start(move |parts| {
            if hosted::asks_for_summary(parts) {
                return Move::Say("Pages were read.".into());
            }
            if !parts.contains(&Part::User("Read it all.".into())) {
                return Move::Say("What was the task?".into());
            }
            if matches!(hosted::latest(parts), Part::Result { text, .. } if text.len() < 8000) {
                return Move::Say("I was not shown the result.".into());
            }
            match steps.fetch_add(1, SeqCst) {
                100 => Move::Say("Done.".into()),
                // This result alone is larger than the window.
                50 => Move::Call("read", json!({"bytes": 100_000})),
                _ => Move::Call("read", json!({"bytes": 8000, "why": "y".repeat(200)})),
            }
        });
        let agent = reader(compact_at)
            .max_steps(101)
            .model(hosted::settings(provider, &server));
        let session = agent.build().await.unwrap().session("s");

        let run = completed(session.run("Read it all.").await);
        assert_eq!((&*run.text(), run.calls.len()), ("Done.", 100));
        assert!(run.steps.iter().any(|step| step.summary));
        assert_eq!(refused_requests(&server) > 0, compact_at > 16_000);
        assert_eq!(run.calls[50].result().unwrap(), "x".repeat(100_000));
    }
}

#[tokio::test]
async fn a_message_that_fills_the_limit_alone_leaves_room_for_results_if_the_model_has_it() {
    let server = hosted::start(|parts| match hosted::latest(parts) {
        Part::Result { text, .. } => Move::Say(text.len().to_string()),
        _ => Move::Call("read", json!({"bytes": 3000})),
    });
    let agent = reader(8000).model(hosted::settings(FORMATS[0], &server));
    let agent = agent.build().await.unwrap();

    let run = completed(agent.session("roomy").run("y".repeat(40_000)).await);
    assert_eq!((&*run.text(), refused_requests(&server)), ("3000", 0));

    let run = completed(agent.session("full").run("y".repeat(62_000)).await);
    assert_eq!((&*run.text(), refused_requests(&server)), ("100", 1));
}

#[test]
fn a_crash_during_compaction_loses_nothing() {
    let has_stalled = AtomicBool::new(false);
    let server = hosted::start(move |parts| match hosted::latest(parts) {
        _ if !hosted::asks_for_summary(parts) => Move::Say("ok".into()),
        _ if has_stalled.swap(true, SeqCst) => Move::Say("They like figs.".into()),
        _ => Move::Stall,
    });
    let project = Project::new(&format!(
        "[history]\ncompact_at = 2000\n[builtins]\nget_chat_history = true\n\
         [model]\nprovider = 'openai'\nname = 'm'\nbase_url = '{}'\n\
         options = {{ parallel_tool_calls = false }}",
        server.url
    ));
    let first = "I like figs. ".repeat(400);
    let second = "And pears. ".repeat(250);
    project.say(&first);

    let doomed = project.spawn(&["run", "--session", "s", &second]);
    wait_until(|| server.received().len() == 2);
    drop(doomed);

    let resumed = project.run(&["resume", "--session", "s"]).succeeded();
    assert_eq!(resumed.stdout, "ok\n");
    assert_has(resumed.stderr, "; messages summarised: 2");
    let requests = server.bodies();
    assert_eq!(requests[1], requests[2]);
    assert_has(&requests[2], &first);
    // OpenAI refuses this option in a request that has no tools.
    assert_eq!(requests[2].get("parallel_tool_calls"), None);

    // The next process does not pay for the summary again.
    project.say("third");
    let requests = server.bodies();
    assert_eq!(requests.len(), 5);
    let summary = "<summary>\nEarlier in this conversation:\nThey like figs.\n</summary>";
    let expected = [
        Part::User(summary.into()),
        Part::User(second),
        Part::Assistant,
        Part::User("third".into()),
    ];
    assert_eq!(hosted::parts(&requests[4]), expected);

    let shown = project.run(&["session", "show", "s"]).stdout;
    assert_has(&shown, first.trim_end());
    assert_has(&shown, "summarised: 2\n    | They like figs.\nok");
    let run = &project.json(&["session", "show", "s"])["runs"][1];
    assert_eq!(run["steps"][0]["summary"], true);
    assert_eq!(run["compactions"][0]["before_step"], 1);
}

#[tokio::test]
async fn no_option_forces_a_summary_into_the_format_of_an_answer() {
    let format = json!({"type": "json_schema", "schema": {"type": "object"}});
    let options = [
        ("response_format", format.clone(), Value::Null),
        (
            "text",
            json!({"format": format, "verbosity": "low"}),
            json!({"verbosity": "low"}),
        ),
        (
            "output_config",
            json!({"format": format, "effort": "low"}),
            json!({"effort": "low"}),
        ),
        ("cache_control", json!({"type": "ephemeral"}), Value::Null),
    ];
    let providers = FORMATS.into_iter().chain([toolcell::Provider::Anthropic]);
    for (provider, (name, given, for_summary)) in providers.zip(options) {
        let server = hosted::start(|_| Move::Say("Long. ".repeat(2000)));
        let model = hosted::settings(provider, &server).option(name, given.clone());
        let agent = reader(2000).model(model).build().await.unwrap();
        for message in ["first", "second"] {
            let _ = completed(agent.session("s").run(message).await);
        }
        let sent = server.bodies();
        assert!(hosted::asks_for_summary(&hosted::parts(&sent[1])));
        assert_eq!((&sent[1][name], &sent[2][name]), (&for_summary, &given));
    }
}

/// Has one long exchange, and then a short one whose request needs a summary of the first.
async fn compact_once(session: &Session, model: &QueueModel) -> Run {
    model.push(Reply::text("A secret. ".repeat(1000)));
    let _ = completed(session.run("first").await);
    model.push(Reply::text("So far.")).push(Reply::text("2"));
    session.run("second").await.unwrap()
}

fn last_request(model: &QueueModel) -> Vec<String> {
    let messages = model.requests().pop().unwrap().messages;
    let texts = messages.into_iter().map(|message| message.text);
    let without_frame = |text: String| match text.lines().nth(2) {
        Some(summary) => summary.to_owned(),
        None => text,
    };
    texts.map(without_frame).collect()
}

async fn no_record_before_the_latest_compaction_is_loaded(db: Db) {
    let model = QueueModel::new();
    let open = async || {
        let agent = reader(2000).db(db.url()).custom_model(model.clone());
        agent.build().await.unwrap()
    };
    let agent = open().await;
    let session = agent.session("s");
    let _ = compact_once(&session, &model).await;
    model.push(Reply::text("3"));
    let third = completed(session.run("third").await);
    let export = session.export().await.unwrap();
    let _ = agent.import(&export, Some("imported")).await.unwrap();
    let _ = session.fork(&third.run, "forked").await.unwrap();

    // These are the first run, and the second's start and summary.
    execute(
        &db,
        "UPDATE toolcell_journal SET record = 'damaged' WHERE position < 5",
    );
    let agent = open().await;
    for id in ["s", "imported", "forked"] {
        let session = agent.session(id);
        assert_has(session.transcript().await.unwrap_err(), "cannot be read");
        for message in ["fourth", "fifth"] {
            model.push(Reply::text("ok"));
            let _ = completed(session.run(message).await);
        }
        let expected = [
            "So far.", "second", "2", "third", "3", "fourth", "ok", "fifth",
        ];
        assert_eq!(last_request(&model), expected);
    }
}

#[tokio::test]
async fn a_summary_counts_against_the_budget_and_is_kept_when_the_run_fails() {
    let model = QueueModel::new();
    let agent = reader(2000).max_run_tokens(500).custom_model(model.clone());
    let session = agent.build().await.unwrap().session("s");
    let run = compact_once(&session, &model).await;
    assert_has(run.error.unwrap(), "`max_run_tokens` is 500");
    assert_eq!(run.usage, run.steps[0].usage);

    // The message that was never answered has left the conversation, as it would with no compaction.
    let _ = completed(session.run("third").await);
    assert_eq!(last_request(&model), ["So far.", "third"]);
}

#[tokio::test]
async fn hooks_see_and_change_what_is_summarised() {
    let redact = Hook::new(
        HookPoint::BeforeModel,
        |event: HookEvent, _: State| async move {
            let text = json!(event.messages).to_string().replace("secret", "blank");
            Ok(Verdict::Replace(serde_json::from_str(&text).unwrap()))
        },
    );
    let model = QueueModel::new();
    let agent = reader(2000).hook(redact).custom_model(model.clone());
    let _ = compact_once(&agent.build().await.unwrap().session("s"), &model).await;

    let for_summary = &model.requests()[1];
    assert!(for_summary.is_summary && for_summary.tools.is_empty());
    assert_has(
        &for_summary.messages[0].text,
        "User: first\nAssistant: A blank.",
    );
    assert!(!for_summary.messages[0].text.contains("secret"));
    assert_eq!(last_request(&model), ["So far.", "second"]);
}

#[tokio::test]
async fn a_summary_leaves_a_window_with_the_oldest_run_that_was_kept() {
    let model = QueueModel::new();
    let agent = reader(2000)
        .history(History::all().runs(1).compact_at(2000))
        .custom_model(model.clone());
    let session = agent.build().await.unwrap().session("s");
    let _ = compact_once(&session, &model).await;
    for (message, expected) in [
        ("third", &["So far.", "second", "2", "third"][..]),
        ("fourth", &["third", "ok", "fourth"][..]),
    ] {
        // A direct call is a run too, but takes no place in the window.
        let args = r#"{"bytes": 1}"#.parse().unwrap();
        let _ = completed(session.run(Input::call("read", args)).await);
        model.push(Reply::text("ok"));
        let _ = completed(session.run(message).await);
        assert_eq!(last_request(&model), expected);
    }
}

#[tokio::test]
async fn events_show_a_compaction_and_the_reminder_that_it_summarised_is_sent_again() {
    let client = TestClient::new(reader(2000).reminder("n={n}"))
        .await
        .unwrap();
    let _ = completed(
        client
            .reply(Reply::text("x".repeat(9000)))
            .run("first")
            .await,
    );
    client.reply(Reply::text("So far.")).reply(Reply::text("2"));

    let events: Vec<_> = client.session().stream("second").collect().await;
    let run = client.session().transcript().await.unwrap().runs.remove(1);
    let expected = [
        Event::Step(run.steps[0].clone()),
        Event::Compaction(run.compactions[0].clone()),
        Event::Reminder(run.reminders[0].clone()),
        Event::Text("2".into()),
        Event::Step(run.steps[1].clone()),
    ];
    assert_eq!(events[1..], expected);
}

#[tokio::test]
async fn an_import_is_refused_if_its_compaction_parts_a_call_from_its_result() {
    let model = QueueModel::new();
    let agent = reader(2000).custom_model(model.clone());
    let agent = agent.build().await.unwrap();
    let _ = compact_once(&agent.session("s"), &model).await;
    let export = agent.session("s").export().await.unwrap();
    let damaged = export.replace(r#"{"role":"user""#, r#"{"call_id":"a","role":"tool""#);
    let Err(error) = agent.import(damaged, Some("copy")).await else {
        panic!("it was imported");
    };
    assert_has(error, "out of place");
}

#[test]
fn the_script_model_goes_on_through_a_compaction() {
    let project = Project::new("[history]\ncompact_at = 1000");
    project.say(&"hello ".repeat(800));
    let run = project.say("hello");
    assert_eq!(run["output"], "Hello.");
    assert_eq!(run["compactions"][0]["messages_summarised"], 2);
}
