//! Plugins reach only what they are granted, and never see a secret.

use toolcell::{Call, Harness, Limits, PluginSettings};

use crate::support::*;

fn world(language: &str) -> PluginSettings {
    PluginSettings::path(guest(&format!("world/{language}"))).tools(["request"])
}

fn complaint(call: &Call) -> String {
    call.error
        .as_ref()
        .unwrap_or_else(|| panic!("{call:?} succeeded"))
        .to_string()
}

#[tokio::test]
async fn only_a_granted_origin_is_contacted_from_any_language() {
    let other = Server::answering([Answer::new(200, "")]);
    let elsewhere = other.url.clone();
    let site = Server::new(move |request| match &*request.path {
        "/api/moved" => Answer::new(302, "").header("location", &elsewhere),
        _ => Answer::new(201, format!("got {}", request.body)).header("x-reply", "yes"),
    });
    for language in ["rust", "python", "typescript"] {
        let (mut cell, before) = (
            live_harness(world(language).http(format!("{}/api/", site.url))).await,
            site.connections(),
        );
        let call = cell.call("request", json!({"method": "POST", "url": format!("{}/api/a?b=c", site.url), "headers": {"x-mine": "1"}, "body": "é"})).await;
        let (response, request) = (call.result().unwrap(), site.received().pop().unwrap());
        assert_eq!(
            [
                &response["status"],
                &response["body"],
                &response["headers"]["x-reply"]
            ],
            [&json!(201), &json!("got é"), &json!("yes")],
            "{language}"
        );
        assert_eq!(
            (
                &*request.method,
                &*request.path,
                &*request.headers["x-mine"],
                call.effect
            ),
            ("POST", "/api/a?b=c", "1", true)
        );

        let moved = cell
            .call("request", json!({"url": format!("{}/api/moved", site.url)}))
            .await;
        assert_eq!(
            (&moved.result().unwrap()["status"], moved.effect),
            (&json!(302), false)
        );

        assert_has(
            complaint(&cell.call("request", json!({"url": other.url})).await),
            &format!(r#"it needs the grant `http = ["{}"]`"#, other.url),
        );
        let look_alikes = [
            format!(
                "http://127.0.0.1:{}@127.0.0.1:{}/api/",
                site.port, other.port
            ),
            format!("http://localhost:{}/api/", site.port),
            format!("{}/api/../admin", site.url),
        ];
        for url in look_alikes {
            complaint(&cell.call("request", json!({"url": url})).await);
        }
        assert_eq!(
            (site.connections() - before, other.connections()),
            (2, 0),
            "{language}"
        );
    }
}

#[tokio::test]
async fn a_request_that_expects_a_body_gives_the_length_of_an_empty_one() {
    let site = Server::answering([Answer::new(200, "")]);
    // Rust sends through `toolcell:plugin/http`, and TypeScript's `fetch` through `wasi:http`.
    for language in ["rust", "typescript"] {
        let mut cell = live_harness(world(language).http(&site.url)).await;
        for (method, expected) in [
            ("POST", Some("0")),
            ("PUT", Some("0")),
            ("PATCH", Some("0")),
            ("GET", None),
        ] {
            let args = json!({"method": method, "url": site.url});
            cell.call("request", args).await.result().unwrap();
            let request = site.received().pop().unwrap();
            let length = request.headers.get("content-length").map(String::as_str);
            assert_eq!(length, expected, "{method} from {language}");
        }
    }
}

/// Stubs stand where the network would, so a fault here could contact nobody.
#[tokio::test]
async fn a_look_alike_host_is_denied_naming_the_grant_it_would_need() {
    let mut cell = Harness::with_agent(
        obedient().plugin("it", world("rust").http("https://api.example.com")),
        "it",
    )
    .await
    .unwrap();
    for (url, origin) in [
        (
            "https://api.example.com.evil.test",
            "https://api.example.com.evil.test",
        ),
        ("https://api.example.com@evil.test", "https://evil.test"),
    ] {
        assert_has(
            complaint(&cell.call("request", json!({"url": url})).await),
            &format!(r#"it needs the grant `http = ["{origin}"]`"#),
        );
    }
}

#[tokio::test]
async fn loopback_needs_a_grant_that_names_it() {
    let site = Server::answering([Answer::new(200, "")]);
    let at = |host: &str| format!("http://{host}:{}", site.port);
    let mut anywhere = live_harness(world("rust").http(at("*"))).await;
    for host in [
        "localhost",
        "127.0.0.1",
        "2130706433",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
    ] {
        assert_has(
            complaint(&anywhere.call("request", json!({"url": at(host)})).await),
            "is not a public address",
        );
    }
    assert_eq!(site.connections(), 0);
    for grants in [&["localhost"][..], &["*", "127.0.0.1"]] {
        let mut named = live_harness(
            grants
                .iter()
                .fold(world("rust"), |plugin, host| plugin.http(at(host))),
        )
        .await;
        assert!(
            named
                .call("request", json!({"url": at("localhost")}))
                .await
                .ok
        );
    }
}

#[tokio::test]
async fn a_wildcard_grant_does_not_widen_one_that_names_loopback() {
    let site = Server::answering([Answer::new(200, "")]);
    let port = site.port;
    for narrow in [
        format!("http://127.0.0.1:{port}/public"),
        format!("http://localhost:{port}/public"),
        format!("https://127.0.0.1:{port}"),
    ] {
        let plugin = world("rust").http(format!("http://*:{port}")).http(&narrow);
        let mut cell = live_harness(plugin).await;
        for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
            for path in ["/admin", "/publicity", "/public/../admin"] {
                let url = format!("http://{host}:{port}{path}");
                let call = cell.call("request", json!({"url": url})).await;
                assert!(!call.ok, "{url} was reached under {narrow}");
            }
        }
    }
    assert_eq!(site.connections(), 0);
}

/// Toolcell's own server is the site here, since it keeps its connections open.
#[tokio::test]
async fn a_connection_to_a_granted_path_on_loopback_serves_no_other_path() {
    let project = Project::new("");
    let (_server, url) = project.serve(&[]);
    let port = url.trim_end_matches('/').rsplit(':').next().unwrap();
    for host in ["localhost", "127.0.0.1"] {
        let granted = format!("http://{host}:{port}/healthz");
        let plugin = world("rust")
            .http(format!("http://*:{port}"))
            .http(&granted);
        let mut cell = live_harness(plugin).await;
        let call = cell.call("request", json!({"url": granted})).await;
        assert_eq!(call.result().unwrap()["status"], 200);

        let other = format!("http://{host}:{port}/v1/sessions");
        let call = cell.call("request", json!({"url": other})).await;
        assert!(!call.ok, "{other} was reached");
    }
}

#[tokio::test]
async fn a_guest_sets_no_host_and_bodies_are_bounded() {
    let site = Server::new(|request| match &*request.path {
        "/large" => Answer::new(200, vec![b'x'; 1001]),
        _ => Answer::new(200, request.headers["host"].clone()),
    });
    let mut limits = Limits::default();
    limits.http_body = 1000;
    let mut cell = live_harness(world("rust").http(&site.url).limits(limits)).await;
    assert_eq!(
        cell.call(
            "request",
            json!({"url": site.url, "headers": {"Host": "other.test"}})
        )
        .await
        .result()
        .unwrap()["body"],
        format!("127.0.0.1:{}", site.port)
    );
    for (args, message) in [
        (
            json!({"url": format!("{}/large", site.url)}),
            "response's body is over the limit",
        ),
        (
            json!({"url": site.url, "method": "PUT", "body": "x".repeat(1001)}),
            "request's body is over the limit",
        ),
        (
            json!({"url": site.url, "headers": {"a": "b\r\nc: d"}}),
            "malformed",
        ),
        (json!({"url": site.url, "method": "TRACE"}), "never sent"),
    ] {
        assert_has(complaint(&cell.call("request", args).await), message);
    }
    assert_eq!(site.connections(), 2);
}

#[tokio::test]
async fn a_silent_site_times_the_call_out() {
    let site = Server::answering([Answer::new(200, "").then_stall()]);
    let mut limits = Limits::default();
    limits.timeout = std::time::Duration::from_secs(3);
    let mut cell = live_harness(world("rust").http(&site.url).limits(limits)).await;
    let call = cell.call("request", json!({"url": site.url})).await;
    assert_has(complaint(&call), "timeout");
    assert_eq!(site.connections(), 1);
}

#[test]
fn the_server_gets_the_secret_and_nothing_else_does() {
    const KEY: &str = "sk-0123456789";
    let echo = || {
        Server::new(|request| {
            Answer::new(200, format!("{:?} {KEY}", request.headers)).header(
                "x-echo",
                request
                    .headers
                    .get("authorization")
                    .map_or("", |value| value),
            )
        })
    };
    let (site, other) = (echo(), echo());
    for language in ["rust", "typescript"] {
        let secret = format!(
            "secrets = [{{ origin = '{}', header = 'Authorization', value = 'Bearer ${{SHOP_KEY}}' }}]",
            site.url
        );
        let toml = format!(
            "[plugins.world]\npath = '@world/{language}@'\ntools = ['request']\nhttp = ['{}', '{}']\n{secret}",
            site.url, other.url
        );
        Project::new(&toml)
            .run(&["check"])
            .refused(2, &["`SHOP_KEY` is not set", "agent.toml:6"]);
        let project = Project::new(&toml)
            .with_env("SHOP_KEY", KEY)
            .with_env("TOOLCELL_LOG", "trace");
        let mut shown = [&site, &other]
            .map(|server| {
                project
                    .run(&["run", "--session", "s", &format!("GET {}", server.url)])
                    .succeeded()
            })
            .into_iter()
            .collect::<Vec<_>>();
        assert_eq!(
            site.received().pop().unwrap().headers["authorization"],
            format!("Bearer {KEY}")
        );
        assert_eq!(
            other.received().pop().unwrap().headers.get("authorization"),
            None
        );
        assert_has(&shown[0].stdout, r#""x-echo":"[secret]""#);
        shown.extend(
            [
                &["session", "export", "s"][..],
                &["check", "--json"],
                &["replay", "--session", "s", "--save-test", "s.test.json"],
            ]
            .map(|args| project.run(args).succeeded()),
        );
        assert!(!format!("{shown:?}").contains(KEY) && !any_file_holds(project.folder.path(), KEY));
    }
}

#[test]
fn a_tool_that_names_its_origin_needs_that_grant() {
    let project = Project::new("[plugins.it]\npath = '@conformance/rust@'\ntools = ['post']");
    project.run(&["check"]).refused(
        2,
        &[
            "asks to reach `https://api.example.com`",
            r#"add `http = ["https://api.example.com"]`"#,
        ],
    );
}

#[tokio::test]
async fn fetch_gives_a_page_as_text_in_pieces() {
    let site = Server::new(|request| match &*request.path {
        "/old" => Answer::new(301, "").header("location", "/new"),
        _ => Answer::new(
            200,
            "<html><script>hidden()</script><p>Caf&eacute; au lait</p>",
        )
        .header("content-type", "text/html"),
    });
    let mut cell = live_harness(PluginSettings::path(guest("fetch")).http(&site.url)).await;
    let first = cell
        .call(
            "fetch",
            json!({"url": format!("{}/old", site.url), "length": 4}),
        )
        .await
        .result()
        .unwrap();
    let rest = cell
        .call(
            "fetch",
            json!({"url": first["url"], "start": first["next"]}),
        )
        .await
        .result()
        .unwrap();
    assert_eq!(
        (
            &first["text"],
            rest["text"].as_str().unwrap().trim(),
            &rest["next"]
        ),
        (&json!("Café"), "au lait", &json!(null))
    );
}
