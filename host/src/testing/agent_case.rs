//! Running one test of a whole agent.

use std::sync::Arc;

use super::Case;
use super::mcp_stub::McpStubs;
use super::run_checks::RunOutcome;
use super::stub::Stubs;
use super::test_run::TestRun;
use crate::agent::{Agent, AgentBuilder, Input, LoadOptions, Loaded, Session};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::model::{Model, ModelSettings, QueueModel};
use crate::sandbox::{Readings, StandIns};
use crate::types::{Json, Run, Scope, Values};

/// The id of a test's session and of its user, unless it gives others.
const DEFAULT_ID: &str = "test";

/// A call whose hooks change its arguments each time would wait for ever, so the answers are limited.
const MAX_ANSWERS: usize = 1000;

impl Case {
    /// Whether the test is of the whole agent, and not of one plugin.
    pub(super) fn is_of_agent(&self) -> bool {
        !self.run.is_empty()
    }

    /// Refuses a test of the whole agent that could not fail, or could not pass.
    pub(super) fn check_runs(&self) -> Result<()> {
        let only_for_calls = [
            ("call", !self.call.is_empty()),
            ("plugin", self.plugin.is_some()),
            ("seed", self.seed.is_some()),
            ("recorded", self.recorded.is_some()),
        ];
        for (key, is_given) in only_for_calls {
            if is_given {
                let message = format!("a test cannot have both `{key}` and a [[test.run]]");
                return Err(Error::config(message).under(&[key]));
            }
        }
        for key in self.state.keys() {
            let scope = key.scope();
            if !scope.is_stored() && !matches!(scope, Scope::Run | Scope::Context) {
                let error = Error::config(format!("a test with runs cannot start with `{key}`"))
                    .help("give a `session`, `user`, `app`, `run` or `context` key");
                return Err(error.under(&["state"]));
            }
        }
        for (index, stub) in self.mcp.iter().enumerate() {
            stub.check()
                .map_err(|error| error.under(&["mcp", &index.to_string()]))?;
        }
        for (index, run) in self.run.iter().enumerate() {
            run.check()
                .map_err(|error| error.under(&["run", &index.to_string()]))?;
        }
        if !self.run.iter().any(TestRun::expects_something) {
            let error = Error::config(format!("the test {:?} checks nothing", self.name));
            return Err(error.help(
                "give a [[test.run]] its `calls`, `state`, `output`, `output_contains`, `requests`, \
                 `waiting` or `error`",
            ));
        }
        Ok(())
    }

    fn user_id(&self) -> Option<&str> {
        if self.anonymous {
            return None;
        }
        Some(self.user.as_deref().unwrap_or(DEFAULT_ID))
    }
}

/// An agent that is loaded once for all the tests of a file.
pub(super) struct TestedAgent {
    loaded: Loaded,
}

impl TestedAgent {
    /// Loads the agent with no secret, folder, database or MCP server. Its model is left out, unless
    /// that is a script or is the `chosen_model`.
    pub async fn load(
        mut builder: AgentBuilder,
        chosen_model: Option<&str>,
        keep_hooks: bool,
        cases: &[Case],
    ) -> Result<Self> {
        if let Some(choice) = chosen_model {
            builder = builder.choose_model(choice);
        }
        let allows_real_model = chosen_model.is_some();
        let mcp_stubs = cases.iter().flat_map(|case| &case.mcp);
        let options = LoadOptions {
            model: true,
            stubbed_tools: mcp_stubs.map(|stub| stub.tool.clone()).collect(),
            ..LoadOptions::tools_offline()
        };
        let options = options.with_filter(move |settings: &mut Settings| {
            if !allows_real_model {
                settings.model = settings.model.take().filter(ModelSettings::is_script);
            }
            if !keep_hooks {
                settings.hooks.clear();
            }
        });
        let loaded = Loaded::new(builder, options).await?;
        Ok(Self { loaded })
    }

    /// Makes a test's runs up to the first that goes wrong, and says what was wrong with that.
    /// An `Err` means that the test's state or one of its runs was refused.
    pub async fn run(&self, case: &Case) -> Result<Option<String>> {
        let test = RunningTest::start(case, &self.loaded).await?;
        for (index, expected) in case.run.iter().enumerate() {
            let which_run = format!("run {}", index + 1);
            let outcome = test
                .make_run(expected, index == 0)
                .await
                .map_err(|error| error.within(&which_run))?;
            if let Some(failure) = outcome.failure(expected)? {
                return Ok(Some(format!("{which_run}: {failure}")));
            }
        }
        Ok(None)
    }
}

