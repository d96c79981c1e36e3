//! Reads the beginning of a run's message from the beginning of its `start` record, so that a list
//! of sessions need not load whole messages.

use std::fmt;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// The most characters of a message that are kept.
const MESSAGE_CHARS: usize = 200;

/// How much of a record is normally enough to hold that many, even if all of them are escaped.
pub(crate) const RECORD_CHARS: usize = 4096;

/// The longest JSON escape, which is a surrogate pair.
const ESCAPE_CHARS: usize = 12;

/// The first characters of the message in a whole `start` record. A direct call's has none.
pub(crate) fn message_beginning(record: &str) -> Option<String> {
    let mut message = None;
    let finder = StringFinder {
        path: &["start", "message"],
        found: &mut message,
    };
    // Text that was cut short ends in an error, which does not matter if the message came before it.
    let _ = finder.deserialize(&mut serde_json::Deserializer::from_str(record));
    Some(message?.chars().take(MESSAGE_CHARS).collect())
}

/// The same for a record that was cut short. `None` means that more of the record is needed.
pub(crate) fn message_beginning_in_part(part: &str) -> Option<String> {
    if let Some(beginning) = message_beginning(part) {
        return Some(beginning);
    }
    // The cut may be inside the message, which a quote then closes. A cut escape must be dropped first.
    let mut part = part.to_owned();
    for _ in 0..ESCAPE_CHARS {
        if let Some(beginning) = message_beginning(&format!("{part}\"")) {
            return (beginning.chars().count() == MESSAGE_CHARS).then_some(beginning);
        }
        part.pop();
    }
    None
}

/// Follows the names in `path` through nested objects, and notes the string there as soon as it is read.
struct StringFinder<'a> {
    path: &'a [&'a str],
    found: &'a mut Option<String>,
}

impl<'de> DeserializeSeed<'de> for StringFinder<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        if !self.path.is_empty() {
            return input.deserialize_map(self);
        }
        *self.found = Option::deserialize(input)?;
        Ok(())
    }
}

impl<'de> Visitor<'de> for StringFinder<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(name) = members.next_key::<String>()? {
            if let [wanted, path @ ..] = self.path
                && *wanted == name
            {
                let found = &mut *self.found;
                members.next_value_seed(StringFinder { path, found })?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_a_record_gives_the_right_beginning_or_none() {
        let message = r#"\ud83d\ude00\"é"#.repeat(80);
        let record = format!(
            r#"{{"start":{{"given":{{"run:a":{{"b":1,"message":"no"}}}},"message":"{message}","run":"r"}}}}"#
        );
        let expected: String = "😀\"é".chars().cycle().take(MESSAGE_CHARS).collect();
        assert_eq!(message_beginning(&record), Some(expected.clone()));

        let cuts = record.char_indices().map(|(cut, _)| &record[..cut]);
        let answers = cuts.map(message_beginning_in_part);
        let once_known: Vec<_> = answers.skip_while(Option::is_none).collect();
        assert!(once_known.len() > 200);
        assert!(
            once_known
                .into_iter()
                .all(|answer| answer.as_ref() == Some(&expected))
        );
    }
}
