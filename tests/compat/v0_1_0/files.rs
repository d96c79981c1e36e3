//! The files in `files/` have every key. An unknown key is an error, so each that loads is still there.

use super::{Fixture, RELEASE, plugin};
use crate::compat::shared::Surface;
use crate::support::*;

#[test]
fn the_agent_file_and_its_script() {
    let fixture = Fixture::of(RELEASE);
    let say = |message: &str| {
        let line = format!("run --json --session s --context tenant=acme {message}");
        fixture.run(&line).json()
    };
    assert_eq!(say("count-2")["output"], "2. The count is 2 for acme.");
    assert_eq!(say("tenant")["output"], "acme");

    let sent = say("send");
    assert_eq!(sent["output"], "north");
    assert_eq!(sent["calls"][1]["result"]["note"], "a note");
    assert_eq!(sent["calls"][1]["result"]["can_write"], true);
    assert_eq!(fixture.server.received()[0].headers["x-key"], "hush");

    let builtins = say("builtins");
    assert_eq!(builtins["calls"][0]["result"], json!({"name": "Ada"}));
    assert_eq!(builtins["calls"][1]["ok"], true);
    assert_eq!(say("guarded")["status"], "waiting");
    assert_eq!(say("forever")["error"]["kind"], "max-steps");
    assert!(fixture.project.path("state.db").exists());
}

#[test]
fn a_model_and_a_plugin_on_servers() {
    let answer = json!({"choices": [{"delta": {"content": "7"}, "finish_reason": "stop"}]});
    let model = Server::answering([Answer::new(500, ""), Answer::events(&[answer])]);
    let site = Server::answering([Answer::new(200, std::fs::read(plugin()).unwrap())]);
    let project = Fixture::of(RELEASE)
        .project
        .with_env("MODEL_URL", &model.url);
    let inspected = project.json(&["inspect", &site.url]);
    let agent = project
        .read("remote.toml")
        .replace("@PLUGIN@", &site.url)
        .replace("@DIGEST@", inspected["digest"].as_str().unwrap());
    project.write("agent.toml", agent);

    assert_eq!(project.say("hello")["output"], 7);
    assert_eq!(model.received()[1].headers["authorization"], "Bearer hush");
    let request = &model.bodies()[1];
    assert_eq!(request["model"], "small");
    assert_eq!(request["temperature"], 0.5);
    assert_eq!(request["tools"][0]["function"]["name"], "fail");
}

#[test]
fn hooks_and_their_events() {
    let fixture = Fixture::of(RELEASE);
    let run = fixture.run("-a hooks.toml run --json go").succeeded();
    assert_eq!(run.json()["output"], 1);

    let mut surface = Surface::default();
    for (position, event) in fixture.server.bodies().iter().enumerate() {
        surface.shape(&format!("event {position}"), event);
    }
    surface.assert_keeps("v0_1_0/surface/hooks.txt");
}

#[test]
fn the_test_files() {
    let report = Fixture::of(RELEASE).run("test --json").succeeded().json();
    assert_eq!(report["passed"], 4);
}
