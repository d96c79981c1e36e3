//! The library's one error type, and helpers for writing its messages.

use std::fmt;
use std::path::Path;

/// How alike, from 0 to 1, a valid name must be to a wrong one to be offered as what was meant.
const MIN_LIKENESS: f64 = 0.75;

/// A result whose error is Toolcell's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The agent's settings, or a file or database that they name, cannot be used.
    Config,
    /// The caller's input is malformed, too large, or does not fit its schema.
    Invalid,
    /// No such session, run or call.
    NotFound,
    /// The session already exists, or is in the wrong state for this.
    Conflict,
    /// The session belongs to another user.
    Denied,
    /// A plugin could not be fetched, compiled or linked.
    Plugin,
    /// The database is locked, full or unreachable. Trying again may work.
    Store,
    /// A model request failed.
    Model,
    /// A run ended without the output that was asked for.
    Run,
    /// A plugin's source could not be built.
    Build,
    /// A run was stopped by [`Canceller::interrupt`](crate::Canceller::interrupt).
    Interrupted,
    /// A session stayed in use for longer than [`Agent::max_wait`](crate::Agent::max_wait).
    Busy,
}

/// An error, which says what happened, where, and what to do about it.
#[derive(Debug, Clone, thiserror::Error)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// The path of the setting at fault, from which its line can be found.
    setting: Vec<String>,
    /// The file, with the line if that is known.
    place: Option<String>,
    /// What the user can do about the error.
    help: Option<String>,
    /// Whether the help names a command, a flag or an item of this library.
    has_local_help: bool,
    is_too_long: bool,
    /// Whether a model's server refused what a request holds, so that one with less might pass.
    is_refusal: bool,
}

impl Error {
    /// An error of the given kind. Messages are lower case and quote names in backticks.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            setting: Vec::new(),
            place: None,
            help: None,
            has_local_help: false,
            is_too_long: false,
            is_refusal: false,
        }
    }

    /// The error by which a [`Model`](crate::Model) says that a request does not fit its window.
    /// An agent with [`History::compact_at`](crate::History::compact_at) then sends a smaller one.
    pub fn too_long(message: impl Into<String>) -> Self {
        Self {
            is_too_long: true,
            ..Self::model(message)
        }
    }

    /// Whether a model said that the request does not fit its window.
    pub fn is_too_long(&self) -> bool {
        self.is_too_long
    }

    /// Adds what the user can do about it.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self.has_local_help = false;
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What happened, without the place and the help.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What the user can do about it, if the error says.
    pub fn help_text(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The help, unless only a server's operator or a user of another front end could follow it.
    #[doc(hidden)]
    pub fn help_for_a_client(&self) -> Option<&str> {
        let is_for_the_operator = matches!(
            self.kind,
            ErrorKind::Config | ErrorKind::Plugin | ErrorKind::Build | ErrorKind::Store
        );
        if is_for_the_operator || self.has_local_help {
            return None;
        }
        self.help_text()
    }

    /// Adds help that names a command, a flag or an item of this library, which a server's client lacks.
    pub(crate) fn local_help(self, help: impl Into<String>) -> Self {
        Self {
            has_local_help: true,
            ..self.help(help)
        }
    }

    pub(crate) fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn plugin(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Plugin, message)
    }

    pub(crate) fn model(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Model, message)
    }

    /// The error for a file that could not be used. `action` is a verb, such as "read".
    pub(crate) fn file(action: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::config(format!("cannot {action} `{}`: {cause}", path.display()))
    }

    /// Adds the file and line, unless a more exact place is already known.
    pub(crate) fn at(mut self, place: Option<String>) -> Self {
        self.place = self.place.or(place);
        self
    }

    /// Drops a file and line that the user could not look at.
    pub(crate) fn without_place(mut self) -> Self {
        self.place = None;
        self
    }

    /// Adds help, unless there is some already.
    pub(crate) fn or_help(mut self, help: Option<String>) -> Self {
        self.help = self.help.or(help);
        self
    }

    /// Notes that the fault is in, or somewhere under, this setting.
    pub(crate) fn under(mut self, keys: &[&str]) -> Self {
        let mut setting: Vec<String> = keys.iter().map(|key| (*key).to_owned()).collect();
        setting.append(&mut self.setting);
        self.setting = setting;
        self
    }

    /// The keys that lead to the setting at fault, outermost first. There may be none.
    pub(crate) fn setting(&self) -> &[String] {
        &self.setting
    }

    /// Puts the name of what was being handled before the message.
    pub(crate) fn within(mut self, what: impl fmt::Display) -> Self {
        self.message = format!("{what}: {}", self.message);
        self
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    pub(crate) fn with_refusal(mut self, is_refusal: bool) -> Self {
        self.is_refusal = is_refusal;
        self
    }

    pub(crate) fn is_refusal(&self) -> bool {
        self.is_refusal
    }

    /// Offers the nearest of the valid names, or all of them if none is near.
    pub(crate) fn suggest<'a>(self, wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        let valid: Vec<_> = valid.into_iter().collect();
        let wrong = excerpt(wrong, 100).to_lowercase();
        let likeness = |name: &str| strsim::jaro_winkler(&wrong, &name.to_lowercase());
        let nearest = valid
            .iter()
            .max_by(|first, second| likeness(first).total_cmp(&likeness(second)));
        let Some(nearest) = nearest else {
            return self;
        };
        if likeness(nearest) > MIN_LIKENESS {
            self.help(format!("did you mean `{nearest}`?"))
        } else {
            self.help(format!("use one of `{}`", valid.join("`, `")))
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n  --> {place}")?;
        }
        if let Some(help) = &self.help {
            write!(f, "\n  help: {help}")?;
        }
        Ok(())
    }
}

/// Returns at most `max` bytes of `text`, followed by `…` if any was cut off.
pub(crate) fn excerpt(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max)])
}

/// Returns the message of the innermost cause. HTTP and database clients put the useful detail there.
pub(crate) fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
