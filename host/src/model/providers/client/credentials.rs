//! The key and the user's own headers, by the settings and the variables that the vendor's SDK reads.

use std::cmp::Reverse;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::document::without_line_ending;
use crate::error::{Error, Result};
use crate::model::ModelSettings;
use crate::model::key::{GivenKey, TokenSource};
use crate::model::providers::vendor::{Vendor, trimmed, variable};

/// The headers in which providers take a key.
const KEY_HEADERS: [&str; 3] = ["authorization", "api-key", "x-api-key"];

/// A shorter secret is left in messages, since it could well be part of an ordinary word.
const MIN_REDACTED_BYTES: usize = 8;

/// Where a model's credentials come from.
pub(super) struct CredentialSource {
    /// A missing or malformed value is an error only once the model is used, so that an agent can
    /// be opened without its key.
    fixed: Result<Credentials>,
    token: Option<TokenSource>,
}

/// What one request is sent with.
#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub headers: HeaderMap,
    /// Where the key came from, as the help for a refused one names it.
    pub key_origin: String,
    secrets: Vec<String>,
}

impl CredentialSource {
    pub fn new(vendor: &Vendor, settings: &ModelSettings, url: &Url) -> Result<Self> {
        if let Some(name) = &settings.api_key_env
            && !is_variable_name(name)
        {
            let error = Error::config("`api_key_env` takes the name of a variable, not the key");
            return Err(error.under(&["api_key_env"]));
        }
        for name in settings.headers.keys() {
            header_name(name).map_err(|error| error.under(&["headers"]))?;
        }
        let token = match &settings.api_key {
            Some(GivenKey::Token(source)) => Some(source.clone()),
            _ => None,
        };
        Ok(Self {
            fixed: Credentials::read(vendor, settings, url),
            token,
        })
    }

    pub fn check(&self) -> Result<()> {
        match &self.fixed {
            Ok(_) => Ok(()),
            Err(error) => Err(error.clone()),
        }
    }

    /// The credentials to use now. A program's function has `limit` in which to give its token.
    pub async fn current(&self, limit: Duration) -> Result<Credentials> {
        let mut credentials = self.fixed.clone()?;
        let Some(TokenSource(ask)) = &self.token else {
            return Ok(credentials);
        };
        let failed = |why: String| Error::model(format!("cannot get the model's key: {why}"));
        let token = match tokio::time::timeout(limit, ask()).await {
            Ok(Ok(token)) => token,
            Ok(Err(error)) => return Err(failed(error.to_string())),
            Err(_) => return Err(failed(format!("the function took longer than {limit:?}"))),
        };
        credentials.set_key("authorization", &token, "what the function gave")?;
        Ok(credentials)
    }
}

impl Credentials {
    fn read(vendor: &Vendor, settings: &ModelSettings, url: &Url) -> Result<Self> {
        let has_key_header = settings.headers.keys().any(|name| is_key_header(name));
        let has_own_key =
            settings.api_key.is_some() || settings.api_key_env.is_some() || has_key_header;
        // The usual variables are meant for the account of the usual key.
        let is_third_party = has_own_key && settings.base_url.is_some() && !vendor.owns(url);

        let mut credentials = Self::default();
        if !is_third_party {
            credentials.add_usual_headers(vendor, settings)?;
        }
        match (&settings.api_key, &settings.api_key_env) {
            (Some(GivenKey::Value(key)), _) => {
                credentials.set_key(vendor.key_header, &key.0, "`api_key`")?
            }
            (Some(GivenKey::Token(_)), _) => {}
            (None, Some(name)) => credentials.set_key_from(vendor.key_header, name, settings)?,
            (None, None) if has_key_header => credentials.key_origin = "`headers`".to_owned(),
            (None, None) => credentials.add_usual_key(vendor, settings, url)?,
        }
        for (name, value) in &settings.headers {
            credentials
                .expand_secretly(&value.0, settings)
                .and_then(|value| credentials.set_header(name, &value))
                .map_err(|error| error.within(format_args!("the model's header `{name}`")))?;
        }
        credentials.note_query(url, settings);
        Ok(credentials)
    }

    fn add_usual_headers(&mut self, vendor: &Vendor, settings: &ModelSettings) -> Result<()> {
        for (header, name) in vendor.header_variables {
            if let Some(value) = look_up(name, settings) {
                self.set_header(header, &value)
                    .map_err(|error| error.within(format_args!("`{name}`")))?;
            }
        }
        let name = vendor.headers_variable;
        for line in look_up(name, settings).unwrap_or_default().lines() {
            if let Some((header, value)) = line.split_once(':') {
                self.set_header(header.trim(), value)
                    .map_err(|error| error.within(format_args!("`{name}`")))?;
            }
        }
        Ok(())
    }

