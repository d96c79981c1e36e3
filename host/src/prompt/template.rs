//! Placeholders in the instructions and the reminder.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::state::{Pattern, Rules, StateReader};
use crate::types::{Json, Key, Scope};

/// The most keys that one placeholder shows.
const MAX_KEYS: usize = 1000;

/// The most state that one text may show.
const MAX_BYTES: usize = 16 << 20;

/// The system prompt or the reminder, split at its placeholders.
#[derive(Debug, PartialEq)]
pub(crate) struct Template(Vec<Part>);

#[derive(Debug, PartialEq)]
enum Part {
    Text(String),
    Placeholder(Pattern),
}

impl Template {
    /// `{key}` is a placeholder, and `{{key}}` is the text `{key}`. Any other brace is text.
    pub fn parse(text: &str, rules: &Rules) -> Result<Self> {
        let mut parts = Vec::new();
        let mut plain = String::new();
        let mut rest = text;
        while let Some(open) = rest.find('{') {
            plain.push_str(&rest[..open]);
            rest = &rest[open..];
            if let Some(inner) = Placeholder::at_start_of(&rest[1..])
                && let Some(after) = inner.after.strip_prefix('}')
            {
                plain.push_str(inner.text);
                rest = after;
            } else if let Some(placeholder) = Placeholder::at_start_of(rest) {
                let about = |error: Error| {
                    error.within(format_args!("the placeholder `{}`", placeholder.text))
                };
                check(&placeholder.pattern, rules).map_err(about)?;
                parts.push(Part::Text(std::mem::take(&mut plain)));
                parts.push(Part::Placeholder(placeholder.pattern));
                rest = placeholder.after;
            } else {
                plain.push('{');
                rest = &rest[1..];
            }
        }
        parts.push(Part::Text(plain + rest));
        Ok(Self(parts))
    }

    /// The keys and patterns that it shows.
    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.0.iter().filter_map(|part| match part {
            Part::Text(_) => None,
            Part::Placeholder(pattern) => Some(pattern),
        })
    }

    /// The prompt with the current values. They go in as they are: a placeholder inside one is never filled.
    pub async fn fill(&self, reader: &dyn StateReader, rules: &Rules) -> Result<String> {
        let mut filler = Filler {
            reader,
            rules,
            bytes_shown: 0,
        };
        // Each pattern is read once, so that it shows the same value wherever it stands.
        let mut values: BTreeMap<&Pattern, Json> = BTreeMap::new();
        let mut filled = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => filled.push_str(text),
                Part::Placeholder(pattern) => {
                    if let Some(value) = values.get(pattern) {
                        filler.count(value.len())?;
                    } else {
                        values.insert(pattern, filler.value_of(pattern).await?);
                    }
                    filled.push_str(&values[pattern].to_text());
                }
            }
        }
        Ok(filled)
    }
}

struct Placeholder<'a> {
    pattern: Pattern,
    /// The placeholder as it was written, with its braces.
    text: &'a str,
    after: &'a str,
}

impl<'a> Placeholder<'a> {
    fn at_start_of(text: &'a str) -> Option<Self> {
        let inside = text.strip_prefix('{')?;
        let end =
            inside.find(|letter: char| !letter.is_alphanumeric() && !"_-./:*".contains(letter))?;
        let (name, rest) = inside.split_at(end);
        let after = rest.strip_prefix('}')?;
        if !name.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            return None;
        }
        Some(Self {
            pattern: name.parse().ok()?,
            text: &text[..name.len() + 2],
            after,
        })
    }
}

/// Refuses a placeholder that could never be filled.
fn check(pattern: &Pattern, rules: &Rules) -> Result<()> {
    if matches!(pattern.scope, Scope::Call | Scope::Config) {
        return Err(Error::config(format!(
            "the `{}` scope exists only inside a tool",
            pattern.scope
        ))
        .help("double its braces to keep it as text"));
    }
    match pattern.key() {
        Some(key) => rules.check_declared(&key),
        None => Ok(()),
    }
}

