//! JavaScript's `fetch` can make as many requests as the manual says.

use std::path::PathBuf;

use toolcell::{Limits, PluginSettings};

use crate::support::*;

async fn makes_a_thousand_requests(plugin: PathBuf) {
    let site = Server::new(|request| {
        Answer::new(201, format!("got {}", request.body)).header("x-reply", "yes")
    });
    let mut limits = Limits::default();
    limits.timeout = std::time::Duration::from_secs(300);
    let plugin = PluginSettings::path(plugin)
        .tools(["repeat"])
        .http(&site.url)
        .limits(limits);
    let mut cell = live_harness(plugin).await;
    let url = format!("{}/a", site.url);

    let call = cell
        .call("repeat", json!({"url": url, "times": 1000}))
        .await;
    let last = json!({"url": url, "status": 201, "reply": "yes", "body": "got 1000"});
    assert_eq!(call.result().unwrap(), last);
    assert_eq!(site.received().len(), 1000);
    assert_eq!(site.received().pop().unwrap().headers["x-mine"], "1");

    let call = cell
        .call("repeat", json!({"url": url, "times": 1001}))
        .await;
    assert_has(call.error.unwrap(), "at most 1000 requests");
}

#[tokio::test]
async fn a_built_plugin_makes_a_thousand_requests() {
    makes_a_thousand_requests(guest("world/typescript")).await;
}

#[tokio::test]
async fn a_source_plugin_makes_a_thousand_requests() {
    makes_a_thousand_requests(root().join("tests/guests/world/typescript/tools.ts")).await;
}
