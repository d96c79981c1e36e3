//! Checks what a caller asks for, waits for the session's turn, and hands the run to a driver.

use std::sync::Arc;

use super::answer::Answer;
use super::session::check_user;
use super::stored::MAX_INPUT_BYTES;
use super::{Input, Loaded, Session};
use crate::error::{Error, ErrorKind, Result, excerpt};
use crate::journal::{Decision, DirectCall, Opening, Record, RunRecords, Start, split_runs};
use crate::model::Model;
use crate::prompt::TypedOutput;
use crate::run::{Canceller, Driver, Event, Events, OpenSession, Stop};
use crate::store::{Head, Lock};
use crate::tool::Toolbox;
use crate::types::{
    Json, Run, RunError, RunErrorKind, Status, ToolCall, members_mean_the_same, new_id, now, sha256,
};

/// What a caller asked for, once it has been checked.
enum Order {
    Begin(Box<NewRun>),
    /// Continue the open run, after answering its waiting call if there is an answer.
    Continue(Option<NamedAnswer>),
}

struct NewRun {
    start: Start,
    /// A run has either a model or one direct call.
    model: Option<Arc<dyn Model>>,
    direct: Option<DirectCall>,
}

/// A person's answer, and the waiting call that it is for.
struct NamedAnswer {
    pending_id: String,
    answer: Answer,
}

/// A session whose turn has come, with what its run needs.
struct Turn<'a> {
    session: &'a Session,
    loaded: Arc<Loaded>,
    lock: Lock,
    events: Events,
}

impl Session {
    pub(super) async fn execute(
        self,
        input: Input,
        events: Events,
        canceller: Canceller,
    ) -> Result<Run> {
        let loaded = self.agent.loaded();
        // This comes first because taking the lock makes the database, which a refused run must not do.
        let order = self.check(input, &loaded).await?;
        let lock = tokio::select! {
            // A run that was stopped must not take its turn, because it would close an open run.
            biased;
            stop = canceller.stopped() => return Err(stopped_in_queue(stop)),
            lock = self.agent.lock_session(&self.id) => lock?,
        };
        let turn = Turn {
            session: &self,
            loaded,
            lock: lock.clone(),
            events,
        };
        let outcome = turn.take(order, &canceller).await;
        lock.release().await;
        self.settle_attachments(outcome?).await
    }

    async fn check(&self, input: Input, loaded: &Loaded) -> Result<Order> {
        self.check_ids()?;
        let named = |pending_id, answer| Some(NamedAnswer { pending_id, answer });
        let answer = match input {
            Input::Message(text) => return Ok(Order::Begin(self.message_run(text, loaded)?)),
            Input::Call(tool, args) => {
                return Ok(Order::Begin(self.direct_run(tool, &args, loaded)?));
            }
            Input::Resume => None,
            Input::Approve(call) => named(call, Answer::Approve(None)),
            Input::ApproveWith(call, args) => named(call, Answer::Approve(Some(args))),
            Input::Reject(call) => named(call, Answer::Reject(String::new())),
            Input::RejectWith(call, reason) => named(call, Answer::Reject(reason)),
        };
        self.existing().await?;
        Ok(Order::Continue(answer))
    }

    fn message_run(&self, message: String, loaded: &Loaded) -> Result<Box<NewRun>> {
        let mut start = self.start_record(loaded)?;
        if message.trim().is_empty() && self.attachments.lock().is_empty() {
            return Err(Error::invalid("the message is empty"));
        }
        if message.len() > MAX_INPUT_BYTES {
            return Err(Error::invalid("the message is over the limit of 1 MiB")
                .help("give a long text to a tool as a file or a URL"));
        }
        let model = loaded.ready_model()?;
        start.opening = Some(Opening {
            message,
            attachments: self.attachments_for(&*model)?,
            model: model.name(),
            server: loaded.model_server.clone(),
        });
        Ok(Box::new(NewRun {
            start,
            model: Some(model),
            direct: None,
        }))
    }

