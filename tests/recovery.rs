//! A process can die at any moment: nothing reported done is lost, half applied or done twice.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures::StreamExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use toolcell::{Agent, AgentBuilder, Event, QueueModel, Reply, RunErrorKind, Session};

use crate::history::assert_valid;
use crate::support::*;

on_both_stores!(
    killed_at_every_journal_write,
    killed_at_random_moments,
    a_new_message_closes_a_killed_run,
    a_dropped_future_ends_its_run
);

/// The bank never finishes its answer to the first payment of a session whose id ends in this.
const HELD: &str = "-held";

/// An agent that pays a bank, which is an outside effect that must never be repeated.
struct Payer {
    project: Project,
    bank: Server,
}

/// What became of a run whose process was killed.
struct Recovery {
    /// Whether the kill came after the run's start was journalled, and before its end was.
    was_inside_the_run: bool,
    /// For each payment, `ok` or the kind of its error. It is empty if the run never began.
    outcomes: Vec<String>,
}

impl Payer {
    fn new(db: &Db) -> Self {
        let bank = Server::new(|payment| {
            let answer = Answer::new(200, "");
            if payment.body.ends_with(&format!("{HELD}-a")) {
                answer.then_stall()
            } else {
                answer
            }
        });
        let world = format!(
            "[plugins.world]\npath = '@world/rust@'\ntools = ['pay']\nwrite = ['session:paid', 'app:total']\nhttp = ['{}']",
            bank.url
        );
        Self {
            project: Project::new(&(db.setting() + &world)),
            bank,
        }
    }

    /// Starts a run of two payments, `ID-a` and `ID-b`, on a session of its own.
    fn pay(&self, id: &str) -> Process {
        let message = format!("pay {} {id}", self.bank.url);
        self.project.spawn(&["run", "--session", id, &message])
    }

    /// The name of each payment that has reached the bank.
    fn payments(&self) -> Vec<String> {
        self.bank
            .received()
            .into_iter()
            .map(|post| post.body)
            .collect()
    }

    /// Kills a run, resumes it and checks the session. `unblock` is called between the kill and the resumption.
    async fn kill_and_resume(
        &self,
        id: &str,
        mut process: Process,
        unblock: impl FnOnce(),
    ) -> Recovery {
        if process.is_running() {
            process.signal(libc::SIGKILL);
        }
        let reported = process.finish().stderr;
        unblock();

        let resumed = self.project.run(&["resume", "--session", id]);
        if resumed.stderr.contains("has no session") {
            assert_eq!(reported, "");
            let prefix = format!("{id}-");
            assert!(!self.payments().iter().any(|name| name.starts_with(&prefix)));
            return Recovery {
                was_inside_the_run: false,
                outcomes: Vec::new(),
            };
        }
        let was_inside_the_run = resumed.code == Some(0);
        assert!(
            was_inside_the_run || resumed.stderr.contains("has no open run"),
            "{resumed:?}"
        );
        Recovery {
            was_inside_the_run,
            outcomes: self.check_session(id, &reported).await,
        }
    }

    /// Checks a finished run against the bank, the state and what the killed process `reported`.
    /// Returns the outcome of each payment.
    async fn check_session(&self, id: &str, reported: &str) -> Vec<String> {
        let model = QueueModel::new();
        let session = open_session(&self.project, &model, id).await;
        let run = session.transcript().await.unwrap().runs.remove(0);
        assert_eq!(run.text(), "paid");
        assert_eq!(run.calls.len(), 2);

        let payments = self.payments();
        let distinct = BTreeSet::from_iter(&payments);
        assert_eq!(payments.len(), distinct.len(), "a POST was repeated");

        let paid: Vec<String> = session.get("paid").await.unwrap().unwrap_or_default();
        let mut outcomes = Vec::new();
        for (call, name) in run.calls.iter().zip([format!("{id}-a"), format!("{id}-b")]) {
            assert!(call.effect);
            assert_eq!(call.ok, paid.contains(&name));
            if call.ok {
                assert!(payments.contains(&name));
            } else {
                assert!(!reported.contains(&name), "{name} was reported done");
            }
            outcomes.push(match call.result() {
                Ok(_) => "ok".to_owned(),
                Err(error) => error.kind.to_string(),
            });
        }

        model.push(Reply::text("ok"));
        let _ = session.run("and now?").await.unwrap();
        assert_valid(&model.requests()[0].messages);
        outcomes
    }
}

