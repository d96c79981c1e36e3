//! Databases that are locked, read-only, full, foreign or away.

mod journals;
mod postgres_connections;
mod postgres_durability;
mod unusable_files;
