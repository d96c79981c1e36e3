//! Records what `toolcell serve` answers.

use std::collections::BTreeSet;

use regex::Regex;
use reqwest::RequestBuilder;

use super::{Fixture, Surface};
use crate::support::*;

/// Sends requests to a server of its own, and keeps the shape of the answers.
pub struct Recorder {
    url: String,
    pub surface: Surface,
    _process: Process,
    pub fixture: Fixture,
}

impl Recorder {
    pub fn start(mut fixture: Fixture, flags: &str) -> Self {
        fixture.project = fixture.project.with_env("TOOLCELL_TOKEN", "token");
        let (process, url) = fixture.project.serve(&flags.split(' ').collect::<Vec<_>>());
        Self {
            url,
            surface: Surface::default(),
            _process: process,
            fixture,
        }
    }

    /// A request such as `GET /healthz`, with no token.
    pub fn anonymous(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        client
            .build()
            .unwrap()
            .request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub fn request(&self, line: &str) -> RequestBuilder {
        self.anonymous(line).bearer_auth("token")
    }

    pub async fn record(&mut self, label: &str, line: &str, status: u16) -> Value {
        self.record_request(label, self.request(line), status).await
    }

    pub async fn record_with(
        &mut self,
        label: &str,
        line: &str,
        body: Value,
        status: u16,
    ) -> Value {
        let request = self.request(line).json(&body);
        self.record_request(label, request, status).await
    }

    pub async fn record_request(
        &mut self,
        label: &str,
        request: RequestBuilder,
        status: u16,
    ) -> Value {
        let answer = text(request, status).await.parse().unwrap();
        self.surface.shape(label, &answer);
        answer
    }

    /// Streams a run, and gives each event as `{NAME: DATA}`.
    pub async fn events(&self, line: &str, body: Value) -> Vec<Value> {
        let request = self.request(line).header("accept", "text/event-stream");
        let stream = text(request.json(&body), 200).await;
        let event = Regex::new("event: (.*)\ndata: (.*)").unwrap();
        event
            .captures_iter(&stream)
            .map(|found| json!({&found[1]: found[2].parse::<Value>().unwrap()}))
            .collect()
    }

    /// Keeps the shape of each kind of event of a run, and returns the run.
    pub async fn record_events(&mut self, label: &str, line: &str, body: Value) -> Value {
        let mut events = self.events(line, body).await;
        self.surface.shape(label, &json!(events));
        events.pop().unwrap()["done"].take()
    }
}

pub async fn text(request: RequestBuilder, status: u16) -> String {
    let response = request.send().await.unwrap();
    let answered = response.status();
    let text = response.text().await.unwrap();
    assert_eq!(answered, status, "{text}");
    text
}

/// Each method and path of an OpenAPI document.
pub fn operations(document: &Value) -> Value {
    let mut operations = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for method in ["get", "put", "post", "delete"] {
            if item.get(method).is_some() {
                operations.push(format!("{method} {path}"));
            }
        }
    }
    json!(operations)
}

/// Each metric's type, and the name and labels of each of its series.
pub fn series(metrics: &str) -> Value {
    let labels = Regex::new(r#"(\w+)="([^"]*)""#).unwrap();
    let mut found = BTreeSet::new();
    for line in metrics.lines() {
        if let Some(name_and_type) = line.strip_prefix("# TYPE ") {
            found.insert(name_and_type.to_owned());
        } else if !line.starts_with('#') {
            let name = line.split(['{', ' ']).next().unwrap();
            found.insert(name.to_owned());
            for label in labels.captures_iter(line) {
                // Buckets may be tuned. Every other value is one that a query may name.
                let value = if &label[1] == "le" { "" } else { &label[2] };
                found.insert(format!("{name} {}={value}", &label[1]));
            }
        }
    }
    json!(found)
}
