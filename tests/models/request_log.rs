//! `--log-requests`.

use std::os::unix::fs::PermissionsExt;

use toolcell::{QueueModel, Reply};

use super::*;

const FLAG: &str = "--log-requests=requests.jsonl";

#[tokio::test]
async fn each_command_appends_the_bodies_that_it_sends_and_no_key() {
    let call = json!({"type": "tool_use", "id": "a", "name": "get_chat_history", "input": {}});
    let server = Server::answering([message(&[call]), says(Provider::Anthropic, "ok")]);
    let builtins = "[builtins]\nget_chat_history = true\napprove = ['get_chat_history']\n";
    let project = Project::new(&(model_table(Provider::Anthropic, &server) + builtins))
        .with_env("ANTHROPIC_API_KEY", "very-secret");

    // The run is on another model than the file's, which `resume` has to connect to again.
    let waiting = project.json(&[
        "run",
        FLAG,
        "--session=s",
        "--model=anthropic/b",
        "one\ntwo",
    ]);
    let id = pending_id(&waiting);
    project
        .run(&["resume", FLAG, "--session=s", "--approve", &id])
        .succeeded();
    let mut chat = project.spawn(&["chat", FLAG]);
    assert_eq!(chat.ask("go").trim(), "ok");
    let (_process, url) = project.serve(&[FLAG]);
    assert_eq!(post_run(&url).send().await.unwrap().status(), 200);

    let sent: Vec<String> = server
        .received()
        .into_iter()
        .map(|request| request.body)
        .collect();
    assert_eq!(sent.len(), 4);
    let log = project.read("requests.jsonl");
    assert_eq!(log, sent.join("\n") + "\n");
    assert!(!log.contains("very-secret"));
    let permissions = project
        .path("requests.jsonl")
        .metadata()
        .unwrap()
        .permissions();
    assert_eq!(permissions.mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_model_with_no_wire_format_logs_what_the_host_gives_it() {
    let project = Project::new("instructions = 'Be brief.'");
    project.run(&["run", FLAG, "hello"]).succeeded();
    let model = QueueModel::new();
    model.push(Reply::text("Hello."));
    let builder = AgentBuilder::from_file(project.path("agent.toml"))
        .custom_model(model)
        .log_requests(project.path("requests.jsonl"));
    assert_eq!(
        open(builder).await.run("hello").await.unwrap().text(),
        "Hello."
    );

    let log = project.read("requests.jsonl");
    assert_eq!(log.lines().count(), 2);
    for line in log.lines() {
        let request: Value = line.parse().unwrap();
        assert_eq!(request["instructions"], "Be brief.");
        assert_eq!(
            request["messages"],
            json!([{"role": "user", "text": "hello"}])
        );
    }
}

#[test]
fn a_log_that_cannot_be_opened_is_refused_and_one_that_fills_is_a_warning() {
    let project = Project::new("");
    project
        .run(&["run", "--log-requests=missing/log", "hello"])
        .refused(2, &["cannot log requests to `missing/log`"]);
    let output = project
        .run(&["run", "--log-requests=/dev/full", "hello"])
        .succeeded();
    assert_has(output.stderr, "a request was not logged");
}

#[test]
fn a_logged_model_still_refuses_what_it_does_not_accept() {
    let project = Project::new("[model]\nprovider = 'script'\nscript = 'none.toml'\naccepts = []");
    project.write("none.toml", "[[rule]]\nmatch = 'hello'\ntext = 'Hello.'");
    project.write("a.pdf", "%PDF-1.4\n%%EOF\n");
    project
        .run(&["run", FLAG, "--attach=a.pdf", "hello"])
        .refused(2, &["the model takes no PDFs"]);
}
