//! The HTTP client that every wire format shares. It sends a request, and tries it again if the
//! fault may pass.

mod credentials;
mod fault;
mod keep_alive;
mod limits;
mod proxy;
mod response;
mod server_error;
mod span;
#[cfg(test)]
mod tests;
mod too_long;

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use serde_json::Value;
use url::Url;

use self::credentials::{CredentialSource, Credentials};
use self::fault::Fault;
use super::history;
use super::turn::Turn;
use super::wire::{Fields, WireFormat, WireRequest};
use crate::error::{Error, Result, excerpt, root_cause};
use crate::model::attachments::check_kind;
use crate::model::{
    AttachmentKind, Model, ModelSettings, Provider, Quirks, ReplySink, Request, RequestLog,
};
use crate::trace_context::current_traceparent;
use crate::types::{Attachment, Finish, Json, Reply, ToolSpec, sha256};

const DEFAULT_RETRIES: u32 = 2;
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A server that asks for a longer wait than this is not tried again.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// The options that a request for a summary leaves out. Providers refuse some of them where there
/// are no tools, and the others would shape the summary as if it were an answer, or pay to cache it.
const NOT_FOR_SUMMARIES: [&str; 6] = [
    "cache_control",
    "tools",
    "mcp_servers",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
];

/// The options of Responses and of Anthropic whose `format` does what `response_format` does.
const HOLDERS_OF_FORMAT: [&str; 2] = ["text", "output_config"];

const MAX_EXPLANATION_BYTES: usize = 1000;

/// The most of one reply's thinking that is shown and kept.
const MAX_THINKING_BYTES: usize = 4 << 20;

/// A model on a server that speaks the format `F`.
pub(super) struct Client<F> {
    /// The model's `provider/name`.
    name: String,
    provider: Provider,
    url: Url,
    http: reqwest::Client,
    credentials: CredentialSource,
    /// The fields that every request starts from: the model's name and the user's options.
    fields: Fields,
    quirks: Option<Quirks>,
    is_mistrals_api: bool,
    asks_for_caching: bool,
    retries: u32,
    idle_timeout: Duration,
    log: Option<RequestLog>,
    accepts: Option<Vec<AttachmentKind>>,
    latest_tools: Mutex<Option<ConvertedTools>>,
    format: PhantomData<fn() -> F>,
}

/// A list of tools with its form on the wire, kept because it rarely changes between requests.
struct ConvertedTools {
    specs: Arc<[ToolSpec]>,
    json: Json,
}

impl<F: WireFormat> Client<F> {
    pub fn new(settings: &ModelSettings, log: Option<RequestLog>) -> Result<Self> {
        let Some(name) = &settings.name else {
            let error = Error::config("the model has no `name`");
            return Err(error.help("add `name = \"...\"` to [model]"));
        };

        let mut url = F::VENDOR.base_url(settings)?;
        let path = F::path(url.path().trim_end_matches('/'));
        url.set_path(&path);

        let credentials = CredentialSource::new(&F::VENDOR, settings, &url)?;
        let idle_timeout = settings.idle_timeout.unwrap_or(DEFAULT_IDLE_TIMEOUT);
        let http = http_client(&url, idle_timeout)?;

        let mut fields = Fields::new();
        fields.insert("model".into(), Json::string(name));
        fields.insert("stream".into(), Json::from_value(&Value::Bool(true)));
        fields.extend(settings.options.clone());

        Ok(Self {
            name: format!("{}/{name}", settings.provider),
            provider: settings.provider,
            quirks: settings.quirks.or_else(|| Quirks::guess(&url, name)),
            // A model's name does not tell, since other servers host Mistral's models.
            is_mistrals_api: settings.quirks.or(Quirks::of_server(&url)) == Some(Quirks::Mistral),
            // Other servers may refuse the fields that ask for it.
            asks_for_caching: settings.cache.unwrap_or_else(|| F::VENDOR.owns(&url)),
            url,
            http,
            credentials,
            fields,
            retries: settings.retries.unwrap_or(DEFAULT_RETRIES),
            idle_timeout,
            log,
            accepts: settings.accepts.clone(),
            latest_tools: Mutex::new(None),
            format: PhantomData,
        })
    }

