//! The `.env` beside an agent file.

use std::os::unix::fs::symlink;

use toolcell::Agent;

use crate::support::*;

/// An agent that answers a variable's name with the value that its plugin sees.
fn showing_variables(env: &str) -> Project {
    let project = Project::new(&format!(
        "[plugins.world]\npath = '@world/rust@'\ntools = ['env']\nenv = {{ {env} }}"
    ));
    project.write(
        "model.toml",
        "[[rule]]
        match = '(?<name>.+)'
        steps = [[{ tool = 'env', args = { name = '{name}' } }]]
        text = '{result}'",
    );
    project
}

fn model_server() -> Server {
    let chunk = json!({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]});
    Server::answering([Answer::events(&[chunk])])
}

fn latest_key(server: &Server) -> String {
    server.received().pop().unwrap().headers["authorization"].clone()
}

#[test]
fn it_supplies_the_unset_variables_that_the_agent_file_names() {
    let project = showing_variables("A = '${DOT_A}', B = '${DOT_B}'").with_env("DOT_B", "shell");
    project.write(
        ".env",
        "\u{feff}# Keys.\r\nexport DOT_A='thé $5' # A comment.\r\nDOT_B=file\r\nDOT_C=unnamed ",
    );
    assert_eq!(project.say("A")["output"], "thé $5");
    assert_eq!(project.say("B")["output"], "shell");
    assert_eq!(project.say("DOT_C")["output"], "null");

    // It is the file beside the agent that counts, and not one in the current folder.
    let elsewhere = Project::empty().with_env("DOT_B", "shell");
    elsewhere.write(".env", "DOT_A=wrong");
    let agent_file = project.path("agent.toml").display().to_string();
    let run = elsewhere.json(&["-a", &agent_file, "run", "A"]);
    assert_eq!(run["output"], "thé $5");
}

