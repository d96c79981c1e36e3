//! Responses that are compressed, or whose text is not UTF-8.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use toolcell::{Call, Limits, PluginSettings};

use crate::support::*;

const LATIN_1: &str = "text/plain; charset=ISO-8859-1";

fn read_all(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    read_all(GzEncoder::new(bytes, Compression::fast()))
}

fn answer(body: &[u8], content_type: &str) -> Answer {
    Answer::new(200, body)
        .header("content-type", content_type)
        .header("content-length", &body.len().to_string())
}

fn compressed(body: &[u8], coding: &str) -> Answer {
    answer(body, "text/plain").header("content-encoding", coding)
}

fn world(language: &str, site: &Server) -> PluginSettings {
    PluginSettings::path(guest(&format!("world/{language}")))
        .tools(["request"])
        .http(&site.url)
}

/// Makes one request with these headers, from a guest that may have bodies of 1,000 bytes.
async fn request(answer: Answer, headers: Value) -> Call {
    let site = Server::answering([answer]);
    let mut limits = Limits::default();
    limits.http_body = 1000;
    let mut cell = live_harness(world("rust", &site).limits(limits)).await;
    let args = json!({"url": site.url, "headers": headers});
    cell.call("request", args).await
}

#[tokio::test]
async fn each_language_reads_the_right_text_under_headers_that_fit_it() {
    let text = "café".as_bytes();
    let zlib = read_all(ZlibEncoder::new(text, Compression::fast()));
    let bare_deflate = read_all(DeflateEncoder::new(text, Compression::fast()));
    let answers = [
        compressed(&gzip(text), "GZip").header("content-md5", "stale"),
        compressed(&zlib, "deflate"),
        compressed(&bare_deflate, "deflate"),
        answer(b"caf\xe9", LATIN_1),
        answer(text, LATIN_1),
        answer(b"c\0a\0f\0\xe9\0", "application/json;Charset=\"utf-16le\""),
        answer(&gzip(b"caf\xe9"), LATIN_1).header("content-encoding", "gzip"),
    ];
    for language in ["rust", "python", "typescript"] {
        let site = Server::answering(answers.clone());
        let mut cell = live_harness(world(language, &site)).await;
        for number in 0..answers.len() {
            let call = cell.call("request", json!({"url": site.url})).await;
            let response = call.result().unwrap();
            assert_eq!(response["body"], "café", "answer {number} in {language}");

            let headers = &response["headers"];
            assert_eq!(headers["content-length"], "5");
            assert_eq!(headers.get("content-encoding"), None);
            assert_eq!(headers.get("content-md5"), None);
            let content_type = headers["content-type"].as_str().unwrap();
            assert!(content_type == "text/plain" || content_type.ends_with("; charset=utf-8"));
        }
    }
}

#[tokio::test]
async fn converted_xml_declares_its_new_charset() {
    let xml = b"<?xml version='1.0' encoding='Shift_JIS'?><a>\x92\x83</a>";
    let feed = answer(xml, "application/rss+xml; charset=shift_jis");
    let response = request(feed, json!({})).await.result().unwrap();
    assert_eq!(
        response["body"],
        "<?xml version='1.0' encoding='UTF-8'?><a>茶</a>"
    );
}

#[tokio::test]
async fn bytes_stay_whole_if_they_are_asked_for_or_are_not_text() {
    let zipped = gzip(b"hello");
    let part = Answer::new(206, &zipped[..12]).header("content-encoding", "gzip");
    let cases: [(&[u8], Answer, Value); 7] = [
        (
            &zipped,
            compressed(&zipped, "gzip"),
            json!({"Accept-Encoding": "gzip"}),
        ),
        (
            b"\xe9",
            answer(b"\xe9", LATIN_1),
            json!({"Accept-Charset": "*"}),
        ),
        (
            b"\xe9",
            answer(b"\xe9", "image/png; charset=latin1"),
            json!({}),
        ),
        (b"\xe9\0", answer(b"\xe9\0", LATIN_1), json!({})),
        (
            b"\xe9",
            answer(b"\xe9", LATIN_1).header("content-encoding", "br"),
            json!({}),
        ),
        (&zipped[..12], part, json!({})),
        (b"", compressed(b"", "gzip"), json!({})),
    ];
    for (bytes, answer, headers) in cases {
        let response = request(answer, headers).await.result().unwrap();
        assert_eq!(response["body"], *String::from_utf8_lossy(bytes));
    }
}

#[tokio::test]
async fn the_limit_holds_after_decoding_and_a_broken_body_is_an_error() {
    let identity = json!({"Accept-Encoding": "identity"});
    let just_within = compressed(&gzip(&[b'x'; 1000]), "gzip");
    let response = request(just_within, identity).await.result().unwrap();
    assert_eq!(response["body"], "x".repeat(1000));

    for (answer, message) in [
        (
            compressed(&gzip(&[b'x'; 1001]), "gzip"),
            "once it is decoded",
        ),
        (answer(&[0xe9; 501], LATIN_1), "once it is decoded"),
        (
            compressed(&gzip(b"hello")[..15], "gzip"),
            "cannot be decompressed",
        ),
    ] {
        assert_has(request(answer, json!({})).await.error.unwrap(), message);
    }
}

#[test]
fn a_secret_is_hidden_in_a_decoded_response_and_the_call_replays() {
    let site = Server::answering([
        compressed(&gzip(b"key: sk-0123456789"), "gzip"),
        answer(b"key: sk-0123456789", "text/plain; charset=utf-16le"),
    ]);
    let url = site.url.clone();
    let project = Project::new(&format!(
        "[plugins.world]\npath = '@world/rust@'\ntools = ['request']\nhttp = ['{url}']\n\
         secrets = [{{ origin = '{url}', header = 'x-key', value = 'sk-0123456789' }}]"
    ));
    let message = format!("GET {url}");
    assert_has(project.say(&message), "key: [secret]");
    let (disguised, ..) = encoding_rs::UTF_16LE.decode(b"k-01234567");
    assert!(!project.say(&message).to_string().contains(&*disguised));

    drop(site);
    project.run(&["replay", "--session", "s"]).succeeded();
}
