//! What a server does with clients that wait, stall or come in a crowd.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::time::Duration;

use reqwest::Method;
use tokio::net::TcpListener;
use tokio::time::timeout;
use toolcell::{Agent, Model, Reply, ReplySink, Request, Server};

use super::client::{Client, PATIENCE, accepted, assert_refused, streamed};
use crate::support::*;

on_both_stores!(a_request_that_waits_too_long_for_its_session_does_nothing);

async fn a_request_that_waits_too_long_for_its_session_does_nothing(db: Db) {
    let project = Project::probe(&db.setting());
    let (_patient_server, patient) = Client::of_new_server(&project, &[]);
    let (_server, client) = Client::of_new_server(&project, &["--max-wait", "1s"]);
    let message = "increment then hang";
    let stream = patient.stream_until(message, "call_finished").await;

    let edit = client.request(Method::PUT, "/v1/sessions/s/state/n");
    let delete = client.request(Method::DELETE, "/v1/sessions/s");
    let cancel = client.request(Method::POST, "/v1/sessions/s/cancel");
    let (run, (), (), ()) = tokio::join!(
        client.say("hello"),
        assert_refused(edit.body("7"), 429, "busy"),
        assert_refused(delete, 429, "busy"),
        assert_refused(cancel, 409, "conflict"),
    );
    assert_eq!(run.status, 429);
    assert_has(run.body, "session `s` was still in use after 1s");

    // The requests that gave up have left nothing behind, and hold nobody up.
    patient.post("/v1/sessions/s/cancel", json!({})).await;
    stream.text().await.unwrap();
    let run = patient.say("increment session:n 0").await.body;
    assert_eq!(run["output"], "2");
    assert_eq!(client.get("/v1/sessions/s").await.body["run_count"], 2);
}

#[tokio::test]
async fn idle_and_slow_connections_are_closed_but_a_slow_run_is_answered() {
    let project = Project::probe("");
    let (_server, client) = Client::of_new_server(&project, &["--idle-timeout", "2s"]);
    let mut silent = client.connect("");
    let mut kept_alive = client.connect("GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n");
    let mut dripping = client.connect("GET /healthz HTTP/1.1\r\nslow: ");
    let drip = std::thread::spawn(move || wait_until(|| dripping.write_all(b"x").is_err()));

    let run = client.say("increment session:n 3000").await;
    assert_eq!(run.body["output"], "1");

    drip.join().unwrap();
    assert_eq!(silent.read_to_end(&mut Vec::new()).unwrap(), 0);
    let mut answer = String::new();
    kept_alive.read_to_string(&mut answer).unwrap();
    assert_has(answer, "200 OK");
}

/// A model that streams more text than a socket's buffers hold.
struct Talkative;

#[toolcell::async_trait]
impl Model for Talkative {
    fn name(&self) -> String {
        "talkative".into()
    }

    async fn reply(&self, _: &Request, sink: ReplySink<'_>) -> toolcell::Result<Reply> {
        let piece = "x".repeat(256 << 10);
        for _ in 0..128 {
            sink.text(&piece);
        }
        Ok(Reply::text("done"))
    }
}

async fn impatient_server() -> Server {
    let builder = Agent::builder("test").db(":memory:");
    let agent = builder.custom_model(Talkative).build().await.unwrap();
    Server::new(agent).idle_timeout(Duration::from_secs(2))
}

/// The text of a request for a streamed run.
fn streamed_run(session: &str, message: &str) -> String {
    let body = json!({"message": message}).to_string();
    format!(
        "POST /v1/sessions/{session}/runs HTTP/1.1\r\nhost: localhost\r\n\
         accept: text/event-stream\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connection_that_is_not_read_is_closed() {
    let client = Client::of_embedded_server(impatient_server().await).await;
    let mut unread = client.connect(&streamed_run("s", "talk"));
    // Blank lines may come between requests. Writing fails once the server has closed its end.
    wait_until(|| unread.write_all(b"\r\n").is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn events_that_nobody_reads_are_dropped_and_the_run_goes_on() {
    // A mounted router does not close the connection, so the end of the stream can still be read.
    let router = impatient_server().await.router();
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, service).into_future());
    let client = Client { url };

    let unread = accepted(streamed(client.run_request("talk"))).await;
    client
        .wait_for_metric("toolcell_unread_streams_total 1")
        .await;
    client
        .wait_for_metric(r#"toolcell_runs_total{status="completed"} 1"#)
        .await;

    let events = unread.text().await.unwrap();
    assert!(events.matches("event: text").count() < 128);
    let (_, last_event) = events.rsplit_once("event: ").unwrap();
    assert_has(last_event, "read too slowly");
    let session = client.get("/v1/sessions/s").await.body;
    assert_eq!(session["runs"][0]["output"], "done");
}

#[tokio::test]
async fn a_server_with_few_descriptors_takes_what_it_can_serve() {
    let project = Project::probe("[plugins.probe.limits]\ntimeout = '10m'");
    let script = r#"ulimit -n 288 && exec "$0" serve --listen 127.0.0.1:0"#;
    let args = ["-c", script, env!("CARGO_BIN_EXE_toolcell")];
    let mut server = Process::spawn(&mut project.program("sh", &args));
    wait_until(|| server.stderr().contains("to 8448") || !server.is_running());
    let said = server.stderr();
    assert_has(&said, "lowered from 2048 to 8");
    let first_line = said.lines().next().unwrap();
    let url = first_line.strip_prefix("listening on ").unwrap().to_owned();
    let client = Client { url };

    let mut crowd = Vec::new();
    for number in 0..300 {
        let request = streamed_run(&format!("s{number}"), "increment session:n 600000");
        crowd.push(client.connect(&request));
    }
    let mut statuses = Vec::new();
    for mut connection in crowd {
        let mut start = [0; "HTTP/1.1 200".len()];
        connection.read_exact(&mut start).unwrap();
        statuses.push(start);
    }
    let count = |status: &[u8]| {
        statuses
            .iter()
            .filter(|start| start.ends_with(status))
            .count()
    };
    assert_eq!(count(b"200"), 8);
    assert_eq!(count(b"429"), 292);

    // There is room for 80 connections. Idle ones give way well before their usual time-out.
    let _idle: Vec<_> = (0..100).map(|_| client.connect("")).collect();
    let health = timeout(PATIENCE, client.get("/healthz")).await.unwrap();
    assert_eq!(health.status, 200);
    assert_eq!(server.stderr().lines().count(), 2, "{}", server.stderr());
}

#[tokio::test]
async fn a_large_body_is_measured_before_its_values_are_read() {
    let agent = obedient().build().await.unwrap();
    let client = Client::of_embedded_server(Server::new(agent)).await;
    let refusal = async |body: Value| client.post("/v1/sessions/s/runs", body).await.body;

    // Reading the values would have found that `state` and each attachment have the wrong type.
    let padded = json!({"state": 1, "message": "x".repeat(4 << 20)});
    assert_has(refusal(padded).await, "over the limit of 4.0 MiB");
    let crowded = json!({"message": "[]", "attachments": vec![1; 101]});
    assert_has(refusal(crowded).await, "over the limit of 100 files");
}
