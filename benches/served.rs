//! `toolcell serve` on an agent whose loopback model makes one call for each message.

use std::time::{Duration, Instant};

use axum::routing::post;

use crate::Result;
use crate::support::{Process, Project, Value, json};

/// An agent whose model takes `delay` over each request, and has a tool add 1 to `app:n`.
pub fn agent(delay: Duration) -> Result<Project> {
    let model = async move |axum::Json(request): axum::Json<Value>| {
        tokio::time::sleep(delay).await;
        let function = json!({"name": "increment", "arguments": r#"{"key": "app:n"}"#});
        let call = json!({"id": "call", "function": function});
        let is_asked = request["messages"]
            .as_array()
            .and_then(|all| all.last())
            .is_some_and(|last| last["role"] == "user");
        let delta = if is_asked {
            json!({"tool_calls": [call]})
        } else {
            json!({"content": "Done."})
        };
        format!(
            "data: {}\n\ndata: [DONE]\n\n",
            json!({"choices": [{"delta": delta, "finish_reason": "stop"}]})
        )
    };
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    let address = socket.local_addr()?;
    tokio::spawn(
        axum::serve(
            socket.listen(4096)?,
            axum::Router::new().route("/chat/completions", post(model)),
        )
        .into_future(),
    );
    Ok(Project::probe(&format!(
        "[history]\nruns = 3\n[model]\nprovider = 'openai'\nname = 'm'\nbase_url = 'http://{address}'\nretries = 0"
    )))
}

pub struct Served {
    pub process: Process,
    url: String,
    client: reqwest::Client,
}

impl Served {
    pub fn start(agent: &Project, max_requests: usize) -> Result<Self> {
        let (process, url) = agent.serve(&["--max-requests", &max_requests.to_string()]);
        Ok(Self {
            process,
            url,
            client: reqwest::Client::builder().no_proxy().build()?,
        })
    }

    /// The status, body and time of one turn.
    pub async fn turn(&self, session: &str) -> Result<(u16, Value, Duration)> {
        let started = Instant::now();
        let request = self
            .client
            .post(format!("{}/v1/sessions/{session}/runs", self.url));
        let response = request.json(&json!({"message": "Add one."})).send().await?;
        Ok((
            response.status().as_u16(),
            response.json().await?,
            started.elapsed(),
        ))
    }
}
