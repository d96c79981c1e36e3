//! Checks, in one snapshot of the database, that what a call read is still so.

use std::collections::BTreeSet;

use serde::Serialize;

use super::sql::sql;
use super::values::highest_name;
use super::{Owner, Store};
use crate::error::Result;
use crate::state::{Pattern, SharedReads};
use crate::types::Json;

// One statement sees one snapshot, so every range goes into one JSON parameter. Both statements
// look each range up in the primary key, whatever the planner guesses of the ranges' number.
const ON_SQLITE: &str = "
    SELECT ranges.key, stored.name, CASE WHEN ranges.value ->> 'with_value' THEN stored.value END
    FROM json_each($1) AS ranges CROSS JOIN toolcell_state AS stored
    WHERE stored.agent_name = $2 AND stored.scope = ranges.value ->> 'scope' AND stored.owner = ranges.value ->> 'owner'
        AND stored.name BETWEEN ranges.value ->> 'lowest' AND ranges.value ->> 'highest'";

const ON_POSTGRES: &str = "
    SELECT ranges.number - 1, stored.name, CASE WHEN (ranges.value ->> 'with_value')::boolean THEN stored.value END
    FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS ranges (value, number), LATERAL (
        SELECT name, value FROM toolcell_state
        WHERE agent_name = $2 AND scope = ranges.value ->> 'scope' AND owner = ranges.value ->> 'owner'
            AND name BETWEEN ranges.value ->> 'lowest' AND ranges.value ->> 'highest'
        OFFSET 0
    ) AS stored";

/// Checking up to this many single keys counts as a small query.
const FEW_KEYS: usize = 8;

#[derive(Serialize)]
struct Range<'a> {
    scope: &'static str,
    owner: &'a str,
    lowest: String,
    highest: String,
    with_value: bool,
}

impl<'a> Range<'a> {
    fn new(pattern: &Pattern, owner: &'a Owner, with_value: bool) -> Self {
        Self {
            scope: pattern.scope.as_str(),
            owner: owner.of(pattern.scope).unwrap_or_default(),
            lowest: pattern.stem.clone(),
            highest: highest_name(pattern),
            with_value,
        }
    }
}

/// A stored key that is in one of the ranges.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Found<Text> {
    range: usize,
    name: Text,
    value: Option<Text>,
}

impl Store {
    /// Whether every key still has the value that was read, and every listing the same keys.
    pub async fn still_holds(&self, owner: &Owner, reads: &SharedReads) -> Result<bool> {
        if reads.is_partial {
            return Ok(false);
        }
        let mut ranges = Vec::new();
        let mut expected = BTreeSet::new();
        for (key, value) in &reads.values {
            if let Some(value) = value {
                expected.insert(Found {
                    range: ranges.len(),
                    name: key.name(),
                    value: Some(value.as_str()),
                });
            }
            ranges.push(Range::new(&Pattern::from(key), owner, true));
        }
        for (pattern, keys) in &reads.listings {
            for key in keys {
                expected.insert(Found {
                    range: ranges.len(),
                    name: key.name(),
                    value: None,
                });
            }
            ranges.push(Range::new(pattern, owner, false));
        }
        if ranges.is_empty() {
            return Ok(true);
        }

        let is_small = reads.listings.is_empty() && reads.values.len() <= FEW_KEYS;
        let found = self.find(&ranges, is_small).await?;
        let is_expected = |found: &Found<String>| {
            expected.contains(&Found {
                range: found.range,
                name: found.name.as_str(),
                value: found.value.as_deref(),
            })
        };
        Ok(found.len() == expected.len() && found.iter().all(is_expected))
    }

    async fn find(&self, ranges: &[Range<'_>], is_small: bool) -> Result<Vec<Found<String>>> {
        let text = self.choose_sql(ON_SQLITE, ON_POSTGRES);
        let query = sql!(text, Json::wrap(ranges)?.as_str(), self.agent());
        let mut found = Vec::new();
        for mut row in self.db.query(query.small(is_small)).await? {
            found.push(Found {
                range: row.integer()? as usize,
                name: row.text()?,
                value: row.optional_text()?,
            });
        }
        Ok(found)
    }
}
