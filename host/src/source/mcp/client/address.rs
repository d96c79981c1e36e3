//! How to reach a server, with every variable filled in.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use url::Url;

use super::secrets::Secrets;
use crate::document::{Variables, without_line_ending};
use crate::error::{Error, Result};
use crate::source::McpSettings;

/// It is long enough for `npx` or `uvx` to download a server.
const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(60);

/// The protocol sets these itself.
const RESERVED_HEADERS: [&str; 6] = [
    "accept",
    "content-length",
    "content-type",
    "last-event-id",
    "mcp-protocol-version",
    "mcp-session-id",
];

/// A reload keeps a server running if this is the same as before.
pub(super) struct Address {
    pub place: Place,
    pub start_timeout: Duration,
    pub max_message_bytes: usize,
    /// A new pin is most likely for a new version, which only a new process would run.
    pub pin: Option<String>,
    /// The values of its `env` and `headers`, and those that variables gave to its `command` or `url`.
    pub secrets: Secrets,
}

/// `secrets` is not compared. Its values are in `place` too, and it depends on which files exist.
impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
            && self.start_timeout == other.start_timeout
            && self.max_message_bytes == other.max_message_bytes
            && self.pin == other.pin
    }
}

#[derive(PartialEq)]
pub(super) enum Place {
    Command(CommandLine),
    Remote(Remote),
}

#[derive(PartialEq)]
pub(super) struct CommandLine {
    pub program: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// It is absolute, so that a restart does not depend on the host's folder at that time.
    pub folder: PathBuf,
}

#[derive(PartialEq)]
pub(super) struct Remote {
    pub url: Url,
    pub headers: HashMap<HeaderName, HeaderValue>,
}

impl Address {
    pub fn new(settings: &McpSettings, variables: &Variables) -> Result<Self> {
        let mut secrets = Secrets::default();
        let place = match &settings.url {
            Some(url) => Place::Remote(Remote::new(
                url,
                &settings.headers,
                variables,
                &mut secrets,
            )?),
            None => Place::Command(CommandLine::new(settings, variables, &mut secrets)?),
        };
        let pin = settings.sha256.as_deref().map(parse_pin).transpose()?;
        Ok(Self {
            place,
            start_timeout: settings.start_timeout.unwrap_or(DEFAULT_START_TIMEOUT),
            // A limit of nothing refuses every message either way, and rmcp does not allow it.
            max_message_bytes: settings.limits.http_body.max(1),
            pin,
            secrets,
        })
    }
}

impl CommandLine {
    fn new(settings: &McpSettings, variables: &Variables, secrets: &mut Secrets) -> Result<Self> {
        let mut words = Vec::new();
        for word in settings.command.iter().flatten() {
            let word = expand(word, variables, without_line_ending, secrets);
            words.push(word.map_err(|error| error.under(&["command"]))?);
        }
        let mut env = BTreeMap::new();
        for (name, value) in &settings.env {
            let value = expand(value, variables, without_line_ending, secrets)
                .map_err(|error| error.under(&["env", name]))?;
            secrets.add(&value);
            env.insert(name.clone(), value);
        }
        let folder = std::path::absolute(settings.folder.join("."))
            .map_err(|error| Error::file("find", &settings.folder, error))?;
        let mut words = words.into_iter();
        Ok(Self {
            program: words.next().unwrap_or_default(),
            args: words.collect(),
            env,
            folder,
        })
    }
}

impl Remote {
    fn new(
        url: &str,
        headers: &BTreeMap<String, String>,
        variables: &Variables,
        secrets: &mut Secrets,
    ) -> Result<Self> {
        let url = expand(url, variables, str::trim, secrets)
            .and_then(|url| parse_url(&url))
            .map_err(|error| error.under(&["url"]))?;
        let mut parsed_headers = HashMap::new();
        for (name, value) in headers {
            let blame = |error: Error| error.under(&["headers", name]);
            let value = expand(value, variables, str::trim, secrets).map_err(blame)?;
            // In `Bearer TOKEN`, only the token is secret.
            secrets.add(value.split_once(' ').map_or(&value, |(_, token)| token));
            let (name, value) = parse_header(name, &value).map_err(blame)?;
            parsed_headers.insert(name, value);
        }
        Ok(Self {
            url,
            headers: parsed_headers,
        })
    }
}

/// Fills in the variables of a setting, each as `trim` leaves it, and adds their values to `secrets`.
fn expand(
    text: &str,
    variables: &Variables,
    trim: fn(&str) -> &str,
    secrets: &mut Secrets,
) -> Result<String> {
    if text.contains("{secret:") {
        let message = "all runs share an MCP server, so it cannot be given one run's secret";
        return Err(Error::config(message).help("take the value from a variable, as `${NAME}`"));
    }
    variables.expand_with(text, |value| {
        secrets.add(value);
        trim(value)
    })
}

/// The error does not quote the URL, which may hold a key.
fn parse_url(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Error::config("`url` is not an `https://` or `http://` URL")
            .help("for a program, use `command`")),
    }
}

fn parse_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let Ok(header) = name.parse::<HeaderName>() else {
        let message = format!("{name:?} is not the name of a header");
        return Err(Error::config(message));
    };
    if RESERVED_HEADERS.contains(&header.as_str()) {
        let message = format!("the header `{name}` is set by the protocol");
        return Err(Error::config(message).help("leave it out"));
    }
    let Ok(mut value) = value.parse::<HeaderValue>() else {
        let message = format!("the value of `{name}` holds a character that a header cannot");
        return Err(Error::config(message));
    };
    value.set_sensitive(true);
    Ok((header, value))
}

fn parse_pin(pin: &str) -> Result<String> {
    crate::source::plugin::parse_pin(pin)
        .map_err(|error| error.help("`toolcell add --mcp NAME` finds it and writes it"))
}