/// Opens one of a project's sessions in this process, with another model.
async fn open_session(project: &Project, model: &QueueModel, id: &str) -> Session {
    let builder = AgentBuilder::from_file(project.path("agent.toml")).custom_model(model.clone());
    builder.build().await.unwrap().session(id)
}

/// A trigger holds the process inside the commit of each record in turn, and it is killed there.
async fn killed_at_every_journal_write(db: Db) {
    let payer = Payer::new(&db);
    payer.pay("whole").finish().succeeded();
    let export = payer.project.json(&["session", "export", "whole"]);
    let records = export["journal"].as_array().unwrap();

    let mut outcomes = Vec::new();
    for position in 0..records.len() {
        // A reply may share the commit of the record after it.
        let follows_a_reply = position > 0 && records[position - 1].get("reply").is_some();
        let committed = if follows_a_reply {
            position - 1
        } else {
            position
        };
        let id = format!("at{position}");
        let stall = Stall::at(&db, position);
        let process = payer.pay(&id);
        stall.wait_for(&id, committed);
        let recovery = payer.kill_and_resume(&id, process, || stall.end()).await;
        outcomes.push(recovery.outcomes.join(" "));
    }

    // The records are start; then reply, effect and call for each payment; then reply and end.
    let expected = [
        "",
        "ok ok",
        "ok ok",
        "interrupted ok",
        "ok ok",
        "ok ok",
        "ok interrupted",
        "ok ok",
        "ok ok",
    ];
    assert_eq!(outcomes, expected);
    let paid_after_kills = outcomes.concat().matches("ok").count();
    assert_eq!(payer.project.get("app:total"), 2 + paid_after_kills);
}

/// Something that a run can be seen to have done. A kill comes a random moment after one of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Milestone {
    /// The bank has the first payment, and keeps the run waiting. This kill cannot miss the run.
    HeldPayment,
    StartJournalled,
    FirstPayment,
    SecondPayment,
    ProcessStarted,
}

impl Milestone {
    const ALL: [Self; 5] = [
        Self::HeldPayment,
        Self::StartJournalled,
        Self::FirstPayment,
        Self::SecondPayment,
        Self::ProcessStarted,
    ];

    async fn is_reached(self, id: &str, bank: &Server, observer: &Agent) -> bool {
        match self {
            Self::ProcessStarted => true,
            Self::StartJournalled => observer.session(id).transcript().await.is_ok(),
            Self::HeldPayment | Self::FirstPayment => bank.has_received(&format!("{id}-a")),
            Self::SecondPayment => bank.has_received(&format!("{id}-b")),
        }
    }

