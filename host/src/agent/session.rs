//! A handle on one conversation.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::attachments::NextAttachments;
use super::stored::check_size;
use super::{Agent, Input, StoredState};
use crate::config::History;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::transcript;
use crate::run::{OpenSession, RunStream};
use crate::sandbox::RunSecrets;
use crate::store::{Batch, Head, Lock, Owner};
use crate::trace_context::{self, TraceParent};
use crate::types::{Json, Key, Run, RunError, RunErrorKind, Scope, Transcript, Values, check_name};

/// The most context and state keys that a run may be given.
const MAX_GIVEN_KEYS: usize = 100_000;

/// The most that the names and values of those keys may hold together.
const MAX_GIVEN_BYTES: usize = 16 << 20;

/// One conversation, and the user, context and state that its next run is given.
///
/// Runs on one session take turns, in any number of processes.
#[derive(Clone)]
#[must_use]
pub struct Session {
    pub(super) agent: Agent,
    pub(super) id: String,
    pub(super) user: Option<String>,
    /// The context and state for its runs. A mistake in them is reported by the run.
    pub(super) given: Result<Values>,
    /// The size of the names and values in `given`.
    given_bytes: usize,
    /// A mistake in these, too, is reported by the run.
    pub(super) secrets: Result<RunSecrets>,
    pub(super) attachments: NextAttachments,
    pub(super) output_schema: Option<Json>,
    pub(super) idempotency_key: Option<String>,
    pub(super) trace_parent: Option<TraceParent>,
}

impl Session {
    pub(super) fn new(agent: Agent, id: String) -> Self {
        Self {
            agent,
            id,
            user: None,
            given: Ok(Values::new()),
            given_bytes: 0,
            secrets: Ok(RunSecrets::default()),
            attachments: NextAttachments::default(),
            output_schema: None,
            idempotency_key: None,
            trace_parent: None,
        }
    }

