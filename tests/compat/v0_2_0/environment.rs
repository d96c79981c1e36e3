//! Each new environment variable still has its effect.

use super::{TRACE_ID, TRACEPARENT, with_remote_model};
use crate::compat::shared::{Surface, spans};
use crate::support::*;

#[test]
fn the_providers_accounts_and_headers() {
    let server = Server::answering([Answer::new(400, "")]);
    let project = Project::empty()
        .with_env("OPENAI_BASE_URL", &server.url)
        .with_env("OPENAI_ORG_ID", "the-org")
        .with_env("OPENAI_PROJECT_ID", "the-project")
        .with_env("OPENAI_CUSTOM_HEADERS", "X-One: 1\nX-Two: 2")
        .with_env("ANTHROPIC_BASE_URL", &server.url)
        .with_env("ANTHROPIC_AUTH_TOKEN", "the-token")
        .with_env("ANTHROPIC_CUSTOM_HEADERS", "X-Three: 3");
    project.write("agent.toml", "name = 'compat'");
    for model in ["openai/m", "anthropic/m"] {
        project.run(&["run", "--model", model, "hello"]).exited(1);
    }

    let received = server.received();
    let openai = &received[0].headers;
    assert_eq!(openai["openai-organization"], "the-org");
    assert_eq!(openai["openai-project"], "the-project");
    assert_eq!(openai["x-two"], "2");
    let anthropic = &received[1].headers;
    assert_eq!(anthropic["authorization"], "Bearer the-token");
    assert_eq!(anthropic["x-three"], "3");
}

#[test]
fn the_dotenv_file() {
    let server = Server::answering([Answer::new(400, "")]);
    let model = "[model]\nprovider = 'openai'\nname = 'm'\nheaders = { x-all = '${ALL}' }";
    let project = Project::new(model).with_env("OPENAI_BASE_URL", &server.url);
    let lines = [
        "export OPENAI_API_KEY=the-key # a comment",
        "EXACT='pa$$ word'",
        r#"ALL="${EXACT} \"$OPENAI_API_KEY\"""#,
    ];
    project.write(".env", lines.join("\n"));
    project.run(&["run", "hello"]).exited(1);

    let headers = &server.received()[0].headers;
    assert_eq!(headers["authorization"], "Bearer the-key");
    assert_eq!(headers["x-all"], r#"pa$$ word "the-key""#);
}

#[test]
fn the_settings_of_postgres() {
    let server = Postgres::start(&["log_connections=on"]);
    server.sql("CREATE SCHEMA chosen");
    let project = Project::new("")
        .with_env("PGHOST", "127.0.0.1")
        .with_env("PGPORT", server.sql("SHOW port"))
        .with_env("PGUSER", "test")
        .with_env("PGDATABASE", "postgres")
        .with_env("PGOPTIONS", "-c search_path=chosen")
        .with_env("PGAPPNAME", "shop");
    let run = ["--db", "postgres://", "run", "hello"];
    project.run(&run).succeeded();
    let tables = server.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'chosen'");
    assert_ne!(tables, "0");
    assert_has(server.log(), "application_name=shop");

    // A value that cannot be used shows that the variable is read.
    for names in [
        &["PGSSLMODE"][..],
        &["PGSSLROOTCERT"],
        &["PGSSLCERT", "PGSSLKEY"],
        &["PGCHANNELBINDING"],
        &["PGCONNECT_TIMEOUT"],
        &["PGTARGETSESSIONATTRS"],
    ] {
        let mut command = project.command(&run);
        command.envs(names.iter().map(|name| (name, "nonsense")));
        Output::of(&mut command).refused(2, names);
    }
}

#[test]
fn a_callers_trace_and_the_new_attributes() {
    let collector = Server::answering([Answer::new(200, "{}")]);
    let (fixture, _model) = with_remote_model();
    let project = fixture
        .project
        .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
        .with_env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
        .with_env("TRACEPARENT", TRACEPARENT)
        .with_env("TRACESTATE", "shop=1");
    project.run(&["run", "hello"]).succeeded();

    let bodies = collector.bodies();
    let exported = spans::all_in(&bodies);
    let run = exported
        .iter()
        .find(|span| span["name"] == "invoke_agent remote")
        .unwrap();
    assert_eq!(run["traceId"], TRACE_ID);
    assert_eq!(run["traceState"], "shop=1");

    let mut surface = Surface::default();
    surface.exact("attributes", spans::attributes(&exported));
    surface.leave_out("v0_1_0/surface/spans.txt");
    surface.assert_keeps("v0_2_0/surface/spans.txt");
}
