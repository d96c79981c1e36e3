//! How both of OpenAI's formats give an attachment.

use crate::types::Attachment;

pub(super) fn data_url(attachment: &Attachment) -> String {
    let base64 = attachment.base64().unwrap_or_default();
    format!("data:{};base64,{base64}", attachment.media_type())
}

/// The name of a PDF. OpenAI needs one, and tells the kind of file by its ending.
pub(super) fn file_name(attachment: &Attachment) -> String {
    let name = attachment.name().unwrap_or("attachment");
    let stem = match name.rsplit_once('.') {
        Some((stem, ending)) if ending.eq_ignore_ascii_case("pdf") => stem,
        _ => name,
    };
    format!("{stem}.pdf")
}
