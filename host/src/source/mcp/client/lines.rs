//! Mends the lines of a server's standard output that rmcp would drop without a word. The call that
//! such a line answers would otherwise wait until it timed out.

use std::sync::LazyLock;

use bytes::Bytes;
use futures::TryStreamExt;
use regex::{Captures, Regex};
use rmcp::model::{ErrorCode, RequestId};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::types::Json;

/// The code of an error that the host has put in place of an answer which cannot be read.
pub(super) const UNREADABLE: ErrorCode = ErrorCode(-31_000);

/// Finds the escapes of lone surrogates. It also matches what could be mistaken for one.
const ESCAPES: &str = r"(?x)
    \\\\                                                             # an escaped backslash
    | \\u[dD][89abAB][[:xdigit:]]{2} \\u[dD][c-fC-F][[:xdigit:]]{2}  # a pair
    | (?<lone> \\u[dD][89a-fA-F][[:xdigit:]]{2} )
";

/// A server's output, with each line mended. A line of over `max_bytes` is left for rmcp to refuse.
pub(super) fn mended(output: impl AsyncRead + Unpin, max_bytes: usize) -> impl AsyncRead + Unpin {
    let mut lines = Lines {
        max_bytes,
        line: Vec::new(),
        is_too_long: false,
    };
    StreamReader::new(ReaderStream::new(output).map_ok(move |chunk| lines.push(&chunk)))
}

struct Lines {
    max_bytes: usize,
    /// What has been held back of the current line.
    line: Vec<u8>,
    is_too_long: bool,
}

impl Lines {
    /// Takes the next bytes, and gives those that can now be passed on.
    fn push(&mut self, chunk: &[u8]) -> Bytes {
        let mut ready = Vec::new();
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            let ends_line = part.ends_with(b"\n");
            self.line.extend_from_slice(part);
            self.is_too_long |= self.line.len() > self.max_bytes;
            if self.is_too_long {
                ready.extend(std::mem::take(&mut self.line));
                self.is_too_long = !ends_line;
            } else if ends_line {
                ready.extend(mend(&std::mem::take(&mut self.line)).into_bytes());
            }
        }
        ready.into()
    }
}

/// The members that tell an answer from a request.
#[derive(Deserialize)]
struct Envelope {
    id: RequestId,
    method: Option<IgnoredAny>,
}

/// Puts U+FFFD for half a character, which a JavaScript server leaves wherever it cuts a text short.
/// An answer that still cannot be read, such as one that nests too deeply, becomes an error.
fn mend(line: &[u8]) -> String {
    #[expect(clippy::expect_used, reason = "the pattern is fixed")]
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(ESCAPES).expect("the pattern is valid"));
    let line = String::from_utf8_lossy(line);
    let line = PATTERN.replace_all(&line, |escape: &Captures| match escape.name("lone") {
        Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
        None => escape[0].to_owned(),
    });

    if let Err(why) = line.parse::<Json>()
        && let Ok(Envelope { id, method: None }) = serde_json::from_str(&line)
    {
        let error = json!({"code": UNREADABLE, "message": why.message()});
        return format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "error": error}));
    }
    line.into_owned()
}
