//! An HTTP client for the server under test.

use std::future::pending;
use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use crate::support::*;

/// A limit that only keeps a broken test from hanging.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Client {
    /// What comes before each route's path.
    pub url: String,
}

/// A response's status and its body. A body that is not JSON is held as a string.
#[derive(Debug, PartialEq)]
pub struct Received {
    pub status: u16,
    pub body: Value,
}

impl Client {
    /// Starts `toolcell serve`, which runs until the process is dropped.
    pub fn of_new_server(project: &Project, flags: &[&str]) -> (Process, Self) {
        let (process, url) = project.serve(flags);
        (process, Self { url })
    }

    /// Serves inside the test's process, until the test ends.
    pub async fn of_embedded_server(server: toolcell::Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(server.serve(listener, pending()));
        Self { url }
    }

    /// Opens a connection, and sends this text on it.
    pub fn connect(&self, text: &str) -> TcpStream {
        let address = self.url.strip_prefix("http://").unwrap();
        let mut connection = TcpStream::connect(address).unwrap();
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        connection.write_all(text.as_bytes()).unwrap();
        connection
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        http_client().request(method, format!("{}{path}", self.url))
    }

    pub async fn get(&self, path: &str) -> Received {
        send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Received {
        send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Received {
        send(self.request(Method::DELETE, path)).await
    }

    /// A request that sends a message to the session `s`.
    pub fn run_request(&self, message: &str) -> RequestBuilder {
        let request = self.request(Method::POST, "/v1/sessions/s/runs");
        request.json(&json!({"message": message}))
    }

    pub async fn say(&self, message: &str) -> Received {
        send(self.run_request(message)).await
    }

    /// Waits until the metrics have this line.
    pub async fn wait_for_metric(&self, line: &str) {
        eventually(async || {
            let metrics = text_of(self.request(Method::GET, "/metrics")).await;
            metrics.lines().any(|found| found == line)
        })
        .await;
    }

    /// Starts a streamed run, and reads its events up to the first with this name.
    pub async fn stream_until(&self, message: &str, event: &str) -> Response {
        let request = streamed(self.run_request(message));
        let mut response = request.send().await.unwrap();
        let mut seen = String::new();
        while !seen.contains(&format!("event: {event}\n")) {
            let chunk = response.chunk().await.unwrap().unwrap();
            seen += &String::from_utf8_lossy(&chunk);
        }
        response
    }
}

/// Waits for something that must happen.
pub async fn eventually(condition: impl AsyncFn() -> bool) {
    let waiting = async {
        while !condition().await {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, waiting).await.expect("it never happened");
}

pub fn streamed(request: RequestBuilder) -> RequestBuilder {
    request.header("accept", "text/event-stream")
}

pub async fn send(request: RequestBuilder) -> Received {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    let text = response.text().await.unwrap();
    let body = serde_json::from_str(&text).unwrap_or(text.into());
    Received { status, body }
}

/// Sends a request that must succeed, and leaves the body unread.
pub async fn accepted(request: RequestBuilder) -> Response {
    let response = request.send().await.unwrap();
    response.error_for_status().unwrap()
}

/// The body of the response, exactly as it was sent.
pub async fn text_of(request: RequestBuilder) -> String {
    let response = request.send().await.unwrap();
    response.text().await.unwrap()
}

pub async fn assert_refused(request: RequestBuilder, status: u16, kind: &str) {
    let received = send(request).await;
    assert_eq!(received.status, status, "{}", received.body);
    assert_eq!(received.body["error"]["kind"], kind, "{}", received.body);
}
