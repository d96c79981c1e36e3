//! Three everyday shapes of session state: a list, a counter, and a form filled in over several turns.

mod counter;
mod list;
mod trip;
