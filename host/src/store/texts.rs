//! The values that records name by hash. Each is stored once, however many sessions use it.
//!
//! A session has a row of `toolcell_text_uses` for each value that it uses, and for each piece of
//! one. It reads only through those rows, and a text is deleted with the last of them.

use std::collections::{BTreeMap, BTreeSet};

use super::pieces::join;
use super::sql::{Row, Statement, sql};
use super::{Dialect, Head, Store, damaged};
use crate::error::Result;
use crate::journal::Blobs;
use crate::types::{Attachment, Json, is_sha256};

/// An advisory lock of PostgreSQL. A commit that names texts shares it, and whatever deletes texts
/// holds it alone, so nothing is deleted that a commit in progress has found to be stored already.
/// It is negative, and so is no claim's space.
pub(super) const TEXTS_LOCK: i64 = -0x5463_656d;

const TEXTS_ON_SQLITE: &str = "
    SELECT stored.hash, stored.value, stored.pieces
    FROM json_each($1) AS wanted CROSS JOIN toolcell_text_uses AS used CROSS JOIN toolcell_texts AS stored
    WHERE used.session = $2 AND used.hash = wanted.value AND stored.hash = used.hash";

const TEXTS_ON_POSTGRES: &str = "
    SELECT stored.hash, stored.value, stored.pieces
    FROM toolcell_text_uses AS used JOIN toolcell_texts AS stored ON stored.hash = used.hash
    WHERE used.hash = ANY (ARRAY(SELECT json_array_elements_text($1::json))) AND used.session = $2";

/// Some of a session's values.
pub(super) struct BlobPage {
    /// A value is left out if some of it is gone, as when its session is deleted during the read.
    pub blobs: Blobs,
    /// The hash after which the next page starts, or `None` if no value was left to read.
    pub last_hash: Option<String>,
}

impl Store {
    /// The values that the session's records name by hash.
    pub async fn blobs(&self, head: &Head) -> Result<Blobs> {
        let page = self.blobs_after(head, "", i64::MAX).await?;
        Ok(page.blobs)
    }

    /// Those of the session's values that have these hashes.
    pub async fn blobs_named(&self, head: &Head, hashes: BTreeSet<&str>) -> Result<Blobs> {
        let rows = self.text_rows(head, &hashes).await?;
        Ok(self.assemble(head, rows).await?.blobs)
    }

    /// Gives each attachment its bytes, if it lacks them and the session has them.
    pub async fn load_attachments(
        &self,
        head: &Head,
        attachments: Vec<&mut Attachment>,
    ) -> Result<()> {
        let mut hashes = BTreeSet::new();
        for attachment in &attachments {
            if attachment.data.is_none() && is_sha256(attachment.id()) {
                hashes.insert(attachment.id());
            }
        }
        let blobs = self.blobs_named(head, hashes).await?;
        for attachment in attachments {
            attachment.load(&blobs);
        }
        Ok(())
    }

    /// The first `limit` of the session's values whose hashes sort after `after`.
    pub(super) async fn blobs_after(
        &self,
        head: &Head,
        after: &str,
        limit: i64,
    ) -> Result<BlobPage> {
        // Only a value's key has 64 characters.
        let query = sql!(
            "SELECT used.hash, stored.value, stored.pieces
             FROM (SELECT hash FROM toolcell_text_uses WHERE session = $1 AND hash > $2 AND length(hash) = 64
                   ORDER BY hash LIMIT $3) AS used
             LEFT JOIN toolcell_texts AS stored ON stored.hash = used.hash",
            head.serial,
            after,
            limit,
        );
        let rows = self.db.query(query).await?;
        self.assemble(head, rows).await
    }

    /// The values of these rows, each of which has a hash and either a value or a list of pieces.
    async fn assemble(&self, head: &Head, rows: Vec<Row>) -> Result<BlobPage> {
        let mut blobs = Blobs::new();
        let mut lists = BTreeMap::new();
        let mut last_hash: Option<String> = None;
        for mut row in rows {
            let hash = row.text()?;
            last_hash = last_hash.max(Some(hash.clone()));
            if let Some(text) = row.optional_text()? {
                blobs.insert(hash, parse(&text)?);
            } else if let Some(list) = row.optional_text()? {
                lists.insert(hash, list);
            }
        }

        let keys: BTreeSet<&str> = lists.values().flat_map(|list| list.split(' ')).collect();
        let pieces = self.pieces(head, &keys).await?;
        for (hash, list) in &lists {
            if let Some(text) = join(list, &pieces) {
                blobs.insert(hash.clone(), parse(&text)?);
            }
        }
        Ok(BlobPage { blobs, last_hash })
    }

    /// The session's pieces that have these keys.
    async fn pieces(&self, head: &Head, keys: &BTreeSet<&str>) -> Result<BTreeMap<String, String>> {
        let mut pieces = BTreeMap::new();
        for mut row in self.text_rows(head, keys).await? {
            pieces.insert(row.text()?, row.text()?);
        }
        Ok(pieces)
    }

    /// The session's rows of `toolcell_texts` that have these keys.
    async fn text_rows(&self, head: &Head, keys: &BTreeSet<&str>) -> Result<Vec<Row>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let text = self.choose_sql(TEXTS_ON_SQLITE, TEXTS_ON_POSTGRES);
        let query = sql!(text, Json::wrap(keys)?.as_str(), head.serial);
        self.db.query(query).await
    }

    /// The statements that delete a session's uses, and the texts that no other session uses. They
    /// hold up other commits until the transaction ends, so they should come last in it.
    pub(super) fn release_texts_statements(&self, head: &Head) -> Vec<Statement> {
        let mut statements = self.only_on_postgres(sql!(
            "SELECT pg_advisory_xact_lock($1) WHERE EXISTS (SELECT FROM toolcell_text_uses WHERE session = $2)",
            TEXTS_LOCK,
            head.serial,
        ));
        statements.push(sql!(
            "DELETE FROM toolcell_texts WHERE hash IN (
                 SELECT own.hash FROM toolcell_text_uses AS own WHERE own.session = $1 AND NOT EXISTS (
                     SELECT 1 FROM toolcell_text_uses AS other WHERE other.hash = own.hash AND other.session <> $1))",
            head.serial,
        ));
        statements.push(sql!(
            "DELETE FROM toolcell_text_uses WHERE session = $1",
            head.serial
        ));
        statements
    }

    /// A list that has the statement only if the database is PostgreSQL. SQLite has one writer at a
    /// time, and so needs no advisory lock.
    pub(super) fn only_on_postgres(&self, statement: Statement) -> Vec<Statement> {
        if matches!(self.db.dialect(), Dialect::Sqlite) {
            return Vec::new();
        }
        vec![statement]
    }
}

fn parse(text: &str) -> Result<Json> {
    serde_json::from_str(text).map_err(damaged)
}