    fn direct_run(&self, tool: String, args: &Json, loaded: &Loaded) -> Result<Box<NewRun>> {
        Ok(Box::new(NewRun {
            start: self.start_record(loaded)?,
            model: None,
            direct: Some(direct_call(new_id(), tool, args, loaded)),
        }))
    }

    pub(super) fn start_record(&self, loaded: &Loaded) -> Result<Start> {
        let given = self.given.clone()?;
        loaded.setup.catalog.toolbox.check_given(&given)?;
        if let Some(schema) = &self.output_schema {
            TypedOutput::new(schema)?;
        }
        // A run with an idempotency key has an id made from that key, by which it is found again.
        let run = match &self.idempotency_key {
            Some(key) => sha256(format!("{}\0{key}", self.id).as_bytes())[..32].to_owned(),
            None => new_id(),
        };
        Ok(Start {
            run,
            at: now(),
            user: self.user.clone(),
            opening: None,
            given,
            secrets: self.secrets.clone()?.names(),
            output_schema: self.output_schema.clone(),
        })
    }

    /// The session's head for a new run or call, whose user must be the session's. Its lock must be held.
    pub(super) async fn head_to_run_on(&self) -> Result<Head> {
        let store = self.agent.store();
        let stored = store.head(&self.id).await?;
        let mut head = stored.unwrap_or_else(|| Head::new(&self.id, None));
        // A session that only had state set belongs to whoever first runs on it.
        let is_unclaimed = head.info.run_count == 0 && head.info.user.is_none();
        if is_unclaimed && self.user.is_some() && !store.has_standalone_calls(&head).await? {
            head.info.user.clone_from(&self.user);
        }
        check_user(&head, self.user.as_deref())?;
        Ok(head)
    }
}

pub(super) fn direct_call(id: String, tool: String, args: &Json, loaded: &Loaded) -> DirectCall {
    let call = ToolCall::new(id, tool, args.as_str());
    let toolbox = &loaded.setup.catalog.toolbox;
    let builds = toolbox.builds_for(std::slice::from_ref(&call));
    DirectCall { call, builds }
}

pub(super) fn stopped_in_queue(stop: Stop) -> Error {
    match stop {
        Stop::Cancel => Error::new(
            ErrorKind::Run,
            "the run was cancelled while it waited for its session",
        ),
        Stop::Interrupt => Error::new(
            ErrorKind::Interrupted,
            "the run was interrupted while it waited for its session, so it did nothing",
        ),
    }
}

