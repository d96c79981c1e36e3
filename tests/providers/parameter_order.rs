//! Every kind of tool offers its parameters in the order in which they were declared.

use toolcell::{Agent, AgentBuilder, FnTool, PluginSettings, State};

use super::*;

/// Checks that, in every wire format, the model is offered these parameters in this order.
async fn assert_offered_in_order(agent: AgentBuilder, declared: &[&str]) {
    for provider in WIRE_FORMATS {
        let server = Server::answering([concludes(provider)]);
        let builder = agent.clone().db(":memory:").model(model(provider, &server));
        let session = builder.build().await.unwrap().session("s");
        let _ = session.run("go").await.unwrap();

        // The order is taken from the text, since parsing it might sort the names.
        let body = &server.received()[0].body;
        let mut offered = declared.to_vec();
        offered.sort_by_key(|name| body.find(&format!("\"{name}\":{{")).unwrap());
        assert_eq!(offered, declared, "{provider}");
    }
}

#[tokio::test]
async fn a_plugins_parameters_are_offered_in_their_declared_order() {
    for language in ["rust", "python", "typescript"] {
        let world = PluginSettings::path(guest(&format!("world/{language}"))).tools(["request"]);
        let agent = Agent::builder("test").plugin("world", world);
        assert_offered_in_order(agent, &["url", "method", "headers", "body"]).await;
    }
}

#[tokio::test]
async fn a_plain_components_fields_are_offered_in_their_declared_order() {
    let plain = PluginSettings::path(guest("plain")).tools(["echo"]);
    let agent = Agent::builder("test").plugin("plain", plain);
    assert_offered_in_order(agent, &["flag", "small", "big", "ratio", "letter"]).await;
}

#[tokio::test]
async fn a_native_tools_parameters_are_offered_in_their_declared_order() {
    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Request {
        url: String,
        method: String,
        headers: Vec<Header>,
        body: String,
    }

    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Header {
        title: String,
        contents: String,
    }

    let echo = FnTool::new("echo", "Repeat a request.", |request: Request, _: State| {
        std::future::ready(Ok(request))
    });
    let declared = ["url", "method", "headers", "title", "contents", "body"];
    assert_offered_in_order(Agent::builder("test").tool(echo), &declared).await;
}
