//! Recorded calls run again offline, and become tests.

use toolcell::{AgentBuilder, Input, Json};

use crate::support::*;

on_both_stores!(
    http_clock_and_random_replay_in_each_language,
    a_changed_plugin_shows_its_difference_and_fails_the_saved_test
);

async fn http_clock_and_random_replay_in_each_language(db: Db) {
    for language in ["rust", "python", "typescript"] {
        let site = Server::answering([
            Answer::new(200, "first ".repeat(100)),
            Answer::new(200, "second"),
        ]);
        let secret = format!(
            "secrets = [{{ origin = '{}', header = 'x-key', value = '${{KEY}}' }}]",
            site.url
        );
        let world = format!(
            "[plugins.world]\npath = '@world/{language}@'\ntools = ['sample']\nwrite = ['session:n']\nhttp = ['{}']\n{secret}",
            site.url
        );
        let mut project = Project::new(&(db.setting() + &world)).with_env("KEY", "open sesame");
        let [a, b] = [(); 2].map(|()| {
            project.json(&[
                "run",
                "--session",
                language,
                &format!("sample {}/page", site.url),
            ])["calls"][0]["result"]
                .clone()
        });
        assert!(
            a["random"] != b["random"] && a["now"] != b["now"] && b["n"] == 2,
            "{a} {b}"
        );

        project.env.clear();
        let report = project
            .run(&[
                "replay",
                "--session",
                language,
                "--save-test",
                "saved.test.toml",
                "--json",
            ])
            .succeeded()
            .json();
        assert_eq!(
            [&report["same"], &report["differ"], &report["skipped"]],
            [2, 0, 0],
            "{language}"
        );
        assert_has(
            project.run(&["test", "--no-build"]).succeeded().stdout,
            "2 passed, 0 failed",
        );
        assert_eq!(site.connections(), 2);
    }
}

async fn a_changed_plugin_shows_its_difference_and_fails_the_saved_test(db: Db) {
    let project = Project::new(&format!(
        "{}[plugins.cart]\npath = 'cart.wasm'\nwrite = ['session:cart']",
        db.setting()
    ));
    project.write("cart.wasm", std::fs::read(guest("cart")).unwrap());
    project.say("add apple");
    project.say("add apple");
    let changed = project
        .run(&[
            "replay",
            "--session",
            "s",
            "--with",
            guest("recart").to_str().unwrap(),
        ])
        .exited(1);
    assert_has(
        &changed.stdout,
        "-  \"apple\": 2,\n         +  \"apple\": 3,",
    );
    assert_has(&changed.stdout, "0 the same, 2 different");

    project
        .run(&["replay", "--session", "s", "--save-test", "cart.test.toml"])
        .succeeded();
    project
        .run(&["replay", "--session", "s", "--save-test", "cart.test.toml"])
        .refused(2, &["exists"]);
    project.run(&["test"]).succeeded();
    project.write("cart.wasm", std::fs::read(guest("recart")).unwrap());
    assert_has(
        project.run(&["test"]).exited(1).stdout,
        "0 passed, 2 failed",
    );
    // With no `--with`, it is the recorded build that runs.
    assert_eq!(project.json(&["replay", "--session", "s"])["same"], 2);
    assert_eq!(project.get("cart"), json!({"apple": 2}));
}

#[test]
fn every_way_of_touching_state_replays() {
    let rules = "[state.session.log]\nreducer = 'append'\n[state.session.prefs]\nreducer = 'merge'\n[state.app.n]\nreducer = 'add'\ninitial = 5\n[context.t]\n[[hooks]]\non = 'before_call'\ntool = 'hook'";
    let (project, long) = (Project::probe(rules), "x".repeat(300));
    let reduce = json!([{"set": "session:log", "value": [long]}, {"set": "session:prefs", "value": {"a": long}}, {"set": "app:n", "value": 1}]);
    let reads = [
        "session:*",
        "session:seen/before_call",
        "runtime:messages",
        "runtime:call_id",
        "runtime:run_id",
        "context:t",
        "user:x",
        "session:over",
    ];
    let messages = [
        reduce.clone(),
        reduce,
        json!([{"set": "session:log", "value": [1]}, {"get": "session:log"}]),
        json!([{"set": "session:prefs", "value": {"a": null}}, {"set": "session:prefs", "value": {"b": 1}}]),
        json!(reads.map(|key| json!({"get": key}))),
        json!([{"delete": "session:log"}, {"sleep_ms": 1}, {"fail": "no"}]),
    ];
    for ops in &messages {
        project
            .run(&[
                "run",
                "--session",
                "s",
                "--context",
                "t=1",
                "--state",
                "over=laid",
                &format!("ops {ops}"),
            ])
            .succeeded();
    }
    let replayed = project
        .run(&["replay", "--session", "s", "--save-test", "all.test.toml"])
        .succeeded();
    assert_has(replayed.stdout, "6 the same");
    // TOML has no null.
    assert_has(replayed.stderr, "saved all.test.json");
    assert_has(
        project.run(&["test", "--no-build"]).succeeded().stdout,
        "6 passed",
    );
}

