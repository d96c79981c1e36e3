//! The settings that choose a built-in model: the `[model]` table of the agent file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde::{Deserialize, Serialize};

use super::key::{GivenKey, Secret, TokenSource};
use super::{AttachmentKind, Model, Quirks, RequestLog, providers};
use crate::document::{Variables, optional_duration};
use crate::error::{Error, Result};
use crate::types::{Json, display_as_json};

/// A wire format, or the scripted model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Provider {
    /// Chat Completions: OpenAI, and the many servers that are compatible with it.
    #[serde(rename = "openai")]
    OpenAi,
    /// OpenAI's Responses.
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    /// Anthropic's Messages.
    #[serde(rename = "anthropic")]
    Anthropic,
    /// Rules in a file, for tests and demos.
    #[serde(rename = "script")]
    Script,
}

display_as_json!(Provider);

impl Provider {
    const ALL: [Self; 4] = [
        Self::OpenAi,
        Self::OpenAiResponses,
        Self::Anthropic,
        Self::Script,
    ];

    fn is_openai(self) -> bool {
        matches!(self, Self::OpenAi | Self::OpenAiResponses)
    }
}

/// Which model to use and how to reach it: the `[model]` table of the agent file.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub(super) provider: Provider,
    pub(super) name: Option<String>,
    pub(super) base_url: Option<String>,
    pub(super) api_key_env: Option<String>,
    #[serde(skip)]
    pub(super) api_key: Option<GivenKey>,
    #[serde(default)]
    pub(super) headers: BTreeMap<String, Secret>,
    #[serde(default)]
    pub(super) options: BTreeMap<String, Json>,
    pub(super) cache: Option<bool>,
    pub(super) quirks: Option<Quirks>,
    pub(super) retries: Option<u32>,
    #[serde(default, deserialize_with = "optional_duration")]
    pub(super) idle_timeout: Option<Duration>,
    pub(super) accepts: Option<Vec<AttachmentKind>>,
    pub(crate) script: Option<PathBuf>,
    /// Where `base_url`, the headers and the key find their variables.
    #[serde(skip)]
    pub(crate) variables: Variables,
}

impl ModelSettings {
    /// A provider's model. For [`Provider::Script`], `name` is the script's path.
    pub fn new(provider: Provider, name: impl Into<String>) -> Self {
        let name = name.into();
        let script = match provider {
            Provider::Script => Some(PathBuf::from(&name)),
            _ => None,
        };
        Self {
            provider,
            name: Some(name),
            base_url: None,
            api_key_env: None,
            api_key: None,
            headers: BTreeMap::new(),
            options: BTreeMap::new(),
            cache: None,
            quirks: None,
            retries: None,
            idle_timeout: None,
            accepts: None,
            script,
            variables: Variables::default(),
        }
    }

    /// Sets where the server is. The default is `OPENAI_BASE_URL` or `ANTHROPIC_BASE_URL`, or else
    /// the provider's own server.
    #[must_use]
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Names the environment variable that holds the key. The default is `OPENAI_API_KEY` or
    /// `ANTHROPIC_API_KEY`.
    #[must_use]
    pub fn api_key_env(mut self, variable: impl Into<String>) -> Self {
        self.api_key_env = Some(variable.into());
        self.api_key = None;
        self
    }

