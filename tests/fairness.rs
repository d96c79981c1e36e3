//! Hosts take turns at what they both want, and neither waiting nor reading floods the database.

use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{FutureExt, StreamExt};
use toolcell::{FnTool, Session, State};

use crate::serve::client::Client;
use crate::support::shared_ops::*;
use crate::support::*;

on_both_stores!(
    two_hosts_take_turns_at_a_hot_key,
    two_hosts_take_turns_at_one_session,
    a_writer_gets_its_turn_among_another_hosts_readers,
);

/// Adds 1 to `app:n` until it reaches `goal`, and gives each sum.
async fn count_up(session: &Session, goal: u64) -> Vec<u64> {
    let mut sums = Vec::new();
    loop {
        let seen = outcomes(start(session, SEALED, json!([add_one("app:n")]))).await;
        let sum = seen[0]["value"].as_u64().unwrap();
        sums.push(sum);
        if sum >= goal {
            return sums;
        }
    }
}

/// Has each host's sessions count together. No sum may be lost, and each host must get some of every quarter.
async fn assert_hosts_take_turns(hosts: [Vec<Session>; 2], goal: u64) {
    let counting = hosts
        .iter()
        .map(|sessions| join_all(sessions.iter().map(|session| count_up(session, goal))));
    let by_session = join_all(counting).await;
    let by_host: Vec<Vec<u64>> = by_session.iter().map(|sums| sums.concat()).collect();

    let mut all = by_host.concat();
    all.sort_unstable();
    let last: u64 = hosts[0][0].get("app:n").await.unwrap().unwrap();
    assert_eq!(all, Vec::from_iter(1..=last));
    for sums in &by_host {
        for quarter in 0..4 {
            let had_a_turn = sums.iter().any(|sum| (sum - 1) * 4 / goal == quarter);
            assert!(had_a_turn, "a host was starved: {by_host:?}");
        }
    }
}

async fn two_hosts_take_turns_at_a_hot_key(db: Db) {
    let hosts = two_hosts(&db.url(), "app:*", &Site::start()).await;
    let sessions = hosts.map(|host| (0..4).map(|_| host.new_session()).collect());
    assert_hosts_take_turns(sessions, 200).await;
}

async fn two_hosts_take_turns_at_one_session(db: Db) {
    let hosts = two_hosts(&db.url(), "app:*", &Site::start()).await;
    let sessions = hosts.map(|host| vec![host.session("s"); 3]);
    assert_hosts_take_turns(sessions, 80).await;
}

/// The readers' tool is native, so it holds its lock while it sleeps. Their sleeps differ, so that
/// there is never a moment when none of them holds it.
async fn a_writer_gets_its_turn_among_another_hosts_readers(db: Db) {
    const READERS: usize = 16;
    let reads = Arc::new(AtomicUsize::new(0));
    let for_tool = reads.clone();
    let read = FnTool::new("read", "", move |_: Value, state: State| {
        let number = for_tool.fetch_add(1, SeqCst) as u64;
        async move {
            let price: Option<u64> = state.get("app:price").await?;
            tokio::time::sleep(Duration::from_millis(200 + number * 37 % 200)).await;
            Ok(price)
        }
    });
    let reading = warmed_up(obedient().db(db.url()).tool(read.reads("app:price"))).await;
    let writing = warmed_up(obedient().db(db.url()).plugin("sealed", sealed("app:*"))).await;

    let mut readers = Vec::new();
    for _ in 0..READERS {
        let session = reading.new_session();
        readers.push(tokio::spawn(async move {
            while outcomes(start(&session, "read", json!([]))).await.is_null() {}
        }));
    }
    wait_until(|| reads.load(SeqCst) >= 2 * READERS);

    let before = reads.load(SeqCst);
    let write = json!([add_one("app:price")]);
    outcomes(start(&writing.new_session(), SEALED, write)).await;
    let meanwhile = reads.load(SeqCst) - before;
    assert!(meanwhile < 15 * READERS, "{meanwhile} reads went first");
    for reader in readers {
        reader.await.unwrap();
    }
}

/// A server that logs each statement, and a URL whose leases need no renewing during a test.
fn logging_server() -> (Postgres, String) {
    let server = Postgres::start(&["log_statement=all"]);
    let url = server.url("lease=10m");
    (server, url)
}