/// Reads the values of one prompt's placeholders, within the limit on their size.
struct Filler<'a> {
    reader: &'a dyn StateReader,
    rules: &'a Rules,
    bytes_shown: usize,
}

impl Filler<'_> {
    /// A key's value, or an object of all the values under a prefix.
    async fn value_of(&mut self, pattern: &Pattern) -> Result<Json> {
        if pattern.scope == Scope::User && !self.reader.has_user() {
            return Ok(Json::null());
        }
        if let Some(key) = pattern.key() {
            return Ok(self.read(&key).await?.unwrap_or_else(Json::null));
        }
        let mut all = BTreeMap::new();
        for (key, initial) in self.rules.initials(pattern) {
            all.insert(key.name().to_owned(), initial);
        }
        for key in self.reader.keys(pattern, MAX_KEYS).await? {
            if let Some(value) = self.read(&key).await? {
                all.insert(key.name().to_owned(), value);
            }
        }
        Json::wrap(&all)
    }

    async fn read(&mut self, key: &Key) -> Result<Option<Json>> {
        let value = self
            .reader
            .get(key)
            .await?
            .or_else(|| self.rules.initial(key));
        self.count(value.as_ref().map_or(0, Json::len))?;
        Ok(value)
    }

    fn count(&mut self, bytes: usize) -> Result<()> {
        self.bytes_shown += bytes;
        if self.bytes_shown > MAX_BYTES {
            let message = format!("the placeholders hold more than {} MiB", MAX_BYTES >> 20);
            return Err(
                Error::invalid(message).help("show fewer keys, and let a tool fetch the rest")
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text with each placeholder shown as `<scope:key>`.
    fn shape(text: &str) -> String {
        let Template(parts) = Template::parse(text, &Rules::default()).unwrap();
        let show = |part| match part {
            Part::Text(text) => text,
            Part::Placeholder(pattern) => format!("<{pattern}>"),
        };
        parts.into_iter().map(show).collect()
    }

    #[test]
    fn finds_placeholders_and_leaves_other_braces() {
        assert_eq!(
            shape("{n} {user:facts/*} {prénom}"),
            "<session:n> <user:facts/*> <session:prénom>"
        );
        assert_eq!(
            shape(r#"{{city}} {"a":{"b":1}}"#),
            r#"{city} {"a":{"b":1}}"#
        );
        assert_eq!(
            shape(r#"{"cart":{cart}} {{a}"#),
            r#"{"cart":<session:cart>} {<session:a>"#
        );
        for text in ["{} {{}} { a } {a b} {a:1} x{3} {é", "{", "{{", "}{"] {
            assert_eq!(shape(text), text);
        }
    }

    #[test]
    fn refuses_a_placeholder_that_could_never_be_filled() {
        for text in ["{config:a}", "{call:a}", "{context:undeclared}"] {
            assert!(
                Template::parse(text, &Rules::default())
                    .unwrap_err()
                    .message()
                    .contains(text)
            );
        }
    }

    #[test]
    fn fuzz_placeholders_are_those_that_a_regular_expression_finds() {
        let name = r"[\p{Alphabetic}_][\p{Alphabetic}\p{N}_./:*-]*";
        let braces = regex::Regex::new(&format!(r"\{{\{{({name})\}}\}}|\{{({name})\}}")).unwrap();
        const PIECES: &[&str] = &[
            "{", "{", "}", "}", "{a}", "a", "é", "1", "user:", "x:", "*", "/", " ", "\"",
        ];
        crate::fuzz::check(3000, crate::fuzz::text(PIECES, 10), |text| {
            let expected = braces.replace_all(&text, |found: &regex::Captures<'_>| {
                let inside = found.get(1).or(found.get(2)).unwrap().as_str();
                match inside.parse::<Pattern>() {
                    Ok(_) if found.get(1).is_some() => format!("{{{inside}}}"),
                    Ok(pattern) => format!("<{pattern}>"),
                    Err(_) => found[0].to_owned(),
                }
            });
            assert_eq!(shape(&text), expected, "{text:?}");
            expected != text
        });
    }
}
