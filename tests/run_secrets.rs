//! Secrets that the caller gives for one run.

use futures::future::join_all;
use reqwest::Method;
use toolcell::{CallRequest, ErrorKind, Json, PluginSettings};

use crate::serve::client::{Client, send};
use crate::support::*;

const TOKEN: &str = "ghp-0123456789abcdef";
const FLAG: [&str; 2] = ["--secret", "github=MY_TOKEN"];

on_both_stores!(a_runs_secret_reaches_its_origin_and_nothing_else);

/// A site that repeats the secret that it gets, in its body and in a header.
fn echo() -> Server {
    Server::new(|request| {
        let header = request
            .headers
            .get("authorization")
            .cloned()
            .unwrap_or_default();
        let token = header.trim_start_matches("Bearer ");
        Answer::new(200, format!("your token is {token}")).header("x-echo", &header)
    })
}

fn authorizations(site: &Server) -> Vec<String> {
    let received = site.received().into_iter();
    received
        .map(|mut request| request.headers.remove("authorization").unwrap_or_default())
        .collect()
}

/// An agent that may reach both sites, and has the secret for the first. `more` goes in its plugin's table.
fn project(db: &Db, [site, other]: [&Server; 2], more: &str) -> Project {
    let toml = format!(
        "{}[plugins.world]\npath = '@world/rust@'\ntools = ['request']\nhttp = ['{1}', '{2}']\n{more}
         secrets = [{{ origin = '{1}', header = 'Authorization', value = 'Bearer {{secret:github}}' }}]",
        db.setting(),
        site.url,
        other.url
    );
    Project::new(&toml).with_env("MY_TOKEN", TOKEN)
}

async fn a_runs_secret_reaches_its_origin_and_nothing_else(db: Db) {
    let (site, other) = (echo(), echo());
    let project = project(&db, [&site, &other], "").with_env("TOOLCELL_LOG", "trace");
    let with_secret = |args: &[&str]| project.run(&[args, &FLAG].concat()).succeeded();
    let get = format!("GET {}", site.url);
    let args = json!({"url": site.url});

    let mut shown = vec![
        with_secret(&["run", "--session", "s", &get]),
        with_secret(&["run", "--session", "s", &format!("GET {}", other.url)]),
        with_secret(&[
            "-a",
            "agent.toml",
            "call",
            "world",
            "request",
            &args.to_string(),
        ]),
    ];
    assert_has(&shown[0].stdout, "your token is [secret]");

    let mut chat = project.spawn(&[&["chat", "--session", "s"][..], &FLAG].concat());
    assert_has(chat.ask(&get), "[secret]");
    shown.push(chat.finish().succeeded());

    let mut mcp = project.spawn(&[&["mcp", "--session", "s"][..], &FLAG].concat());
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": "request", "arguments": args, "_meta": meta});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    assert_has(mcp.ask(&message.to_string()), "your token is [secret]");
    shown.push(mcp.finish());

    // The server's first line must be its address, so it logs nothing here.
    let quiet = self::project(&db, [&site, &other], "");
    let (_server, client) = Client::of_new_server(&quiet, &[]);
    let secrets = json!({"github": TOKEN});
    for (route, body) in [
        ("runs", json!({"message": get, "secrets": secrets})),
        (
            "calls",
            json!({"tool": "request", "args": args, "secrets": secrets}),
        ),
    ] {
        let answer = client
            .post(&format!("/v1/sessions/s/{route}"), body)
            .await
            .body;
        assert_has(&answer, "your token is [secret]");
        assert!(!answer.to_string().contains(TOKEN));
    }
    assert_eq!(authorizations(&site), vec![format!("Bearer {TOKEN}"); 6]);
    assert_eq!(authorizations(&other), [""]);

    // None of these has the secret, and none needs it.
    for args in [
        &["check"][..],
        &["session", "export", "s"],
        &["replay", "--session", "s", "--save-test", "s.test.json"],
        &["test", "--no-build", "s.test.json"],
    ] {
        shown.push(project.run(args).succeeded());
    }
    assert_eq!(site.received().len(), 6);
    assert!(!format!("{shown:?}").contains(TOKEN));
    assert!(db.holds("your token is [secret]"));
    assert!(!db.holds(TOKEN) && !any_file_holds(project.folder.path(), TOKEN));
}

#[test]
fn a_request_that_lacks_its_secret_is_not_sent_and_says_so() {
    let (db, site, other) = (Db::sqlite(), echo(), echo());
    let project = project(&db, [&site, &other], "");
    let post = format!("POST {}", site.url);
    // The secret of an earlier run is not kept for the next.
    project
        .run(&["run", "--session", "s", &post, FLAG[0], FLAG[1]])
        .succeeded();

    let call = project.say(&post)["calls"][0].take();
    assert_has(&call["error"]["message"], "needs the secret `github`");
    assert_eq!((&call["effect"], site.received().len()), (&json!(false), 1));
    assert_eq!(
        project.say(&format!("GET {}", other.url))["calls"][0]["ok"],
        true
    );
    assert_eq!(project.json(&["replay", "--session", "s"])["same"], 3);
}

