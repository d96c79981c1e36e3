//! The state routes that need no session.

use reqwest::Method;

use super::client::{Client, assert_refused, send, text_of};
use crate::support::*;

on_both_stores!(
    user_and_app_keys_are_managed_with_no_session,
    keys_are_imported_and_exported
);

async fn user_and_app_keys_are_managed_with_no_session(db: Db) {
    let project = Project::new(&db.setting());
    let (_server, client) = Client::of_new_server(&project, &[]);
    let get = |path: &str| client.request(Method::GET, path);
    let put = |path: &str, body: &'static str| client.request(Method::PUT, path).body(body);
    let app_key = "/v1/state/app:a/b%20c";
    let user_key = "/v1/state/user:name?user=ada";

    assert_eq!(send(put(app_key, "0.50")).await.status, 204);
    assert_eq!(send(put(user_key, r#""Ada""#)).await.status, 204);
    assert_eq!(text_of(get(app_key)).await, "0.50");
    assert_eq!(client.get(user_key).await.body, "Ada");
    assert_eq!(
        client.get("/v1/state?user=ada").await.body,
        json!({"user": {"name": "Ada"}, "app": {"a/b c": 0.5}})
    );
    assert_eq!(client.delete(app_key).await.status, 204);
    assert_eq!(
        client.get("/v1/state").await.body,
        json!({"user": null, "app": {}})
    );

    assert_refused(get(app_key), 404, "not-found").await;
    assert_refused(get("/v1/state/user:name?user=bob"), 404, "not-found").await;
    assert_refused(get("/v1/state/user:name"), 400, "invalid").await;
    assert_refused(get("/v1/state?user="), 400, "invalid").await;
    assert_refused(put("/v1/state/cart", "1"), 400, "invalid").await;
    assert_refused(put("/v1/state/cart?session=s", "1"), 400, "invalid").await;
    assert_refused(put(app_key, "{"), 400, "invalid").await;
    assert_eq!(client.get("/v1/sessions").await.body["sessions"], json!([]));
}

async fn keys_are_imported_and_exported(db: Db) {
    let project = Project::new(&db.setting());
    let (_server, client) = Client::of_new_server(&project, &[]);
    let import = |query: &str, body: &str| {
        let request = client.request(Method::POST, &format!("/v1/state/import?{query}"));
        request.body(body.to_owned())
    };
    let export = |query: &str| client.request(Method::GET, &format!("/v1/state/export?{query}"));

    // An import may be larger than other bodies.
    let object = r#"{"app:n": 18446744073709551617, "user:name": "Ada", "cart": {}}"#;
    let padded = object.to_owned() + &" ".repeat(4 << 20);
    let imported = send(import("session=s&user=ada", &padded)).await;
    assert_eq!(imported.body, json!({"imported": 3}));
    assert_refused(import("", r#"{"app:n": 1, "cart": 1}"#), 400, "invalid").await;
    assert_refused(import("session=s&user=bob", object), 403, "denied").await;
    assert_refused(export(""), 400, "invalid").await;

    for (query, expected) in [
        ("pattern=app:*", r#"{"app:n":18446744073709551617}"#),
        ("pattern=user:*&user=ada", r#"{"user:name":"Ada"}"#),
        ("pattern=user:*&session=s", r#"{"user:name":"Ada"}"#),
        ("pattern=*&session=s", r#"{"session:cart":{}}"#),
    ] {
        assert_eq!(text_of(export(query)).await, expected);
    }
}

#[tokio::test]
async fn the_routes_need_the_token() {
    let project = Project::new("").with_env("TOOLCELL_TOKEN", "sesame");
    let (_server, client) = Client::of_new_server(&project, &[]);
    for (method, path) in [
        (Method::GET, "/v1/state"),
        (Method::PUT, "/v1/state/app:k"),
        (Method::GET, "/v1/state/export?pattern=app:*"),
        (Method::POST, "/v1/state/import"),
    ] {
        assert_refused(client.request(method, path), 401, "unauthorized").await;
    }
}

#[tokio::test]
async fn a_run_takes_many_state_keys_up_to_its_limit() {
    let project = Project::probe("");
    let (_server, client) = Client::of_new_server(&project, &[]);
    let run_with = |count: usize| {
        let mut state = json!({});
        for index in 0..count {
            state[format!("k{index}")] = json!(index);
        }
        let message = r#"ops [{"get": "k39999"}]"#;
        let body = json!({"message": message, "state": state});
        client.post("/v1/sessions/s/runs", body)
    };

    let run = run_with(40_000).await.body;
    assert_eq!(run["calls"][0]["result"], json!([{"value": 39_999}]));
    let refused = run_with(100_001).await;
    assert_eq!(refused.status, 400);
    assert_has(refused.body, "over the limit of 100,000 keys");
}

#[tokio::test]
async fn a_body_may_begin_with_a_byte_order_mark() {
    let agent = obedient().build().await.unwrap();
    let client = Client::of_embedded_server(toolcell::Server::new(agent)).await;
    for (method, path, json, status) in [
        (Method::PUT, "/v1/state/app:a", "1", 204),
        (Method::POST, "/v1/state/import", r#"{"app:é": 2}"#, 200),
        (
            Method::POST,
            "/v1/sessions/s/runs",
            r#"{"message": "[]"}"#,
            200,
        ),
    ] {
        let request = client
            .request(method, path)
            .body(format!("\u{feff}{json}\r\n"));
        assert_eq!(send(request).await.status, status, "{path}");
    }
    assert_eq!(
        client.get("/v1/state").await.body["app"],
        json!({"a": 1, "é": 2})
    );
}
