//! Tests of a whole agent in test files.

use crate::support::*;

const CART: &str = "[plugins.cart]
    path = '@cart@'
    write = ['session:cart']
    approve = ['clear_cart']";

const ADD_AN_APPLE: &str = "message = 'An apple, please.'
    replies = [[{ tool = 'add_item', args = { item = 'apple' } }], 'Added.']";

const CLEAR: &str = "message = 'Start again.'
    replies = [[{ tool = 'clear_cart' }], 'Done.']";

fn with_tests(project: Project, tests: &str) -> Project {
    project.write("a.test.toml", format!("agent = 'agent.toml'\n{tests}"));
    project
}

/// A test that has one run.
fn one_run(run: &str) -> String {
    format!("[[test]]\nname = 't'\n[[test.run]]\n{run}\n")
}

/// Other tests are using the same guests, so these are never built again.
fn run_tests(project: &Project, flags: &[&str]) -> Output {
    project.run(&[&["test", "--no-build"], flags].concat())
}

#[test]
fn replies_or_the_script_answer_and_each_test_starts_afresh() {
    let tests = format!(
        "[[test]]
        name = 'has a reply, and then the script'
        state = {{ cart = {{ pear = 1 }} }}
        [[test.run]]
        {ADD_AN_APPLE}
        calls = ['add_item']
        state = {{ cart = {{ apple = 1, pear = 1 }} }}
        output_contains = 'Added'
        [[test.run]]
        message = 'add apple'
        calls = [{{ tool = 'add_item', args = {{ item = 'apple' }}, result = {{ apple = 2, pear = 1 }} }}]

        [[test]]
        name = 'sees neither the last test nor the database'
        [[test.run]]
        message = 'hello'
        calls = []
        unset = ['cart']
        output = 'Hello.'
        [[test.run]]
        message = 'no rule has this'
        error = 'model'
        error_contains = 'no rule'

        [[test]]
        name = 'calls a tool alone'
        plugin = 'cart'
        [[test.call]]
        tool = 'view_cart'
        result = {{}}"
    );
    let project = with_tests(Project::new(CART), &tests);
    assert_has(
        run_tests(&project, &[]).succeeded().stdout,
        "3 passed, 0 failed",
    );
    assert!(!project.path(".toolcell").exists());

    let key = ["--session", "test", "--user", "test"];
    let set = [&["state", "set", r#"cart:={"fig": 1}"#], &key[..]].concat();
    project.run(&set).succeeded();
    run_tests(&project, &[]).succeeded();
    let get = [&["state", "get", "cart"], &key[..]].concat();
    assert_eq!(project.run(&get).json(), json!({"fig": 1}));
}

#[test]
fn a_file_that_was_saved_on_windows_means_the_same() {
    let project = Project::new(CART);
    let run = r#"message = 'Du pâté, merci.'
        replies = [[{ tool = 'add_item', args = { item = 'pâté' } }], "One.\nTwo."]
        state = { cart = { 'pâté' = 1 } }
        output = """One.
Two."""
    "#;
    let text = format!("\u{feff}agent = '../agent.toml'\n{}", one_run(run)).replace('\n', "\r\n");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("mes tests/été 8.test.toml", text);
    project.write("mes tests/été 16.TEST.TOML", utf16);
    assert_has(run_tests(&project, &[]).succeeded().stdout, "2 passed");
}

#[test]
fn a_waiting_call_is_approved_rejected_or_left_waiting() {
    let tests = format!(
        "[[test]]
        name = 't'
        state = {{ cart = {{ pear = 1 }} }}
        [[test.run]]
        {CLEAR}
        waiting = 'clear_cart'
        state = {{ cart = {{ pear = 1 }} }}
        [[test.run]]
        {CLEAR}
        reject = ['clear_cart']
        calls = [{{ tool = 'clear_cart', error = 'rejected' }}]
        state = {{ cart = {{ pear = 1 }} }}
        [[test.run]]
        {CLEAR}
        approve = ['clear_cart']
        unset = ['cart']
        output = 'Done.'"
    );
    run_tests(&with_tests(Project::new(CART), &tests), &[]).succeeded();
}

#[test]
fn runs_have_users_sessions_and_context() {
    let project = Project::probe(
        "instructions = '{runtime:user_id} in {context:city}'\n[context.city]\nrequired = true",
    );
    project.write(
        "model.toml",
        "[[rule]]
        match = '(?<key>.+)'
        steps = [[{ tool = 'increment', args = { key = '{key}' } }]]
        text = '{result} for {instructions}'",
    );
    let tests = "[[test]]
        name = 't'
        user = 'ada'
        context = { city = 'Oslo' }
        state = { 'user:n' = 10, 'run:n' = 5 }
        [[test.run]]
        message = 'run:n'
        output = '6 for ada in Oslo'
        [[test.run]]
        message = 'user:n'
        session = 'later'
        context = { city = 'Rome' }
        output = '11 for ada in Rome'
        state = { 'user:n' = 11 }
        [[test.run]]
        message = 'user:n'
        session = 'other'
        user = 'bob'
        output = '1 for bob in Oslo'";
    run_tests(&with_tests(project, tests), &[]).succeeded();
}

#[test]
fn tools_get_stubs_and_a_clock_and_need_no_secret() {
    let site = Server::answering([Answer::new(200, "real")]);
    let url = &site.url;
    let project = Project::new(&format!(
        "db = '${{UNSET}}'
        [plugins.world]
        path = '@world/rust@'
        tools = ['sample']
        write = ['session:n']
        http = ['{url}']
        secrets = [{{ origin = '{url}', header = 'x-key', value = '${{UNSET}}' }}]"
    ));
    let tests = format!(
        r#"[[test]]
        name = 'stubbed'
        now = 1970-01-01T00:00:05Z
        http = [{{ url = '{url}/a', body = 'canned' }}]
        [[test.run]]
        message = 'sample {url}/a'
        requests = ['GET {url}/a']
        output_contains = ['canned', '"now":5000']

        [[test]]
        name = 'not stubbed'
        [[test.run]]
        message = 'sample {url}/a'
        calls = ['sample']"#
    );
    let report = run_tests(&with_tests(project, &tests), &["--json"])
        .exited(1)
        .json();
    assert_eq!(report["tests"][0]["failure"], Value::Null);
    assert_has(
        &report["tests"][1]["failure"],
        "no stub or recording answers GET",
    );
    assert_eq!(site.connections(), 0);
}

#[test]
fn each_kind_of_expectation_can_fail() {
    let after_adding = [
        (
            "calls = ['view_cart']",
            "-  \"view_cart\",\n+  \"add_item\",",
        ),
        (
            "calls = []",
            "add_item {\"item\":\"apple\"} → {\"apple\":1}",
        ),
        (
            "calls = [{ tool = 'add_item', args = {} }]",
            "the arguments of call 1 differ",
        ),
        (
            "calls = [{ tool = 'add_item', result = 1 }]",
            "the result of call 1 differs",
        ),
        (
            "calls = [{ tool = 'add_item', error = 'tool' }]",
            "call 1 was expected to fail with tool",
        ),
        (
            "state = { cart = { apple = 2 } }",
            "-    \"apple\": 2,\n+    \"apple\": 1,",
        ),
        ("state = { other = 1 }", "-  \"session:other\": 1,"),
        ("unset = ['cart']", "+  \"session:cart\": {"),
        ("output = 'Added'", "-\"Added\"\n+\"Added.\""),
        ("output_contains = ['Add', 'zebra']", "contain \"zebra\""),
        ("requests = ['GET https://a.test/']", "the requests differ"),
        ("error = 'model'", "it was expected to fail"),
        ("waiting = 'add_item'", "it was expected to wait"),
        ("approve = ['add_item']", "no call of `add_item` waited"),
    ];
    let mut cases = Vec::new();
    for (expectation, message) in after_adding {
        cases.push((format!("{ADD_AN_APPLE}\n{expectation}"), message));
    }
    cases.push((format!("{CLEAR}\ncalls = []"), "waits for approval"));
    for (run, message) in [
        ("replies = ['a', 'b']\ncalls = []", "only 1 of its 2"),
        ("replies = []\ncalls = []", "it needs reply 1"),
        ("calls = []", "it failed with model: no rule"),
        ("error = 'budget'", "and failed with model"),
        ("error_contains = 'zebra'", "contain \"zebra\""),
    ] {
        cases.push((format!("message = 'anything'\n{run}"), message));
    }

    let tests: String = cases.iter().map(|(run, _)| one_run(run)).collect();
    let project = with_tests(Project::new(CART), &tests);
    let report = run_tests(&project, &["--json", "--junit", "out.xml"])
        .exited(1)
        .json();
    for (index, (_, message)) in cases.iter().enumerate() {
        let failure = report["tests"][index]["failure"].as_str().unwrap();
        assert!(failure.starts_with("run 1: "), "{failure}");
        assert_has(failure, message);
    }
    let failures = project.read("out.xml").matches("<failure").count();
    assert_eq!(failures, cases.len());
}

#[test]
fn a_test_that_could_not_fail_or_could_not_pass_is_an_error() {
    let project = Project::new("");
    for (rest, message, line) in [
        ("", "checks nothing", 2),
        ("state = {}\noutput_contains = ''", "checks nothing", 2),
        ("cals = []", "did you mean `calls`?", 6),
        ("replies = [{ tool = 'a' }]", "a list of calls", 6),
        ("calls = [{ name = 'a' }]", "a tool's name", 6),
        ("state = { 'run:n' = 1 }", "is not kept after a run", 6),
        ("output = 'a'\nerror = 'model'", "only one of", 4),
        ("approve = ['a']\nreject = ['a']", "both approve and", 7),
        ("state = { a = 1 }\nunset = ['a']", "both to be unset", 7),
        ("[[test.call]]\ntool = 'a'", "both `call` and", 6),
    ] {
        let test = one_run(&format!("message = 'hello'\n{rest}"));
        project.write("a.test.toml", format!("agent = 'agent.toml'\n{test}"));
        run_tests(&project, &[]).refused(2, &[message, &format!("a.test.toml:{line}")]);
    }
    project.write("a.test.toml", one_run("message = 'hello'\ncalls = []"));
    run_tests(&project, &[]).refused(2, &["needs an agent", "a.test.toml:1"]);
}

#[test]
fn a_real_model_is_used_only_when_it_is_chosen() {
    let chunk = json!({"choices": [{"delta": {"content": "Real."}, "finish_reason": "stop"}]});
    let server = Server::answering([Answer::events(&[chunk])]);
    let project = Project::new(&format!(
        "[model]\nprovider = 'openai'\nname = 'm'\nbase_url = '{}'\napi_key_env = 'TEST_KEY'",
        server.url
    ));
    let tests = "[[test]]
        name = 'with replies'
        run = [{ message = 'hello', replies = ['Canned.'], output = 'Canned.' }]
        [[test]]
        name = 'without'
        run = [{ message = 'hello', output = 'Real.' }]";
    let project = with_tests(project, tests);

    run_tests(&project, &["-k", "replies"]).succeeded();
    run_tests(&project, &["-k", "without", "--model", "openai/big"])
        .refused(2, &["`TEST_KEY` is not set"]);
    let project = project.with_env("TEST_KEY", "key");
    run_tests(&project, &["-k", "without"]).refused(2, &["has no `replies`", "--model"]);
    assert_eq!(server.connections(), 0);

    run_tests(&project, &["--model", "openai/big"]).succeeded();
    let bodies = server.bodies();
    assert_eq!(bodies.len(), 1);
    assert_eq!(bodies[0]["model"], "big");
}

#[test]
fn the_agents_plugins_are_built_first() {
    let project = Project::new("[plugins.it]\npath = 'it/plugin.wasm'\nwrite = ['session:count']");
    project.run(&["new", "it", "--lang", "c"]).succeeded();
    let run = "message = 'One more.'
        replies = [[{ tool = 'count' }], 'Done.']
        state = { count = 1 }";
    with_tests(project, &one_run(run))
        .run(&["test", "a.test.toml"])
        .succeeded();
}
