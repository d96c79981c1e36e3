//! A thousand sessions at once through `toolcell serve`, all adding to one `app` key.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use axum::routing::post;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::{Result, memory, plugin};

const SESSIONS: usize = 1000;
const MODEL_TIME: Duration = Duration::from_millis(200);

/// Calls `increment`, and then answers.
async fn model(axum::Json(request): axum::Json<Value>) -> String {
    tokio::time::sleep(MODEL_TIME).await;
    let call = json!({"id": "call", "function": {"name": "increment", "arguments": r#"{"key": "app:n"}"#}});
    let delta =
        if request["messages"][1].is_null() { json!({"tool_calls": [call]}) } else { json!({"content": "Done."}) };
    format!("data: {}\n\ndata: [DONE]\n\n", json!({"choices": [{"delta": delta, "finish_reason": "stop"}]}))
}

struct Served {
    process: Child,
    url: String,
}

impl Served {
    fn start(folder: &std::path::Path, max_requests: usize) -> Result<Self> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_toolcell"));
        command.args(["serve", "--listen", "127.0.0.1:0", "--max-requests", &max_requests.to_string()]);
        let mut process = command
            .current_dir(folder)
            .env_remove("OPENAI_API_KEY")
            .env_remove("TOOLCELL_TOKEN")
            .stderr(Stdio::piped())
            .spawn()?;
        let line =
            BufReader::new(process.stderr.as_mut().ok_or("no pipe")?).lines().next().ok_or("it said nothing")??;
        Ok(Self { url: line.strip_prefix("listening on ").ok_or(&*line)?.to_owned(), process })
    }

    /// The status, body and time of one run on each of many new sessions.
    async fn flood(&self, name: &str) -> Result<Vec<(u16, Value, Duration)>> {
        let client = &reqwest::Client::builder().no_proxy().build()?;
        let run = async |at| {
            let started = Instant::now();
            let response = client
                .post(format!("{}/v1/sessions/{name}{at}/runs", self.url))
                .json(&json!({"message": "Add one."}))
                .send()
                .await?;
            Ok((response.status().as_u16(), response.json().await?, started.elapsed()))
        };
        try_join_all((0..SESSIONS).map(run)).await
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub async fn run() -> Result {
    rlimit::increase_nofile_limit(4 * SESSIONS as u64)?;
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    let (address, folder) = (socket.local_addr()?, tempfile::tempdir()?);
    tokio::spawn(
        axum::serve(socket.listen(4096)?, axum::Router::new().route("/chat/completions", post(model))).into_future(),
    );
    let agent = format!(
        "name = 'bench'\nmodel = {{ provider = 'openai', name = 'm', base_url = 'http://{address}', retries = 0 }}\n[plugins.probe]\npath = {:?}\n\
         tools = ['increment']\nread = ['context:*', 'runtime:*']\nwrite = ['run:*', 'session:*', 'user:*', 'app:n']",
        plugin("tests/guests/probe")
    );
    std::fs::write(folder.path().join("agent.toml"), agent)?;

    let server = Served::start(folder.path(), 2048)?;
    let started = Instant::now();
    let runs = server.flood("a").await?;
    let (time, peak) = (started.elapsed(), memory(server.process.id(), "VmHWM")?);
    let errors =
        runs.iter().filter(|(_, run, _)| run["status"] != "completed" || run["calls"][0]["ok"] != true).count();
    let total: Value = reqwest::get(format!("{}/v1/sessions/a0/state/app:n", server.url)).await?.json().await?;
    println!(
        "\n| Sessions | Errors | Final count | Time | Peak memory |\n|---|---|---|---|---|\n| {SESSIONS} | {errors} | {total} | {time:.1?} | {peak:.0} MiB |"
    );
    assert_eq!((errors, total), (0, json!(SESSIONS)));
    drop(server);

    let runs = Served::start(folder.path(), 100)?.flood("b").await?;
    let times = |status| runs.iter().filter(move |run| run.0 == status).map(|run| run.2);
    let (refused, served) = (times(429).count(), times(200).count());
    let (slowest, fastest) = (times(429).max().unwrap_or_default(), times(200).min().unwrap_or_default());
    println!(
        "\nWith a limit of 100, {served} were served, the first in {fastest:.0?}, and {refused} got 429, the last in {slowest:.0?}."
    );
    assert!(refused > 0 && refused + served == SESSIONS);
    Ok(())
}
