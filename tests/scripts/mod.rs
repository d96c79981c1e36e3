//! Scripts: the model writes Python that calls its tools, as one transaction.

mod budget;
mod crashes;
mod direct;
mod front_ends;
mod hooks;
mod language;
mod sealing;
mod transactions;
mod waiting;

use std::sync::LazyLock;

use toolcell::{
    Agent, AgentBuilder, Call, CodeSettings, Engine, Model, PluginSettings, Reply, ReplySink,
    Request, Role, Run, Session,
};

use crate::support::*;

/// Sharing an engine spares each test from loading the interpreter.
static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::new(16).unwrap());

/// The arguments of a native tool that takes any.
type Arguments = serde_json::Map<String, Value>;

/// A model that runs the user's message as a script, and then repeats what it was told.
struct Scripter;

#[toolcell::async_trait]
impl Model for Scripter {
    fn name(&self) -> String {
        "scripter".into()
    }

    async fn reply(&self, request: &Request, _: ReplySink<'_>) -> toolcell::Result<Reply> {
        let last = request.messages.last().unwrap();
        Ok(match last.role {
            Role::User => Reply::call("run_python", json!({"code": last.text})),
            _ => Reply::text(&last.text),
        })
    }
}

/// The same model, as a rule of the script model.
const SCRIPTER: &str = r#"
[[rule]]
match = '(?s)^(?<code>.*)'
steps = [[{ tool = "run_python", args = { code = "{code}" } }]]
text = "{result}"
"#;

fn cart() -> PluginSettings {
    PluginSettings::path(guest("cart")).write("session:cart")
}

/// An agent in memory that has scripts and the cart.
fn shop() -> AgentBuilder {
    Agent::builder("test")
        .db(":memory:")
        .engine(&ENGINE)
        .custom_model(Scripter)
        .code(CodeSettings::new())
        .plugin("cart", cart())
}

/// The tool `request`, which can reach the site.
fn requester(site: &Site) -> PluginSettings {
    PluginSettings::path(guest("world/rust"))
        .tools(["request"])
        .http(site.url())
}

/// Python that sends a POST of this name, with a tool like `request`.
fn post(tool: &str, site: &Site, name: &str) -> String {
    format!("{tool}(url='{}/{name}', method='POST')", site.url())
}

/// The shop as files. `toml` goes above its tables, and `cart` ends the cart's.
fn shop_project(toml: &str, cart: &str) -> Project {
    let cart = format!("[plugins.cart]\npath = '@cart@'\nwrite = ['session:cart']\n{cart}");
    let project = Project::new(&format!("{toml}\n{cart}"));
    project.write("model.toml", SCRIPTER);
    project.with_env("TOOLCELL_CACHE", compiler_cache().display())
}

async fn session_of(builder: AgentBuilder) -> Session {
    builder.build().await.unwrap().session("s")
}

async fn run(session: &Session, code: &str) -> Run {
    session.run(code).await.unwrap()
}

/// Runs a script that must succeed, and gives its last expression.
async fn value_of(session: &Session, code: &str) -> Value {
    run(session, code).await.calls[0].result().unwrap()["value"].take()
}

async fn cart_of(session: &Session) -> Value {
    session.get("cart").await.unwrap().unwrap_or(json!({}))
}

/// The tool of each of a script's calls, and what became of it.
fn fates(script: &Call) -> Vec<String> {
    let fate = |call: &Call| match &call.error {
        Some(error) => format!("{} {}", call.tool, error.kind),
        None if call.rolled_back => format!("{} rolled back", call.tool),
        None => format!("{} kept", call.tool),
    };
    script.calls.iter().map(fate).collect()
}
