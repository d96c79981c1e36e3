//! libpq's environment variables, and client certificates.

use crate::support::*;

/// Sends a message to a new session in the database `url`, with these variables set.
fn run(url: &str, variables: &[(&str, &str)]) -> Output {
    let project = Project::new("");
    let mut command = project.command(&["--db", url, "run", "hello"]);
    Output::of(command.envs(variables.iter().copied()))
}

fn openssl(server: &Postgres, line: &str) {
    Output::of(server.command("openssl").args(line.split(' '))).succeeded();
}

/// Makes `data/NAME.crt`, which is its own root, and `data/NAME.key`.
fn make_certificate(server: &Postgres, name: &str, is_authority: bool) {
    let files = format!("-subj /CN={name} -keyout data/{name}.key -out data/{name}.crt");
    let extensions =
        format!("-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:{is_authority}");
    let line = format!("req -x509 -newkey rsa:2048 -nodes {files} {extensions}");
    openssl(server, &line);
}

fn data_file(server: &Postgres, name: &str) -> String {
    let path = server.folder.path().join("data").join(name);
    path.display().to_string()
}

#[test]
fn variables_fill_in_what_the_url_leaves_out() {
    let server = Postgres::start(&["log_connections=on"]);
    server.sql("CREATE SCHEMA chosen");
    let port = server.port.to_string();
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", port.as_str()),
        ("PGUSER", "test"),
        ("PGDATABASE", "postgres"),
        ("PGOPTIONS", "-c search_path=chosen"),
        ("PGAPPNAME", "a shop+more"),
        ("PGCONNECT_TIMEOUT", "60"),
        ("PGTARGETSESSIONATTRS", "primary"),
    ];
    run("postgres://", &variables).succeeded();
    assert_eq!(
        server.sql("SELECT count(*) FROM chosen.toolcell_sessions"),
        "1"
    );
    assert_has(server.log(), "application_name=a shop+more");
}

#[test]
fn the_url_wins_over_variables_and_a_wrong_variable_is_named() {
    let server = Postgres::start(&[]);
    let wrong = [
        ("PGPORT", "none"),
        ("PGUSER", "nobody"),
        ("PGDATABASE", "nothing"),
        ("PGSSLMODE", "verify-full"),
        ("PGSSLROOTCERT", "no-such-file"),
    ];
    run(&server.url("sslmode=disable"), &wrong).succeeded();
    for name in ["PGSSLMODE", "PGCONNECT_TIMEOUT", "PGTARGETSESSIONATTRS"] {
        run(&server.url(""), &[(name, "maybe")]).refused(2, &[name]);
    }
}

#[test]
fn variables_can_ask_for_the_servers_certificate_to_be_checked() {
    let mut server = Postgres::start(&[]);
    let url = server.url("");
    let verify = ("PGSSLMODE", "verify-full");
    run(&url, &[verify]).refused(1, &["TLS"]);

    make_certificate(&server, "server", false);
    make_certificate(&server, "stranger", false);
    server.restart(&["ssl=on"]);
    let right = data_file(&server, "server.crt");
    let wrong = data_file(&server, "stranger.crt");
    run(&url, &[verify, ("PGSSLROOTCERT", right.as_str())]).succeeded();
    run(&url, &[verify, ("PGSSLROOTCERT", wrong.as_str())]).refused(1, &["certificate"]);
}

#[test]
fn a_client_certificate_logs_in() {
    let mut server = Postgres::start(&[]);
    make_certificate(&server, "server", false);
    make_certificate(&server, "authority", true);
    // These are the steps of PostgreSQL's manual. Under OpenSSL 3.0 they make a version 1 certificate.
    openssl(
        &server,
        "req -new -newkey rsa:2048 -nodes -subj /CN=test -keyout data/client.key -out client.csr",
    );
    openssl(
        &server,
        "x509 -req -in client.csr -CA data/authority.crt -CAkey data/authority.key -CAcreateserial -out data/client.crt",
    );
    let rules = "hostssl all all 127.0.0.1/32 cert\n";
    std::fs::write(data_file(&server, "pg_hba.conf"), rules).unwrap();
    server.restart(&["ssl=on", "ssl_ca_file=authority.crt"]);

    let certificate = data_file(&server, "client.crt");
    let key = data_file(&server, "client.key");
    let url = server.url("");
    run(
        &server.url(&format!("sslcert={certificate}&sslkey={key}")),
        &[],
    )
    .succeeded();
    let with_certificate = ("PGSSLCERT", certificate.as_str());
    run(&url, &[with_certificate, ("PGSSLKEY", key.as_str())]).succeeded();

    run(&url, &[]).refused(2, &["client certificate"]);
    run(&url, &[with_certificate]).refused(2, &["needs `sslkey`"]);
    let not_a_key = ("PGSSLKEY", certificate.as_str());
    run(&url, &[with_certificate, not_a_key]).refused(2, &["client.crt", "private key"]);
}