    /// The session's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The agent that the session belongs to.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Acts as this user. A session belongs to the user who began it.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.user = Some(user.into());
        self
    }

    /// Gives a run each field of a struct or map as a `context` key.
    pub fn context(self, context: &impl Serialize) -> Self {
        self.give(context_values(context))
    }

    /// Gives a run a `run` key, or a `session` key that lies over the stored one until the run ends or writes it.
    ///
    /// A run is refused if its context and state together pass 100,000 keys or 16 MiB.
    pub fn state(self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.give(state_value(key, value))
    }

    /// Gives a run the value for each `{secret:NAME}` in its plugins' secrets.
    ///
    /// Only the name is stored. To resume the run or to approve its call, give the secret again.
    pub fn secret(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        if let Ok(secrets) = &mut self.secrets
            && let Err(error) = secrets.insert(name.as_ref(), value.as_ref())
        {
            self.secrets = Err(error);
        }
        self
    }

    /// Makes sending the same message or direct call again with this key give the earlier run,
    /// resumed if it was interrupted.
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.idempotency_key = Some(key.into());
        self
    }

    /// Has its runs answer with JSON that fits this schema, in place of the agent's `output_schema`.
    pub fn output_schema(mut self, schema: Json) -> Self {
        self.output_schema = Some(schema);
        self
    }

    /// Makes a run's spans part of a trace that began in another process, given the values of its
    /// W3C headers. A malformed `traceparent` is ignored, and so is any without the `otel` feature.
    pub fn trace_parent(mut self, traceparent: &str, tracestate: Option<&str>) -> Self {
        self.trace_parent = Some(TraceParent {
            traceparent: traceparent.to_owned(),
            tracestate: tracestate.unwrap_or_default().to_owned(),
        });
        self
    }

    fn give(mut self, values: Result<Values>) -> Self {
        if let Err(error) = self.add_given(values) {
            self.given = Err(error);
        }
        self
    }

    /// This is called for each key in turn, so it must not look at those that came before.
    fn add_given(&mut self, values: Result<Values>) -> Result<()> {
        let Ok(given) = &mut self.given else {
            // The first mistake is the one that is reported.
            return Ok(());
        };
        for (key, value) in values? {
            check_size(&key, &value)?;
            let name_bytes = key.name().len();
            self.given_bytes += name_bytes + value.len();
            if let Some(replaced) = given.insert(key, value) {
                self.given_bytes -= name_bytes + replaced.len();
            }
            if given.len() > MAX_GIVEN_KEYS || self.given_bytes > MAX_GIVEN_BYTES {
                let message =
                    "the run's context and state are over the limit of 100,000 keys or 16 MiB";
                return Err(
                    Error::invalid(message).local_help("store the data with `state import`")
                );
            }
        }
        Ok(())
    }

    /// Runs until there is an answer, a failure, or a call that needs approval; [`Run::status`] says which.
    /// `Err` means that the run was refused or that the store failed. Dropping the future cancels the run.
    pub async fn run(&self, input: impl Into<Input>) -> Result<Run> {
        self.stream(input).finish().await
    }

    /// Runs with the schema of `T` as the output schema. Any end but a completed run is an error.
    pub async fn run_typed<T: DeserializeOwned + JsonSchema>(
        &self,
        message: impl Into<String>,
    ) -> Result<T> {
        let schema = Json::new(&schemars::schema_for!(T))?;
        let session = self.clone().output_schema(schema);
        let run = session.run(message.into()).await?;
        if let Some(error) = run.error {
            return Err(Error::new(ErrorKind::Run, error.message));
        }
        if let Some(call) = run.pending.first() {
            let message = format!("the run waits for approval of a call of `{}`", call.tool);
            let help = format!("continue it with `Input::approve({:?})`", call.id);
            return Err(Error::new(ErrorKind::Run, message).local_help(help));
        }
        let output = run.output.unwrap_or_else(Json::null);
        output.to().map_err(|error| {
            error
                .with_kind(ErrorKind::Run)
                .within("the output does not fit its type")
        })
    }

    /// As [`Session::run`], with each event as it happens. It must be called inside a Tokio runtime.
    pub fn stream(&self, input: impl Into<Input>) -> RunStream {
        RunStream::spawn(|events, cancel| {
            let run = self.clone().execute(input.into(), events, cancel);
            trace_context::under(self.trace_parent.as_ref(), run)
        })
    }

    /// Continues a run that was interrupted. A call that had begun an outside effect is not run again.
    pub async fn resume(&self) -> Result<Run> {
        self.run(Input::Resume).await
    }

    /// Ends the run, and each [standalone call](Session::call), that waits for approval or was
    /// interrupted, and says whether there was any.
    /// A run in progress is waited for; a [`Canceller`](crate::Canceller) ends that.
    pub async fn cancel(&self) -> Result<bool> {
        // Taking a lock makes the database, so a session that does not exist is refused first.
        self.existing().await?;
        let lock = self.agent.lock_session(&self.id).await?;
        let outcome = self.close_open_run(lock.clone()).await;
        lock.release().await;
        outcome
    }

    async fn close_open_run(&self, lock: Lock) -> Result<bool> {
        let history = self.agent.setup().settings.history.clone().runs(0);
        let head = self.existing().await?;
        let session = self.open(head, lock.clone(), &history).await?;
        let was_open = session.has_open_run();
        let error = RunError::new(RunErrorKind::Cancelled, "the run was cancelled");
        session.close(error.clone()).await?;
        let had_calls = self.close_calls(&lock, &error).await?;
        Ok(was_open || had_calls)
    }

    /// Loads the session, whose `lock` is held.
    pub(super) async fn open(
        &self,
        head: Head,
        lock: Lock,
        history: &History,
    ) -> Result<OpenSession> {
        let stand_ins = self.agent.shared.stand_ins.clone();
        let secrets = self.secrets.clone()?;
        OpenSession::load(self.agent.store(), head, lock, history, stand_ins, secrets).await
    }

    /// Checks that the open run has the secrets that it began with, so that going on cannot spoil a call.
    pub(super) fn check_secrets(&self, open: &OpenSession) -> Result<()> {
        let secrets = self.secrets.clone()?;
        open.progress(|run| secrets.check_given_again(&run.start.secrets))?
    }

    /// Stores the session before its first run, for its user if one is named. Its id must be new.
    pub async fn create(&self) -> Result<()> {
        self.store_as_new(Head::new(&self.id, self.user.clone()), Batch::default())
            .await
    }

    /// Stores a session's first records and values, unless its id is taken.
    pub(super) async fn store_as_new(&self, head: Head, batch: Batch) -> Result<()> {
        self.check_ids()?;
        let store = self.agent.store();
        let lock = self.agent.lock_session(&self.id).await?;
        let outcome = async {
            if self.exists().await? {
                let message = format!("session `{}` already exists", self.id);
                return Err(Error::new(ErrorKind::Conflict, message)
                    .local_help("choose another id with `--as`"));
            }
            store.append(head, batch, vec![lock.clone()]).await?;
            Ok(())
        }
        .await;
        lock.release().await;
        outcome
    }

    /// Whether a session with this id is stored.
    pub async fn exists(&self) -> Result<bool> {
        self.check_ids()?;
        Ok(self.agent.store().head(&self.id).await?.is_some())
    }

    /// Its stored keys, and those of its user and the app.
    pub fn stored(&self) -> StoredState {
        StoredState::new(
            self.agent.clone(),
            Owner {
                session: Some(self.id.clone()),
                user: self.user.clone(),
                run: None,
            },
        )
    }

    /// Reads a stored key, as [`StoredState::get`] does.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.stored().get(key).await
    }

    /// Every run, with its calls.
    pub async fn transcript(&self) -> Result<Transcript> {
        let store = self.agent.store();
        let mut head = self.existing().await?;
        store.set_statuses(std::slice::from_mut(&mut head)).await?;
        let records = store.records(&head, None).await?;
        Ok(transcript(head.info, &records))
    }

    pub(super) fn check_ids(&self) -> Result<()> {
        check_name("a session id", &self.id)?;
        if let Some(user) = &self.user {
            check_name("a user id", user)?;
        }
        Ok(())
    }

    /// The stored session. With no user named, the caller is taken to be its operator.
    pub(crate) async fn existing(&self) -> Result<Head> {
        self.check_ids()?;
        let Some(head) = self.agent.store().head(&self.id).await? else {
            let message = format!("agent `{}` has no session `{}`", self.agent.name(), self.id);
            return Err(Error::new(ErrorKind::NotFound, message)
                .local_help("`toolcell session list` shows the ones that it has"));
        };
        if let Some(user) = &self.user {
            check_user(&head, Some(user))?;
        }
        Ok(head)
    }
}

