//! When the store fails during a call, the tool is stopped where it stands and the run can be resumed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use toolcell::{
    AgentBuilder, ErrorKind, FnTool, Hook, HookPoint, KeyRule, PluginSettings, Reducer, Run,
    Session, State, Status, Verdict,
};

use crate::support::*;

on_both_stores!(
    a_native_tool_is_stopped_when_a_read_fails,
    a_native_tool_is_stopped_when_its_effect_cannot_be_journalled,
    a_native_hook_is_stopped_when_the_store_fails,
    a_post_that_cannot_be_journalled_is_sent_on_resuming,
    a_file_write_that_cannot_be_journalled_is_made_on_resuming,
    a_plugin_that_ignores_errors_is_stopped_when_the_store_fails
);

/// A way in which a database fails. Each leaves it able to journal a call's result.
#[derive(Debug, Clone, Copy)]
enum Fault {
    /// No stored key can be read.
    Reads,
    /// No `effect` record can be written.
    Effects,
}

impl Fault {
    fn cause(self, db: &Db) {
        let rename = "ALTER TABLE toolcell_state RENAME TO mislaid";
        let trigger = r#"CREATE TRIGGER fault BEFORE INSERT ON toolcell_journal
            FOR EACH ROW WHEN (NEW.record LIKE '{"effect"%')"#;
        let sql = match (self, db) {
            (Self::Reads, Db::Sqlite(_)) => rename.to_owned(),
            // PostgreSQL's error for a missing table is taken for a mistake in `db`, so a view
            // that fails takes the table's place.
            (Self::Reads, Db::Postgres(_)) => format!(
                "{rename};
                CREATE OR REPLACE FUNCTION fail_read() RETURNS boolean STABLE LANGUAGE plpgsql
                AS $$ BEGIN RAISE 'out of order'; END $$;
                CREATE VIEW toolcell_state AS SELECT * FROM mislaid WHERE fail_read()"
            ),
            (Self::Effects, Db::Sqlite(_)) => {
                format!("{trigger} BEGIN SELECT RAISE(ABORT, 'out of order'); END")
            }
            (Self::Effects, Db::Postgres(_)) => format!(
                "CREATE OR REPLACE FUNCTION fail_write() RETURNS trigger LANGUAGE plpgsql
                AS $$ BEGIN RAISE 'out of order'; END $$;
                {trigger} EXECUTE FUNCTION fail_write()"
            ),
        };
        execute(db, &sql);
    }

    fn mend(self, db: &Db) {
        let sql = match (self, db) {
            (Self::Reads, Db::Sqlite(_)) => "ALTER TABLE mislaid RENAME TO toolcell_state",
            (Self::Reads, Db::Postgres(_)) => {
                "DROP VIEW toolcell_state; ALTER TABLE mislaid RENAME TO toolcell_state"
            }
            (Self::Effects, Db::Sqlite(_)) => "DROP TRIGGER fault",
            (Self::Effects, Db::Postgres(_)) => "DROP TRIGGER fault ON toolcell_journal",
        };
        execute(db, sql);
    }
}

/// The first thing that a tool does, whose failure it ignores.
#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Step {
    Get,
    List,
    /// A write through a reducer, which has to read the key.
    Add,
    Effect,
}

impl Step {
    const READS: [Self; 3] = [Self::Get, Self::List, Self::Add];

    fn fault(self) -> Fault {
        match self {
            Self::Get | Self::List | Self::Add => Fault::Reads,
            Self::Effect => Fault::Effects,
        }
    }

    async fn take(self, state: &State) {
        match self {
            Self::Get => _ = state.get::<i64>("n").await,
            Self::List => _ = state.keys("").await,
            Self::Add => _ = state.set("n", &1).await,
            Self::Effect => _ = state.begin_effect().await,
        }
    }
}

fn agent(db: &Db) -> AgentBuilder {
    obedient()
        .db(db.url())
        .state("n", KeyRule::new().reducer(Reducer::Add))
}

/// Makes a call while the database has a fault, and resumes the run once that is mended.
/// `went_on` says whether the tool has got past the step that fails.
async fn fail_and_resume(
    db: &Db,
    fault: Fault,
    session: &Session,
    call: Value,
    went_on: impl Fn() -> bool,
) -> Run {
    // This makes the tables.
    session.stored().set("n", &0).await.unwrap();
    fault.cause(db);
    let outcome = session.run(json!([call]).to_string()).await;
    fault.mend(db);
    assert!(!went_on(), "{call} went on after the store had failed");
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Store);

    // With no result in the journal, the database's error cannot reach the model either.
    let interrupted = session.transcript().await.unwrap().runs.remove(0);
    assert_eq!(interrupted.status, Status::Open);
    assert_eq!(interrupted.calls, []);

    let resumed = session.resume().await.unwrap();
    assert_eq!(resumed.status, Status::Completed);
    assert!(resumed.calls[0].ok, "{:?}", resumed.calls[0]);
    assert!(went_on());
    resumed
}

