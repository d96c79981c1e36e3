//! Tells the kinds of attachment apart by their content, and notices one that is not whole.
//!
//! Nothing is decoded, so a provider may still refuse a file that passes here.

use regex::bytes::Regex;

use crate::error::{Error, Result};

pub(super) const PDF: &str = "application/pdf";

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const PDF_SIGNATURE: &[u8] = b"%PDF-";
const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

/// The media type of a whole image or PDF.
pub(super) fn media_type(bytes: &[u8]) -> Result<&'static str> {
    let (media_type, end) = if let Some(chunks) = bytes.strip_prefix(PNG_SIGNATURE) {
        ("image/png", png_end(chunks))
    } else if bytes.starts_with(b"\xff\xd8\xff") {
        ("image/jpeg", jpeg_end(&bytes[2..]))
    } else if bytes.starts_with(b"GIF87a") || bytes.starts_with(b"GIF89a") {
        ("image/gif", rest_after_last(bytes, b"\0;"))
    } else if bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP") {
        ("image/webp", webp_end(&bytes[4..]))
    } else if is_pdf(bytes) {
        (PDF, rest_after_last(bytes, b"%%EOF"))
    } else {
        return Err(Error::invalid("it is not a PNG, JPEG, GIF, WebP or PDF")
            .help("convert it to one of those; text can go in the message"));
    };
    if end.is_none() {
        let message = format!("it begins as {media_type}, but is damaged or cut short");
        return Err(Error::invalid(message).help("save or download it again"));
    }
    Ok(media_type)
}

/// Some servers put a byte-order mark or blank lines before a PDF, and its readers pass over them.
fn is_pdf(bytes: &[u8]) -> bool {
    let rest = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    rest.trim_ascii_start().starts_with(PDF_SIGNATURE)
}

/// The number of pages in a PDF, unless it compresses the objects that describe them.
pub(super) fn pages(bytes: &[u8]) -> Option<u64> {
    if !is_pdf(bytes) {
        return None;
    }
    let page = Regex::new(r"(?-u)/Type\s*/Page\b").ok()?;
    let count = page.find_iter(bytes).count() as u64;
    (count > 0).then_some(count)
}

// Each function below gives what follows the file's end, or `None` if it finds no end. Cameras and
// editors do put things there.

/// A chunk is a length, a type, that many bytes, and a checksum of the type and the bytes.
fn png_end(mut chunks: &[u8]) -> Option<&[u8]> {
    loop {
        let (length, rest) = chunks.split_first_chunk()?;
        let length = (u32::from_be_bytes(*length) as usize).checked_add(4)?;
        let (chunk, rest) = rest.split_at_checked(length)?;
        let (checksum, rest) = rest.split_first_chunk()?;
        // Decoders pass over a bad checksum unless the type begins with a capital, and real files have them.
        let is_critical = chunk[0].is_ascii_uppercase();
        if is_critical && crc32fast::hash(chunk) != u32::from_be_bytes(*checksum) {
            return None;
        }
        if chunk == b"IEND" {
            return Some(rest);
        }
        chunks = rest;
    }
}

/// The segments before the first scan are stepped over, since a thumbnail in one has an end too.
fn jpeg_end(mut segments: &[u8]) -> Option<&[u8]> {
    const START_OF_SCAN: u8 = 0xda;
    loop {
        segments = match segments {
            [0xff, START_OF_SCAN, scans @ ..] => return rest_after_last(scans, b"\xff\xd9"),
            // A marker may have any number of 0xff before it.
            [0xff, 0xff, ..] => &segments[1..],
            [0xff, _, high, low, ..] => {
                let length = usize::from(u16::from_be_bytes([*high, *low]));
                segments.get(2 + length..)?
            }
            _ => return None,
        };
    }
}

/// The file begins with the length of the rest.
fn webp_end(bytes: &[u8]) -> Option<&[u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.get(u32::from_le_bytes(*length) as usize..)
}

fn rest_after_last<'a>(bytes: &'a [u8], mark: &[u8]) -> Option<&'a [u8]> {
    let start = bytes
        .windows(mark.len())
        .rposition(|window| window == mark)?;
    Some(&bytes[start + mark.len()..])
}
