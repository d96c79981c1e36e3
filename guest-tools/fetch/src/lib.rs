//! Web pages as text, in pieces that fit a model's context.
//!
//! It reaches whichever origins the agent file grants:
//!
//! ```toml
//! [plugins.fetch]
//! path = "fetch/plugin.wasm"
//! http = ["https://*.wikipedia.org"]
//! ```

mod text;

use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::http::{Request, Response};
use toolcell_sdk::{Context, Result, bail, ensure, tool};
use url::Url;

const MAX_REDIRECTS: usize = 5;

#[derive(Debug, Serialize, JsonSchema)]
struct Piece {
    /// Where the page is, after redirects. Its links are relative to this.
    url: String,
    text: String,
    /// How many characters come before this piece.
    start: usize,
    /// The `start` of the next piece, or null after the last.
    next: Option<usize>,
    /// How many characters the page has.
    total: usize,
}

/// Read a web page as text; HTML becomes Markdown. To read on, call again with `next` as `start`.
#[tool(origins = "*", read_only)]
fn fetch(
    /// An http or https URL.
    url: String,
    /// How many characters to skip.
    #[default(0)]
    start: usize,
    /// The most characters to return.
    #[default(8000)]
    #[schemars(range(min = 1, max = 100_000))]
    length: usize,
) -> Result<Piece> {
    let url = Url::parse(&url)
        .with_context(|| format!("`{url}` is not a URL such as https://example.com/page"))?;
    let (url, response) = follow(url)?;
    let page = text::of(&response).with_context(|| format!("cannot read {url}"))?;

    let total = page.chars().count();
    ensure!(
        start <= total,
        "`start` is {start}, but the page has {total} characters"
    );
    let end = start.saturating_add(length);
    Ok(Piece {
        url: url.into(),
        text: page.chars().skip(start).take(length).collect(),
        start,
        next: (end < total).then_some(end),
        total,
    })
}

/// Gets the page that `first` leads to. Each hop is a request of its own, which the host checks.
fn follow(first: Url) -> Result<(Url, Response)> {
    let mut url = first.clone();
    for hop in 0..=MAX_REDIRECTS {
        url.set_fragment(None);
        let response = match get(&url) {
            Err(error) if hop > 0 => bail!("{first} redirects to {url}: {error:#}"),
            response => response?,
        };
        match (response.status, response.header("location")) {
            (200..=299, _) => return Ok((url, response)),
            (301..=303 | 307 | 308, Some(location)) => {
                url = url
                    .join(location)
                    .with_context(|| format!("{url} redirects to `{location}`, a bad URL"))?;
            }
            (status, _) => bail!("{url} answered with status {status}"),
        }
    }
    bail!("{first} redirects more than {MAX_REDIRECTS} times")
}

fn get(url: &Url) -> Result<Response> {
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "`{url}` is not an http or https URL"
    );
    Request::get(url.as_str())
        .with_header("accept", "text/html, text/*;q=0.9, */*;q=0.5")
        .with_header("accept-encoding", "identity")
        .with_header(
            "user-agent",
            concat!("toolcell-fetch/", env!("CARGO_PKG_VERSION")),
        )
        .send()
}

#[cfg(test)]
mod tests;