#[tokio::test]
async fn an_approval_needs_the_secret_again_and_a_rejection_does_not() {
    let (db, site) = (Db::sqlite(), echo());
    let project = project(&db, [&site, &echo()], "approve = ['request']");
    project.write(".env", "FROM_FILE=other-token");
    let ask = || {
        let post = format!("POST {}", site.url);
        let asked = project.run(&["run", "--json", "--session", "s", &post, FLAG[0], FLAG[1]]);
        asked.json()["pending"][0]["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let resume = |flags: &[&str]| project.run(&[&["resume", "--session", "s"], flags].concat());

    let call = ask();
    assert_has(
        resume(&FLAG).exited(3).stderr,
        "--secret github=MY_TOKEN --approve",
    );
    resume(&["--approve", &call]).refused(2, &["`github`", "given again"]);
    resume(&["--approve", &call, "--secret", "github=FROM_FILE"]).succeeded();
    resume(&["--reject", &ask()]).succeeded();

    let (_server, client) = Client::of_new_server(&project, &[]);
    let plugins = &client.get("/v1/tools").await.body["plugins"];
    assert_eq!(plugins[0]["secrets"][0]["run_secrets"], json!(["github"]));
    let secrets = json!({"github": TOKEN});
    let answer = json!({"approve": ask(), "secrets": secrets});
    assert_eq!(
        client.post("/v1/sessions/s/resume", answer).await.status,
        200
    );

    let mut call =
        json!({"tool": "request", "id": "c", "args": {"url": site.url}, "secrets": secrets});
    let calls = "/v1/sessions/s/calls";
    assert_eq!(
        client.post(calls, call.clone()).await.body["status"],
        "waiting"
    );
    call["approve"] = json!(true);
    call["secrets"] = json!({});
    assert_eq!(client.post(calls, call.clone()).await.status, 400);
    call["secrets"] = secrets;
    assert_eq!(client.post(calls, call).await.body["status"], "completed");

    let bearer = format!("Bearer {TOKEN}");
    assert_eq!(
        authorizations(&site),
        ["Bearer other-token", &bearer, &bearer]
    );
}

#[tokio::test]
async fn runs_at_the_same_time_each_send_their_own() {
    let site = echo();
    let world = PluginSettings::path(guest("world/rust"))
        .tools(["request"])
        .http(&site.url)
        .secret(&site.url, "Authorization", "{secret:name}:{secret:token}");
    let agent = obedient().plugin("world", world).build().await.unwrap();
    let calls = (0..8).map(async |nth| {
        let session = agent.new_session().secret("name", format!("user{nth}"));
        let args = Json::new(&json!({"url": format!("{}/{nth}", site.url)})).unwrap();
        let session = session.secret("token", format!(" token{nth}\n"));
        session
            .call(CallRequest::new("request", args))
            .await
            .unwrap()
    });
    for outcome in join_all(calls).await {
        assert_has(outcome.text(), "your token is [secret]");
    }
    for request in site.received() {
        let nth = &request.path[1..];
        assert_eq!(
            request.headers["authorization"],
            format!("user{nth}:token{nth}")
        );
    }
}

#[tokio::test]
async fn a_mistake_is_refused_without_quoting_the_secret() {
    let agent = obedient().build().await.unwrap();
    let session = || agent.session("s");
    let too_many = (0..65).fold(session(), |session, nth| {
        session.secret(format!("s{nth}"), TOKEN)
    });
    for session in [
        session().secret("github", " "),
        session().secret("github", format!("{TOKEN}\r\nx-other: 1")),
        session().secret("github", TOKEN.repeat(1000)),
        session().secret(format!("Bearer {TOKEN}"), "github"),
        too_many,
    ] {
        let refusal = session.run("[]").await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Invalid);
        assert!(!format!("{refusal:?}{session:?}").contains(TOKEN));
    }
    assert!(!session().exists().await.unwrap());

    let client = Client::of_embedded_server(toolcell::Server::new(agent.clone())).await;
    let refused = send(
        client
            .request(Method::POST, "/v1/sessions/s/runs")
            .json(&json!({"message": "[]", "secrets": TOKEN})),
    )
    .await;
    assert_eq!(
        refused.body["error"]["message"],
        "`secrets` must be an object of strings"
    );

    let project = Project::new("");
    for option in [
        TOKEN.to_owned(),
        format!("{TOKEN}=="),
        format!("github={TOKEN}"),
    ] {
        let refused = project
            .run(&["run", "hello", "--secret", &option])
            .exited(2);
        assert!(refused.stderr.contains("--secret") && !refused.stderr.contains(TOKEN));
    }
    for (value, part) in [
        ("{secret:github", "no closing"),
        ("{secret:}", "a secret's name"),
        ("${secret:github}", "takes no `$`"),
    ] {
        project.set_agent(&format!(
            "[plugins.world]\npath = '@world/rust@'\ntools = ['request']\nhttp = ['https://a.test']
             secrets = [{{ origin = 'https://a.test', header = 'X-Key', value = '{value}' }}]"
        ));
        project.run(&["check"]).refused(2, &[part, "agent.toml:"]);
    }
}