    fn write_request(&self, request: &Request) -> Result<WireRequest> {
        let mut written = WireRequest {
            fields: self.fields.clone(),
            headers: F::headers(),
            quirks: self.quirks,
            is_mistrals_api: self.is_mistrals_api,
            ..WireRequest::default()
        };
        if request.is_summary {
            drop_options_for_answers(&mut written);
        }
        // No later request begins as a summary's does, so caching it would only cost.
        if self.asks_for_caching && !request.is_summary {
            // A session's id is the application's own, and may name a person.
            written.cache_key = Some(sha256(request.session.as_bytes())[..32].to_owned());
        }
        if !request.tools.is_empty() {
            written.set("tools", self.tools_field(&request.tools));
        }
        let messages = history::for_model(&request.messages, &self.name);
        let turns = Turn::all(&messages, &self.name);
        F::add_conversation(&mut written, &request.instructions, &turns)?;
        Ok(written)
    }

    /// The provider's own tools, if the options name any, followed by the agent's.
    fn tools_field(&self, specs: &Arc<[ToolSpec]>) -> Json {
        let mut latest = self.latest_tools.lock();
        if let Some(converted) = latest.as_ref()
            && Arc::ptr_eq(&converted.specs, specs)
        {
            return converted.json.clone();
        }

        let mut tools: Vec<Value> = match self.fields.get("tools") {
            Some(from_options) => from_options.to().unwrap_or_default(),
            None => Vec::new(),
        };
        tools.extend(specs.iter().map(F::tool));
        let json = Json::from_value(&Value::Array(tools));
        *latest = Some(ConvertedTools {
            specs: specs.clone(),
            json: json.clone(),
        });
        json
    }

    /// Sends a request once, and reads the answer.
    async fn attempt(
        &self,
        request: &WireRequest,
        credentials: &Credentials,
        sink: ReplySink<'_>,
    ) -> Result<Reply, Fault> {
        let headers = all_headers(request, credentials);
        let post = self.http.post(self.url.clone()).headers(headers);
        let response = match post.json(&request.fields).send().await {
            Ok(response) => response,
            Err(error) => {
                let mut server = self.url.origin().ascii_serialization();
                if let Some(name) = proxy::variable_for(&self.url) {
                    server += &format!(", or the proxy in `{name}`");
                }
                let cause = root_cause(&error);
                return Err(Fault::transient(format!(
                    "cannot reach the model at {server}: {cause}"
                )));
            }
        };
        let request_id = server_error::request_id(response.headers());
        let thinking = Mutex::new(String::new());
        let show_text = |text: &str| sink.text(text);
        let show_thinking = |text: &str| {
            let mut kept = thinking.lock();
            if !text.is_empty() && kept.len() + text.len() <= MAX_THINKING_BYTES {
                kept.push_str(text);
                sink.thinking(text);
            }
        };
        let sink = ReplySink::new(&show_text).with_thinking(&show_thinking);
        let reading = response::read::<F::Reader>(response, &self.name, self.idle_timeout, sink);
        let mut reply = match reading.await {
            Ok(reply) => reply,
            Err(mut fault) => {
                fault.request_id = request_id.or(fault.request_id);
                return Err(fault);
            }
        };
        if let Some(native) = &mut reply.native {
            native.prefix.clone_from(&request.digest);
        }
        reply.thinking = std::mem::take(&mut thinking.lock());
        reply.finish_detail = finish_detail(&reply, request_id);
        Ok(reply)
    }
}

