//! Takes back a run that the model never answered, so that its session is as it was.

use std::collections::BTreeSet;

use super::sql::{Statement, sql};
use super::texts::TEXTS_LOCK;
use super::{Head, Lock, Store, read_records};
use crate::error::Result;
use crate::journal::{Record, hashes_in};
use crate::types::Json;

const DELETE_USES_ON_SQLITE: &str = "
    DELETE FROM toolcell_text_uses WHERE session = $1 AND hash IN (SELECT value FROM json_each($2))";

const DELETE_USES_ON_POSTGRES: &str = "
    DELETE FROM toolcell_text_uses
    WHERE session = $1 AND hash = ANY (ARRAY(SELECT json_array_elements_text($2::json)))";

const DELETE_UNUSED_ON_SQLITE: &str = "
    DELETE FROM toolcell_texts WHERE hash IN (SELECT value FROM json_each($1))
    AND NOT EXISTS (SELECT 1 FROM toolcell_text_uses AS used WHERE used.hash = toolcell_texts.hash)";

const DELETE_UNUSED_ON_POSTGRES: &str = "
    DELETE FROM toolcell_texts WHERE hash = ANY (ARRAY(SELECT json_array_elements_text($1::json)))
    AND NOT EXISTS (SELECT 1 FROM toolcell_text_uses AS used WHERE used.hash = toolcell_texts.hash)";

impl Store {
    /// Takes back the run that began after `before`, which must have changed no key.
    pub async fn withdraw(&self, before: &Head, lock: Lock) -> Result<()> {
        let mut statements = vec![
            sql!(
                "DELETE FROM toolcell_journal WHERE session = $1 AND run >= $2 AND position >= $3",
                before.serial,
                before.latest_run(),
                before.records
            ),
            sql!(
                "DELETE FROM toolcell_runs WHERE session = $1 AND run > $2",
                before.serial,
                before.latest_run()
            ),
        ];
        if before.records == 0 {
            statements.push(self.delete_head_statement(before));
            statements.extend(self.release_texts_statements(before));
        } else {
            statements.push(self.restore_head_statement(before));
            statements.extend(self.release_attachments_statements(before).await?);
        }
        self.db.write(statements, vec![lock]).await
    }

    /// The statements that delete the run's attachments, except for what other records still use.
    async fn release_attachments_statements(&self, before: &Head) -> Result<Vec<Statement>> {
        let hashes = self.new_attachments(before).await?;
        if hashes.is_empty() {
            return Ok(Vec::new());
        }
        let keys = Json::wrap(&self.with_unshared_pieces(before, hashes).await?)?;
        let delete_uses = self.choose_sql(DELETE_USES_ON_SQLITE, DELETE_USES_ON_POSTGRES);
        let delete_unused = self.choose_sql(DELETE_UNUSED_ON_SQLITE, DELETE_UNUSED_ON_POSTGRES);

        let mut statements =
            self.only_on_postgres(sql!("SELECT pg_advisory_xact_lock($1)", TEXTS_LOCK));
        statements.push(sql!(delete_uses, before.serial, keys.as_str()));
        statements.push(sql!(delete_unused, keys.as_str()));
        Ok(statements)
    }

    /// The hashes of the run's attachments, unless an earlier record of the session names them too.
    async fn new_attachments(&self, before: &Head) -> Result<BTreeSet<String>> {
        let of_the_run = sql!(
            "SELECT record FROM toolcell_journal WHERE session = $1 AND run > $2 ORDER BY run, position",
            before.serial,
            before.latest_run(),
        );
        let records = read_records(&self.texts(of_the_run).await?)?;

        let mut hashes = BTreeSet::new();
        for attachment in records.iter().flat_map(Record::attachments) {
            hashes.insert(attachment.id().to_owned());
        }
        if hashes.is_empty() {
            return Ok(hashes);
        }

        let earlier_with_hashes = sql!(
            "SELECT record FROM toolcell_journal WHERE session = $1 AND position < $2 AND record LIKE '%sha256%'",
            before.serial,
            before.records,
        );
        for record in self.texts(earlier_with_hashes).await? {
            for hash in hashes_in(&record) {
                hashes.remove(hash);
            }
        }
        Ok(hashes)
    }

    /// These hashes, and the keys of those pieces of their values that no other value of the session has.
    async fn with_unshared_pieces(
        &self,
        head: &Head,
        mut hashes: BTreeSet<String>,
    ) -> Result<BTreeSet<String>> {
        let lists = sql!(
            "SELECT stored.hash, stored.pieces
             FROM toolcell_text_uses AS used JOIN toolcell_texts AS stored ON stored.hash = used.hash
             WHERE used.session = $1 AND length(used.hash) = 64 AND stored.pieces IS NOT NULL",
            head.serial,
        );
        let mut unwanted = BTreeSet::new();
        let mut wanted = BTreeSet::new();
        for mut row in self.db.query(lists).await? {
            let pieces = if hashes.contains(&row.text()?) {
                &mut unwanted
            } else {
                &mut wanted
            };
            pieces.extend(row.text()?.split(' ').map(str::to_owned));
        }
        hashes.extend(unwanted.difference(&wanted).cloned());
        Ok(hashes)
    }
}
