//! Who may touch which keys, what the keys may hold, and the transaction that a tool works in.
//!
//! Nothing here does I/O or knows of WebAssembly: stored values come through [`Source`].

mod grants;
mod pattern;
mod reducer;
mod rules;
mod schema;
mod transaction;

pub use grants::Grants;
pub(crate) use grants::{Access, Grant};
pub(crate) use pattern::Pattern;
pub use reducer::Reducer;
pub(crate) use reducer::{Change, Changes, apply_record, apply_to_run, overlay};
pub(crate) use rules::Rules;
pub use rules::{ContextRule, KeyRule};
pub(crate) use schema::Schema;
pub(crate) use transaction::{Footprint, Quota, Source, Transaction, View};
pub use transaction::{Refusal, RefusalKind};

/// Values by key.
pub(crate) type Values = std::collections::BTreeMap<crate::record::Key, crate::record::Json>;
