//! The syntax of a `.env` file.
//!
//! The `dotenvy` crate is not used, because it misreads some ordinary files without an error. It
//! ends `$MY_KEY` at the underscore, drops the lines between two comments that have an apostrophe,
//! and lets a few lines that repeat each other fill the memory.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// One setting at the start of a text, through to the end of its last line. `[^\S\n]` is any white
/// space but a line's end.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x)
        \A [^\S\n]* (?: export [^\S\n]+ )?
        (?<name> [^\s=\#'"]+ ) [^\S\n]* = [^\S\n]*
        (?: ' (?<single_quoted> [^']* ) '
          | " (?<double_quoted> (?: [^"\\] | \\ [\\'"$n] )* ) "
          | (?<bare> [^\s\#'"] [^\s'"]* )
        )?
        (?: [^\S\n]+ \# .* )? [^\S\n]* \n"#,
    )
});

/// The next part of a value: `\n` or another escape, `${NAME}`, `$NAME`, or plain text.
static PART: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          \\ (?<escaped> [\\'\x22$n] )
        | \$ \{ (?<braced> [^$}]* ) \}
        | \$ (?<unbraced> [A-Za-z_] [A-Za-z0-9_]* )
        | [^\\$]+ | [\\$]",
    )
});

#[expect(clippy::expect_used, reason = "the patterns are constants")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// A file's variables, and the numbers of the lines that were passed over.
#[derive(Default)]
pub struct Parsed {
    pub variables: BTreeMap<String, String>,
    pub malformed_lines: Vec<usize>,
    /// The lines whose value uses a variable that is not set. A `$` in a password looks like that.
    pub lines_with_unset: Vec<usize>,
}

/// Why a setting has no value.
enum Fault {
    Malformed,
    UsesUnset,
    TooLarge,
}

/// Returns `None` if the values come to more than `max_bytes` once their variables are replaced.
pub fn parse(text: &str, max_bytes: usize) -> Option<Parsed> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    let mut parser = Parser {
        parsed: Parsed::default(),
        bytes_left: max_bytes,
    };
    let mut rest = text.as_str();
    let mut line_number = 1;
    while let Some(line) = rest.split_inclusive('\n').next() {
        let mut taken = line;
        let is_ignored = line.trim().is_empty() || line.trim_start().starts_with('#');
        if !is_ignored {
            let mut outcome = Err(Fault::Malformed);
            if let Some(setting) = SETTING.captures(rest) {
                // A quoted value may run over several lines.
                taken = &rest[..setting[0].len()];
                outcome = parser.add(&setting);
            }
            match outcome {
                Ok(()) => {}
                Err(Fault::Malformed) => parser.parsed.malformed_lines.push(line_number),
                Err(Fault::UsesUnset) => parser.parsed.lines_with_unset.push(line_number),
                Err(Fault::TooLarge) => return None,
            }
        }
        line_number += taken.lines().count();
        rest = &rest[taken.len()..];
    }
    Some(parser.parsed)
}

struct Parser {
    parsed: Parsed,
    /// How much more may be put into values, those of lines that are then passed over included.
    bytes_left: usize,
}

impl Parser {
    fn add(&mut self, setting: &Captures<'_>) -> Result<(), Fault> {
        let value = if let Some(text) = setting.name("single_quoted") {
            text.as_str().to_owned()
        } else if let Some(text) = setting.name("double_quoted") {
            self.expand(text.as_str())?
        } else if let Some(text) = setting.name("bare") {
            // Outside quotes a backslash stands for itself, as it does in a Windows path.
            self.expand(&text.as_str().replace('\\', r"\\"))?
        } else {
            String::new()
        };
        if value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Fault::Malformed);
        }
        let name = setting["name"].to_owned();
        self.parsed.variables.insert(name, value);
        Ok(())
    }

    /// Replaces each escape and each variable.
    fn expand(&mut self, text: &str) -> Result<String, Fault> {
        let mut value = String::new();
        for part in PART.captures_iter(text) {
            let variable = part.name("braced").or(part.name("unbraced"));
            let replacement = match (variable, part.name("escaped")) {
                (Some(name), _) => self.value_of(name.as_str()).ok_or(Fault::UsesUnset)?,
                (None, Some(letter)) => letter.as_str().replace('n', "\n"),
                (None, None) => part[0].to_owned(),
            };
            let bytes_left = self.bytes_left.checked_sub(replacement.len());
            self.bytes_left = bytes_left.ok_or(Fault::TooLarge)?;
            value += &replacement;
        }
        Ok(value)
    }

    /// A variable of the environment, or else of an earlier line.
    fn value_of(&self, name: &str) -> Option<String> {
        let earlier = || self.parsed.variables.get(name).cloned();
        std::env::var(name).ok().or_else(earlier)
    }
}
