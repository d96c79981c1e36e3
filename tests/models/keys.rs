//! Keys, tokens and headers, and who is sent them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::*;

/// The headers that arrive when the binary runs with these keys of `[model]` and these variables.
fn headers_sent(
    provider: Provider,
    keys: &str,
    variables: &[(&'static str, &str)],
) -> BTreeMap<String, String> {
    let server = Server::answering([says(provider, "ok")]);
    let mut project = Project::new(&(model_table(provider, &server) + keys));
    for (name, value) in variables {
        project = project.with_env(name, value);
    }
    project.run(&["run", "go"]).succeeded();
    server.received().remove(0).headers
}

#[test]
fn headers_go_with_the_key_and_replace_the_formats_own() {
    let headers = headers_sent(
        Provider::Anthropic,
        "headers = { anthropic-workspace-id = '${WORKSPACE}', Anthropic-Version = '2026-10-21' }",
        &[("WORKSPACE", "wrkspc_1\n"), ("ANTHROPIC_API_KEY", "key")],
    );
    assert_eq!(headers["anthropic-workspace-id"], "wrkspc_1");
    assert_eq!(headers["anthropic-version"], "2026-10-21");
    assert_eq!(headers["x-api-key"], "key");
}

#[tokio::test]
async fn the_users_beta_features_are_sent_with_the_hosts() {
    let thinks = message(&[json!({"type": "redacted_thinking"}), note_block("a", "x")]);
    let server = Server::answering([thinks, says(Provider::Anthropic, "ok")]);
    let model = model(Provider::Anthropic, &server).header("anthropic-beta", "mine");
    assert_eq!(run_once(model).await.text(), "ok");
    let received = server.received();
    assert_eq!(received[0].headers["anthropic-beta"], "mine");
    assert_has(
        &received[1].headers["anthropic-beta"],
        "mine,thinking-binding",
    );
}

#[test]
fn a_header_with_a_key_keeps_the_usual_variables_from_a_third_party() {
    let headers = headers_sent(
        Provider::OpenAiResponses,
        "headers = { api-key = '${AZURE}' }",
        &[
            ("AZURE", "theirs"),
            ("OPENAI_API_KEY", "mine"),
            ("OPENAI_ORG_ID", "mine"),
        ],
    );
    assert_eq!(headers["api-key"], "theirs");
    assert!(headers.values().all(|value| !value.contains("mine")));
}

#[test]
fn the_variables_of_the_official_sdks_work() {
    let variables = [
        ("OPENAI_ORG_ID", "org"),
        ("OPENAI_PROJECT_ID", "project"),
        ("OPENAI_CUSTOM_HEADERS", "X-One: 1\nX-Two: a:b"),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Three: 3"),
        ("ANTHROPIC_AUTH_TOKEN", "token"),
    ];
    let openai = headers_sent(Provider::OpenAi, "", &variables);
    let names = ["openai-organization", "openai-project", "x-one", "x-two"];
    assert_eq!(
        names.map(|name| &openai[name]),
        ["org", "project", "1", "a:b"]
    );
    assert_eq!(openai.get("authorization"), None);

    let anthropic = headers_sent(Provider::Anthropic, "", &variables);
    assert_eq!(anthropic["authorization"], "Bearer token");
    assert_eq!(anthropic["x-three"], "3");
    assert_eq!(anthropic.get("x-api-key"), None);

    let both = [
        ("ANTHROPIC_AUTH_TOKEN", "token"),
        ("ANTHROPIC_API_KEY", "key"),
    ];
    let anthropic = headers_sent(Provider::Anthropic, "", &both);
    assert_eq!(anthropic["x-api-key"], "key");
    assert_eq!(anthropic.get("authorization"), None);
}

#[test]
fn a_header_that_cannot_be_sent_is_refused_before_a_run() {
    let server = Server::answering([says(Provider::OpenAi, "ok")]);
    for (header, parts) in [
        ("'a b' = 'c'", ["cannot be a header's name", "agent.toml:"]),
        ("content-length = '1'", ["cannot be set", "agent.toml:"]),
        (
            "a = '${NO_SUCH_VALUE}'",
            ["header `a`", "`NO_SUCH_VALUE` is not set"],
        ),
        (
            r#"a = "b\nc: d""#,
            ["header `a`", "characters that no header has"],
        ),
    ] {
        let table = model_table(Provider::OpenAi, &server);
        let project = Project::new(&format!("{table}headers = {{ {header} }}"));
        project.run(&["check"]).refused(2, &parts);
        project.run(&["run", "go"]).refused(2, &parts);
    }
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn a_key_that_a_program_gives_is_sent_and_never_shown() {
    let server = Server::new(|request| Answer::new(401, format!("bad {:?}", request.headers)));
    let anthropic = || model(Provider::Anthropic, &server);
    for (model, shown) in [
        (
            anthropic().api_key("very-secret"),
            r#""x-api-key": "[key]""#,
        ),
        (
            model(Provider::OpenAi, &server).api_key("very-secret"),
            "Bearer [key]",
        ),
        (
            anthropic().header("Authorization", "Bearer very-secret"),
            "Bearer [key]",
        ),
        (
            anthropic().api_key_with(|| async { Ok("very-secret".into()) }),
            "Bearer [key]",
        ),
    ] {
        assert!(!format!("{model:?}").contains("very-secret"));
        let error = run_once(model).await.error.unwrap().message;
        assert_has(&error, shown);
        assert!(!error.contains("very-secret"));
    }
}

#[tokio::test]
async fn a_token_is_asked_for_before_each_attempt() {
    let provider = Provider::Anthropic;
    let server = Server::answering([
        Answer::new(503, "busy").header("retry-after", "0"),
        notes(provider, "a", "x"),
        says(provider, "ok"),
    ]);
    let count = AtomicUsize::new(0);
    let model = model(provider, &server).api_key_with(move || {
        let number = count.fetch_add(1, Ordering::SeqCst);
        async move { Ok(format!("t{number}\n")) }
    });
    assert_eq!(run_once(model).await.text(), "ok");
    let received = server.received();
    let sent: Vec<_> = received
        .iter()
        .map(|request| &request.headers["authorization"])
        .collect();
    assert_eq!(sent, ["Bearer t0", "Bearer t1", "Bearer t2"]);
}

#[tokio::test]
async fn a_function_that_gives_no_token_fails_the_run() {
    let server = Server::answering([says(Provider::OpenAi, "ok")]);
    let model = || model(Provider::OpenAi, &server).idle_timeout(Duration::from_millis(50));
    for (model, why) in [
        (
            model().api_key_with(|| async { Err("the vault is sealed".into()) }),
            "the vault is sealed",
        ),
        (
            model().api_key_with(|| async { Ok(String::new()) }),
            "is empty",
        ),
        (
            model().api_key_with(std::future::pending),
            "took longer than 50ms",
        ),
    ] {
        assert_has(run_once(model).await.error.unwrap(), why);
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_model_on_loopback_is_reached_without_the_proxy() {
    let proxy = Server::answering([Answer::new(502, "")]);
    let server = Server::answering([says(Provider::OpenAi, "ok")]);
    for host in ["127.0.0.1", "localhost"] {
        Project::new(&model_table(Provider::OpenAi, &server).replace("127.0.0.1", host))
            .with_env("HTTP_PROXY", &proxy.url)
            .with_env("ALL_PROXY", &proxy.url)
            .with_env("NO_PROXY", "")
            .with_env("no_proxy", "")
            .run(&["run", "go"])
            .succeeded();
    }
    assert_eq!((proxy.connections(), server.received().len()), (0, 2));
}

#[test]
fn a_key_in_the_base_url_is_blanked_in_the_servers_error() {
    let quoted = "/?v=2026-10-21&id=a-project&key=a-project.s%2Bt has no key a-project.s+t";
    let server = Server::answering([Answer::new(404, quoted)]);
    let url = format!("{}?v=2026-10-21&${{QUERY}}", server.url);
    let table = model_table(Provider::OpenAi, &server).replace(&server.url, &url);
    let project = Project::new(&table).with_env("QUERY", "id=a-project&key=a-project.s%2Bt");
    assert_has(
        project.run(&["run", "go"]).stderr,
        "/?v=2026-10-21&id=[key]&key=[key] has no key [key]",
    );
}
