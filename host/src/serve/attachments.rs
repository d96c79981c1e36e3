//! Attachments over HTTP: those that a new run brings, and the route that gives one back.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use toolcell::{Attachment, Error, ErrorKind, Session};

use super::app::App;
use super::body::{MAX_BODY_BYTES, parse_object, read, too_large};
use super::failure::Failure;

/// The most in the body of a new run. It has room for 20 MiB as base64, beside an ordinary body.
const MAX_RUN_BODY_BYTES: usize = 32 << 20;

/// The library's own limit. It is checked here first, so that a longer list is not parsed.
const MAX_ATTACHMENTS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Upload {
    /// The file, in base64.
    data: String,
    name: Option<String>,
}

impl Upload {
    fn decode(self) -> Result<Attachment, Failure> {
        let Ok(bytes) = BASE64.decode(self.data) else {
            return Err(Failure::invalid(
                "its `data` must be plain base64, with padding, no line breaks and no `data:` prefix",
            ));
        };
        let attachment = Attachment::from_bytes(bytes)?;
        Ok(attachment.named(self.name.unwrap_or_default()))
    }
}

/// Reads a JSON object, of which only `attachments` may pass the ordinary limit on a body.
pub(super) async fn read_with_attachments<T: DeserializeOwned>(body: Body) -> Result<T, Failure> {
    let bytes = read(body, MAX_RUN_BODY_BYTES).await?;
    check_limits(&bytes)?;
    parse_object(&bytes)
}

/// Measures a body without building its values, which could take many times its size.
fn check_limits(body: &[u8]) -> Result<(), Failure> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        attachments: Option<&'a RawValue>,
    }

    let outline: Outline<'_> = parse_object(body)?;
    let list = outline.attachments.map_or("", RawValue::get);
    if body.len() - list.len() > MAX_BODY_BYTES {
        return Err(too_large(MAX_BODY_BYTES as u64));
    }
    // Anything but a list is refused later, by the full parse.
    let items: Vec<IgnoredAny> = serde_json::from_str(list).unwrap_or_default();
    if items.len() > MAX_ATTACHMENTS {
        return Err(Failure::invalid(format!(
            "the attachments are over the limit of {MAX_ATTACHMENTS} files"
        )));
    }
    Ok(())
}

/// Attaches the uploads to the session's next message.
pub(super) async fn attach(session: Session, uploads: Vec<Upload>) -> Result<Session, Failure> {
    if uploads.is_empty() {
        return Ok(session);
    }
    match tokio::task::spawn_blocking(|| decode_and_attach(session, uploads)).await {
        Ok(outcome) => outcome,
        Err(error) => Err(Error::new(ErrorKind::Run, error.to_string()).into()),
    }
}

fn decode_and_attach(mut session: Session, uploads: Vec<Upload>) -> Result<Session, Failure> {
    for (index, upload) in uploads.into_iter().enumerate() {
        let attachment = upload
            .decode()
            .map_err(|failure| failure.within(&format!("`attachments[{index}]`")))?;
        session = session.attach(attachment);
    }
    Ok(session)
}

#[derive(Deserialize)]
pub(super) struct AttachmentPath {
    id: String,
    attachment: String,
}

/// Anyone may have made the file, so a browser must save it and not show it as a page of this server.
pub(super) async fn download(
    State(app): State<Arc<App>>,
    Path(path): Path<AttachmentPath>,
) -> Result<Response, Failure> {
    let session = app.agent.session(path.id);
    let attachment = session.attachment(&path.attachment).await?;
    let Some(bytes) = attachment.bytes() else {
        let message = "the attachment has no bytes, because its tool gave no base64";
        return Err(Error::new(ErrorKind::NotFound, message).into());
    };
    let headers = [
        (header::CONTENT_TYPE, attachment.media_type()),
        (header::CONTENT_DISPOSITION, "attachment"),
        (
            header::CONTENT_SECURITY_POLICY,
            "sandbox; default-src 'none'; frame-ancestors 'none'",
        ),
    ];
    Ok((headers, bytes).into_response())
}