#[test]
fn an_unrecorded_request_is_a_difference_and_a_timeout_is_not_replayable() {
    let site = Server::answering([Answer::new(200, ""), Answer::new(200, "").then_stall()]);
    let project = Project::new(&format!(
        "[plugins.world]\npath = '@world/rust@'\ntools = ['request']\nhttp = ['{}']\nlimits = {{ timeout = '2s' }}",
        site.url
    ));
    project.say(&format!("GET {}/a", site.url));
    assert_eq!(
        project.say(&format!("GET {}/b", site.url))["calls"][0]["error"]["kind"],
        "timeout"
    );
    let mut export = project.json(&["session", "export", "s"]);
    export["journal"][2]["call"]["trace"]["http"] = json!([]);
    project.write("edited.json", export.to_string());
    project
        .run(&["session", "import", "edited.json", "--as", "edited"])
        .succeeded();
    let calls = project
        .run(&["replay", "--session", "edited", "--json"])
        .exited(1)
        .json()["calls"]
        .clone();
    assert_has(
        &calls[0]["differences"][0],
        &format!("no stub or recording answers GET {}/a", site.url),
    );
    assert_eq!(
        (&calls[1]["skipped"], site.connections()),
        (&json!("it timed out"), 2)
    );
}

/// Checks that the session `s` replays this many calls with no difference, and that the test
/// which is saved from it passes.
#[track_caller]
fn assert_replays_the_same(project: &Project, calls: usize) {
    let replayed = project
        .run(&["replay", "--session", "s", "--save-test", "s.test.json"])
        .succeeded();
    assert_has(replayed.stdout, &format!("{calls} the same"));
    let tested = project.run(&["test", "--no-build"]).succeeded();
    assert_has(tested.stdout, &format!("{calls} passed, 0 failed"));
}

/// Has the probe perform `ops` in the session `s`, and returns the call.
fn record(project: &Project, ops: Value) -> Value {
    project.say(&format!("ops {ops}"))["calls"][0].clone()
}

/// A string that is too long for the journal to keep in line.
fn large() -> String {
    "x".repeat(300)
}

#[test]
fn a_key_with_a_schema_that_was_only_listed_replays() {
    let project = Project::probe(
        "[state.session.name]
        schema = { type = 'string' }
        [state.app.'prices/*']
        schema = { type = 'integer' }",
    );
    record(
        &project,
        json!([{"set": "session:name", "value": "Ada"}, {"set": "app:prices/tea", "value": 3}]),
    );
    let session_keys = record(&project, json!([{"get": "session:*"}]));
    assert_eq!(session_keys["result"], json!([{"value": ["name"]}]));
    let app_keys = record(&project, json!([{"get": "app:prices/*"}]));
    assert_eq!(app_keys["result"], json!([{"value": ["prices/tea"]}]));
    assert_replays_the_same(&project, 3);
}

#[test]
fn a_reducers_write_to_a_large_value_with_a_schema_replays() {
    let project = Project::probe(
        "[state.session.profile]
        reducer = 'merge'
        schema = { required = ['bio'] }
        [state.app.log]
        reducer = 'append'
        schema = { minItems = 2 }",
    );
    for ops in [
        json!([{"set": "session:profile", "value": {"bio": large()}}]),
        json!([{"set": "session:profile", "value": {"age": 36}}]),
        json!([{"set": "app:log", "value": [large(), "second"]}]),
        json!([{"set": "app:log", "value": ["third"]}]),
    ] {
        assert_eq!(record(&project, ops)["result"], json!([null]));
    }
    assert_replays_the_same(&project, 4);
}

#[test]
fn a_write_that_was_refused_for_what_the_key_held_replays() {
    let project = Project::probe(
        "[state.session.log]
        reducer = 'append'
        schema = { maxItems = 1 }
        [state.session.long_log]
        reducer = 'append'
        schema = { maxItems = 1 }
        [state.session.total]
        reducer = 'add'",
    );
    for (key, value) in [
        ("session:log", json!(["short"])),
        ("session:long_log", json!([large()])),
        ("session:total", json!(i64::MAX)),
    ] {
        let write = json!([{"set": key, "value": value}]);
        assert_eq!(record(&project, write.clone())["result"], json!([null]));
        assert_eq!(record(&project, write)["result"][0]["refused"], "invalid");
    }
    assert_replays_the_same(&project, 6);
}

#[test]
fn a_call_that_merges_into_a_large_value_and_then_fails_replays() {
    // The probe's `hook` writes its arguments to a key. It then fails as its config says, or
    // with another message if the write was refused.
    let project = Project::new(
        "[state.session.'seen/it']
        reducer = 'merge'
        schema = { required = ['bio'] }

        [plugins.probe]
        path = '@probe@'
        tools = ['hook']
        write = ['session:*']
        config = { fail = true }",
    );
    project.write(
        "model.toml",
        "[[rule]]
        match = 'merge'
        steps = [[{ tool = 'hook', args = { on = 'it' } }]]
        text = 'Done.'",
    );
    let stored = format!("seen/it:={}", json!({"bio": large()}));
    project
        .run(&["state", "set", "--session", "s", &stored])
        .succeeded();
    let run = project.say("merge");
    assert_has(&run["calls"][0]["error"]["message"], "config:fail is true");
    assert_replays_the_same(&project, 1);
}

