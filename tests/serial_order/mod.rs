//! Calls of sandboxed tools and scripts, with and without effects, compared with a model that runs one at a time.
//!
//! Seeded rounds let random calls meet as they will. Arranged rounds force each kind of meeting that
//! the host must notice, so that the comparison cannot pass by luck.

mod meetings;
mod model;
mod plan;
mod random;

use toolcell::{Agent, CodeSettings, Engine, Session};

use self::model::{Stored, has_serial_order};
use self::plan::{KEYS, Observed, Plan, SCRIPT};
use crate::support::shared_ops::*;
use crate::support::*;

/// New hosts of an agent that has stored nothing yet, with one session on each.
struct Round {
    name: String,
    site: Site,
    sessions: Vec<Session>,
}

impl Round {
    async fn new(name: &str, hosts: usize, db: &Db, engine: &Engine) -> Self {
        let site = Site::start();
        let mut sessions = Vec::new();
        for _ in 0..hosts {
            let builder = Agent::builder(name)
                .db(db.url())
                .custom_model(Obedient)
                .code(CodeSettings::new())
                .engine(engine);
            let agent = warmed_up(with_all_three(builder, "app:*", &site)).await;
            // This loads the interpreter, so that no later script waits for it.
            let _ = calls(&agent.new_session(), json!([[SCRIPT, {"code": ""}]])).await;
            sessions.push(agent.new_session().user("ada"));
        }
        Self {
            name: name.to_owned(),
            site,
            sessions,
        }
    }

    async fn play(&self, session: &Session, plans: Vec<Plan>) -> Vec<Observed> {
        let mut history = Vec::new();
        for plan in plans {
            let run = plan.start(session, &self.site);
            history.extend(plan.observe(run, &self.site).await);
        }
        history
    }

    async fn assert_serial(&self, histories: &[Vec<Observed>]) {
        let mut last = Stored::new();
        for key in KEYS {
            if let Some(value) = self.sessions[0].get(key).await.unwrap() {
                last.insert(key, value);
            }
        }
        assert!(
            has_serial_order(histories, &last),
            "{}: {histories:?} ended in {last:?}",
            self.name
        );
    }
}
