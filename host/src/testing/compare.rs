//! Says whether two JSON values are the same, and gives a diff if they are not.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::value::RawValue;
use similar::TextDiff;

use crate::error::{Result, excerpt};
use crate::types::Json;

/// After this long, the search for the shortest diff settles for a longer one.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_DIFF_LINES: usize = 200;
const MAX_LINE_BYTES: usize = 400;

/// The ways in which a call or a run differs from what was expected.
#[derive(Default)]
pub(super) struct Faults(Vec<String>);

impl Faults {
    pub fn add(&mut self, fault: String) {
        self.0.push(fault);
    }

    /// Adds a diff under `heading`, if something is expected and `actual` is not that.
    pub fn compare<T: Serialize + PartialEq>(
        &mut self,
        heading: &str,
        expected: Option<&T>,
        actual: &T,
    ) -> Result<()> {
        if let Some(expected) = expected
            && expected != actual
            && let Some(diff) = difference(heading, &Json::wrap(expected)?, &Json::wrap(actual)?)
        {
            self.add(diff);
        }
        Ok(())
    }

    pub fn into_lines(self) -> Vec<String> {
        self.0
    }
}

/// A diff from `expected` to `actual`, headed by `what`.
///
/// Returns `None` if the values differ only in the order of members, in escapes, or in the spelling
/// of numbers.
pub(crate) fn difference(what: &str, expected: &Json, actual: &Json) -> Option<String> {
    if expected == actual {
        return None;
    }
    let expected = canonical(expected.as_str(), 0) + "\n";
    let actual = canonical(actual.as_str(), 0) + "\n";
    if expected == actual {
        return None;
    }

    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(&expected, &actual)
        .unified_diff()
        .to_string();
    // The first line gives only line numbers, which mean nothing to the reader.
    let lines: Vec<String> = diff
        .lines()
        .skip(1)
        .take(MAX_DIFF_LINES)
        .map(|line| excerpt(line, MAX_LINE_BYTES))
        .collect();
    Some(format!(
        "{what} (- expected, + actual):\n{}",
        lines.join("\n")
    ))
}

/// Writes JSON with one item on each line, sorted members, and one spelling for each string and
/// number. It works on the text, so that a long number keeps every digit.
fn canonical(json: &str, depth: usize) -> String {
    let rewritten = match json.chars().next() {
        Some('{') => canonical_object(json, depth),
        Some('[') => canonical_array(json, depth),
        Some('"') => canonical_string(json),
        Some('-' | '0'..='9') => Ok(canonical_number(json)),
        _ => Ok(json.to_owned()),
    };
    // Text that cannot be parsed is compared as it is, so that no difference is hidden.
    rewritten.unwrap_or_else(|_| json.to_owned())
}

fn canonical_object(json: &str, depth: usize) -> serde_json::Result<String> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
    let mut lines = Vec::new();
    for (name, value) in members {
        let name = Json::string(&name);
        let value = canonical(value.get(), depth + 1);
        lines.push(format!("{name}: {value}"));
    }
    Ok(enclose('{', &lines, '}', depth))
}

fn canonical_array(json: &str, depth: usize) -> serde_json::Result<String> {
    let items: Vec<&RawValue> = serde_json::from_str(json)?;
    let lines: Vec<String> = items
        .iter()
        .map(|item| canonical(item.get(), depth + 1))
        .collect();
    Ok(enclose('[', &lines, ']', depth))
}

fn canonical_string(json: &str) -> serde_json::Result<String> {
    let text: String = serde_json::from_str(json)?;
    Ok(Json::string(&text).to_string())
}

/// Expands an exponent, or drops the zeros at the end of a fraction.
fn canonical_number(json: &str) -> String {
    if json.contains(['e', 'E']) {
        return match json.parse::<f64>() {
            Ok(number) if number.is_finite() => number.to_string(),
            _ => json.to_owned(),
        };
    }
    if json.contains('.') {
        return json.trim_end_matches('0').trim_end_matches('.').to_owned();
    }
    json.to_owned()
}

/// Puts items between brackets, each on an indented line of its own.
fn enclose(open: char, items: &[String], close: char, depth: usize) -> String {
    if items.is_empty() {
        return format!("{open}{close}");
    }
    let indent = "  ".repeat(depth);
    let mut lines = String::new();
    for item in items {
        lines += &format!("{indent}  {item},\n");
    }
    format!("{open}\n{lines}{indent}{close}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(expected: &str, actual: &str) -> Option<String> {
        difference("it", &expected.parse().unwrap(), &actual.parse().unwrap())
    }

    #[test]
    fn ignores_the_spelling_of_numbers_and_strings() {
        let expected = r#"[2.0,1e2,0.50,true,"\u00e9"]"#;
        assert_eq!(diff(expected, r#"[2,100,0.5,true,"é"]"#), None);
    }

    #[test]
    fn ignores_the_order_of_members_but_not_of_items() {
        let expected = r#"{"b":[{"y":1,"x":2}],"a":0}"#;
        assert_eq!(diff(expected, r#"{"a":0,"b":[{"x":2,"y":1}]}"#), None);
        assert!(diff("[1,2]", "[2,1]").is_some());
    }

    #[test]
    fn notices_the_last_digit() {
        assert!(diff("18446744073709551617", "18446744073709551616").is_some());
        assert!(diff("10", "1").is_some());
    }

    #[test]
    fn notices_a_difference_in_values_wrapped_past_the_limit_on_nesting() {
        let wrapped = |digit: &str| {
            let text = format!("{}{digit}{}", "[".repeat(100), "]".repeat(100));
            let deepest: Json = text.parse().unwrap();
            Json::wrap(&[[deepest]]).unwrap()
        };
        assert!(difference("it", &wrapped("1"), &wrapped("2")).is_some());
    }

    #[test]
    fn shows_the_lines_that_differ() {
        assert_eq!(
            diff(r#"{"a":1}"#, r#"{"a":2}"#).unwrap(),
            "it (- expected, + actual):\n {\n-  \"a\": 1,\n+  \"a\": 2,\n }"
        );
    }
}