/// Gives the probe's `session_ops` these settings, which may be followed by tables of rules.
fn set_rules(project: &Project, settings: &str) {
    project.set_agent(&format!(
        "[plugins.probe]\npath = '@probe@'\ntools = ['session_ops']\n{settings}"
    ));
}

/// A project whose model passes `ops` messages to `session_ops`, which needs few grants.
fn with_rules(settings: &str) -> Project {
    let project = Project::empty();
    project.write(
        "model.toml",
        "[[rule]]
        match = '^ops (?<ops>.*)'
        steps = [[{ tool = 'session_ops', args = { ops = '{ops}' } }]]
        text = '{result}'",
    );
    set_rules(&project, settings);
    project
}

/// The settings that grant the whole session, and give its key `k` this rule.
fn rule_for_k(rule: &str) -> String {
    format!("write = ['session:*']\n[state.session.k]\n{rule}")
}

#[test]
fn a_stored_value_that_does_not_fit_todays_schema_replays() {
    let project = with_rules(&rule_for_k(""));
    project
        .run(&["state", "set", "--session", "s", "k=text"])
        .succeeded();
    set_rules(&project, &rule_for_k("schema = { type = 'integer' }"));
    let read = record(&project, json!([{"get": "k"}]));
    assert_eq!(read["result"], json!([{"value": "text"}]));
    assert_replays_the_same(&project, 1);
}

/// Records calls that use the key `k` and the config in every way, under the settings `then`.
/// Checks that they replay under the settings `now`.
#[track_caller]
fn assert_replays_after_a_change(then: &str, now: &str) {
    let project = with_rules(then);
    let reads = json!([{"get": "k"}, {"get": "*"}, {"get": "config:c"}, {"get": "config:*"}]);
    let messages = [
        reads.clone(),
        json!([{"set": "k", "value": [large()]}]),
        json!([{"set": "k", "value": [1]}, {"get": "k"}]),
        reads,
        json!([{"delete": "k"}, {"get": "k"}]),
    ];
    for ops in &messages {
        assert_eq!(record(&project, ops.clone())["ok"], true);
    }
    set_rules(&project, now);
    assert_replays_the_same(&project, messages.len());
}

#[test]
fn a_session_replays_after_a_schema_changed() {
    let loose = rule_for_k("");
    let strict = rule_for_k("schema = { items = { type = 'integer' } }");
    assert_replays_after_a_change(&loose, &strict);
    assert_replays_after_a_change(&strict, &loose);
}

#[test]
fn a_session_replays_after_a_reducer_changed() {
    let replace = rule_for_k("");
    let append = rule_for_k("reducer = 'append'");
    assert_replays_after_a_change(&replace, &append);
    assert_replays_after_a_change(&append, &replace);
    assert_replays_after_a_change(&append, &rule_for_k("reducer = 'add'"));
}

#[test]
fn a_session_replays_after_an_initial_value_changed() {
    let unset = rule_for_k("reducer = 'append'");
    let first = rule_for_k("reducer = 'append'\ninitial = ['first']");
    let second = rule_for_k("reducer = 'append'\ninitial = ['second']");
    assert_replays_after_a_change(&unset, &first);
    assert_replays_after_a_change(&first, &second);
    assert_replays_after_a_change(&first, &unset);
}

#[test]
fn a_session_replays_after_its_state_grants_changed() {
    let writable = "write = ['session:*']";
    let readable = "write = ['session:other']\nread = ['session:k']";
    let hidden = "write = ['session:other']";
    assert_replays_after_a_change(writable, readable);
    assert_replays_after_a_change(writable, hidden);
    assert_replays_after_a_change(hidden, writable);
}

#[test]
fn a_session_replays_after_its_config_changed() {
    let none = "write = ['session:*']";
    let first = "write = ['session:*']\nconfig = { c = 1 }";
    let second = "write = ['session:*']\nconfig = { c = 2, d = 3 }";
    assert_replays_after_a_change(none, first);
    assert_replays_after_a_change(first, second);
    assert_replays_after_a_change(first, none);
}

#[tokio::test]
async fn a_session_with_more_values_than_a_replay_keeps_in_memory_replays() {
    let project = Project::probe("");
    let agent = AgentBuilder::from_file(project.path("agent.toml"));
    let session = agent.build().await.unwrap().session("s");
    // Each call reads the value, and then fails because it is no number.
    let read = Json::new(&json!({"key": "app:large"})).unwrap();
    for letter in 'a'..='i' {
        let value = letter.to_string().repeat(1_000_000);
        session.stored().set("app:large", &value).await.unwrap();
        let _ = session
            .run(Input::call("increment", read.clone()))
            .await
            .unwrap();
    }
    let replay = ["replay", "--session", "s"];
    assert_has(project.run(&replay).succeeded().stdout, "9 the same");

    let project = project.with_env("TMPDIR", "missing");
    project.run(&replay).refused(1, &["set `TMPDIR`"]);
}
