//! What each server is sent when a session's model changes, or a waiting run's.

use super::*;

#[test]
fn a_session_changes_provider_and_each_gets_only_its_own_key_and_reasoning() {
    let anthropic = Server::answering([
        thinking_then_call(),
        Answer::new(200, recording("ant-final-stream.sse")),
    ]);
    let openai = Server::answering([says("Still empty.")]);
    let toml = format!(
        "instructions = 'Be brief.'\n[plugins.cart]\npath = '@cart@'\nwrite = ['session:cart']\n[model]\nprovider = 'anthropic'\nname = 'a'\nbase_url = '{}'\napi_key_env = 'MINE'\noptions = {{ top_k = 1 }}",
        anthropic.url
    );
    let project = Project::new(&toml)
        .with_env("MINE", "key-a")
        .with_env("OPENAI_BASE_URL", &openai.url);
    project.say("first");
    assert_eq!(
        project.json(&[
            "run",
            "--session",
            "s",
            "--model",
            "openai/vendor/b",
            "second"
        ])["output"],
        "Still empty."
    );
    assert_eq!(
        (
            &*anthropic.received()[0].headers["x-api-key"],
            &anthropic.bodies()[0]["system"]
        ),
        ("key-a", &json!("Be brief."))
    );
    let (request, body) = (&openai.received()[0], &openai.bodies()[0]);
    assert_eq!(
        body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|message| &message["role"])
            .collect::<Vec<_>>(),
        ["system", "user", "assistant", "tool", "assistant", "user"]
    );
    assert_eq!(
        (
            &body["model"],
            &body["top_k"],
            request.headers.get("authorization")
        ),
        (&json!("vendor/b"), &json!(null), None)
    );
    assert!(!request.body.contains("Hmm."));
}

/// An answer that adds two apples to the cart.
fn adds_apples(provider: Provider) -> Answer {
    let name = match provider {
        Provider::Anthropic => "ant-call-stream.sse",
        Provider::OpenAiResponses => "responses-call-stream.sse",
        _ => "oai-call-stream.sse",
    };
    Answer::new(200, recording(name))
}

/// A project in which `default_server` stands in for every provider's own server.
fn with_default_server(default_server: &Server) -> Project {
    Project::new("")
        .with_env("OPENAI_BASE_URL", &default_server.url)
        .with_env("OPENAI_API_KEY", "key")
        .with_env("ANTHROPIC_BASE_URL", &default_server.url)
        .with_env("ANTHROPIC_API_KEY", "key")
}

/// A cart that asks before it adds. Unless a `[model]` follows, the agent has the script model.
const CAUTIOUS_CART: &str = "[plugins.cart]
    path = '@cart@'
    write = ['session:cart']
    approve = ['add_item']
";

fn cautious_cart_on(provider: Provider, server: &Server) -> String {
    format!(
        "{CAUTIOUS_CART}[model]\nprovider = '{provider}'\nname = 'smol'\nbase_url = '{}'",
        server.url
    )
}

#[test]
fn a_run_begun_on_a_private_server_is_never_resumed_on_the_default_one() {
    for provider in WIRE_FORMATS {
        let other_provider = match provider {
            Provider::Anthropic => Provider::OpenAi,
            _ => Provider::Anthropic,
        };
        let private = Server::answering([adds_apples(provider), concludes(provider)]);
        let other = Server::answering([concludes(other_provider)]);
        let default_server = Server::answering([concludes(provider)]);
        let project = with_default_server(&default_server);
        project.set_agent(&cautious_cart_on(provider, &private));
        let waiting = project.say("Add 2 apples to my cart.");
        let id = pending_id(&waiting);
        let before = project.json(&["session", "export", "s"]);

        for changed in [&cautious_cart_on(other_provider, &other), CAUTIOUS_CART] {
            project.set_agent(changed);
            for decision in ["--approve", "--reject"] {
                let resumed = project.run(&["resume", "--session", "s", decision, &id]);
                assert_eq!(default_server.connections(), 0, "{provider} was reached");
                resumed.refused(2, &["cannot use the model that the run began with"]);
            }
        }
        assert_eq!(other.connections(), 0);
        assert_eq!(project.json(&["session", "export", "s"]), before);

        project.set_agent(&cautious_cart_on(provider, &private));
        project
            .run(&["resume", "--session", "s", "--approve", &id])
            .succeeded();
        assert_eq!(project.get("cart"), json!({"apples": 2}));
        assert_eq!(private.received().len(), 2);
        assert_eq!(default_server.connections(), 0);
    }
}

#[test]
fn a_run_begun_with_a_chosen_model_is_resumed_on_its_default_server() {
    for provider in WIRE_FORMATS {
        let default_server = Server::answering([adds_apples(provider), concludes(provider)]);
        let project = with_default_server(&default_server);
        project.set_agent(CAUTIOUS_CART);
        let choice = format!("{provider}/smol");
        let waiting = project.json(&["run", "--session", "s", "--model", &choice, "Add apples."]);
        let id = pending_id(&waiting);
        project
            .run(&["resume", "--session", "s", "--approve", &id])
            .succeeded();
        assert_eq!(default_server.received().len(), 2, "{provider}");
    }
}
