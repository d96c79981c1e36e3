//! Building an agent, from a file or in code, and changing it while it runs.

use std::time::Duration;

use toolcell::{
    Agent, AgentBuilder, AgentFile, ContextRule, ErrorKind, History, Input, KeyRule, Limits,
    ModelSettings, Plugin, PluginSettings, Progress, Provider, QueueModel, Reducer, Reply, Role,
    RunErrorKind, Status,
};

use super::{counter, in_memory, json_of, spawned};
use crate::compat::v0_1_0::{Fixture, RELEASE, plugin};
use crate::support::{Answer, Project, Server, assert_has, json};

fn tool_names(agent: &Agent) -> Vec<String> {
    agent.tools().into_iter().map(|tool| tool.name).collect()
}

#[tokio::test]
async fn the_builder() {
    spawned(async {
        let model = QueueModel::new();
        let history = History::all()
            .runs(0)
            .messages(9)
            .tool_calls(9)
            .result_bytes(999);
        let count = KeyRule::new()
            .initial(json!(10))
            .schema(json!({"type": "integer"}))
            .reducer(Reducer::Add);
        let agent = in_memory(&model)
            .instructions("Count from {count} for {context:tenant}.")
            .max_steps(3)
            .max_run_tokens(100_000)
            .run_timeout(Duration::from_secs(600))
            .max_cells(2)
            .output_schema(json!({"type": "integer"}))
            .output_retries(0)
            .history(history)
            .get_chat_history(true)
            .update_state("session:todo")
            .state("session:count", count)
            .context(
                "tenant",
                ContextRule::required().schema(json!({"type": "string"})),
            )
            .context("locale", ContextRule::optional())
            .plugin("counter", counter())
            .progress(Progress::default())
            .build()
            .await?;
        agent.check().await?;
        assert_eq!(agent.name(), "compat");
        let mut names = tool_names(&agent);
        names.sort();
        assert_eq!(names, ["count", "get_chat_history", "update_state"]);
        assert!(agent.new_session().run("no tenant").await.is_err());

        let session = agent.session("s").context(&json!({"tenant": "acme"}));
        model
            .push(Reply::call("count", json!({})))
            .push(Reply::text("21"));
        assert_eq!(session.run("count").await?.output.unwrap(), json!(21));
        assert_eq!(session.get::<i64>("count").await?, Some(21));

        model.push(Reply::text("not a number"));
        let error = session.run("again").await?.error.unwrap();
        assert_eq!(error.kind, RunErrorKind::Output);
        assert_has(&error, &error.message);

        let request = model.requests().pop().unwrap();
        assert_has(request.instructions, "Count from 21 for acme.");
        assert_eq!(request.tools.len(), 3);
        assert_eq!(request.messages.len(), 1);
        assert_eq!(request.messages[0].role, Role::User);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_provider() {
    spawned(async {
        let answer = json!({"choices": [{"delta": {"content": "hi"}, "finish_reason": "stop"}]});
        let server = Server::answering([Answer::new(500, ""), Answer::events(&[answer])]);
        // A test cannot safely set a variable, so the key is one that cargo sets.
        let settings = ModelSettings::new(Provider::OpenAi, "small")
            .base_url(&server.url)
            .api_key_env("CARGO_PKG_NAME")
            .option("temperature", json!(0.5))
            .retries(1)
            .idle_timeout(Duration::from_secs(120));
        let builder = Agent::builder("compat").db(":memory:").model(settings);
        let agent = builder.clone().choose_model("openai/large").build().await?;
        assert_eq!(agent.new_session().run("hello").await?.text(), "hi");
        assert_eq!(
            server.received()[1].headers["authorization"],
            "Bearer toolcell"
        );
        assert_eq!(server.bodies()[1]["model"], "large");
        assert_eq!(server.bodies()[1]["temperature"], 0.5);

        let builder = builder.plugin("counter", counter());
        let direct = builder.clone().without_model().build().await?;
        let refused = direct.new_session().run("hello").await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::Config);
        assert!(builder.build_without_tools().await?.tools().is_empty());
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_plugins_settings() {
    spawned(async {
        let fixture = Fixture::of(RELEASE);
        let origin = &fixture.server.url;
        let site = Server::answering([Answer::new(200, std::fs::read(plugin()).unwrap())]);
        let digest = Plugin::open(&site.url, &Progress::default()).await?.digest;
        let mut limits = Limits::default();
        limits.value = 10;
        let settings = PluginSettings::url(&site.url, &digest)
            .sha256(digest)
            .tools(["access", "send", "look", "fail"])
            .prefix("my_")
            .read("context:*")
            .read("runtime:*")
            .write("run:*")
            .write("session:*")
            .write("user:*")
            .write("app:*")
            .http(origin)
            .secret(origin, "x-key", "hush")
            .dir(fixture.project.path("data"), "/data", false)
            .config("colour", json!("red"))
            .env("REGION", "north")
            .limits(limits)
            .approve("fail");
        let builder = in_memory(&QueueModel::new()).plugin("main", settings);
        let session = builder.build().await?.new_session();

        let steps = json!([["get", "config:colour"], ["set", "app:a", "over ten bytes"]]);
        let run = session
            .run(Input::call("my_access", json_of(json!({"steps": steps}))))
            .await?;
        assert_eq!(run.calls[0].result(), Ok(json!(["red", "limit"])));

        let args = json_of(json!({"url": origin, "body": ""}));
        assert!(session.run(Input::call("my_send", args)).await?.calls[0].effect);
        assert_eq!(fixture.server.received()[0].headers["x-key"], "hush");

        let run = session
            .run(Input::call("my_look", json_of(json!({}))))
            .await?;
        let seen = run.calls[0].result().unwrap();
        assert_eq!(seen["region"], "north");
        assert_eq!(seen["note"], "a note");
        assert_eq!(seen["can_write"], false);

        let run = session
            .run(Input::call("my_fail", json_of(json!({}))))
            .await?;
        assert_eq!(run.status, Status::Waiting);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn files_and_reloading() {
    spawned(async {
        let project = Project::empty();
        let path = project.path("agent.toml");
        project.write("agent.toml", "name = 'compat'\n");
        let agent = Agent::from_file(&path).await?;
        assert!(!agent.reload().await?);

        agent.load_plugin("counter", counter()).await?;
        assert_eq!(tool_names(&agent), ["count"]);
        agent.unload_plugin("counter").await?;
        assert!(agent.tools().is_empty());

        let source = plugin().display().to_string();
        let opened = Plugin::open(&source, &Progress::default()).await?;
        let mut file = AgentFile::open(&path)?;
        assert_has(file.add("main", &source, &opened)?, &opened.digest);
        file.check().await?;
        file.save()?;
        assert!(agent.reload().await?);
        assert_eq!(agent.tools().len(), opened.tools.len());

        let (sender, mut reports) = tokio::sync::mpsc::unbounded_channel();
        let _watch = agent.watch(move |outcome| sender.send(outcome).unwrap());
        file.remove("main")?;
        file.save()?;
        let report = tokio::time::timeout(Duration::from_secs(120), reports.recv()).await;
        report.unwrap().unwrap()?;
        assert!(agent.tools().is_empty());
        assert_eq!(
            AgentBuilder::from_file(path).build().await?.name(),
            "compat"
        );
        Ok(())
    })
    .await;
}