/// Starts a run that holds its session for ten minutes.
fn occupy(client: &Client, session: &str) -> TcpStream {
    let body = json!({"message": r#"ops [{"sleep_ms": 600000}]"#}).to_string();
    client.connect(&format!(
        "POST /v1/sessions/{session}/runs HTTP/1.1\r\nhost: localhost\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    ))
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_that_wait_for_a_dead_host_cause_few_statements() {
    const WAITERS: usize = 300;
    let (server, url) = logging_server();
    let survivor = warmed_up(obedient().db(&url).plugin("sealed", sealed("app:*"))).await;
    let names: Vec<String> = (0..WAITERS).map(|number| format!("held{number}")).collect();

    let project = Project::probe(&format!(
        "db = '{url}'\nmax_cells = 2\n[plugins.probe.limits]\ntimeout = '10m'"
    ));
    let (doomed, client) = Client::of_new_server(&project, &[]);
    let _connections: Vec<_> = names.iter().map(|name| occupy(&client, name)).collect();
    let begun = "SELECT count(*) FROM toolcell_sessions WHERE name LIKE 'held%'";
    wait_until(|| server.sql(begun) == WAITERS.to_string());
    doomed.signal(libc::SIGKILL);
    doomed.finish();

    let started = Instant::now();
    let before = server.statements_logged();
    let mut waiters = Vec::new();
    for name in &names {
        waiters.push(start(&survivor.session(name), SEALED, json!([])));
    }
    tokio::time::sleep(Duration::from_secs(2)).await;
    let other = start(&survivor.new_session(), SEALED, json!([add_one("app:n")]));
    assert_eq!(outcomes(other).await, json!([{"value": 1}]));
    tokio::time::sleep(Duration::from_secs(2)).await;

    // Each waiter may take a few statements to join the queue. After that their number must not matter.
    let sent = server.statements_logged() - before;
    let allowed = 3 * WAITERS + (150.0 * started.elapsed().as_secs_f64()) as usize;
    assert!((1..allowed).contains(&sent), "{sent} of {allowed}");
    for waiter in &mut waiters {
        assert_eq!(waiter.next().now_or_never(), None);
    }
}

fn item_key(number: usize) -> String {
    format!("app:items/{number}")
}

/// Every tenth item is unset, and a few are large.
fn stored_item(number: usize) -> Option<Value> {
    match number % 100 {
        42 => Some(json!(number.to_string().repeat(40_000))),
        _ if number.is_multiple_of(10) => None,
        _ => Some(json!({"number": number})),
    }
}

/// Ops that read 300 items and write a few on the way, with the outcome that each must have.
fn read_all_items() -> (Vec<Value>, Vec<Value>) {
    let mut items: Vec<Option<Value>> = (0..300).map(stored_item).collect();
    let mut ops = Vec::new();
    let mut expected = Vec::new();
    for number in 0..300 {
        // The first writes come before any read, and the others after the host may have read ahead.
        if number == 0 || number == 150 {
            for written in [number + 100, number + 101] {
                ops.push(json!({"set": item_key(written), "value": "mine"}));
                items[written] = Some(json!("mine"));
            }
            ops.push(json!({"delete": item_key(number + 102)}));
            items[number + 102] = None;
            expected.resize(ops.len(), Value::Null);
        }
        ops.push(json!({"get": item_key(number)}));
        expected.push(match &items[number] {
            Some(value) => json!({"value": value}),
            None => json!({"unset": true}),
        });
    }
    (ops, expected)
}

/// The statements of the run around the call are counted apart, in a run that makes only the writes.
#[tokio::test(flavor = "multi_thread")]
async fn reading_hundreds_of_keys_takes_few_statements() {
    let (server, url) = logging_server();
    let site = Site::start();
    let host = warmed_up(with_all_three(obedient().db(&url), "app:items/*", &site)).await;
    let mut items = serde_json::Map::new();
    for number in 0..300 {
        if let Some(value) = stored_item(number) {
            items.insert(item_key(number), value);
        }
    }
    let items = Value::Object(items).to_string();
    let (ops, expected) = read_all_items();
    let writes: Vec<&Value> = ops.iter().filter(|op| op["get"].is_null()).collect();

    for tool in [SEALED, GRANTED, TOUCHED] {
        let before = server.statements_logged();
        outcomes(start(&host.new_session(), tool, json!(writes))).await;
        let without_reads = server.statements_logged() - before;
        assert!(without_reads > 0);

        host.stored().import(items.as_str()).await.unwrap();
        for unset in [100, 250] {
            host.stored().delete(&item_key(unset)).await.unwrap();
        }
        let before = server.statements_logged();
        let seen = outcomes(start(&host.new_session(), tool, json!(ops))).await;
        let with_reads = server.statements_logged() - before;

        for (at, outcome) in expected.iter().enumerate() {
            assert!(seen[at] == *outcome, "{tool} was wrong at {}", ops[at]);
        }
        assert!(
            with_reads < without_reads + 30,
            "{tool} took {with_reads} statements, and {without_reads} without its reads"
        );
    }
}
