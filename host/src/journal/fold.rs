//! The one fold from records to the values of keys.

use std::collections::BTreeMap;

use super::{Activity, Record, StandaloneId};
use crate::error::Result;
use crate::types::{Accumulator, Call, Json, Key, Reduction, Scope, Values};

/// What a record did to one key.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Write<'a> {
    Set(&'a Json),
    /// Only a record that was read back from the store has this in place of the value.
    Reduce(&'a Reduction),
    Delete,
}

impl<'a> Write<'a> {
    /// Each key that a call changed.
    pub fn all_of(call: &'a Call) -> Vec<(&'a Key, Self)> {
        list_writes(&call.writes, &call.reduced, &call.deletes)
    }

    fn all_in(activity: &'a Activity) -> Vec<(&'a Key, Self)> {
        list_writes(&activity.writes, &activity.reduced, &activity.deletes)
    }

    /// What a key that held `held` holds after this write.
    pub fn apply(self, held: Option<&Json>) -> Result<Option<Json>> {
        match self {
            Self::Set(value) => Ok(Some(value.clone())),
            Self::Reduce(reduction) => reduction.apply(held).map(Some),
            Self::Delete => Ok(None),
        }
    }
}

impl Record {
    /// Each key that the record changed, in any scope.
    pub fn writes(&self) -> Vec<(&Key, Write<'_>)> {
        match self {
            Self::Call(traced) | Self::InnerCall(traced) => Write::all_of(&traced.call),
            Self::Hooks(hooks) => Write::all_in(&hooks.activity),
            Self::Checkpoint(checkpoint) => Write::all_in(&checkpoint.activity),
            Self::Edit(edit) => match &edit.value {
                Some(value) => vec![(&edit.key, Write::Set(value))],
                None => vec![(&edit.key, Write::Delete)],
            },
            Self::Standalone(standalone) => {
                standalone.records.iter().flat_map(Self::writes).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The new value of each key that a newly made record changed, or `None` if it deleted the key.
    pub fn new_values(&self) -> Vec<(Key, Option<Json>)> {
        let mut values = Vec::new();
        for (key, write) in self.writes() {
            match write {
                Write::Set(value) => values.push((key.clone(), Some(value.clone()))),
                Write::Delete => values.push((key.clone(), None)),
                // A new record has the value as well as the reduction, so it is a `Set`.
                Write::Reduce(_) => {}
            }
        }
        values
    }
}

fn list_writes<'a>(
    values: &'a Values,
    reduced: &'a BTreeMap<Key, Reduction>,
    deletes: &'a [Key],
) -> Vec<(&'a Key, Write<'a>)> {
    let mut writes = Vec::new();
    for (key, value) in values {
        writes.push((key, Write::Set(value)));
    }
    for (key, reduction) in reduced {
        if !values.contains_key(key) {
            writes.push((key, Write::Reduce(reduction)));
        }
    }
    for key in deletes {
        writes.push((key, Write::Delete));
    }
    writes
}

/// The keys of one session, after the records that have been applied.
///
/// `user` and `app` keys are not here, since other sessions write them too.
#[derive(Debug)]
pub(crate) struct KeyFold {
    /// The session's stored keys, if they are being followed.
    session: Option<Keys>,
    /// The latest run's `context` and `run` keys, and the values that lie over `session` keys.
    run: Keys,
    /// The `run` scopes that standalone calls share, by name. They are followed if `session` is.
    shared_runs: BTreeMap<String, Keys>,
    /// Whether the latest run's `run` scope is a shared one. It is then stored, as `session` is.
    shares_run: bool,
}

impl KeyFold {
    /// A fold for a whole journal, from its first record.
    pub fn whole_session() -> Self {
        Self {
            session: Some(Keys::default()),
            ..Self::runs_only()
        }
    }

    /// A fold that can begin at any run's start, and does not follow the stored keys.
    pub fn runs_only() -> Self {
        Self {
            session: None,
            run: Keys::default(),
            shared_runs: BTreeMap::new(),
            shares_run: false,
        }
    }

    /// As [`KeyFold::runs_only`], for the records inside one standalone call.
    pub fn of_standalone(id: &StandaloneId) -> Self {
        Self {
            shares_run: id.shared_run.is_some(),
            ..Self::runs_only()
        }
    }

    pub fn apply(&mut self, record: &Record) -> Result<()> {
        self.apply_lazily(record)?;
        self.catch_up()
    }

    /// Applies a record without rebuilding the values that it appends or merges to, so that a long
    /// journal costs no more than its size. Call [`KeyFold::catch_up`] before looking at a key.
    pub fn apply_lazily(&mut self, record: &Record) -> Result<()> {
        if let Record::Start(start) = record {
            self.run.values.clone_from(&start.given);
            self.run.reducing.clear();
        }
        if let Record::Standalone(standalone) = record {
            return self.apply_standalone(&standalone.id, record);
        }
        for (key, write) in record.writes() {
            match key.scope() {
                Scope::Run if self.shares_run => {
                    self.run.values.remove(key);
                }
                Scope::Run => self.run.write(key, write)?,
                Scope::Session => {
                    // A value that was laid over the key lasts only until the key is written.
                    self.run.values.remove(key);
                    if let Some(session) = &mut self.session {
                        session.write(key, write)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Applies what a standalone call wrote to stored keys. The latest run's own values stay as they are.
    fn apply_standalone(&mut self, id: &StandaloneId, record: &Record) -> Result<()> {
        let Some(session) = &mut self.session else {
            return Ok(());
        };
        for (key, write) in record.writes() {
            match (key.scope(), &id.shared_run) {
                (Scope::Session, _) => session.write(key, write)?,
                (Scope::Run, Some(name)) => {
                    let keys = self.shared_runs.entry(name.clone()).or_default();
                    keys.write(key, write)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes a standalone call the latest run. `records` are its own so far, whose writes to stored
    /// keys must have been applied.
    pub fn enter(&mut self, id: &StandaloneId, records: &[&Record]) -> Result<()> {
        let mut own = Self::of_standalone(id);
        for record in records {
            own.apply(record)?;
        }
        let name = id.shared_run.as_ref();
        let shared = name.and_then(|name| self.shared_runs.remove(name));
        self.run = shared.unwrap_or_default();
        self.run.finish_reducing()?;
        self.run.values.extend(own.run.values);
        Ok(())
    }

    /// Takes the keys of each shared `run` scope, by its name.
    pub fn take_shared_runs(&mut self) -> Result<BTreeMap<String, Values>> {
        let mut all = BTreeMap::new();
        while let Some((name, mut keys)) = self.shared_runs.pop_first() {
            keys.finish_reducing()?;
            all.insert(name, keys.values);
        }
        Ok(all)
    }

    /// Rebuilds the values that [`KeyFold::apply_lazily`] left unfinished.
    pub fn catch_up(&mut self) -> Result<()> {
        if let Some(session) = &mut self.session {
            session.finish_reducing()?;
        }
        self.run.finish_reducing()
    }

    /// What a tool of the latest run would find in a key, leaving its initial value aside.
    pub fn get(&self, key: &Key) -> Option<&Json> {
        self.run
            .values
            .get(key)
            .or_else(|| self.session.as_ref()?.values.get(key))
    }

    /// The values that belong to the latest run alone.
    pub fn run_values(&self) -> &Values {
        &self.run.values
    }

    /// The session's stored keys.
    pub fn into_session_values(self) -> Result<Values> {
        let mut session = self.session.unwrap_or_default();
        session.finish_reducing()?;
        Ok(session.values)
    }
}

/// Some keys. Each that is set is in one of the two maps.
#[derive(Debug, Default)]
struct Keys {
    values: Values,
    /// The keys whose latest write was a reduction.
    reducing: BTreeMap<Key, Accumulator>,
}

impl Keys {
    fn write(&mut self, key: &Key, write: Write<'_>) -> Result<()> {
        let held = self.values.remove(key);
        let accumulator = self.reducing.remove(key);
        match write {
            Write::Set(value) => {
                self.values.insert(key.clone(), value.clone());
            }
            Write::Reduce(reduction) => {
                let accumulator = match accumulator {
                    Some(accumulator) => accumulator.reduce(reduction)?,
                    None => Accumulator::begin(held.as_ref(), reduction)?,
                };
                self.reducing.insert(key.clone(), accumulator);
            }
            Write::Delete => {}
        }
        Ok(())
    }

    fn finish_reducing(&mut self) -> Result<()> {
        while let Some((key, accumulator)) = self.reducing.pop_first() {
            self.values.insert(key, accumulator.finish()?);
        }
        Ok(())
    }
}