async fn assert_a_native_tool_is_stopped(db: &Db, step: Step) {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Args {
        step: Step,
    }

    let next_line_runs = Arc::new(AtomicU32::new(0));
    let counter = next_line_runs.clone();
    let heedless = FnTool::new("heedless", "Go on.", move |args: Args, state: State| {
        let counter = counter.clone();
        async move {
            args.step.take(&state).await;
            Ok(counter.fetch_add(1, SeqCst) + 1)
        }
    });
    let builder = agent(db).tool(heedless.writes("session:*"));
    let session = builder.build().await.unwrap().new_session();
    let call = json!(["heedless", {"step": step}]);
    let went_on = || next_line_runs.load(SeqCst) > 0;
    let run = fail_and_resume(db, step.fault(), &session, call, went_on).await;
    assert_eq!(results(&run), json!([1]));
}

async fn a_native_tool_is_stopped_when_a_read_fails(db: Db) {
    for step in Step::READS {
        assert_a_native_tool_is_stopped(&db, step).await;
    }
}

async fn a_native_tool_is_stopped_when_its_effect_cannot_be_journalled(db: Db) {
    assert_a_native_tool_is_stopped(&db, Step::Effect).await;
}

async fn a_native_hook_is_stopped_when_the_store_fails(db: Db) {
    for point in [HookPoint::BeforeCall, HookPoint::AfterCall] {
        for step in [Step::Get, Step::Effect] {
            let next_line_runs = Arc::new(AtomicU32::new(0));
            let counter = next_line_runs.clone();
            let heedless = Hook::new(point, move |_, state| {
                let counter = counter.clone();
                async move {
                    step.take(&state).await;
                    counter.fetch_add(1, SeqCst);
                    Ok(Verdict::Continue)
                }
            });
            let builder = agent(&db)
                .plugin("probe", probe())
                .hook(heedless.reads("n"));
            let session = builder.build().await.unwrap().new_session();
            let call = json!(["text", {"length": 1}]);
            let went_on = || next_line_runs.load(SeqCst) > 0;
            let _ = fail_and_resume(&db, step.fault(), &session, call, went_on).await;
            assert_eq!(next_line_runs.load(SeqCst), 1);
        }
    }
}

async fn a_post_that_cannot_be_journalled_is_sent_on_resuming(db: Db) {
    let site = Server::answering([Answer::new(200, "")]);
    let world = PluginSettings::path(guest("world/rust"))
        .tools(["request"])
        .http(&site.url);
    let builder = agent(&db).plugin("world", world);
    let session = builder.build().await.unwrap().session("s");
    let call = json!(["request", {"method": "POST", "url": site.url}]);
    let went_on = || site.connections() > 0;
    let run = fail_and_resume(&db, Fault::Effects, &session, call, went_on).await;
    assert!(run.calls[0].effect);
    assert_eq!(site.received().len(), 1);
}

async fn a_file_write_that_cannot_be_journalled_is_made_on_resuming(db: Db) {
    let folder = tempfile::tempdir().unwrap();
    let world = PluginSettings::path(guest("world/rust"))
        .tools(["write_path"])
        .dir(folder.path(), "/data", true);
    let builder = agent(&db).plugin("world", world);
    let session = builder.build().await.unwrap().session("s");
    let call = json!(["write_path", {"path": "/data/note", "text": "x"}]);
    let went_on = || folder.path().join("note").exists();
    let run = fail_and_resume(&db, Fault::Effects, &session, call, went_on).await;
    assert!(run.calls[0].effect);
}

/// A plugin that takes a [`Step`], and then tells a site that it went on. It sends a GET as well
/// as a POST, since no POST can be sent while effects cannot be journalled.
const HEEDLESS_PLUGIN: &str = r#"
from toolcell import http, state, tool


@tool(writes=["session:*"], origins=["*"])
def heedless(step: str, url: str) -> None:
    """Go on, whatever happens."""
    try:
        if step == "get":
            state.session.get("n")
        elif step == "list":
            state.session.keys("")
        elif step == "add":
            state.session.set("n", 1)
        else:
            http.request("PUT", url)
    except Exception:
        pass
    http.get(url)
    http.request("POST", url)
"#;

async fn a_plugin_that_ignores_errors_is_stopped_when_the_store_fails(db: Db) {
    let project = Project::empty();
    project.write("tools.py", HEEDLESS_PLUGIN);
    let site = Server::answering([Answer::new(200, "")]);
    let plugin = PluginSettings::path(project.path("tools.py"))
        .write("session:*")
        .http(&site.url);
    let agent = agent(&db).plugin("it", plugin).build().await.unwrap();

    for step in [Step::Get, Step::List, Step::Add, Step::Effect] {
        let earlier = site.received().len();
        let call = json!(["heedless", {"step": step, "url": site.url}]);
        let went_on = || site.received().len() > earlier;
        let _ = fail_and_resume(&db, step.fault(), &agent.new_session(), call, went_on).await;

        let requests = site.received().split_off(earlier);
        let posts = requests.iter().filter(|request| request.method == "POST");
        assert_eq!(posts.count(), 1, "{step:?}");
    }
}
