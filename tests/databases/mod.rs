//! What databases keep, and what happens when one is locked, read-only, full, foreign or away.

mod journals;
mod postgres_connections;
mod postgres_durability;
mod traces;
mod unusable_files;
