//! Random calls, scopes, failures and interleavings, compared with a model that runs one call at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcell::{Agent, CallError, FnTool, Session, State};

use crate::support::*;

on_both_stores!(
    any_interleaving_gives_a_serial_outcome,
    the_comparison_fails_without_locks
);

const KEYS: [&str; 9] = [
    "run:a",
    "session:a",
    "session:b",
    "user:a",
    "user:d/a",
    "user:d/b",
    "app:a",
    "app:d/a",
    "app:d/b",
];
const PATTERNS: [&str; 11] = [
    "run:a",
    "session:a",
    "session:*",
    "user:a",
    "user:d/a",
    "user:d/*",
    "app:a",
    "app:d/a",
    "app:d/b",
    "app:d/*",
    "app:*",
];

const HOSTS: usize = 4;
const TOOLS: usize = 8;
const RUNS_PER_HOST: usize = 4;
const CALLS_PER_RUN: usize = 5;

/// What one tool may read and write.
struct Access {
    read: &'static str,
    write: &'static str,
}

/// A call reads its keys, waits, writes its own number to some of them or deletes them, and may then fail.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
struct Plan {
    /// The calls of one host are numbered in the order in which the model makes them.
    number: usize,
    host: usize,
    run: usize,
    reads: Vec<String>,
    writes: Vec<Write>,
    sleep_ms: u64,
    fails: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
struct Write {
    key: String,
    /// `None` deletes the key.
    value: Option<usize>,
}

impl Plan {
    fn random(random: &mut StdRng, access: &Access, host: usize, run: usize, call: usize) -> Self {
        let number = (host * RUNS_PER_HOST + run) * CALLS_PER_RUN + call;
        let mut writes = Vec::new();
        for key in keys_under(access.write) {
            if random.random_bool(0.8) {
                let value = random.random_bool(0.8).then_some(number);
                writes.push(Write { key, value });
            }
        }
        Self {
            number,
            host,
            run,
            reads: [keys_under(access.read), keys_under(access.write)].concat(),
            writes,
            sleep_ms: random.random_range(0..4),
            fails: random.random_bool(0.2),
        }
    }

    fn writes_a_key_read_by(&self, other: &Self) -> bool {
        self.writes
            .iter()
            .any(|write| other.reads.contains(&write.key))
    }

