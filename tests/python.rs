//! Ordinary Python in a cell. The guest's own test file has the cases that need no real server.

use toolcell::{Harness, PluginSettings};

use crate::support::*;

const LIBRARIES: [(&str, &str); 4] = [
    ("urllib", "URLError"),
    ("requests", "ConnectionError"),
    ("httpx", "ConnectError"),
    ("async httpx", "ConnectError"),
];

async fn granted(site: &Server) -> Harness {
    let plugin = PluginSettings::path(guest("python-packages"))
        .tools(["fetch", "visit"])
        .http(site.url.clone());
    live_harness(plugin).await
}

#[tokio::test]
async fn each_http_library_reaches_only_what_is_granted() {
    let site = Server::new(|request| Answer::new(200, format!("got {}", request.body)));
    let other = Server::answering([Answer::new(200, "")]);
    let mut cell = granted(&site).await;

    for (library, its_error) in LIBRARIES {
        let args = json!({"library": library, "url": site.url, "body": "tea"});
        let call = cell.call("fetch", args).await;
        assert_eq!(call.result(), Ok(json!("got tea")), "{library}");
        assert!(call.effect, "{library}");

        let args = json!({"library": library, "url": other.url, "body": "tea"});
        let call = cell.call("fetch", args).await;
        assert_eq!(call.result(), Ok(json!(its_error)), "{library}");
        assert_has(call.logs, "it needs the grant");
    }
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn a_library_follows_a_redirect_and_keeps_each_cookie() {
    let site = Server::new(|request| match &*request.path {
        "/old" => Answer::new(302, "")
            .header("location", "/new")
            .header("set-cookie", "a=1")
            .header("set-cookie", "b=2"),
        _ => Answer::new(200, ""),
    });
    let mut cell = granted(&site).await;

    for library in ["requests", "httpx"] {
        let args = json!({"library": library, "url": format!("{}/old", site.url)});
        let call = cell.call("visit", args).await;
        assert_eq!(call.result(), Ok(json!({"a": "1", "b": "2"})), "{library}");
        let last = site.received().pop().unwrap();
        assert_eq!(last.path, "/new");
        assert_has(&last.headers["cookie"], "b=2");
    }
}

async fn draw(cell: &mut Harness) -> Value {
    cell.call("draw", json!({})).await.result().unwrap()
}

#[tokio::test]
async fn a_generator_with_no_seed_follows_the_cells_seed() {
    let mut cell = Harness::load(guest("python-packages")).await.unwrap();
    let first = draw(&mut cell).await;
    let second = draw(&mut cell).await;
    assert_ne!(first["unseeded"], second["unseeded"]);
    assert_eq!(first["seeded"], second["seeded"]);

    let recorded = draw(cell.seed(1)).await;
    let replayed = draw(cell.seed(1)).await;
    assert_eq!(recorded, replayed);
}

#[test]
fn falling_back_to_pydantic_1_is_explained() {
    let project = Project::empty();
    project.run(&["new", "it", "--lang", "python"]).succeeded();
    // With no SDK, the build stops once the packages are installed, which saves a minute.
    std::fs::remove_dir_all(project.path("it/toolcell")).unwrap();
    let build = |requirements: &str| {
        project.write("it/requirements.txt", requirements);
        project.run(&["build", "it"]).stderr
    };

    // The upper bound only spares pip from trying each release of version 2.
    assert_has(build("pydantic<=2.0"), "pydantic 2 needs native code");
    assert!(!build("pydantic<2").contains("pydantic 2"));
}