#[async_trait]
impl<F: WireFormat> Model for Client<F> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn ready(&self) -> Result<()> {
        self.credentials.check()
    }

    fn check_attachment(&self, attachment: &Attachment) -> Result<()> {
        check_kind(self.accepts.as_deref(), attachment)?;
        F::check_attachment(attachment)
    }

    async fn reply(&self, request: &Request, sink: ReplySink<'_>) -> Result<Reply> {
        let request = self.write_request(request)?;
        span::record_request(&self.url, &request);
        if let Some(log) = &self.log {
            log.append(&request.fields).await;
        }

        let has_shown_text = AtomicBool::new(false);
        let show = |text: &str| {
            if !text.is_empty() {
                has_shown_text.store(true, Ordering::Relaxed);
                sink.text(text);
            }
        };

        let show_thinking = |text: &str| sink.thinking(text);
        let watched = ReplySink::new(&show).with_thinking(&show_thinking);

        let mut retries = 0;
        loop {
            let credentials = self.credentials.current(self.idle_timeout).await?;
            let fault = match self.attempt(&request, &credentials, watched).await {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            let wait = fault.retry_after.unwrap_or_else(|| backoff(retries));
            let may_retry = fault.is_transient && retries < self.retries && wait <= MAX_WAIT;
            // Text that the user has seen cannot be taken back.
            if !may_retry || has_shown_text.load(Ordering::Relaxed) {
                let is_refusal = fault.is_refusal() && !has_shown_text.load(Ordering::Relaxed);
                return Err(fault
                    .into_error(&credentials, self.provider)
                    .with_refusal(is_refusal));
            }
            tracing::debug!("asking the model again in {wait:?}");
            tokio::time::sleep(wait).await;
            retries += 1;
        }
    }
}

/// Leaves only the options that suit a request for a summary.
fn drop_options_for_answers(request: &mut WireRequest) {
    for name in NOT_FOR_SUMMARIES {
        request.fields.remove(name);
    }
    for name in HOLDERS_OF_FORMAT {
        if let Value::Object(mut option) = request.field(name) {
            option.shift_remove("format");
            request.set(name, Json::from_value(&Value::Object(option)));
        }
    }
}

/// The user's headers, and those of the format's that they do not replace, with the trace's.
fn all_headers(request: &WireRequest, credentials: &Credentials) -> HeaderMap {
    let mut headers = credentials.headers.clone();
    for header in &request.headers {
        let value = match headers.get(header.name) {
            None => HeaderValue::from_static(header.value),
            // This one is a list, and the request needs the features of both.
            Some(theirs) if header.name == "anthropic-beta" => {
                let both = [theirs.as_bytes(), b",", header.value.as_bytes()].concat();
                HeaderValue::from_bytes(&both).unwrap_or_else(|_| theirs.clone())
            }
            Some(_) => continue,
        };
        headers.insert(header.name, value);
    }
    if let Some(parent) = current_traceparent()
        && let Ok(value) = HeaderValue::try_from(parent)
    {
        headers.entry("traceparent").or_insert(value);
    }
    headers
}

/// What to tell the user of an answer that was cut short or refused.
fn finish_detail(reply: &Reply, request_id: Option<String>) -> Option<String> {
    if !matches!(reply.finish, Finish::Cut | Finish::Refused) {
        return None;
    }
    let mut parts = Vec::new();
    if let Some(explanation) = &reply.finish_detail {
        parts.push(excerpt(explanation, MAX_EXPLANATION_BYTES));
    }
    if let Some(id) = request_id {
        parts.push(format!("(request {id})"));
    }
    if parts.is_empty() {
        None
    } else {
        Some(parts.join(" "))
    }
}

fn http_client(url: &Url, idle_timeout: Duration) -> Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder()
        // A redirect could carry the key to another host.
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(idle_timeout.min(MAX_CONNECT_TIMEOUT))
        .read_timeout(idle_timeout)
        .user_agent(concat!("toolcell/", env!("CARGO_PKG_VERSION")));
    if proxy::is_local(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // Reading the system's certificates would be most of the cost of a short process.
        builder = builder.tls_certs_only([]);
    }
    builder
        .build()
        .map_err(|error| Error::config(format!("cannot set up HTTPS: {}", root_cause(&error))))
}

/// The wait when the server names none. It doubles from half a second to eight, less a random
/// part, so that clients which failed together do not come back together.
fn backoff(retries_so_far: u32) -> Duration {
    let longest = Duration::from_millis(500 << retries_so_far.min(4));
    longest.mul_f64(rand::random_range(0.75..1.0))
}
