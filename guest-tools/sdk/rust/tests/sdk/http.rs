use toolcell_sdk::http::{Request, Response};
use toolcell_sdk::{Result, testing, tool};

#[tool(origins = ["https://api.example.com", "https://*.example.org/v2/"])]
fn fetch(url: String) -> Result<u16> {
    Ok(Request::get(url).send()?.status)
}

#[tool(origins = "*")]
fn post(url: String, numbers: Vec<u8>) -> Result<Vec<u8>> {
    let request = Request::post(url).with_json(&numbers)?;
    request.send()?.error_for_status()?.json()
}

#[test]
fn reaches_only_declared_origins() -> Result<()> {
    testing::stub_http(|_| Ok(Response::new(204, "")));
    for url in [
        "https://api.example.com",
        "https://API.example.com:443/a?b",
        "https://a.b.example.org/v2/items",
    ] {
        assert_eq!(fetch(url.into())?, 204);
    }
    for url in [
        "http://api.example.com/",
        "https://api.example.com:8443/",
        "https://api.example.com.example.net/",
        "https://example.org/v2/",
        "https://a.example.org/v20",
        "https://example.net?.example.org/v2/",
        "api.example.com",
    ] {
        let error = fetch(url.into()).unwrap_err().to_string();
        assert!(error.starts_with("tool `fetch` may not reach"), "{url}");
    }
    Ok(())
}

#[test]
fn sends_and_receives_json() -> Result<()> {
    testing::stub_http(|request| {
        assert_eq!(request.method, "POST");
        assert_eq!(request.header("Content-Type"), Some("application/json"));
        Ok(Response::new(200, request.body))
    });
    assert_eq!(post("https://example.com".into(), vec![1, 2])?, [1, 2]);
    Ok(())
}

#[test]
fn a_bad_status_or_body_is_an_error() {
    for (status, expected) in [(400, "status 400"), (200, "not the JSON expected")] {
        testing::stub_http(move |_| Ok(Response::new(status, "oops")));
        let error = post("https://example.com".into(), vec![]).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert!(Response::new(200, [0xff]).text().is_err());
}

#[test]
fn a_request_with_no_stub_fails() {
    testing::stub_http(|_| Ok(Response::new(200, "")));
    testing::reset();
    let error = fetch("https://api.example.com/a".into()).unwrap_err();
    let expected = "nothing answers GET https://api.example.com/a";
    assert!(error.to_string().starts_with(expected), "{error}");
}