    /// Whether this call should have ended before `other` did.
    fn must_precede(&self, other: &Self) -> bool {
        let conflicts = self.writes_a_key_read_by(other) || other.writes_a_key_read_by(self);
        self.host == other.host && self.number < other.number && conflicts
    }
}

fn keys_under(pattern: &str) -> Vec<String> {
    let matches = |key: &&str| match pattern.strip_suffix('*') {
        Some(prefix) => key.starts_with(prefix),
        None => *key == pattern,
    };
    KEYS.into_iter().filter(matches).map(String::from).collect()
}

/// Each host has one session, and two hosts share a user.
fn user_of(host: usize) -> String {
    format!("user {}", host % 2)
}

/// A name for a key that tells it from the same key of another run, session or user.
fn full_name(key: &str, host: usize, run: usize) -> String {
    match key.split_once(':').unwrap().0 {
        "run" => format!("{key} of run {run} on host {host}"),
        "session" => format!("{key} of host {host}"),
        "user" => format!("{key} of {}", user_of(host)),
        _ => key.to_owned(),
    }
}

/// A call that has reached its end, and the value that it saw for each key that it read.
#[derive(Clone)]
struct Performed {
    plan: Plan,
    seen: Vec<Option<usize>>,
}

/// The calls in the order in which they reached their end. Under locks, that is a serial order.
type Log = Arc<Mutex<Vec<Performed>>>;

async fn perform(plan: Plan, state: State, log: Log) -> Result<(), CallError> {
    let mut seen = Vec::new();
    for key in &plan.reads {
        seen.push(state.get(key).await?);
    }
    tokio::time::sleep(Duration::from_millis(plan.sleep_ms)).await;
    for write in &plan.writes {
        match write.value {
            Some(value) => state.set(&write.key, &value).await?,
            None => state.delete(&write.key).await?,
        }
    }
    let fails = plan.fails;
    log.lock().push(Performed { plan, seen });
    if fails {
        return Err(CallError::tool("as planned"));
    }
    Ok(())
}

/// Starts a host, and returns its session once it has opened the store.
async fn open_host(db: &Db, seed: u64, host: usize, tools: &[Access], log: &Log) -> Session {
    let mut builder = Agent::builder(format!("round {seed}"))
        .db(db.url())
        .custom_model(Obedient);
    for (number, access) in tools.iter().enumerate() {
        let log = log.clone();
        let tool = FnTool::new(format!("t{number}"), "", move |plan, state| {
            perform(plan, state, log.clone())
        });
        builder = builder.tool(tool.reads(access.read).writes(access.write));
    }
    let agent = builder.build().await.unwrap();
    let session = agent.session(format!("s{host}")).user(user_of(host));
    let _ = calls(&session, json!([])).await;
    session
}

/// The calls of each of a host's runs.
fn random_messages(random: &mut StdRng, host: usize, tools: &[Access]) -> Vec<Value> {
    let mut messages = Vec::new();
    for run in 0..RUNS_PER_HOST {
        let mut message = Vec::new();
        for call in 0..CALLS_PER_RUN {
            let tool = random.random_range(0..tools.len());
            let plan = Plan::random(random, &tools[tool], host, run, call);
            message.push(json!([format!("t{tool}"), plan]));
        }
        messages.push(json!(message));
    }
    messages
}

async fn play(session: &Session, messages: Vec<Value>) {
    for message in messages {
        let _ = calls(session, message).await;
    }
}

/// Runs the calls one at a time on a map, and says where the real calls or the stored state differ.
async fn compare(performed: &[Performed], sessions: &[Session]) -> Result<(), String> {
    let mut model = BTreeMap::<String, Option<usize>>::new();
    for (position, Performed { plan, seen }) in performed.iter().enumerate() {
        let name = |key: &str| full_name(key, plan.host, plan.run);
        for (key, value) in plan.reads.iter().zip(seen) {
            if *value != model.get(&name(key)).copied().flatten() {
                return Err(format!("{plan:?} read {seen:?} from {model:?}"));
            }
        }
        let ended_before = &performed[..position];
        if ended_before
            .iter()
            .any(|other| plan.must_precede(&other.plan))
        {
            return Err(format!("{plan:?} was overtaken in its own message"));
        }
        if !plan.fails {
            for write in &plan.writes {
                model.insert(name(&write.key), write.value);
            }
        }
    }

    for (host, session) in sessions.iter().enumerate() {
        for key in KEYS.into_iter().filter(|key| !key.starts_with("run:")) {
            let stored: Option<usize> = session.get(key).await.unwrap();
            if stored != model.get(&full_name(key, host, 0)).copied().flatten() {
                return Err(format!("`{key}` of host {host} is not as in {model:?}"));
            }
        }
    }
    Ok(())
}

/// Plays one seeded round, and says how it differs from the model. `opened` is called as each host opens the store.
async fn round(db: &Db, seed: u64, opened: impl Fn()) -> Result<(), String> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut tools = Vec::new();
    for _ in 0..TOOLS {
        tools.push(Access {
            read: PATTERNS.choose(&mut random).unwrap(),
            write: PATTERNS.choose(&mut random).unwrap(),
        });
    }

    let log = Log::default();
    let mut sessions = Vec::new();
    for host in 0..HOSTS {
        sessions.push(open_host(db, seed, host, &tools, &log).await);
        opened();
    }
    let mut playing = Vec::new();
    for (host, session) in sessions.iter().enumerate() {
        playing.push(play(session, random_messages(&mut random, host, &tools)));
    }
    join_all(playing).await;

    let performed = log.lock().clone();
    assert_eq!(performed.len(), HOSTS * RUNS_PER_HOST * CALLS_PER_RUN);
    compare(&performed, &sessions).await
}

async fn any_interleaving_gives_a_serial_outcome(db: Db) {
    for seed in 0..8 {
        assert_eq!(round(&db, seed, || ()).await, Ok(()), "seed {seed}");
    }
}

/// Leaves the latest host with a lock file of its own, or makes all leases cover nothing.
fn remove_locking(db: &Db) {
    let empty_each_claim = "
        CREATE OR REPLACE FUNCTION empty() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN NEW.marks = '{}'; RETURN NEW; END $$;
        CREATE OR REPLACE TRIGGER empty BEFORE INSERT ON toolcell_claims
            FOR EACH ROW EXECUTE FUNCTION empty()";
    match db {
        Db::Sqlite(_) => std::fs::remove_file(db.url() + "-lock").unwrap(),
        Db::Postgres(_) => execute(db, empty_each_claim),
    }
}

async fn the_comparison_fails_without_locks(db: Db) {
    for seed in 0..8 {
        if round(&db, seed, || remove_locking(&db)).await.is_err() {
            return;
        }
    }
    panic!("the comparison noticed nothing");
}
