//! Reaching PostgreSQL: URLs, TLS, and errors that show no password.

use crate::support::*;

#[test]
fn postgres_errors_are_clear_and_show_no_password() {
    let (server, project) = (Postgres::start(&[]), Project::new(""));
    let run = |url: &str| {
        project.run(&[
            "--db",
            &url.replace("test@", "test:hunter2@"),
            "run",
            "hello",
        ])
    };
    let away = run(&format!("postgres://test@127.0.0.1:{}/db", free_port()))
        .refused(1, &["cannot reach the database `127.0.0.1:"]);
    let missing = run(&server.url("").replace("/postgres?", "/nope?"))
        .refused(2, &["\"nope\" does not exist"]);
    let malformed = run(&server.url("sslmode=maybe")).refused(2, &["`maybe` is not an `sslmode`"]);
    assert!(
        [away, missing, malformed]
            .iter()
            .all(|output| !output.stderr.contains("hunter2"))
    );
    run(&server.url("")).succeeded();
    assert_eq!(server.sql("SELECT count(*) FROM toolcell_claims"), "0");
    server.sql("UPDATE toolcell_format SET version = 99");
    run(&server.url("")).refused(2, &["has format 99"]);
}

#[test]
fn postgres_is_reached_over_tls_and_its_certificate_is_checked() {
    let (mut server, project) = (Postgres::start(&[]), Project::new(""));
    let run =
        |server: &Postgres, query: &str| project.run(&["--db", &server.url(query), "run", "hello"]);
    run(&server, "sslmode=require").refused(1, &["TLS"]);
    run(&server, "sslrootcert=system").refused(1, &["TLS"]);
    let odd_password = server
        .url("sslmode=require")
        .replace("test@", "test:hunter/?2@");
    assert!(
        !project
            .run(&["--db", &odd_password, "run", "hello"])
            .refused(1, &["TLS"])
            .stderr
            .contains("hunter")
    );
    for name in ["server", "stranger"] {
        let request = format!(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout data/{name}.key -out data/{name}.crt -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        Output::of(server.command("openssl").args(request.split(' '))).succeeded();
    }
    server.restart(&["ssl=on"]);
    let trusting = |name: &str| {
        format!(
            "sslmode=verify-full&sslrootcert={}/data/{name}.crt",
            server.folder.path().display()
        )
    };
    run(&server, "sslmode=require").succeeded();
    run(&server, &trusting("server")).succeeded();
    run(&server, &trusting("stranger")).refused(1, &["certificate"]);
    run(&server, "sslmode=verify-full").refused(1, &["certificate"]);

    // With no extensions, OpenSSL 3.0 makes a version 1 certificate.
    for line in [
        "req -new -subj /CN=old -key data/server.key -out old.csr",
        "x509 -req -in old.csr -signkey data/server.key -out data/server.crt",
    ] {
        Output::of(server.command("openssl").args(line.split(' '))).succeeded();
    }
    server.restart(&["ssl=on"]);
    run(&server, "sslmode=require").succeeded();
}

/// A server on which the role `me@corp` needs the password `hun@ter:two`, and its `host:port`.
fn server_with_a_password() -> (Postgres, String) {
    let mut server = Postgres::start(&[]);
    server.sql(r#"CREATE ROLE "me@corp" SUPERUSER LOGIN PASSWORD 'hun@ter:two'"#);
    let rules = "host all test 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
    std::fs::write(server.folder.path().join("data/pg_hba.conf"), rules).unwrap();
    server.restart(&[]);
    let address = format!("127.0.0.1:{}", server.port);
    (server, address)
}

// In the URLs of the next two tests, what follows an `@` is either the test's own server or has a
// port that is not a number. So a host that splits a URL at the wrong `@` dials nobody else.

#[test]
fn a_postgres_url_may_have_an_at_sign_in_its_parameters() {
    let (server, address) = server_with_a_password();
    let project = Project::new("");
    for url in [
        format!("postgres://{address}/postgres?user=me@corp&password=hun@ter:two"),
        format!("postgresql://{address}/postgres?user=me%40corp&password=hun@ter:two"),
        format!(
            "postgres://{address}/postgres?lease=3s&user=me@corp&password=hun%40ter:two&sslmode=disable"
        ),
        format!("postgres://me%40corp:hun%40ter%3Atwo@{address}/postgres?application_name=a@b:c"),
    ] {
        project.run(&["--db", &url, "run", "hello"]).succeeded();
        let checked = project.run(&["--db", &url, "check"]).succeeded();
        assert!(!format!("{checked:?}").contains("ter:two"), "{checked:?}");
    }
    let owner = server.sql("SELECT tableowner FROM pg_tables WHERE tablename = 'toolcell_journal'");
    assert_eq!(owner, "me@corp");
}

#[test]
fn a_password_among_a_postgres_urls_parameters_is_in_no_error() {
    let (_server, address) = server_with_a_password();
    let project = Project::new("");
    let login = "user=me@corp&password=hun@ter:two";
    for (rest, message) in [
        (
            format!("postgres?user=me@{address}/corp&password=hunter:two"),
            "authentication failed",
        ),
        (
            "postgres?user=me@corp&password=hunter:two".to_owned(),
            "authentication failed",
        ),
        (format!("nope?{login}"), "\"nope\" does not exist"),
        (format!("postgres?{login}&sslmode=require"), "TLS"),
        (format!("postgres?{login}&sslmode=maybe"), "`sslmode`"),
    ] {
        let url = format!("postgres://{address}/{rest}");
        let output = project.run(&["--db", &url, "run", "--json", "hello"]);
        assert!(!format!("{output:?}").contains("ter:two"), "{output:?}");
        assert_has(&output.stderr, message);
        assert_ne!(output.code, Some(0));
    }
}
