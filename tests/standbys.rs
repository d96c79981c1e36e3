//! A host whose database stops taking writes for a while keeps no connection to it, and recovers.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};

use tokio::net::{TcpListener, TcpStream};
use toolcell::{ErrorKind, Status};

use crate::serve::client::Client;
use crate::support::*;

/// Lists the processes that serve other clients than the one that asks.
const OTHER_CLIENTS: &str = "SELECT pid FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";

/// A standby that has Toolcell's tables, and so can answer every read.
fn standby() -> Postgres {
    let mut server = Postgres::start(&[]);
    let project = Project::new("");
    project
        .run(&["--db", &server.url(""), "run", "--session", "old", "hello"])
        .succeeded();
    server.crash();
    std::fs::write(server.folder.path().join("data/standby.signal"), "").unwrap();
    server.restart(&[]);
    server
}

/// Returns a URL that leads each new connection to whichever port `target` then holds.
async fn moving_url(target: Arc<AtomicU16>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let port = target.load(SeqCst);
            tokio::spawn(async move {
                let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    format!("postgres://test@{address}/postgres")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_recovers_after_its_databases_name_has_led_to_a_standby() {
    let primary = Postgres::start(&[]);
    let standby = standby();
    let target = Arc::new(AtomicU16::new(primary.port));
    let url = moving_url(target.clone()).await;
    let project = Project::new(&format!("db = '{url}'"));
    let (_server, client) = Client::of_new_server(&project, &[]);
    assert_eq!(client.get("/healthz").await.status, 200);

    target.store(standby.port, SeqCst);
    primary.sql(&format!(
        "SELECT pg_terminate_backend(pid, 60000) FROM ({OTHER_CLIENTS}) AS others"
    ));
    assert_eq!(client.get("/healthz").await.status, 503);
    assert_eq!(project.say("hello")["error"]["kind"], "store");

    target.store(primary.port, SeqCst);
    assert_eq!(client.get("/healthz").await.status, 200);
    wait_until(|| standby.sql(OTHER_CLIENTS).is_empty());
    let run = client.say("hello").await.body;
    assert_eq!(run["status"], "completed", "{run}");
}

#[test]
fn check_refuses_a_standby_and_a_list_of_hosts_passes_over_it() {
    let primary = Postgres::start(&[]);
    let standby = standby();
    let project = Project::new("");
    for query in ["", "target_session_attrs=any"] {
        project
            .run(&["--db", &standby.url(query), "check"])
            .refused(1, &["does not allow writes", "standby"]);
    }

    let hosts = [&standby, &primary].map(|server| format!("127.0.0.1:{}", server.port));
    let both = format!("postgres://test@{}/postgres", hosts.join(","));
    project.run(&["--db", &both, "run", "hello"]).succeeded();

    let for_reading = standby.url("target_session_attrs=read-only");
    let sessions = project.json(&["--db", &for_reading, "session", "list"]);
    assert_eq!(sessions[0]["session"], "old");
}

/// Behind a pooler, the server can change under a connection that stays open. A reload does the same.
#[tokio::test(flavor = "multi_thread")]
async fn an_open_connection_that_refuses_a_write_is_given_up() {
    let server = Postgres::start(&[]);
    let set_read_only = |value: &str| {
        server.sql(&format!(
            "ALTER SYSTEM SET default_transaction_read_only = {value}"
        ));
        server.sql("SELECT pg_reload_conf()");
        wait_until(|| server.sql("SHOW transaction_read_only") == value);
    };
    let agent = obedient().db(server.url("")).build().await.unwrap();
    let message = json!([["none", {}]]);
    let run = calls(&agent.new_session(), message.clone()).await;
    assert_eq!(run.status, Status::Completed);
    let before = server.sql(OTHER_CLIENTS).replace('\n', ",");

    set_read_only("on");
    let session = agent.new_session();
    let text = message.to_string();
    let meanwhile = tokio::spawn(async move { session.run(text).await });
    let still_open = format!("{OTHER_CLIENTS} AND pid IN ({before})");
    wait_until(|| server.sql(&still_open).is_empty());
    set_read_only("off");

    // The run is tried again for some seconds, which a busy machine may have used up.
    if let Err(error) = meanwhile.await.unwrap() {
        assert_eq!(error.kind(), ErrorKind::Store, "{error}");
    }
    let run = calls(&agent.new_session(), message).await;
    assert_eq!(run.status, Status::Completed);
}
