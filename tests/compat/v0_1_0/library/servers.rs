//! Serving an agent from a program.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;

use tokio::net::TcpListener;
use toolcell::{QueueModel, Server, serve_mcp_stdio};

use super::{in_memory, spawned};
use crate::compat::shared::mcp;
use crate::support::{Process, assert_has, json};

#[tokio::test]
async fn http() {
    spawned(async {
        let server = Server::new(in_memory(&QueueModel::new()).build().await?);
        let everywhere = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
        assert!(server.check(everywhere).is_err());
        let server = server
            .token("token")
            .allow_host("agents.test")
            .max_requests(4);
        server.check(everywhere)?;

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1/tools", listener.local_addr().unwrap());
        let (stop, stopped) = tokio::sync::oneshot::channel();
        let serving = tokio::spawn(server.serve(listener, async { stopped.await.unwrap() }));

        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let request = client
            .build()
            .unwrap()
            .get(url)
            .header("host", "agents.test");
        let response = request.bearer_auth("token").send().await.unwrap();
        assert_has(response.text().await.unwrap(), r#""agent":"compat""#);
        stop.send(()).unwrap();
        serving.await.unwrap()
    })
    .await;
}

/// The server takes over standard input and output, so the test runs itself again as a child.
#[tokio::test]
async fn mcp_on_standard_input_and_output() {
    const IS_CHILD: &str = "TOOLCELL_TEST_IS_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        let echo = toolcell::FnTool::new("echo", "Echo.", |args: serde_json::Value, _| async {
            Ok(args)
        });
        let builder = in_memory(&QueueModel::new()).tool(echo);
        spawned(serve_mcp_stdio(async {
            Ok(builder.build().await?.new_session())
        }))
        .await;
        return;
    }

    let (_, module) = module_path!().split_once("::").unwrap();
    let test = format!("{module}::mcp_on_standard_input_and_output");
    let mut command = Command::new(std::env::current_exe().unwrap());
    let mut child = Process::spawn(
        command
            .args(["--quiet", "--exact", &test])
            .env(IS_CHILD, "1"),
    );
    child.send(&mcp::initialize());
    // The test harness prints a few lines of its own first.
    while !child.receive().contains("serverInfo") {}
    child.send(mcp::INITIALIZED);
    let answer = child.ask(&mcp::call("echo", json!({"n": 1})));
    assert_has(answer, r#""structuredContent":{"n":1}"#);
    child.finish().succeeded();
}
