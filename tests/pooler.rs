//! Behind a transaction pooler, each statement may meet a different connection to the server.

use futures::future::join_all;

use crate::support::shared_ops::*;
use crate::support::*;

/// Starts PgBouncer in front of the server, and returns it with its URL. It resets the connection
/// after every transaction, so nothing that a host left there would last.
fn start_pooler(server: &Postgres) -> (Process, String) {
    let port = free_port();
    let server_port = server.port;
    let settings = format!(
        "[databases]
postgres = host=127.0.0.1 port={server_port} user=test
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_reset_query_always = 1
"
    );
    std::fs::write(server.folder.path().join("pgbouncer.ini"), settings).unwrap();
    // Debian keeps it in a folder that is only on root's path.
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
    let mut command = server.command("pgbouncer");
    let mut pooler = Process::spawn(command.env("PATH", path).arg("pgbouncer.ini"));
    wait_until(|| {
        assert!(pooler.is_running(), "{}", pooler.stderr());
        pooler.stderr().contains("process up")
    });
    (pooler, format!("postgres://test@127.0.0.1:{port}/postgres"))
}

#[tokio::test(flavor = "multi_thread")]
async fn two_hosts_count_exactly_behind_a_transaction_pooler() {
    let server = Postgres::start(&[]);
    let (_pooler, url) = start_pooler(&server);
    let hosts = two_hosts(&url, "app:*", &Site::start()).await;

    let mut runs = Vec::new();
    for host in &hosts {
        for tool in [SEALED, GRANTED, TOUCHED].repeat(4) {
            let ops = json!([add_one("app:n"), add_one("user:n")]);
            runs.push(outcomes(start(&host.new_session().user("ada"), tool, ops)));
        }
    }
    let count = runs.len();
    join_all(runs).await;

    let stored = hosts[0].stored().user("ada");
    assert_eq!(stored.get("app:n").await.unwrap(), Some(count));
    assert_eq!(stored.get("user:n").await.unwrap(), Some(count));
    assert_eq!(hosts[1].delete_user("ada").await.unwrap().len(), count);
    assert_eq!(server.sql("SELECT count(*) FROM toolcell_claims"), "0");
}
