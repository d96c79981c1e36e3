//! A session stays usable, and within its limit, when the model gives no summary.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use toolcell::{
    Agent, AgentBuilder, Error, ErrorKind, Finish, History, Hook, HookEvent, HookPoint, Model,
    Reply, ReplySink, Request, Result, Session, State, Verdict,
};

use crate::support::*;

const NOTE: &str = "[Some messages were left out to save room, with no summary.]";

/// The most text that the model takes.
const WINDOW_BYTES: usize = 7000;

/// Gives a long answer to every message, and whatever `summary` holds when it is asked for one.
struct Talker {
    summary: Mutex<Result<Reply>>,
    /// The messages of each request, apart from those for a summary.
    sent: Mutex<Vec<String>>,
    /// If this is set, the next such request is announced here, and is never answered.
    stall: Mutex<Option<oneshot::Sender<()>>>,
}

impl Talker {
    fn new(summary: Result<Reply>) -> Arc<Self> {
        Arc::new(Self {
            summary: Mutex::new(summary),
            sent: Mutex::default(),
            stall: Mutex::default(),
        })
    }

    fn last_sent(&self) -> String {
        self.sent.lock().last().unwrap().clone()
    }
}

#[toolcell::async_trait]
impl Model for Talker {
    fn name(&self) -> String {
        "talker".into()
    }

    async fn reply(&self, request: &Request, _: ReplySink<'_>) -> Result<Reply> {
        if request.is_summary {
            return self.summary.lock().clone();
        }
        let stall = self.stall.lock().take();
        if let Some(stalled) = stall {
            stalled.send(()).unwrap();
            return std::future::pending().await;
        }
        let texts: Vec<&str> = request.messages.iter().map(|each| &*each.text).collect();
        let text = texts.join("\n");
        self.sent.lock().push(text.clone());
        if text.len() > WINDOW_BYTES {
            return Err(Error::too_long("that is too much"));
        }
        Ok(Reply::text("x".repeat(1000)))
    }
}

fn agent(model: &Arc<Talker>, compact_at: u64) -> AgentBuilder {
    Agent::builder("test")
        .db(":memory:")
        .reminder("The shop is open.")
        .history(History::all().compact_at(compact_at))
        .custom_model(model.clone())
}

async fn take_turns(session: &Session, turns: std::ops::Range<u32>) {
    for turn in turns {
        let run = session.run(format!("Turn {turn}.")).await.unwrap();
        assert_eq!(run.error, None, "turn {turn}");
    }
}

#[tokio::test]
async fn messages_that_the_model_will_not_summarise_are_left_out_and_an_earlier_summary_stays() {
    let mut refusal = Reply::text("I will not.");
    refusal.finish = Finish::Refused;
    for answer in [refusal, Reply::text(" ")] {
        let model = Talker::new(Ok(Reply::text("They like figs.")));
        let session = agent(&model, 2000).build().await.unwrap().session("s");
        take_turns(&session, 0..8).await;
        *model.summary.lock() = Ok(answer);
        take_turns(&session, 8..30).await;

        let summary = format!("They like figs.\n{NOTE}");
        assert_has(model.last_sent(), &format!(":\n{summary}\n</summary>"));
        assert!(model.sent.lock().iter().all(|sent| sent.len() <= 6000));

        let runs = session.transcript().await.unwrap().runs;
        let compactions: Vec<_> = runs.iter().flat_map(|run| &run.compactions).collect();
        assert_eq!(compactions.last().unwrap().summary, Some(summary));
        // Each refusal is paid for once, and not again in every run.
        let asked_again = runs[8..].iter().filter(|run| run.steps.len() > 1).count();
        assert!(asked_again < 8, "{asked_again}");
    }
}

#[tokio::test]
async fn a_failed_request_for_a_summary_loses_nothing_for_good() {
    // Under the higher limit, only the model's refusals show where its window ends.
    for compact_at in [2000, 100_000] {
        let model = Talker::new(Err(Error::new(ErrorKind::Model, "not now")));
        let session = agent(&model, compact_at)
            .build()
            .await
            .unwrap()
            .session("s");
        take_turns(&session, 0..10).await;
        let sent = model.last_sent();
        for part in [NOTE, "The shop is open.", "Turn 7.", "Turn 9."] {
            assert_has(&sent, part);
        }
        assert!(!sent.contains("Turn 0."));

        *model.summary.lock() = Ok(Reply::text("So far."));
        let run = session.run("Again.").await.unwrap();
        assert_eq!(run.error, None);
        assert!(run.compactions[0].tokens_before > 10_000 / 3);
        assert_has(model.last_sent(), ":\nSo far.\n</summary>");

        let hopeless = session.run("y".repeat(WINDOW_BYTES)).await.unwrap();
        assert_has(hopeless.error.unwrap(), "could not make it fit");
    }
}

#[tokio::test]
async fn hooks_pass_the_request_that_follows_a_failed_summary() {
    let rename = Hook::new(
        HookPoint::BeforeModel,
        |event: HookEvent, _: State| async move {
            let text = json!(event.messages).to_string().replace("Turn", "Round");
            Ok(Verdict::Replace(serde_json::from_str(&text).unwrap()))
        },
    );
    let model = Talker::new(Err(Error::new(ErrorKind::Model, "not now")));
    let agent = agent(&model, 2000).hook(rename).build().await.unwrap();
    take_turns(&agent.session("s"), 0..10).await;
    assert_has(model.last_sent(), NOTE);
    assert!(model.last_sent().ends_with("Round 9."));
}

#[tokio::test]
async fn a_resumed_run_does_not_summarise_what_hooks_passed_after_a_failed_summary() {
    // A hook that has had an effect does not run again, so its messages are kept for the resumed run.
    let redact = Hook::new(
        HookPoint::BeforeModel,
        |event: HookEvent, state: State| async move {
            state.begin_effect().await?;
            Ok(Verdict::Replace(json!(event.messages)))
        },
    );
    let model = Talker::new(Err(Error::new(ErrorKind::Model, "not now")));
    let agent = agent(&model, 2000).hook(redact).build().await.unwrap();
    let session = agent.session("s");
    take_turns(&session, 0..10).await;

    let (stall, stalled) = oneshot::channel();
    *model.stall.lock() = Some(stall);
    let stream = session.stream("Last.");
    stalled.await.unwrap();
    stream.canceller().interrupt();
    stream.finish().await.unwrap_err();

    *model.summary.lock() = Ok(Reply::text("So far."));
    let run = session.resume().await.unwrap();
    assert_eq!(run.error, None);
    assert_eq!(run.compactions, []);
    assert!(model.last_sent().ends_with("Last."));
}
