use toolcell_sdk::testing;

use super::*;

const URL: &str = "https://example.com/a/page";

fn serve(content_type: &str, body: &[u8]) {
    let mut response = Response::new(200, body);
    if !content_type.is_empty() {
        response = response.with_header("Content-Type", content_type);
    }
    testing::stub_http(move |_| Ok(response.clone()));
}

fn text(content_type: &str, body: &[u8]) -> String {
    serve(content_type, body);
    fetch(URL.into(), 0, 8000).unwrap().text
}

fn error(url: &str) -> String {
    format!("{:#}", fetch(url.into(), 0, 8000).unwrap_err())
}

fn redirect(location: &str) -> Result<Response> {
    Ok(Response::new(302, "").with_header("Location", location))
}

#[test]
fn keeps_what_a_reader_sees() {
    let html = br#"<head><title>Shop</title><style>p {}</style><script>track()</script></head>
        <h1>Tea &amp; cake</h1><p>See the <a href="/menu">menu</a>.
        <img src="data:image/png;base64,AAAA" alt="A pot"><img src="pixel.gif"></p>
        <ul><li>Green<li>Black</ul>"#;
    let expected = "Shop\n\n# Tea \\& cake\n\nSee the [menu](/menu). A pot\n\n* Green\n* Black";
    assert_eq!(text("text/html", html), expected);
}

#[test]
fn knows_html_that_has_no_content_type() {
    assert_eq!(text("", b"<!DOCTYPE html><h2>Tea</h2>"), "## Tea");
}

#[test]
fn passes_other_text_through() {
    for media in ["text/plain", "application/json", "image/svg+xml", ""] {
        assert_eq!(text(media, b" <b>a_b</b>\n"), " <b>a_b</b>\n", "{media}");
    }
}

#[test]
fn takes_the_charset_from_the_mark_then_the_header_then_the_document() {
    let page = b"<meta charset='koi8-r'>\xde\xc1\xca";
    assert_eq!(text("text/html", page), "чай");
    assert_eq!(text("Text/HTML; Charset=\"ISO-8859-1\"", page), "ÞÁÊ");
    assert_eq!(text("text/plain; charset=koi8-r", b"\xff\xfe\xe9\0"), "é");

    let old = b"<META http-equiv=Content-Type content='text/html; charset=Shift_JIS'>\x92\x83";
    assert_eq!(text("text/html", old), "茶");
    let xml = b"<?xml version='1.0' encoding='koi8-r'?>\xde\xc1\xca";
    assert!(text("application/xml", xml).ends_with("?>чай"));
    let wrong = "<meta charset=utf-16>thé".as_bytes();
    assert_eq!(text("text/html", wrong), "thé");
}

#[test]
fn reads_unlabelled_text_as_utf_8_or_else_as_a_browser_would() {
    assert_eq!(text("text/plain", "thé".as_bytes()), "thé");
    assert_eq!(text("text/plain", b"th\xe9"), "thé");
}

#[test]
fn cuts_pieces_by_characters() -> Result<()> {
    serve("text/plain", "é日🍮abc".as_bytes());
    let first = fetch(URL.into(), 0, 3)?;
    assert_eq!((&*first.text, first.next), ("é日🍮", Some(3)));
    let last = fetch(URL.into(), 3, 3)?;
    assert_eq!((&*last.text, last.next, last.total), ("abc", None, 6));

    let past = fetch(URL.into(), 7, 3).unwrap_err().to_string();
    assert_eq!(past, "`start` is 7, but the page has 6 characters");
    Ok(())
}

#[test]
fn refuses_what_is_not_text() {
    serve("application/pdf", b"%PDF-1.7");
    assert!(error(URL).ends_with("it is application/pdf, not text"));
    serve("application/octet-stream", b"\x7fELF\0");
    assert!(error(URL).ends_with("it is binary, not text"));
    testing::stub_http(|_| Ok(Response::new(200, "x").with_header("Content-Encoding", "br")));
    assert!(error(URL).contains("compressed it with br"));
}

#[test]
fn refuses_a_url_that_is_not_of_the_web() {
    assert!(error("example.com").starts_with("`example.com` is not a URL such as"));
    assert!(error("file:///notes").ends_with("is not an http or https URL"));
}

#[test]
fn follows_a_relative_redirect() -> Result<()> {
    testing::stub_http(|request| match request.url.as_str() {
        URL => redirect("../b?q=1#top"),
        url => Ok(Response::new(200, url)),
    });
    let piece = fetch(URL.into(), 0, 100)?;
    assert_eq!(piece.url, "https://example.com/b?q=1");
    assert_eq!(piece.text, piece.url);
    Ok(())
}

#[test]
fn names_the_hop_that_fails() {
    testing::stub_http(|request| match request.url.as_str() {
        URL => redirect("https://example.org/"),
        _ => bail!("denied"),
    });
    let expected = format!("{URL} redirects to https://example.org/: denied");
    assert_eq!(error(URL), expected);
}

#[test]
fn gives_up_on_a_loop() {
    testing::stub_http(|_| redirect(URL));
    assert_eq!(error(URL), format!("{URL} redirects more than 5 times"));
}
