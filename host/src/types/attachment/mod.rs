//! Images and PDFs, which go with a user's message or a tool's result.
//!
//! The store keeps an attachment's base64 once, as a JSON string, and its id is that value's hash.
//! Everything else holds only its description.

mod blocks;
mod formats;

use std::fmt;
use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::{Json, sha256};
use crate::document::read_bytes;
use crate::error::{Error, ErrorKind, Result};
pub(crate) use blocks::{Detached, detach, text_of_blocks};

/// The most attachments in one message, one result or one request. It is Anthropic's limit.
pub(crate) const MAX_ATTACHMENTS: usize = 100;

/// The most that they may hold together. As base64, this fits Anthropic's request of 32 MB.
pub(crate) const MAX_ATTACHED_BYTES: u64 = 20 << 20;

const MAX_NAME_BYTES: usize = 255;

/// The media type of bytes that are not a whole image or PDF.
const UNKNOWN_TYPE: &str = "application/octet-stream";

/// An image or a PDF. Clones share their bytes.
///
/// As JSON it is `{id, media_type, size, name?, unusable?}`, and never has the bytes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attachment {
    pub(crate) id: String,
    pub(crate) media_type: String,
    pub(crate) size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unusable: Option<String>,
    /// How many pages a PDF has, if that could be told.
    #[serde(skip)]
    pub(crate) pages: Option<u64>,
    /// The base64, as a JSON string, if it is at hand.
    #[serde(skip)]
    pub(crate) data: Option<Json>,
}

/// Attachments that a model's server refused, so that the request was sent again without them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// Their ids.
    pub attachments: Vec<String>,
    /// What the server said.
    pub reason: String,
}

impl Attachment {
    /// Reads a file, as [`Attachment::from_bytes`] does, and gives it the file's name.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = read_bytes(path, MAX_ATTACHED_BYTES)
            .map_err(|error| error.with_kind(ErrorKind::Invalid))?;
        let attachment = Self::from_bytes(bytes)
            .map_err(|error| error.within(format_args!("cannot attach `{}`", path.display())))?;
        Ok(attachment.named(path.file_name().unwrap_or_default().to_string_lossy()))
    }

    /// A PNG, JPEG, GIF, WebP or PDF of at most 20 MiB. The kind is read from the content.
    /// Any other kind is refused, and so is a file that is cut short.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let bytes = bytes.as_ref();
        let size = bytes.len() as u64;
        if size > MAX_ATTACHED_BYTES {
            let message = format!("it is over the limit of {}", ByteSize(MAX_ATTACHED_BYTES));
            return Err(Error::invalid(message).help("scale it down, or split it"));
        }
        let media_type = formats::media_type(bytes)?;
        Ok(Self {
            pages: formats::pages(bytes),
            ..Self::new(&BASE64.encode(bytes), media_type, size)
        })
    }

    /// Collects the attachments of one message. It fails at the first error, or as soon as they pass
    /// a message's limits, so an iterator that reads files is spared reading the rest.
    pub fn collect(attachments: impl IntoIterator<Item = Result<Self>>) -> Result<Vec<Self>> {
        let mut collected = Vec::new();
        for attachment in attachments {
            collected.push(attachment?);
            check_attachment_limits(&collected)
                .map_err(|error| error.help("send them in several messages"))?;
        }
        Ok(collected)
    }

    /// Takes whatever a tool gave as base64. What no model can be sent is kept too, with the reason.
    pub(crate) fn from_base64(base64: &str) -> Self {
        let Ok(bytes) = BASE64.decode(base64) else {
            let mut attachment = Self::new(base64, UNKNOWN_TYPE, base64.len() as u64);
            attachment.unusable = Some("its data is not base64".to_owned());
            return attachment;
        };
        let mut attachment = Self::new(base64, UNKNOWN_TYPE, bytes.len() as u64);
        attachment.pages = formats::pages(&bytes);
        match formats::media_type(&bytes) {
            Ok(media_type) => attachment.media_type = media_type.to_owned(),
            Err(error) => attachment.unusable = Some(error.message().to_owned()),
        }
        attachment
    }

    fn new(base64: &str, media_type: &str, size: u64) -> Self {
        let data = Json::string(base64);
        Self {
            id: sha256(data.as_str().as_bytes()),
            media_type: media_type.to_owned(),
            size,
            pages: None,
            name: None,
            unusable: None,
            data: Some(data),
        }
    }

    /// Gives it a name, which a model is told with a PDF. Control characters are dropped, and so
    /// is all after 255 bytes.
    #[must_use]
    pub fn named(mut self, name: impl AsRef<str>) -> Self {
        let mut name = name.as_ref().replace(char::is_control, "");
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        self.name = Some(name).filter(|name| !name.trim().is_empty());
        self
    }

    /// What [`Session::attachment`](crate::Session::attachment) finds it by. The same content
    /// always has the same id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// `image/png`, `image/jpeg`, `image/gif`, `image/webp` or `application/pdf`; or
    /// `application/octet-stream` if it is [unusable](Attachment::unusable).
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Its name, if it was given one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Why no model is sent it, if a tool returned something other than a whole image or PDF.
    pub fn unusable(&self) -> Option<&str> {
        self.unusable.as_deref()
    }

    /// Its bytes, if they are at hand. They are in a new attachment, in a model's
    /// [`Request`](crate::Request), and in a direct call. For one from a transcript or a hook's
    /// event, ask [`Session::attachment`](crate::Session::attachment).
    pub fn bytes(&self) -> Option<Vec<u8>> {
        BASE64.decode(self.base64()?).ok()
    }

    /// The same bytes in base64, as providers take them.
    pub fn base64(&self) -> Option<&str> {
        // Base64 has no character that JSON escapes.
        let quoted = self.data.as_ref()?.as_str();
        quoted.strip_prefix('"')?.strip_suffix('"')
    }

    pub(crate) fn is_pdf(&self) -> bool {
        self.media_type == formats::PDF
    }

    /// How a message to a person or a model refers to it.
    pub(crate) fn label(&self) -> String {
        match (&self.name, &self.unusable) {
            (Some(name), _) => format!("the attachment `{name}`"),
            (None, Some(_)) => "an attachment".to_owned(),
            (None, None) => format!("an attachment of the type {}", self.media_type),
        }
    }
}

/// Refuses more attachments than one message or result may have.
fn check_attachment_limits(attachments: &[Attachment]) -> Result<()> {
    let bytes: u64 = attachments.iter().map(Attachment::size).sum();
    if attachments.len() <= MAX_ATTACHMENTS && bytes <= MAX_ATTACHED_BYTES {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the attachments are over the limit of {MAX_ATTACHMENTS} files or {} in all",
        ByteSize(MAX_ATTACHED_BYTES)
    )))
}

/// Attachments are equal whether or not their bytes are at hand.
impl PartialEq for Attachment {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.name == other.name
    }
}

impl Eq for Attachment {}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment")
            .field("id", &self.id)
            .field("media_type", &self.media_type)
            .field("size", &self.size)
            .field("name", &self.name)
            .field("unusable", &self.unusable)
            .finish_non_exhaustive()
    }
}