    /// This looks far more often than `wait_until` does, since a whole run can take a few milliseconds.
    async fn wait(self, id: &str, bank: &Server, observer: &Agent) {
        let started = Instant::now();
        while !self.is_reached(id, bank, observer).await {
            assert!(
                started.elapsed() < Duration::from_secs(120),
                "{id} never reached {self:?}"
            );
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

/// From 10 µs to 30 ms, with each order of magnitude as likely as another.
/// Whatever the machine's speed, some of these are as long as a step of the run.
fn jitter(random: &mut StdRng) -> Duration {
    Duration::from_micros(10).mul_f64(3000_f64.powf(random.random_range(0.0..1.0)))
}

/// `scripts/kill-test` runs this with many more kills.
async fn killed_at_random_moments(db: Db) {
    let kills: usize = match std::env::var("TOOLCELL_TEST_KILLS") {
        Ok(kills) => kills.parse().unwrap(),
        Err(_) => 10,
    };
    let payer = Payer::new(&db);
    payer.pay("whole").finish().succeeded();
    let observer = AgentBuilder::from_file(payer.project.path("agent.toml"));
    let observer = observer.build_without_tools().await.unwrap();
    // Waiting out each lease would take most of the time, and another test does that.
    let expire_leases = || {
        if let Db::Postgres(server) = &db {
            server.sql("DELETE FROM toolcell_claims");
        }
    };

    let mut random = StdRng::seed_from_u64(7);
    let mut paid = 2;
    let mut kills_inside = BTreeMap::<Milestone, usize>::new();
    let mut tally = BTreeMap::<Vec<String>, usize>::new();
    for (kill, milestone) in (0..kills).zip(Milestone::ALL.into_iter().cycle()) {
        let id = match milestone {
            Milestone::HeldPayment => format!("k{kill}{HELD}"),
            _ => format!("k{kill}"),
        };
        let process = payer.pay(&id);
        milestone.wait(&id, &payer.bank, &observer).await;
        std::thread::sleep(jitter(&mut random));

        let recovery = payer.kill_and_resume(&id, process, expire_leases).await;
        if recovery.was_inside_the_run {
            *kills_inside.entry(milestone).or_default() += 1;
        }
        paid += recovery
            .outcomes
            .iter()
            .filter(|outcome| *outcome == "ok")
            .count();
        *tally.entry(recovery.outcomes).or_default() += 1;
    }

    println!("outcomes after {kills} kills: {tally:?}");
    println!("kills inside a run, by what they followed: {kills_inside:?}");
    assert!(!kills_inside.is_empty(), "no kill landed inside a run");
    assert_eq!(payer.project.get("app:total"), paid);
}

async fn a_new_message_closes_a_killed_run(db: Db) {
    let project = Project::probe(&db.setting());
    let first_run = || project.json(&["session", "show", "s"])["runs"][0].clone();
    let process = project.spawn(&["run", "--session", "s", "increment then hang"]);
    wait_until(|| first_run()["steps"][1].is_object());
    drop(process);
    assert_eq!(first_run()["status"], "open");

    let model = QueueModel::new();
    model.push(Reply::text("ok"));
    let session = open_session(&project, &model, "s").await;
    assert_eq!(session.run("never mind").await.unwrap().text(), "ok");
    assert_valid(&model.requests()[0].messages);

    let closed = session.transcript().await.unwrap().runs.remove(0);
    assert_eq!(results(&closed), json!([1, {"failed": "interrupted"}]));
    assert_eq!(closed.error.unwrap().kind, RunErrorKind::Cancelled);
    assert_eq!(project.get("n"), 1);
}

async fn a_dropped_future_ends_its_run(db: Db) {
    let builder = obedient().db(db.url()).plugin("probe", probe());
    let session = builder.build().await.unwrap().session("s");
    let quick = json!(["increment", {"key": "app:n"}]);
    let endless = json!(["increment", {"key": "app:n", "sleep_ms": 600_000}]);

    let mut events = session.stream(json!([quick, endless]).to_string());
    while !matches!(events.next().await.unwrap(), Event::CallFinished(_)) {}
    drop(events);

    let next_run = calls(&session, json!([quick])).await;
    assert_eq!(results(&next_run), json!([2]));
    let dropped = session.transcript().await.unwrap().runs.remove(0);
    assert_eq!(dropped.error.unwrap().message, "the run was cancelled");
}

#[test]
fn resume_needs_only_the_session() {
    let project = Project::probe("[context.tenant]\nrequired = true");
    let agent = project.read("agent.toml");
    project.write(
        "agent.toml",
        agent.replace("[model]", "approve = ['ops']\n[model]"),
    );
    let script = r#"
        [[rule]]
        match = '(?<ops>.*)'
        steps = [[{ tool = "increment", args = { key = "run:n" } }], [{ tool = "ops", args = { ops = "{ops}" } }]]
        text = 'from the other script'"#;
    project.write("other.toml", script);

    let keys = ["run:n", "session:over", "context:tenant", "runtime:user_id"];
    let reads = json!(keys.map(|key| json!({"get": key}))).to_string();
    let line = "run --session s --user ada --context tenant=t --state run:n:=41 --state over=laid --model script/other.toml";
    let mut args: Vec<&str> = line.split(' ').collect();
    args.push(&reads);
    let waiting = project.json(&args);

    let call = pending_id(&waiting);
    let run = project.json(&["resume", "--session", "s", "--approve", &call]);
    assert_eq!(
        run["calls"][1]["result"],
        json!([{"value": 42}, {"value": "laid"}, {"value": "t"}, {"value": "ada"}])
    );
    assert_eq!(run["output"], "from the other script");
    assert_eq!(run["run"], waiting["run"]);
}

#[test]
fn ctrl_c_ends_a_run_and_says_that_an_effect_may_have_happened() {
    let bank = Server::answering([Answer::new(200, "").then_stall()]);
    let project = Project::new(&format!(
        "[plugins.world]\npath = '@world/rust@'\ntools = ['request']\nhttp = ['{}']",
        bank.url
    ));
    let process = project.spawn(&["run", "--json", &format!("POST {}", bank.url)]);
    wait_until(|| bank.received().len() == 1);
    process.signal(libc::SIGINT);

    let run = process.finish().exited(1).json();
    assert_eq!(run["error"]["kind"], "cancelled");
    assert_eq!(run["calls"][0]["error"]["kind"], "interrupted");
    assert_eq!(run["calls"][0]["effect"], true);
}
