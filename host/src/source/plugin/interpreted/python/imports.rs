//! Finds the import statements in Python source, wherever in it they are.
//!
//! `import` is a reserved word, so this needs only to tell code from strings and comments. It does
//! not look for errors, which the interpreter reports.

use std::iter::Peekable;

/// A module that a statement may load.
#[derive(Debug, PartialEq)]
pub(super) struct Import<'a> {
    /// How many dots come before the name. An absolute import has none.
    pub dots: usize,
    /// The parts of the name. Each `x` of `from a import x` counts as `a.x`, since it may be one.
    pub parts: Vec<&'a str>,
}

type Tokens<'a> = Peekable<Tokenizer<'a>>;

/// `is_package` says that the source is an `__init__.py`.
pub(super) fn imports_in(source: &str, is_package: bool) -> Vec<Import<'_>> {
    let mut tokens = Tokenizer { rest: source }.peekable();
    let mut imports = Vec::new();
    while let Some(token) = tokens.next() {
        if token == "import" {
            for parts in imported_names(&mut tokens) {
                imports.push(Import { dots: 0, parts });
            }
        } else if token == "from" {
            imports.extend(from_import(&mut tokens));
        } else if token == "import_module" {
            imports.extend(import_by_name(&mut tokens));
        } else if token == "__all__" && is_package {
            // A copy reads ahead, since the same line may hold an import.
            imports.extend(exported_modules(&mut tokens.clone()));
        }
    }
    imports
}

/// Reads what follows `from`, which may also be part of `yield from` or `raise … from`.
fn from_import<'a>(tokens: &mut Tokens<'a>) -> Vec<Import<'a>> {
    let mut dots = 0;
    while tokens.next_if_eq(&".").is_some() {
        dots += 1;
    }
    let module = dotted_name(tokens);
    if tokens.next_if_eq(&"import").is_none() {
        return Vec::new();
    }
    let mut imports = Vec::new();
    for name in imported_names(tokens) {
        let parts = [module.as_slice(), name.as_slice()].concat();
        imports.push(Import { dots, parts });
    }
    imports
}

/// Reads what follows `import_module`, if the module's whole name is written there as a string.
fn import_by_name<'a>(tokens: &mut Tokens<'a>) -> Option<Import<'a>> {
    tokens.next_if_eq(&"(")?;
    let parts = name_in_string(tokens.peek()?)?;
    Some(Import { dots: 0, parts })
}

/// Reads the list after a package's `__all__`. `from package import *` loads each module in it.
fn exported_modules<'a>(tokens: &mut Tokens<'a>) -> Vec<Import<'a>> {
    let mut imports = Vec::new();
    let mut open_brackets = 0;
    while let Some(token) = tokens.next_if(|token| open_brackets > 0 || *token != "\n") {
        match token {
            "[" | "(" => open_brackets += 1,
            "]" | ")" => open_brackets -= 1,
            _ => imports.extend(name_in_string(token).map(|parts| Import { dots: 1, parts })),
        }
    }
    imports
}

/// The parts of a module's name, if the token is a string that holds one.
fn name_in_string(token: &str) -> Option<Vec<&str>> {
    let quoted = token.strip_prefix(['"', '\''])?;
    let parts: Vec<&str> = quoted.trim_matches(['"', '\'']).split('.').collect();
    let is_name = |part: &&str| !part.is_empty() && part.chars().all(is_in_word);
    parts.iter().all(is_name).then_some(parts)
}

/// Reads a list such as `a.b as c, d`, which may be in parentheses. A `*` gives an empty name.
fn imported_names<'a>(tokens: &mut Tokens<'a>) -> Vec<Vec<&'a str>> {
    let in_parentheses = tokens.next_if_eq(&"(").is_some();
    let skip_line_ends = |tokens: &mut Tokens<'a>| {
        while in_parentheses && tokens.next_if_eq(&"\n").is_some() {}
    };
    let mut names = Vec::new();
    loop {
        skip_line_ends(tokens);
        names.push(dotted_name(tokens));
        skip_line_ends(tokens);
        if tokens.next_if_eq(&"as").is_some() {
            skip_line_ends(tokens);
            tokens.next();
            skip_line_ends(tokens);
        }
        if tokens.next_if_eq(&",").is_none() {
            return names;
        }
    }
}

fn dotted_name<'a>(tokens: &mut Tokens<'a>) -> Vec<&'a str> {
    let is_name = |token: &&str| token.starts_with(is_in_word) && *token != "import";
    let mut parts = Vec::new();
    while let Some(part) = tokens.next_if(is_name) {
        parts.push(part);
        if tokens.next_if_eq(&".").is_none() {
            break;
        }
    }
    parts
}

/// Splits source into words, strings, line ends and single marks. Comments and spaces are dropped.
#[derive(Clone)]
struct Tokenizer<'a> {
    rest: &'a str,
}

impl<'a> Iterator for Tokenizer<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        loop {
            let rest = self.rest;
            let first = rest.chars().next()?;
            let length = match first {
                '#' => rest.find('\n').unwrap_or(rest.len()),
                '"' | '\'' => string_length(rest),
                '\\' if rest.starts_with("\\\n") => 2,
                _ if is_in_word(first) => rest.find(|next| !is_in_word(next)).unwrap_or(rest.len()),
                _ => 1,
            };
            let (token, after) = rest.split_at(length);
            self.rest = after;
            if !matches!(first, '#' | '\\' | ' ' | '\t' | '\x0c') {
                return Some(token);
            }
        }
    }
}

fn is_in_word(letter: char) -> bool {
    letter == '_' || letter.is_ascii_alphanumeric() || !letter.is_ascii()
}

/// The length of the string at the start of `text`. An unclosed one-line string ends with its line.
fn string_length(text: &str) -> usize {
    let is_long = text.starts_with("\"\"\"") || text.starts_with("'''");
    let bytes = text.as_bytes();
    let quote = &bytes[..if is_long { 3 } else { 1 }];
    let mut at = quote.len();
    while at < bytes.len() {
        if bytes[at..].starts_with(quote) {
            return at + quote.len();
        }
        match bytes[at] {
            b'\n' if !is_long => return at,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(source: &str) -> Vec<String> {
        let name = |import: Import| ".".repeat(import.dots) + &import.parts.join(".");
        imports_in(source, false).into_iter().map(name).collect()
    }

    #[test]
    fn every_form_of_import_is_found() {
        let source = "import a.b as c, café\n\
            def f():\n    if x: import d; from ...e.f import g as h, i\n\
            from . import (  # a comment\n    j as k,\n    l\n)\n\
            from m \\\n    import *\n\
            importlib.import_module('n.o')";
        let expected = [
            "a.b", "café", "d", "...e.f.g", "...e.f.i", ".j", ".l", "m", "n.o",
        ];
        assert_eq!(names(source), expected);
    }

    #[test]
    fn strings_comments_and_other_uses_of_from_are_not_imports() {
        let source = r#"
"""A docstring's "example":
import a
"""
# import b
text = 'it\'s import c' + f"{row["it's"]}"
raise Failure from error
import d
yield from rows
import_module("../e")
"\é"#;
        assert_eq!(names(source), ["d"]);
    }
}