impl Turn<'_> {
    async fn take(self, order: Order, canceller: &Canceller) -> Result<Run> {
        let driver = match order {
            Order::Continue(answer) => self.resume(answer).await?,
            Order::Begin(new) => match self.earlier_run(&new).await? {
                None => self.begin(*new).await?,
                Some(interrupted) if interrupted.status == Status::Open => {
                    self.resume(None).await?
                }
                Some(earlier) => {
                    self.events.send(|| Event::Started {
                        run: earlier.run.clone(),
                        repeated: true,
                    });
                    return Ok(earlier);
                }
            },
        };
        driver.run(canceller).await
    }

    /// The run that this request began when it was sent before, under the same idempotency key.
    async fn earlier_run(&self, new: &NewRun) -> Result<Option<Run>> {
        let Session {
            agent,
            id,
            user,
            idempotency_key,
            ..
        } = self.session;
        if idempotency_key.is_none() {
            return Ok(None);
        }
        let Some(head) = agent.store().head(id).await? else {
            return Ok(None);
        };
        let records = agent.store().records_of_run(&head, &new.start.run).await?;
        let Some(earlier) = split_runs(&records).find(|run| run.start.run == new.start.run) else {
            return Ok(None);
        };
        check_user(&head, user.as_deref())?;
        if !new.repeats(earlier) {
            return Err(Error::new(
                ErrorKind::Conflict,
                "the idempotency key was used before, for another request",
            )
            .help("use a new key"));
        }
        Ok(Some(earlier.report(id)))
    }

    async fn begin(self, new: NewRun) -> Result<Driver> {
        let head = self.session.head_to_run_on().await?;
        let mut history = self.loaded.setup.settings.history.clone();
        let mut records = vec![Record::Start(new.start)];
        if let Some(direct) = new.direct {
            history = history.runs(0);
            records.push(Record::Direct(direct));
        }
        let session = self.session.open(head, self.lock.clone(), &history).await?;
        session
            .close(RunError::new(
                RunErrorKind::Cancelled,
                "a new run began before this one ended",
            ))
            .await?;
        let before = session.head().await;
        session.append(records).await?;
        Ok(self.driver(session, new.model, Some(before)))
    }

    async fn resume(self, answer: Option<NamedAnswer>) -> Result<Driver> {
        let head = self.session.existing().await?;
        let history = &self.loaded.setup.settings.history;
        let mut session = self.session.open(head, self.lock.clone(), history).await?;
        if !session.has_open_run()
            && answer.is_none()
            && let Some(for_call) = self.session.open_interrupted_call(&self.lock).await?
        {
            session = for_call;
        }
        if !session.has_open_run() {
            let message = format!("session `{}` has no open run", session.id());
            let help = "send it a new message, or answer a standalone call by repeating it";
            return Err(Error::new(ErrorKind::Conflict, message).help(help));
        }
        let model = match session.progress(|run| run.start.opening.clone())? {
            Some(opening) => Some(self.loaded.model_to_resume(&opening)?),
            None => None,
        };
        // Anyone may stop a call, with or without the secrets.
        if !answer
            .as_ref()
            .is_some_and(|named| named.answer.is_rejection())
        {
            self.session.check_secrets(&session)?;
        }
        if let Some(answer) = answer {
            let decision = answer.decision(&session, &self.loaded.setup.catalog.toolbox)?;
            session.append(vec![Record::Decision(decision)]).await?;
        }
        Ok(self.driver(session, model, None))
    }

    fn driver(
        self,
        session: OpenSession,
        model: Option<Arc<dyn Model>>,
        before: Option<Head>,
    ) -> Driver {
        let agent = self.session.agent.clone();
        Driver {
            session,
            setup: self.loaded.setup.clone(),
            latest_setup: Box::new(move || agent.setup()),
            model,
            events: self.events,
            before,
        }
    }
}

impl NewRun {
    /// Whether this asks for the same as an earlier run did.
    fn repeats(&self, earlier: RunRecords<'_>) -> bool {
        let is_same_request = match (&self.start.opening, &self.direct, earlier.records.get(1)) {
            (Some(ours), ..) => earlier.start.opening.as_ref().is_some_and(|theirs| {
                theirs.message == ours.message && theirs.attachments == ours.attachments
            }),
            (None, Some(ours), Some(Record::Direct(theirs))) => {
                ours.call.tool == theirs.call.tool
                    && ours.call.args.means_the_same(&theirs.call.args)
            }
            _ => false,
        };
        is_same_request && members_mean_the_same(&self.start.given, &earlier.start.given)
    }
}

impl NamedAnswer {
    /// The record of this answer, if it is to the question that is open.
    fn decision(self, session: &OpenSession, toolbox: &Toolbox) -> Result<Decision> {
        let not_waiting = Error::new(
            ErrorKind::NotFound,
            format!(
                "no call `{}` is waiting for approval",
                excerpt(&self.pending_id, 300)
            ),
        );
        session.progress(|run| match run.waiting_call() {
            Some(waiting) if waiting.pending.id == self.pending_id => {
                self.answer.decision(&waiting, toolbox)
            }
            Some(waiting) => {
                Err(not_waiting.help(format!("the call that waits is `{}`", waiting.pending.id)))
            }
            None => Err(not_waiting.help("resume the session without a decision")),
        })?
    }
}
