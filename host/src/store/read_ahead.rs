//! Reads keys a page at a time for a call that asks for many, so that each does not cost a round trip.
//!
//! Keys are grouped by their first segment. After a few reads of one group, a page of it is fetched.
//! More pages follow only while the earlier ones prove useful.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use parking_lot::Mutex;

use super::sql::sql;
use super::values::highest_name;
use super::{Dialect, Owner, Store, damaged};
use crate::error::Result;
use crate::state::Pattern;
use crate::types::{Json, Key, Scope};

/// How many keys of a group are read singly before its first page.
const SINGLE_READS: usize = 4;

const PAGE_KEYS: usize = 512;

/// A longer value is left out of its page, which is therefore at most 8 MiB.
const MAX_VALUE_BYTES: i64 = 16 << 10;

/// One call reads ahead no more than about this.
const MAX_BYTES: usize = 32 << 20;

/// A group gets this many pages on trust, and one more each time that pages have saved so many reads.
const FREE_PAGES: usize = 2;
const HITS_PER_PAGE: usize = 8;

/// What has been fetched for one attempt at a call. It must not be kept across taking a lock.
#[derive(Default)]
pub(crate) struct ReadAhead(Mutex<KeyGroups>);

#[derive(Default)]
struct KeyGroups {
    by_prefix: HashMap<(Scope, String), KeyGroup>,
    bytes: usize,
}

#[derive(Default)]
struct KeyGroup {
    pages: Vec<Page>,
    hits: usize,
    misses: usize,
}

/// All the keys that were set in a range of names.
struct Page {
    names: RangeInclusive<String>,
    /// A value that was too long is `None`.
    values: BTreeMap<String, Option<String>>,
}

enum Next {
    Known(Option<String>),
    ReadAlone,
    ReadPageFrom(String),
}

impl ReadAhead {
    fn next(&self, group: &Pattern, key: &Key) -> Next {
        let mut groups = self.0.lock();
        let has_room = groups.bytes < MAX_BYTES;
        let known = groups.get(group);
        let name = key.name().to_owned();
        if let Some(page) = known.pages.iter().find(|page| page.names.contains(&name)) {
            let value = match page.values.get(&name) {
                Some(None) => return Next::ReadAlone,
                Some(Some(value)) => Some(value.clone()),
                None => None,
            };
            known.hits += 1;
            return Next::Known(value);
        }
        known.misses += 1;
        let pages_earned = FREE_PAGES + known.hits / HITS_PER_PAGE;
        if known.misses <= SINGLE_READS || known.pages.len() >= pages_earned || !has_room {
            Next::ReadAlone
        } else if known.pages.is_empty() {
            // Most groups fit one page, which then serves reads in any order.
            Next::ReadPageFrom(group.stem.clone())
        } else {
            Next::ReadPageFrom(name)
        }
    }

    fn add(&self, group: &Pattern, page: Page) {
        let mut groups = self.0.lock();
        groups.bytes += page
            .values
            .values()
            .flatten()
            .map(String::len)
            .sum::<usize>();
        groups.get(group).pages.push(page);
    }
}

impl KeyGroups {
    fn get(&mut self, group: &Pattern) -> &mut KeyGroup {
        let prefix = (group.scope, group.stem.clone());
        self.by_prefix.entry(prefix).or_default()
    }
}

impl Store {
    /// Whether a read costs so much that [`ReadAhead`] pays.
    pub fn is_remote(&self) -> bool {
        !matches!(self.db.dialect(), Dialect::Sqlite)
    }

    /// As [`Store::value`], but the value may be as it was at an earlier read with `ahead`.
    pub async fn value_ahead(
        &self,
        owner: &Owner,
        key: &Key,
        ahead: &ReadAhead,
    ) -> Result<Option<Json>> {
        let Some(owner_name) = owner.of(key.scope()) else {
            return Ok(None);
        };
        let group = group_of(key);
        loop {
            match ahead.next(&group, key) {
                Next::Known(None) => return Ok(None),
                Next::Known(Some(text)) => {
                    return serde_json::from_str(&text).map(Some).map_err(damaged);
                }
                Next::ReadAlone => return self.value(owner, key).await,
                Next::ReadPageFrom(first) => {
                    ahead.add(&group, self.page(owner_name, &group, first).await?);
                }
            }
        }
    }

    async fn page(&self, owner: &str, group: &Pattern, first: String) -> Result<Page> {
        let mut last = highest_name(group);
        let query = sql!(
            "SELECT name, CASE WHEN octet_length(value) <= $1 THEN value END FROM toolcell_state
             WHERE agent_name = $2 AND scope = $3 AND owner = $4 AND name BETWEEN $5 AND $6
             ORDER BY name LIMIT $7",
            MAX_VALUE_BYTES,
            self.agent(),
            group.scope.as_str(),
            owner,
            first.as_str(),
            last.as_str(),
            PAGE_KEYS as i64,
        );
        let mut values = BTreeMap::new();
        for mut row in self.db.query(query).await? {
            values.insert(row.text()?, row.optional_text()?);
        }
        if values.len() == PAGE_KEYS
            && let Some((name, _)) = values.last_key_value()
        {
            last.clone_from(name);
        }
        Ok(Page {
            names: first..=last,
            values,
        })
    }
}

/// The keys that share this one's first segment, or its whole scope if it has no `/`.
fn group_of(key: &Key) -> Pattern {
    let end = key.name().find('/').map_or(0, |slash| slash + 1);
    Pattern {
        scope: key.scope(),
        stem: key.name()[..end].to_owned(),
        is_prefix: true,
    }
}
