//! `toolcell test` and the harness.

use std::time::{Duration, UNIX_EPOCH};

use toolcell::{CallErrorKind, Harness, Scope, Stub};

use crate::support::*;

fn with_plugin(name: &str, tests: &str) -> Project {
    let project = Project::empty();
    project.write("plugin.wasm", std::fs::read(guest(name)).unwrap());
    project.write("a.test.toml", tests);
    project
}

#[test]
fn each_kind_of_expectation_can_fail() {
    let add = "tool = 'add_item'\nargs = { item = 'a' }";
    let cases = [
        (
            format!("{add}\nresult = {{ a = 2 }}"),
            "-  \"a\": 2,\n+  \"a\": 1,",
        ),
        (format!("{add}\nwrites = {{}}"), "the writes differ"),
        (format!("{add}\ndeletes = ['cart']"), "the deletes differ"),
        (
            format!("{add}\nrequests = ['GET https://a.test/']"),
            "the requests differ",
        ),
        (
            format!("{add}\nlogs_contain = '<&>'"),
            "its logs do not contain",
        ),
        (format!("{add}\nerror = 'tool'"), "expected to fail"),
        (
            "tool = 'add_item'\nerror = 'trap'".into(),
            "failed with invalid-args",
        ),
        (
            "tool = 'add_item'\nerror_contains = 'zebra'".into(),
            "does not contain \"zebra\"",
        ),
        ("tool = 'add_itme'\nwrites = {}".into(), "unknown-tool"),
    ];
    let tests: String = cases
        .iter()
        .enumerate()
        .map(|(at, (call, _))| format!("[[test]]\nname = 'case {at}'\n[[test.call]]\n{call}\n"))
        .collect();
    let project = with_plugin(
        "cart",
        &format!("{tests}[[test]]\nname = 'Passes'\n[[test.call]]\n{add}\nresult = {{ a = 1.0 }}"),
    );
    let report = project
        .run(&["test", "--json", "--junit", "out.xml"])
        .exited(1)
        .json();
    cases.iter().enumerate().for_each(|(at, (_, message))| {
        assert_has(report["tests"][at]["failure"].as_str().unwrap(), message)
    });
    assert_has(
        project
            .run(&["test", "--filter", "pass"])
            .succeeded()
            .stdout,
        "1 passed, 0 failed",
    );

    let count = "import xml.etree.ElementTree as x; r = x.parse('out.xml'); print(len(r.findall('.//testcase')), len(r.findall('.//failure')))";
    assert_eq!(
        Output::of(&mut project.program("python3", &["-c", count]))
            .succeeded()
            .stdout,
        "10 9\n"
    );
}

#[test]
fn a_test_that_checks_nothing_an_unknown_key_and_no_tests_are_errors() {
    let head = "[[test]]\nname = 't'\n[[test.call]]\ntool = 'view_cart'\n";
    for (tests, parts) in [
        (head.to_owned(), ["checks nothing", "a.test.toml:1"]),
        (
            format!("{head}logs_contain = ''"),
            ["checks nothing", "a.test.toml:1"],
        ),
        (
            format!("{head}reslt = 1"),
            ["did you mean `result`?", "a.test.toml:5"],
        ),
        (
            format!("{head}result = 1\nerror = 'tool'"),
            ["both", "a.test.toml:5"],
        ),
        (
            format!("{head}result = 1\nnow = 2026-01-01T00:00:00"),
            ["with its offset", "a.test.toml:6"],
        ),
        (String::new(), ["has no test", "[[test]]"]),
    ] {
        with_plugin("cart", &tests)
            .run(&["test"])
            .refused(2, &parts);
    }
    with_plugin("cart", &format!("{head}result = {{}}"))
        .run(&["test", "-k", "zebra"])
        .refused(2, &["no test has \"zebra\""]);
    Project::empty()
        .run(&["test"])
        .refused(2, &["no tests were found"]);
}