    /// Gives the key itself, in place of the environment's.
    #[must_use]
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.api_key = Some(GivenKey::Value(Secret(key.into())));
        self
    }

    /// Gives a function that supplies a token which expires, in place of the environment's key.
    ///
    /// It is called before each attempt at a request, so it should keep its token until that is
    /// due. The token is sent as `Authorization: Bearer`. An error fails the run, and so does
    /// taking longer than [`idle_timeout`](Self::idle_timeout).
    ///
    /// ```
    /// use toolcell::{ModelSettings, Provider};
    ///
    /// let model = ModelSettings::new(Provider::Anthropic, "claude-sonnet-5-6")
    ///     .api_key_with(|| async { Ok(tokio::fs::read_to_string("/run/secrets/token").await?) });
    /// ```
    #[must_use]
    pub fn api_key_with<F>(mut self, token: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, Box<dyn std::error::Error + Send + Sync>>>
            + Send
            + 'static,
    {
        let source = TokenSource(Arc::new(move || token().boxed()));
        self.api_key = Some(GivenKey::Token(source));
        self
    }

    /// Adds a header to send with each request. Each `${VAR}` in its value is replaced.
    ///
    /// `authorization`, `api-key` or `x-api-key` takes the place of the usual variable's key.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), Secret(value.into()));
        self
    }

    /// Adds a field to send with each request as it is, such as `temperature`.
    #[must_use]
    pub fn option(mut self, name: impl Into<String>, value: serde_json::Value) -> Self {
        self.options.insert(name.into(), Json::from_value(&value));
        self
    }

    /// Sets whether requests ask for their prompt to be cached: with marks for Anthropic, and with a
    /// key for OpenAI. By default they do only on the provider's own server.
    #[must_use]
    pub fn cache(mut self, cache: bool) -> Self {
        self.cache = Some(cache);
        self
    }

    /// Says whose rules a Chat Completions server has. By default they are guessed from its address
    /// and the model's name.
    #[must_use]
    pub fn quirks(mut self, quirks: Quirks) -> Self {
        self.quirks = Some(quirks);
        self
    }

    /// Sets how many times a request that may succeed later is tried again. The default is 2.
    #[must_use]
    pub fn retries(mut self, retries: u32) -> Self {
        self.retries = Some(retries);
        self
    }

    /// Sets how long the server may be silent. The default is 5 minutes.
    #[must_use]
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = Some(timeout);
        self
    }

    /// Sets the kinds of attachment that the model takes. The default is all of them, and a model
    /// that takes only text has none.
    #[must_use]
    pub fn accepts(mut self, kinds: impl IntoIterator<Item = AttachmentKind>) -> Self {
        self.accepts = Some(kinds.into_iter().collect());
        self
    }

    /// The settings for `choice`, which is written `provider/name`. They keep from `current` only
    /// what is meant for the same server.
    pub(crate) fn choose(current: Option<&Self>, choice: &str) -> Result<Self> {
        let chosen = Self::parse_choice(choice)?;
        let Some(current) = current else {
            return Ok(chosen);
        };
        if current.provider == chosen.provider {
            return Ok(Self {
                name: chosen.name,
                script: chosen.script,
                ..current.clone()
            });
        }
        // OpenAI's two formats share a server and a key, but their options differ.
        if current.provider.is_openai() && chosen.provider.is_openai() {
            return Ok(Self {
                provider: chosen.provider,
                name: chosen.name,
                options: chosen.options,
                ..current.clone()
            });
        }
        Ok(chosen)
    }

    /// The default settings for the model `provider/name`.
    fn parse_choice(choice: &str) -> Result<Self> {
        let (prefix, name) = choice.split_once('/').unwrap_or_default();
        if name.is_empty() {
            let help =
                "write PROVIDER/NAME, as in `anthropic/claude-sonnet-5-6` or `script/model.toml`";
            return Err(Error::config(format!("`{choice}` is not a model")).help(help));
        }
        for provider in Provider::ALL {
            if provider.to_string() == prefix {
                return Ok(Self::new(provider, name));
            }
        }
        let known = Provider::ALL.map(|provider| provider.to_string());
        let error = Error::config(format!("`{choice}` does not start with a provider"));
        Err(error.suggest(choice, known.iter().map(String::as_str)))
    }

    /// Whether the model follows a script, and so needs no key or server.
    pub(crate) fn is_script(&self) -> bool {
        self.provider == Provider::Script
    }

    /// Makes the script's path relative to `folder`, which holds the agent file.
    pub(crate) fn rebase(&mut self, folder: &Path) {
        if let Some(script) = &mut self.script {
            *script = folder.join(&script);
        }
    }

    /// Makes the model that these settings describe, so that a model of your own can wrap it: to
    /// count its tokens, to cache its replies, or to fall back to another.
    ///
    /// This sends nothing. It fails if the settings or the script are unusable, while a missing
    /// key is reported by [`Model::ready`].
    ///
    /// A provider's reasoning travels inside its [`Reply`](crate::Reply) and in the messages of
    /// later requests. A wrapper keeps it by passing on those values or their clones, whatever the
    /// wrapper's own [`name`](Model::name) is.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use toolcell::{Agent, Model, ModelSettings, Provider, Reply, ReplySink, Request, Result};
    ///
    /// struct Logged(Arc<dyn Model>);
    ///
    /// #[toolcell::async_trait]
    /// impl Model for Logged {
    ///     fn name(&self) -> String {
    ///         self.0.name()
    ///     }
    ///
    ///     fn ready(&self) -> Result<()> {
    ///         self.0.ready()
    ///     }
    ///
    ///     fn check_attachment(&self, attachment: &toolcell::Attachment) -> Result<()> {
    ///         self.0.check_attachment(attachment)
    ///     }
    ///
    ///     async fn reply(&self, request: &Request, sink: ReplySink<'_>) -> Result<Reply> {
    ///         let reply = self.0.reply(request, sink).await?;
    ///         println!("{} wrote {} tokens", self.name(), reply.usage.output_tokens);
    ///         Ok(reply)
    ///     }
    /// }
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let folder = tempfile::tempdir()?;
    /// let script = folder.path().join("model.toml");
    /// std::fs::write(&script, "rule = [{ match = 'hello', text = 'Hello!' }]")?;
    ///
    /// let settings = ModelSettings::new(Provider::Script, script.to_string_lossy());
    /// let model = Logged(settings.connect()?);
    /// let agent = Agent::builder("greeter").db(":memory:").custom_model(model).build().await?;
    /// assert_eq!(agent.session("s1").run("hello").await?.text(), "Hello!");
    /// # Ok(())
    /// # }
    /// ```
    pub fn connect(&self) -> Result<Arc<dyn Model>> {
        self.connect_with_log(None)
    }

    /// As [`Self::connect`], for a model that writes its requests to `log`.
    pub(crate) fn connect_with_log(&self, log: Option<RequestLog>) -> Result<Arc<dyn Model>> {
        providers::connect(self, log)
    }

    /// The base URL that [`Self::connect`] would send to now, in a form that can be stored and
    /// compared. It is normalised, and has no user info, query, fragment or trailing slash.
    ///
    /// This is `None` for the script provider, and for a URL that `connect` would refuse.
    pub(crate) fn server(&self) -> Option<String> {
        let url = providers::base_url(self)?;
        let origin = url.origin().ascii_serialization();
        let path = url.path().trim_end_matches('/');
        Some(format!("{origin}{path}"))
    }
}
