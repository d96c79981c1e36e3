//! An agent inside the test's process, whose model makes whichever calls the test asks for.

use serde_json::{Value, json};
use toolcell::{
    Agent, AgentBuilder, Harness, Model, PluginSettings, Reply, ReplySink, Request, Role, Run,
    Session,
};

use super::guest;

/// The probe, granted all that it asks for.
pub fn probe() -> PluginSettings {
    PluginSettings::path(guest("probe"))
        .read("context:*")
        .read("runtime:*")
        .write("run:*")
        .write("session:*")
        .write("user:*")
        .write("app:*")
}

/// An agent in memory whose model makes the calls that [`calls`] asks of it.
pub fn obedient() -> AgentBuilder {
    Agent::builder("test").db(":memory:").custom_model(Obedient)
}

/// A harness whose plugin really reaches the network and the folders that it is granted.
pub async fn live_harness(plugin: PluginSettings) -> Harness {
    let agent = obedient().plugin("it", plugin);
    Harness::live(agent, "it").await.unwrap()
}

/// Runs one model message of these `[tool, args]` pairs.
pub async fn calls(session: &Session, calls: Value) -> Run {
    session.run(calls.to_string()).await.unwrap()
}

/// Runs the probe's `ops`, and returns their outcomes.
pub async fn ops(session: &Session, ops: Value) -> Value {
    let run = calls(session, json!([["ops", {"ops": ops}]])).await;
    run.calls[0].result().unwrap()
}

/// Each call's result, or `{"failed": KIND}` for a call that failed.
pub fn results(run: &Run) -> Value {
    run.calls
        .iter()
        .map(|call| match call.result() {
            Ok(result) => result,
            Err(error) => json!({"failed": error.kind}),
        })
        .collect()
}

/// A model that reads the user's message as a list of calls, makes them, and then says "done".
pub struct Obedient;

#[toolcell::async_trait]
impl Model for Obedient {
    fn name(&self) -> String {
        "obedient".into()
    }

    async fn reply(&self, request: &Request, _: ReplySink<'_>) -> toolcell::Result<Reply> {
        let last = request.messages.last().unwrap();
        if last.role != Role::User {
            return Ok(Reply::text("done"));
        }
        let calls: Vec<(String, Value)> = serde_json::from_str(&last.text).unwrap();
        let mut reply = Reply::default();
        for (tool, args) in calls {
            reply = reply.and_call(tool, args);
        }
        Ok(reply)
    }
}