#[test]
fn a_request_with_no_stub_fails_even_a_call_that_expects_an_error() {
    let site = Server::answering([Answer::new(200, "")]);
    let project = with_plugin(
        "world/rust",
        &format!(
            "[[test]]\nname = 't'\n[[test.call]]\ntool = 'get'\nargs = {{ url = '{}' }}\nerror = 'rejected'",
            site.url
        ),
    );
    assert_has(
        project.run(&["test"]).exited(1).stdout,
        "no stub or recording answers GET",
    );
    assert_eq!(site.connections(), 0);
}

#[test]
fn a_request_with_no_stub_lists_the_stubs_that_there_are() {
    let project = with_plugin(
        "world/rust",
        "[[test]]
        name = 't'
        http = [
          { url = 'https://a.test/prices' },
          { url = 'https://a.test/price', method = 'POST', request_body = 'fig' },
        ]
        call = [{ tool = 'get', args = { url = 'https://a.test/price' }, result = '' }]",
    );
    let report = project.json(&["test"]);
    assert_has(
        report["tests"][0]["failure"].as_str().unwrap(),
        "no stub or recording answers GET https://a.test/price
  there is one for GET https://a.test/prices
  there is one for POST https://a.test/price with the body \"fig\"",
    );
}

#[test]
fn a_test_can_use_an_agents_rules_and_start_a_new_run() {
    let project = Project::probe(
        "db = '${UNSET}'\n[plugins.unbuilt]\npath = 'gone.wasm'\n[state.run.n]\ninitial = 10",
    );
    let call = |extra: &str| {
        format!("[[test.call]]\ntool = 'increment'\nargs = {{ key = 'run:n' }}\n{extra}\n")
    };
    let calls = ["result = 11", "result = 12", "new_run = true\nresult = 11"]
        .map(call)
        .concat();
    project.write(
        "tests/a.test.toml",
        format!("plugin = 'probe'\nagent = '../agent.toml'\n[[test]]\nname = 't'\n{calls}"),
    );
    assert_has(project.run(&["test"]).succeeded().stdout, "1 passed");
}

#[tokio::test]
async fn the_harness_gives_state_stubs_a_clock_and_a_seed() {
    let (mut cell, url) = (
        Harness::load(guest("world/rust")).await.unwrap(),
        "https://a.test/",
    );
    cell.set(Scope::Session, "n", json!(41))
        .now(UNIX_EPOCH + Duration::from_secs(5))
        .seed(7)
        .stub(Stub::new("GET", url).body("one"))
        .stub(Stub::new("GET", url).body("two"));
    let mut sample = async || {
        cell.call("sample", json!({"url": url}))
            .await
            .result()
            .unwrap()
    };
    let (first, second, third) = (sample().await, sample().await, sample().await);
    assert_eq!(
        [&first["body"], &second["body"], &third["body"]],
        ["one", "two", "two"]
    );
    assert_eq!(
        (&first["now"], &first["random"]),
        (&json!(5000), &second["random"])
    );
    assert_eq!(cell.get(Scope::Session, "n").unwrap(), json!(44));
    assert_ne!(
        cell.seed(8)
            .call("sample", json!({"url": url}))
            .await
            .result()
            .unwrap()["random"],
        first["random"]
    );

    let unstubbed = cell.call("sample", json!({"url": "https://b.test/"})).await;
    assert_eq!(
        (
            unstubbed.error.unwrap().kind,
            cell.get(Scope::Session, "n").unwrap().to_string()
        ),
        (CallErrorKind::Rejected, "45".into())
    );
    assert_has(
        cell.set(Scope::Session, "", 1)
            .call("env", json!({"name": "a"}))
            .await
            .result()
            .unwrap_err(),
        "1 to 256 bytes",
    );
}

#[tokio::test]
async fn a_fixed_clock_skips_sleeps() {
    let mut cell = Harness::load(guest("probe")).await.unwrap();
    assert_eq!(
        cell.now(UNIX_EPOCH)
            .call("increment", json!({"key": "session:n", "sleep_ms": 60_000}))
            .await
            .result(),
        Ok(json!(1))
    );
}
