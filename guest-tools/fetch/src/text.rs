//! From a response's bytes to text worth reading.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use htmd::HtmlToMarkdown;
use htmd::element_handler::{Element, Handlers};
use htmd::options::Options;
use toolcell_sdk::http::Response;
use toolcell_sdk::{Result, bail, ensure};

/// How many bytes are searched for a document's own word on its type and charset.
const HEAD: usize = 1024;

/// The body as text: Markdown if it is HTML, else as it is.
pub fn of(response: &Response) -> Result<String> {
    if let Some(coding) = response.header("content-encoding")
        && !coding.is_empty()
        && !coding.eq_ignore_ascii_case("identity")
    {
        bail!("the server compressed it with {coding}, though asked not to");
    }

    let body = response.body.as_slice();
    let head = String::from_utf8_lossy(&body[..body.len().min(HEAD)]).to_lowercase();
    let content_type = response.header("content-type").unwrap_or("").to_lowercase();
    let media = content_type.split(';').next().unwrap_or("").trim();
    ensure!(may_be_text(media), "it is {media}, not text");
    let is_html = match media {
        "" => head.contains("<!doctype html") || head.contains("<html"),
        _ => matches!(media, "text/html" | "application/xhtml+xml"),
    };

    let encoding = label(&content_type, "charset")
        .or_else(|| own_charset(&head, is_html))
        .unwrap_or_else(|| str::from_utf8(body).map_or(WINDOWS_1252, |_| UTF_8));
    // A byte order mark overrides the encoding, as in a browser.
    let (text, ..) = encoding.decode(body);
    ensure!(!text.contains('\0'), "it is binary, not text");
    if is_html {
        markdown(&text)
    } else {
        Ok(text.into())
    }
}

/// Text goes by many `application` types, so those are judged by their content.
fn may_be_text(media: &str) -> bool {
    match media.split_once('/') {
        Some(("audio" | "font" | "image" | "video", subtype)) => subtype.ends_with("+xml"),
        Some(("application", "pdf" | "gzip" | "zip" | "wasm")) => false,
        _ => true,
    }
}

/// The charset in an XML declaration or a `<meta>` tag.
fn own_charset(head: &str, is_html: bool) -> Option<&'static Encoding> {
    let encoding = head.split(['<', '>']).find_map(|tag| {
        if head.starts_with("<?xml") && tag.starts_with("?xml") {
            label(tag, "encoding")
        } else if is_html && tag.starts_with("meta") {
            label(tag, "charset")
        } else {
            None
        }
    })?;
    // The label was legible as ASCII, so one that says UTF-16 is wrong, and means UTF-8.
    Some(encoding.output_encoding())
}

/// The encoding that `name=…` gives, quoted or not.
fn label(text: &str, name: &str) -> Option<&'static Encoding> {
    let value = text.split_once(name)?.1.trim_start().strip_prefix('=')?;
    let mut words = value.split(['"', '\'', ';', '/', ' ', '\t', '\r', '\n']);
    Encoding::for_label(words.find(|word| !word.is_empty())?.as_bytes())
}

fn markdown(html: &str) -> Result<String> {
    let converter = HtmlToMarkdown::builder()
        .options(Options {
            ul_bullet_spacing: 1,
            ol_number_spacing: 1,
            ..Options::default()
        })
        .scripting_enabled(false)
        .skip_tags(vec!["iframe", "script", "style", "svg", "template"])
        // An image's address is of no use to a reader, and may hold the whole image.
        .add_handler(vec!["img"], |_: &dyn Handlers, image: &Element| {
            Some(image.node.attr("alt")?.to_string().into())
        })
        .build();
    Ok(converter.convert(html)?)
}
