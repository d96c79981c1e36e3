//! The host's rules on keys, values and origins, as the native stand-in applies them.

use crate::registry::{Pattern, Tool};
use crate::state::{Refusal, RefusalKind, Scope};
use crate::{Result, ensure};

const MAX_KEY_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 1 << 20;

pub(super) fn check_key(scope: Scope, key: &str) -> Result<(), Refusal> {
    if key.is_empty() || key.ends_with('*') {
        return Err(bad_key(scope, key));
    }
    check_prefix(scope, key)
}

pub(super) fn check_prefix(scope: Scope, prefix: &str) -> Result<(), Refusal> {
    if prefix.len() > MAX_KEY_BYTES || prefix.contains(char::is_control) {
        return Err(bad_key(scope, prefix));
    }
    Ok(())
}

fn bad_key(scope: Scope, key: &str) -> Refusal {
    let message = format!(
        "`{scope}:{}` is not a valid key; use 1 to {MAX_KEY_BYTES} bytes, \
         with no control character and no final `*`",
        key.escape_debug()
    );
    Refusal::new(RefusalKind::Invalid, message)
}

pub(super) fn check_value(scope: Scope, key: &str, json: &str) -> Result<(), Refusal> {
    let bytes = json.len();
    if bytes > MAX_VALUE_BYTES {
        let message = format!("the value for `{scope}:{key}` is {bytes} bytes; the limit is 1 MiB");
        return Err(Refusal::new(RefusalKind::Limit, message));
    }
    Ok(())
}

pub(super) fn check_read(tool: &Tool, scope: Scope, key: &str) -> Result<(), Refusal> {
    let declared = covers(tool.reads, scope, key) || covers(tool.writes, scope, key);
    if declared || matches!(scope, Scope::Call | Scope::Config) {
        return Ok(());
    }
    Err(undeclared(tool, "read", scope, key))
}

pub(super) fn check_write(tool: &Tool, scope: Scope, key: &str) -> Result<(), Refusal> {
    if matches!(scope, Scope::Context | Scope::Config | Scope::Runtime) {
        let message = format!("cannot write `{scope}:{key}`: the {scope} scope is read-only");
        return Err(Refusal::new(RefusalKind::Denied, message));
    }
    if scope == Scope::Call || covers(tool.writes, scope, key) {
        return Ok(());
    }
    Err(undeclared(tool, "write", scope, key))
}

fn covers(patterns: &[Pattern], scope: Scope, key: &str) -> bool {
    let mut in_scope = patterns.iter().filter(|pattern| pattern.scope == scope);
    in_scope.any(|pattern| match pattern.key.strip_suffix('*') {
        Some(prefix) => key.starts_with(prefix),
        None => key == pattern.key,
    })
}

fn undeclared(tool: &Tool, verb: &str, scope: Scope, key: &str) -> Refusal {
    let name = tool.name;
    let message = format!("tool `{name}` may not {verb} `{scope}:{key}`; add it to its `{verb}s`");
    Refusal::new(RefusalKind::Denied, message)
}

pub(super) fn check_url(tool: &Tool, url: &str) -> Result<()> {
    ensure!(
        tool.origins.iter().any(|origin| reaches(origin, url)),
        "tool `{}` may not reach {url}; add the origin to its `origins`",
        tool.name
    );
    Ok(())
}

fn reaches(origin: &str, url: &str) -> bool {
    let Some(url) = Url::split(url) else {
        return false;
    };
    let Some(origin) = Url::split(origin) else {
        return origin == "*";
    };
    let host_matches = match origin.authority.strip_prefix('*') {
        Some(parent) => url.authority.ends_with(parent),
        None => url.authority == origin.authority,
    };
    let path_matches = url.path.starts_with(&origin.path);
    url.scheme == origin.scheme && host_matches && path_matches
}

/// The parts of a URL that an origin constrains.
struct Url {
    scheme: String,
    /// The host in lower case, with the port unless it is the scheme's default.
    authority: String,
    /// The path, ending in `/` so that a prefix matches whole segments only.
    path: String,
}

impl Url {
    fn split(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split(['?', '#']).next()?.split_once("://")?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let scheme = scheme.to_ascii_lowercase();
        let default_port = match scheme.as_str() {
            "http" => ":80",
            "https" => ":443",
            _ => return None,
        };
        Some(Self {
            scheme,
            authority: authority.trim_end_matches(default_port).to_lowercase(),
            path: format!("{}/", path.trim_end_matches('/')),
        })
    }
}