/// One test, with the database and the stubs that its runs share.
struct RunningTest<'a> {
    case: &'a Case,
    agent: Agent,
    stubs: Arc<Stubs>,
    mcp_stubs: Arc<McpStubs>,
    /// The model for a run that has no `replies`.
    model: Option<Arc<dyn Model>>,
}

impl<'a> RunningTest<'a> {
    async fn start(case: &'a Case, loaded: &Loaded) -> Result<Self> {
        let stubs = Arc::new(Stubs::default());
        for stub in &case.http {
            stubs.add(stub.clone());
        }
        let clock = case.now.as_ref().map(|times| Readings {
            now: times.0.clone(),
            ticks: Vec::new(),
        });
        let mcp_stubs = Arc::new(McpStubs::new(&case.mcp));
        let stand_ins = StandIns {
            clock,
            mcp_stubs: Some(mcp_stubs.clone()),
            stubs: Some(stubs.clone()),
            ..StandIns::default()
        };
        let agent = Agent::for_test(loaded, stand_ins)?;

        let stored = session_of(&agent, DEFAULT_ID, case.user_id()).stored();
        for (key, value) in &case.state {
            if key.scope().is_stored() {
                stored.set(&key.to_string(), value).await?;
            }
        }
        Ok(Self {
            case,
            agent,
            stubs,
            mcp_stubs,
            model: loaded.model.clone(),
        })
    }

    async fn make_run(&self, expected: &TestRun, is_first: bool) -> Result<RunOutcome> {
        let queue = QueueModel::new();
        self.agent.replace_model(self.model_for(expected, &queue)?);
        self.stubs.forget_requests();

        let session = self.session_for(expected, is_first);
        let (run, answered_tools) = run_and_answer(&session, expected).await?;
        Ok(RunOutcome {
            run,
            answered_tools,
            replies_wanted: queue.requests().len(),
            requests: self.stubs.requests(),
            missed_requests: [self.stubs.missed(), self.mcp_stubs.take_missed()].concat(),
            state: stored_values(&session, expected).await?,
        })
    }

    /// The model for a run. If the run has `replies`, they are put in `queue`, which is that model.
    fn model_for(&self, expected: &TestRun, queue: &QueueModel) -> Result<Arc<dyn Model>> {
        if let Some(replies) = &expected.replies {
            for reply in replies {
                queue.push(reply.0.clone());
            }
            return Ok(Arc::new(queue.clone()));
        }
        self.model.clone().ok_or_else(|| {
            Error::config("it has no `replies`, and the agent has no script model")
                .help("give it `replies`, or use a real model with `--model PROVIDER/NAME`")
        })
    }

    /// The session of a run, with its user and context. The first run also gets the test's `run` keys.
    fn session_for(&self, expected: &TestRun, is_first: bool) -> Session {
        let id = expected.session.as_deref().unwrap_or(DEFAULT_ID);
        let user = expected.user.as_deref().or(self.case.user_id());
        let mut session = session_of(&self.agent, id, user);

        let mut context = self.case.context.clone();
        for (key, value) in &self.case.state {
            if key.scope() == Scope::Context {
                context.insert(key.name().to_owned(), value.clone());
            } else if key.scope() == Scope::Run && is_first {
                session = session.state(&key.to_string(), value);
            }
        }
        context.extend(expected.context.clone());
        session.context(&context)
    }
}

fn session_of(agent: &Agent, id: &str, user: Option<&str>) -> Session {
    let session = agent.session(id);
    match user {
        Some(user) => session.user(user),
        None => session,
    }
}

/// Sends the message, and answers each waiting call that the test has an answer for. Returns the
/// run, and the tool of each call that was answered.
async fn run_and_answer(session: &Session, expected: &TestRun) -> Result<(Run, Vec<String>)> {
    let mut run = session.run(expected.message.clone()).await?;
    let mut answered_tools = Vec::new();
    while answered_tools.len() < MAX_ANSWERS {
        let Some(call) = run.pending.first() else {
            break;
        };
        let answer = if expected.approve.contains(&call.tool) {
            Input::approve(call.id.clone())
        } else if expected.reject.contains(&call.tool) {
            Input::reject(call.id.clone())
        } else {
            break;
        };
        answered_tools.push(call.tool.clone());
        run = session.run(answer).await?;
    }
    Ok((run, answered_tools))
}

/// The value of each key that a run's `state` or `unset` names, if it has one.
async fn stored_values(session: &Session, expected: &TestRun) -> Result<Values> {
    let mut keys: Vec<_> = expected.state.keys().collect();
    keys.extend(&expected.unset);
    let mut values = Values::new();
    for key in keys {
        if let Some(value) = session.get::<Json>(&key.to_string()).await? {
            values.insert(key.clone(), value);
        }
    }
    Ok(values)
}
