//! A session's runs, a page at a time, from the latest back.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Session;
use super::listing::check_limit;
use crate::error::{Error, Result};
use crate::journal::{RunRecords, split_runs};
use crate::store::{Head, NumberedRun};
use crate::types::{Json, Run, Scope, SessionInfo, ToolCall};

/// Some consecutive runs of a session.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RunPage {
    /// The session's id, user, status and dates.
    #[serde(flatten)]
    pub info: SessionInfo,
    /// The runs and standalone calls, oldest first.
    pub runs: Vec<ListedRun>,
    /// What to give [`Session::run_page`] for the runs before these, if there are any.
    pub earlier: Option<String>,
}

/// A run, with its place in the session and the context that it was given.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ListedRun {
    /// Its number in the conversation, from 1. A standalone call has none.
    pub number: Option<u64>,
    /// Its `context` keys, without their scope.
    pub context: BTreeMap<String, Json>,
    /// The run.
    pub run: Run,
    /// What the model or the caller asked for, where `run` does not show it. That is each call
    /// which has not finished, or whose arguments a hook or a person changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requested: Vec<ToolCall>,
}

/// Where a page ends. It has no run with a higher number, and nothing that began at `position` or later.
struct PageEnd {
    last_run: u64,
    position: i64,
}

/// Something that a page may show.
enum Candidate {
    Run(NumberedRun),
    /// A standalone call, by the id of its run.
    Call(String),
}

impl Session {
    /// The latest `limit` runs, from 1 to 1,000, or those before the page whose [`RunPage::earlier`]
    /// is given. Unlike [`Session::transcript`], it reads no other run.
    pub async fn run_page(&self, before: Option<&str>, limit: u32) -> Result<RunPage> {
        check_limit(limit)?;
        let store = self.agent.store();
        let mut head = self.existing().await?;
        let mut end = PageEnd::parse(before, &head)?;
        store.set_statuses(std::slice::from_mut(&mut head)).await?;

        // The extra one of each kind shows whether there is an earlier page.
        let mut by_position = BTreeMap::new();
        for run in store.runs_up_to(&head, end.last_run, limit + 1).await? {
            by_position.insert(run.position, Candidate::Run(run));
        }
        for (position, id) in store.calls_before(&head, end.position, limit + 1).await? {
            by_position.insert(position, Candidate::Call(id));
        }

        let mut runs = Vec::new();
        for _ in 0..limit {
            let Some((position, candidate)) = by_position.pop_last() else {
                break;
            };
            end.position = position;
            if let Candidate::Run(run) = &candidate {
                end.last_run = run.number - 1;
            }
            runs.extend(self.listed_run(&head, candidate).await?);
        }
        runs.reverse();
        let has_earlier = !by_position.is_empty();
        Ok(RunPage {
            info: head.info,
            runs,
            earlier: has_earlier.then(|| format!("{}:{}", end.last_run, end.position)),
        })
    }

    /// `None` if the session was deleted while it was being read.
    async fn listed_run(&self, head: &Head, candidate: Candidate) -> Result<Option<ListedRun>> {
        match candidate {
            Candidate::Run(run) => {
                let records = split_runs(&run.records).next();
                Ok(records.map(|records| self.list(records, Some(run.number))))
            }
            Candidate::Call(id) => {
                let Some(call) = self.agent.store().standalone_call(head, &id).await? else {
                    return Ok(None);
                };
                let mut listed = call.run().map(|records| self.list(records, None));
                if let Some(listed) = &mut listed {
                    call.id.mark(&mut listed.run);
                }
                Ok(listed)
            }
        }
    }

    fn list(&self, records: RunRecords<'_>, number: Option<u64>) -> ListedRun {
        let mut context = BTreeMap::new();
        for (key, value) in &records.start.given {
            if key.scope() == Scope::Context {
                context.insert(key.name().to_owned(), value.clone());
            }
        }
        let run = records.report(&self.id);
        let finished: BTreeMap<_, _> = run
            .calls
            .iter()
            .map(|call| (&call.id, &call.args))
            .collect();
        let mut requested = Vec::new();
        for call in records.requested_calls() {
            if finished.get(&call.id) != Some(&&call.args) {
                requested.push(call.clone());
            }
        }
        ListedRun {
            number,
            context,
            run,
            requested,
        }
    }
}

impl PageEnd {
    fn parse(before: Option<&str>, head: &Head) -> Result<Self> {
        let Some(before) = before else {
            return Ok(Self {
                last_run: head.info.run_count,
                position: i64::MAX,
            });
        };
        if let Some((last_run, position)) = before.split_once(':')
            && let Ok(last_run) = last_run.parse::<u64>()
            && let Ok(position) = position.parse()
        {
            return Ok(Self {
                last_run: last_run.min(head.info.run_count),
                position,
            });
        }
        Err(Error::invalid("`before` is not from a page of runs")
            .help("give the `earlier` of a page, or leave it out"))
    }
}