/// A session belongs to the user who began it, or to nobody.
pub(super) fn check_user(head: &Head, user: Option<&str>) -> Result<()> {
    let owner = head.info.user.as_deref();
    if owner == user {
        return Ok(());
    }
    let denied = |whose: &str| {
        Error::new(
            ErrorKind::Denied,
            format!("session `{}` {whose}", head.info.session),
        )
    };
    Err(match (owner, user) {
        (Some(_), None) => {
            denied("belongs to a user").help("name that user, or use another session")
        }
        (Some(_), Some(_)) => denied("belongs to another user").help("use another session"),
        (None, _) => {
            denied("was begun with no user").help("leave the user out, or use another session")
        }
    })
}

fn context_values(context: &impl Serialize) -> Result<Values> {
    let unusable = |error| Error::invalid(format!("the context is unusable: {error}"));
    let text = serde_json::to_string(context).map_err(unusable)?;
    let fields: BTreeMap<String, Json> = serde_json::from_str(&text).map_err(unusable)?;
    let mut values = Values::new();
    for (name, value) in fields {
        values.insert(Key::new(Scope::Context, &name)?, value);
    }
    Ok(values)
}

fn state_value(key: &str, value: &(impl Serialize + ?Sized)) -> Result<Values> {
    let key: Key = key.parse()?;
    if !matches!(key.scope(), Scope::Run | Scope::Session) {
        return Err(Error::invalid(format!(
            "a run cannot be given `{key}`: only `run` and `session` keys"
        ))
        .local_help("store other keys with `state set`"));
    }
    Ok(Values::from([(key, Json::new(value)?)]))
}