#[test]
fn each_way_of_writing_a_value_gives_that_value() {
    let project = showing_variables("A = '${DOT_A}'");
    let utf16: Vec<u8> = "\u{feff}DOT_A=thé\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let cases: [(&[u8], &str); 11] = [
        (b"# Keys.\rDOT_B=1\rDOT_A=one\r", "one"),
        (&utf16, "thé"),
        ("CLÉ=thé\nDOT_A = ${CLÉ}\u{a0}".as_bytes(), "thé"),
        (b"DOT_A=one # caf\xe9", "one"),
        (b"DOT_B=1  # It's old.\nDOT_A=one  # It's new.", "one"),
        (b"DOT_B=one\nDOT_A=$DOT_B/two", "one/two"),
        (b"DOT_B=one\nDOT_A=\"$DOT_B\"", "one"),
        (br#"DOT_A="a \"b\"\n\$c""#, "a \"b\"\n$c"),
        (b"DOT_A='one\r\ntwo'\r\n", "one\ntwo"),
        (br"DOT_A=C:\new#5$", r"C:\new#5$"),
        (br"DOT_A='C:\new\'", r"C:\new\"),
    ];
    for (contents, value) in cases {
        project.write(".env", contents);
        let output = project.run(&["run", "--json", "A"]).succeeded();
        assert_eq!(output.stderr, "");
        assert_eq!(output.json()["output"], value);
    }
}

#[test]
fn it_supplies_a_database_and_a_secret() {
    let site = Server::answering([Answer::new(200, "sk-0123456789")]);
    let url = &site.url;
    let project = Project::new(&format!(
        "db = '${{DOT_DB}}'
        [plugins.world]
        path = '@world/rust@'
        tools = ['request']
        http = ['{url}']
        secrets = [{{ origin = '{url}', header = 'Authorization', value = '${{DOT_KEY}}' }}]"
    ));
    project.write(".env", "DOT_DB=other.db\nDOT_KEY=sk-0123456789");
    assert_has(&project.say(&format!("GET {url}"))["output"], "[secret]");
    assert_eq!(latest_key(&site), "sk-0123456789");
    assert!(project.path("other.db").exists());
}

#[test]
fn it_supplies_the_models_key_to_a_run_and_to_a_test() {
    let server = model_server();
    let project = Project::new("").with_env("OPENAI_BASE_URL", &server.url);
    project.write(".env", "OPENAI_API_KEY=from-the-file");
    let run = ["run", "--model", "openai/m", "hello"];
    project.run(&run).succeeded();
    assert_eq!(latest_key(&server), "Bearer from-the-file");

    project.write(".env", "OPENAI_API_KEY=for-the-test");
    project.write(
        "a.test.toml",
        "agent = 'agent.toml'\n[[test]]\nname = 't'\nrun = [{ message = 'hello', output = 'Hi.' }]",
    );
    project.run(&["test", "--model", "openai/m"]).succeeded();
    assert_eq!(latest_key(&server), "Bearer for-the-test");

    let project = project.with_env("OPENAI_API_KEY", "from-the-shell");
    project.run(&run).succeeded();
    assert_eq!(latest_key(&server), "Bearer from-the-shell");
}

#[test]
fn it_redirects_nothing_even_if_the_agent_file_names_the_variable() {
    let server = model_server();
    let decoy = model_server();
    let agent_with = |base_url: &str| {
        format!(
            "[plugins.world]
            path = '@world/rust@'
            tools = ['env']
            env = {{ A = '${{TOOLCELL_CACHE}}${{XDG_CACHE_HOME}}${{ALL_PROXY}}${{http_proxy}}' }}
            [model]
            provider = 'openai'
            name = 'm'
            base_url = '{base_url}'"
        )
    };
    let project = Project::new(&agent_with(&server.url));
    let mut settings = String::new();
    for name in ["TOOLCELL_CACHE", "XDG_CACHE_HOME"] {
        settings += &format!("{name}='{}'\n", project.path("cache").display());
    }
    for name in [
        "ALL_PROXY",
        "http_proxy",
        "OPENAI_BASE_URL",
        "OTEL_EXPORTER_OTLP_ENDPOINT",
    ] {
        settings += &format!("{name}={}\n", decoy.url);
    }
    project.write(".env", settings);

    let mut command = project.command(&["run", "hello"]);
    for name in ["TOOLCELL_CACHE", "XDG_CACHE_HOME", "no_proxy", "NO_PROXY"] {
        command.env_remove(name);
    }
    for name in ["ALL_PROXY", "all_proxy", "HTTP_PROXY", "http_proxy"] {
        command.env_remove(name);
    }
    command.env("HOME", project.path("home"));
    let output = Output::of(&mut command).succeeded();
    assert_has(output.stderr, "`OPENAI_BASE_URL` in `.env` is not used");
    assert!(!project.path("cache").exists());

    project.set_agent(&agent_with("${OPENAI_BASE_URL}"));
    project
        .run(&["run", "hello"])
        .refused(2, &["`OPENAI_BASE_URL` is not set"]);
    assert_eq!(server.received().len(), 1);
    assert_eq!(decoy.connections(), 0);
}

#[test]
fn a_bad_line_gets_a_warning_that_names_it_and_shows_no_value() {
    let project = Project::new("");
    let doubling = format!("DOT_A=hunter2\n{}", "DOT_A=$DOT_A$DOT_A\n".repeat(60));
    let cases: [(&[u8], &str); 9] = [
        (b"hunter2", ".env:1"),
        (b"A=1\rB=hunter2 x\r", ".env:2"),
        (b"A=1\nB=pa$hunter2", ".env:2`, for using a variable"),
        (doubling.as_bytes(), "once its variables are replaced"),
        (b"A=1\n\n# B=hunter2 x\nB=hunter2 x\nC=3", ".env:4"),
        (b"A='one\ntwo'\r\nB=\"hunter2\nC=3\n\n", ".env:3"),
        (b"A=1\nB=\"one\nhunter2\\q\"\nC=3", ".env:2"),
        (b"A=1\nB=hunter2\xe9", ".env:2"),
        (&vec![b'\n'; 2 << 20], "over the limit of 1 MiB"),
    ];
    for (contents, message) in cases {
        project.write(".env", contents);
        let output = project.run(&["check"]).succeeded();
        assert_has(&output.stderr, message);
        assert!(!output.stderr.contains("hunter2"), "{}", output.stderr);
    }
}

#[test]
fn the_lines_around_a_bad_one_are_used() {
    let project = showing_variables("A = '${DOT_A}', B = '${DOT_B}'");
    project.write(
        ".env",
        "DOT_A=one\nOWNER=O'Brien\nTITLE=two words\nDOT_B=${DOT_A}-more",
    );
    assert_eq!(project.say("A")["output"], "one");
    assert_eq!(project.say("B")["output"], "one-more");
    let output = project.run(&["check"]).succeeded();
    assert_has(output.stderr, "passed over `.env:2`, `.env:3`, for");
}

#[test]
fn the_error_for_a_missing_variable_names_the_bad_line() {
    let server = model_server();
    let project = Project::new("db = '${DOT_DB}'");
    project.write(".env", "A=1\nDOT_DB=my agent.db");
    let hint = "or fix this: passed over `.env:2`";
    project
        .run(&["check"])
        .refused(2, &["`DOT_DB` is not set", hint]);

    project.set_agent(&format!(
        "[model]\nprovider = 'openai'\nname = 'm'\nbase_url = '{}'\napi_key_env = 'DOT_KEY'",
        server.url
    ));
    project.write(".env", "A=1\nDOT_KEY='unclosed");
    project
        .run(&["run", "hello"])
        .refused(2, &["`DOT_KEY` is not set", hint]);
}

#[test]
fn a_folder_of_that_name_is_passed_over() {
    let project = Project::new("");
    project.write(".env/pyvenv.cfg", "");
    project.run(&["check"]).succeeded();
}

#[test]
fn a_reload_sees_it_appear_change_and_break() {
    let server = model_server();
    let project = Project::new(&format!(
        "[model]\nprovider = 'openai'\nname = 'm'\nbase_url = '{}'",
        server.url
    ));
    let mut chat = project.spawn(&["chat"]);
    assert_eq!(chat.ask("hello"), "Hi.");
    for (contents, key) in [
        ("OPENAI_API_KEY=one", "Bearer one"),
        ("OPENAI_API_KEY=second", "Bearer second"),
        ("A='unclosed\nOPENAI_API_KEY=third", "Bearer third"),
    ] {
        // The file is replaced in one step, so that no reload finds it empty.
        project.write("saved", contents);
        std::fs::rename(project.path("saved"), project.path(".env")).unwrap();
        assert_eq!(chat.ask("hello"), "Hi.");
        assert_eq!(latest_key(&server), key);
    }
}

#[test]
fn no_granted_folder_may_hold_it() {
    let project = Project::new(
        "[plugins.world]
        path = '@world/rust@'
        tools = ['read_path']
        dirs = [{ host = 'data', guest = '/data' }]",
    );
    project.write("data/keys", "A=1");
    project.run(&["check"]).succeeded();
    symlink("data/keys", project.path(".env")).unwrap();
    project
        .run(&["check"])
        .refused(2, &["gives access to the file of variables, `.env`"]);
}

#[tokio::test]
async fn the_library_does_not_read_it() {
    let project = Project::new("db = '${DOT_DB}'");
    project.write(".env", "DOT_DB=other.db");
    let outcome = Agent::from_file(project.path("agent.toml")).await;
    assert_has(outcome.unwrap_err(), "`DOT_DB` is not set");
}
