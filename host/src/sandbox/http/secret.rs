//! Secrets: headers that the host adds to a plugin's requests, and hides in the responses.

use std::cmp::Reverse;

use http::{HeaderMap, HeaderName, HeaderValue};
use regex::bytes::Regex;
use url::Url;

use super::Origin;
use super::run_secrets::check_secret_name;
use crate::document::Variables;
use crate::error::{Error, ErrorKind, Result};

/// What a guest sees where a response repeats a secret.
const PLACEHOLDER: &[u8] = b"[secret]";

/// A secret as the agent sets it, with a gap for each `{secret:NAME}`.
#[derive(Clone)]
pub(crate) struct SecretTemplate {
    pub(super) origin: url::Origin,
    header: HeaderName,
    pieces: Vec<Piece>,
    /// The values of the variables that it names.
    variables: Vec<String>,
}

#[derive(Clone)]
enum Piece {
    Text(String),
    /// The name of a secret that the run's caller gives.
    Gap(String),
}

/// A header that the host adds for one origin, and that no guest sees.
#[derive(Clone)]
pub(super) struct Secret {
    origin: url::Origin,
    header: HeaderName,
    value: HeaderValue,
    /// Matches the header's value, and each part of it that is secret by itself.
    finder: Regex,
}

impl SecretTemplate {
    /// The name in each `{secret:NAME}` of a template that has been checked.
    pub fn names_in(template: &str) -> Vec<String> {
        let mut names = Vec::new();
        for piece in split_at_gaps(template).unwrap_or_default() {
            if let Piece::Gap(name) = piece {
                names.push(name);
            }
        }
        names
    }

    /// Reads a secret for one of the `grants`. Each `${VAR}` in `template` is replaced by that
    /// variable.
    pub fn new(
        origin: &str,
        header: &str,
        template: &str,
        grants: &[Origin],
        variables: &Variables,
    ) -> Result<Self> {
        let origin = parse_granted_origin(origin, grants)?;
        let Ok(header) = header.parse::<HeaderName>() else {
            let message = format!("`{header}` is not the name of a header");
            return Err(Error::config(message));
        };

        // The gaps are found first, so that a variable's value is never taken for one.
        let mut pieces = split_at_gaps(template)?;
        let mut values = Vec::new();
        for piece in &mut pieces {
            if let Piece::Text(text) = piece {
                *text = variables.expand_with(text, |variable| {
                    values.push(variable.to_owned());
                    variable.trim()
                })?;
            }
        }
        let template = Self {
            origin,
            header,
            pieces,
            variables: values,
        };
        // This finds a fault in the fixed text now, and not in some later run.
        template.fill(|_| Some("x")).map_err(Error::config)?;
        Ok(template)
    }

    pub(super) fn has_gaps(&self) -> bool {
        self.pieces
            .iter()
            .any(|piece| matches!(piece, Piece::Gap(_)))
    }

    /// Makes the secret, with what `given` has for each gap, or says why it cannot.
    pub(super) fn fill<'a>(
        &self,
        given: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<Secret, String> {
        let mut text = String::new();
        let mut parts = self.variables.clone();
        for piece in &self.pieces {
            match piece {
                Piece::Text(fixed) => text.push_str(fixed),
                Piece::Gap(name) => {
                    let value = given(name).ok_or_else(|| self.not_given(name))?;
                    text.push_str(value);
                    parts.push(value.to_owned());
                }
            }
        }
        let mut value = text.parse::<HeaderValue>().map_err(|_| self.unusable())?;
        value.set_sensitive(true);

        // In `Bearer TOKEN` the token is secret by itself, even if no variable gave it.
        if let Some((_scheme, token)) = text.split_once(' ') {
            parts.push(token.to_owned());
        }
        parts.push(text);
        if parts.iter().any(|part| part.trim().is_empty()) {
            return Err(self.unusable());
        }
        Ok(Secret {
            origin: self.origin.clone(),
            header: self.header.clone(),
            value,
            finder: match_any(parts).map_err(|_| self.unusable())?,
        })
    }

    fn not_given(&self, name: &str) -> String {
        let origin = self.origin.ascii_serialization();
        format!(
            "`{origin}` needs the secret `{name}`, which this run was not given; \
             its caller gives it with `--secret {name}=VARIABLE`, or in `secrets`"
        )
    }

    fn unusable(&self) -> String {
        let origin = self.origin.ascii_serialization();
        format!("the secret for `{origin}` is empty, or holds a character that a header cannot")
    }
}

/// Cuts a template at each `{secret:NAME}`.
fn split_at_gaps(template: &str) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some((before, opened)) = rest.split_once("{secret:") {
        if before.ends_with('$') {
            return Err(Error::config("`{secret:NAME}` takes no `$` before it"));
        }
        let Some((name, after)) = opened.split_once('}') else {
            return Err(Error::config("a `{secret:` has no closing `}`"));
        };
        check_secret_name(name).map_err(|error| error.with_kind(ErrorKind::Config))?;
        pieces.push(Piece::Text(before.to_owned()));
        pieces.push(Piece::Gap(name.to_owned()));
        rest = after;
    }
    pieces.push(Piece::Text(rest.to_owned()));
    Ok(pieces)
}

impl Secret {
    /// Adds the secret to the headers of a request, if its `url` has the secret's origin.
    pub(super) fn add_to(&self, headers: &mut HeaderMap, url: &Url) {
        if url.origin() != self.origin {
            return;
        }
        headers.insert(&self.header, self.value.clone());
        // The secret could not be found in a response that is left encoded, or has only part of it.
        headers.remove(http::header::ACCEPT_CHARSET);
        headers.remove(http::header::ACCEPT_ENCODING);
        headers.remove(http::header::RANGE);
    }

    pub(super) fn occurs_in(&self, bytes: &[u8]) -> bool {
        self.finder.is_match(bytes)
    }

    /// Replaces each occurrence of the secret with a placeholder.
    pub(super) fn hide_in(&self, bytes: &mut Vec<u8>) {
        if self.occurs_in(bytes) {
            let hidden = self.finder.replace_all(bytes, PLACEHOLDER).into_owned();
            *bytes = hidden;
        }
    }
}

/// Parses a secret's origin, which must be one exact origin that a grant covers.
fn parse_granted_origin(origin: &str, grants: &[Origin]) -> Result<url::Origin> {
    let url = match Url::parse(origin) {
        Ok(url) if url.path() == "/" && !origin.contains('*') => url,
        _ => {
            return Err(Error::config(format!(
                "a secret's origin must be exact and have no path, unlike `{origin}`"
            )));
        }
    };
    let wanted = Origin::parse(origin)?;
    if !grants.iter().any(|grant| grant.overlaps(&wanted)) {
        let message = format!("a secret is for `{origin}`, which is not granted");
        return Err(Error::config(message).help(format!("add \"{origin}\" to `http`")));
    }
    Ok(url.origin())
}

/// Makes a pattern that matches any of `texts`. The longest is tried first, so that a match leaves
/// no part of a longer one behind.
fn match_any(mut texts: Vec<String>) -> Result<Regex, regex::Error> {
    texts.sort_by_key(|text| Reverse(text.len()));
    let alternatives: Vec<String> = texts
        .iter()
        .map(|text| regex::escape(text.trim()))
        .collect();
    Regex::new(&alternatives.join("|"))
}
