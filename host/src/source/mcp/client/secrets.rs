//! The keys that a server is given, which are blanked wherever its errors repeat them.

use std::cmp::Reverse;
use std::path::Path;

/// A shorter value, such as a port, would be found in text that has nothing to do with it.
const MIN_SECRET_BYTES: usize = 8;

/// The longest comes first, so that blanking one leaves no part of a longer one behind.
#[derive(Clone, Default)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    /// Adds a value, unless it is short or is the path of a file or folder, which errors must name.
    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        let is_path = value.starts_with('/') && Path::new(value).exists();
        if value.len() >= MIN_SECRET_BYTES && !is_path {
            self.0.push(value.to_owned());
            // An error's data is shown as JSON, where a quote or a line break is escaped.
            let quoted = serde_json::Value::from(value).to_string();
            self.0.push(quoted[1..quoted.len() - 1].to_owned());
            self.0.dedup();
            self.0.sort_by_key(|secret| Reverse(secret.len()));
        }
    }

    pub fn hide_in(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.0 {
            text = text.replace(secret, "[secret]");
        }
        text
    }

    /// Blanks a text whose start was cut off, and drops as much more as could be the end of a secret.
    pub fn hide_in_tail(&self, tail: &str) -> String {
        let mut text = self.hide_in(tail);
        let longest = self.0.first().map_or(0, String::len);
        text.split_off(text.ceil_char_boundary(longest))
    }
}