    fn add_usual_key(
        &mut self,
        vendor: &Vendor,
        settings: &ModelSettings,
        url: &Url,
    ) -> Result<()> {
        let is_set = |name: &str| look_up(name, settings).is_some();
        if !is_set(vendor.key_variable) {
            if let Some(name) = vendor.token_variable
                && is_set(name)
            {
                return self.set_key_from("authorization", name, settings);
            }
            // A server of the user's own may need no key.
            if !vendor.owns(url) {
                self.key_origin = format!("`{}`", vendor.key_variable);
                return Ok(());
            }
        }
        self.set_key_from(vendor.key_header, vendor.key_variable, settings)
    }

    fn set_key_from(&mut self, header: &str, name: &str, settings: &ModelSettings) -> Result<()> {
        let origin = format!("`{name}`");
        let outcome = match look_up(name, settings) {
            Some(key) => self.set_key(header, &key, &origin),
            None => Err(unusable_key(&origin, "is not set")),
        };
        outcome.map_err(|error| error.help(settings.variables.how_to_set(name)))
    }

    fn set_key(&mut self, header: &str, key: &str, origin: &str) -> Result<()> {
        let key = key.trim();
        if key.is_empty() {
            return Err(unusable_key(origin, "is empty"));
        }
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(unusable_key(origin, "holds characters that no key has"));
        }
        origin.clone_into(&mut self.key_origin);
        if AUTHORIZATION == header {
            self.set_header(header, &format!("Bearer {key}"))
        } else {
            self.set_header(header, key)
        }
    }

    /// Notes the values in the URL's query, where some servers take their key. A server may quote
    /// one as it was sent, or decoded. What the agent file spells out is no secret.
    fn note_query(&mut self, url: &Url, settings: &ModelSettings) {
        let written = settings.base_url.as_deref().unwrap_or_default();
        for pair in url.query().unwrap_or_default().split('&') {
            let (_, value) = pair.split_once('=').unwrap_or_default();
            if !written.contains(value) {
                let decoded = url::form_urlencoded::parse(pair.as_bytes());
                self.secrets
                    .extend(decoded.map(|(_, value)| value.into_owned()));
                self.secrets.push(value.to_owned());
            }
        }
    }

    /// Fills in a setting's variables, and notes their values. Whatever was kept out of the file
    /// may be a secret.
    fn expand_secretly(&mut self, setting: &str, settings: &ModelSettings) -> Result<String> {
        settings.variables.expand_with(setting, |variable| {
            self.secrets.push(variable.trim().to_owned());
            without_line_ending(variable)
        })
    }

    fn set_header(&mut self, name: &str, value: &str) -> Result<()> {
        let Ok(mut header) = HeaderValue::from_str(value.trim()) else {
            return Err(Error::config(
                "the value holds characters that no header has",
            ));
        };
        header.set_sensitive(true);
        self.headers.insert(header_name(name)?, header);
        // The key may follow a scheme, such as `Bearer`.
        if is_key_header(name)
            && let Some(key) = value.split_whitespace().next_back()
        {
            self.secrets.push(key.to_owned());
        }
        Ok(())
    }

    /// Takes the secrets out of a server's message, which may quote them.
    pub fn redact(&self, message: &str) -> String {
        let mut message = message.to_owned();
        // The longest goes first, so that blanking one leaves no part of a longer one behind.
        let mut secrets: Vec<&String> = self.secrets.iter().collect();
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        for secret in secrets {
            if secret.len() >= MIN_REDACTED_BYTES {
                message = message.replace(secret, "[key]");
            }
        }
        message
    }
}

/// A variable from the environment, or else from those that the caller supplied.
fn look_up(name: &str, settings: &ModelSettings) -> Option<String> {
    variable(name).or_else(|| trimmed(settings.variables.supplied(name)?))
}

fn header_name(name: &str) -> Result<HeaderName> {
    let Ok(header) = HeaderName::try_from(name) else {
        return Err(Error::config(format!("{name:?} cannot be a header's name")));
    };
    if matches!(header.as_str(), "content-length" | "transfer-encoding") {
        return Err(Error::config(format!(
            "the header `{name}` follows from the body, and cannot be set"
        )));
    }
    Ok(header)
}

fn is_key_header(name: &str) -> bool {
    KEY_HEADERS
        .iter()
        .any(|header| header.eq_ignore_ascii_case(name))
}

fn is_variable_name(name: &str) -> bool {
    name.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn unusable_key(origin: &str, why: &str) -> Error {
    Error::config(format!("the model needs a key, and {origin} {why}"))
}
