//! The store for PostgreSQL 14 or later, which many hosts can share.
//!
//! Nothing on a connection outlives a transaction. A transaction pooler is therefore safe, and a run
//! holds no connection while the model works.

mod arguments;
mod commit;
mod connect;
mod fault;
mod format;
mod lease;
mod server;
mod tls;
mod uri;
mod variables;

use std::sync::Arc;

use async_trait::async_trait;
use deadpool_postgres::{Object, Transaction};
use futures::future::try_join_all;
use tokio_postgres::types::{ToSql, Type};

use super::sql::{Field, Row, Statement};
use super::{Commit, Database, Dialect, Lock};
use crate::error::Result;
use commit::{Commits, Fenced};
use connect::Settings;
use fault::Fault;
use lease::LeaseBoard;
use server::Server;

pub(super) struct Postgres {
    server: Arc<Server>,
    commits: Commits,
}

impl Postgres {
    pub fn new(url: &str) -> Result<Self> {
        let server = Server::new(Settings::parse(url, &variables::from_environment())?);
        Ok(Self {
            server: Arc::new(server),
            commits: Commits::new(),
        })
    }

    pub fn board(&self) -> LeaseBoard {
        LeaseBoard(self.server.clone())
    }
}

#[async_trait]
impl Database for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    async fn query(&self, statement: Statement) -> Result<Vec<Row>> {
        self.server.ensure_current_format().await?;
        self.server
            .with_retries(|client| read_rows(client, &statement))
            .await
    }

    async fn commit(&self, commit: Commit, locks: Vec<Lock>) -> Result<()> {
        self.server.ensure_current_format().await?;
        let fences = locks.iter().map(Lock::fence).collect();
        let fenced = Fenced { commit, fences };
        self.commits.store(&self.server, fenced).await
    }

    async fn write(&self, statements: Vec<Statement>, locks: Vec<Lock>) -> Result<()> {
        self.server.ensure_current_format().await?;
        let write = FencedStatements {
            statements,
            fences: locks.iter().map(Lock::fence).collect(),
        };
        self.server
            .with_retries(|client| write.commit(&self.server, client))
            .await
    }

    async fn needs_migration(&self) -> Result<bool> {
        self.server.with_retries(format::needs_migration).await
    }

    /// Dead rows are left for the server to vacuum. Rewriting its tables would stop every other host.
    async fn scrub(&self) -> Result<()> {
        Ok(())
    }
}

/// Statements that are to be committed together, which may take more than one try.
struct FencedStatements {
    statements: Vec<Statement>,
    /// The leases that must still be held.
    fences: Vec<i64>,
}

impl FencedStatements {
    async fn commit(&self, server: &Server, mut client: Object) -> Result<(), Fault> {
        let transaction = client.transaction().await?;
        server
            .leases
            .start_write(&transaction, &self.fences)
            .await?;

        // The statements are sent together and in order, so they are answered in one round trip.
        let mut executions = Vec::new();
        for statement in &self.statements {
            executions.push(execute(&transaction, statement));
        }
        try_join_all(executions).await?;

        transaction.commit().await?;
        Ok(())
    }
}

async fn execute(transaction: &Transaction<'_>, statement: &Statement) -> Result<(), Fault> {
    let params = typed_params(statement);
    transaction.execute_typed(statement.sql, &params).await?;
    Ok(())
}

async fn read_rows(client: Object, statement: &Statement) -> Result<Vec<Row>, Fault> {
    let params = typed_params(statement);
    let found = client.query_typed(statement.sql, &params).await?;
    found.iter().map(convert_row).collect()
}

fn convert_row(row: &tokio_postgres::Row) -> Result<Row, Fault> {
    let mut columns = Vec::with_capacity(row.len());
    for (index, column) in row.columns().iter().enumerate() {
        let field = if *column.type_() == Type::INT8 {
            Field::Integer(row.try_get(index)?)
        } else {
            Field::Text(row.try_get(index)?)
        };
        columns.push(field);
    }
    Ok(Row::new(columns))
}

/// A parameter and its type, as the driver takes them.
type TypedParam<'a> = (&'a (dyn ToSql + Sync), Type);

fn typed_params(statement: &Statement) -> Vec<TypedParam<'_>> {
    statement.params.iter().map(typed_param).collect()
}

fn typed_param(field: &Field) -> TypedParam<'_> {
    match field {
        Field::Integer(number) => (number, Type::INT8),
        Field::Text(text) => (text, Type::TEXT),
    }
}
