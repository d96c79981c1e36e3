//! `instructions_file`, and what `check` says about the instructions.

use toolcell::{AgentBuilder, QueueModel, Reply};

use crate::support::*;

#[tokio::test]
async fn the_file_is_read_as_people_save_it_and_again_when_it_changes() {
    let project = Project::new("instructions_file = 'rules/policy.md'");
    project.write("rules/policy.md", "\u{feff}Be kind.\r\nn={n}\r\n");
    let model = QueueModel::new();
    let builder = AgentBuilder::from_file(project.path("agent.toml"))
        .db(":memory:")
        .custom_model(model.clone());
    let sent = async |agent: &toolcell::Agent| {
        model.push(Reply::text("ok"));
        let _ = agent.session("s").run("hi").await.unwrap();
        model.requests().pop().unwrap().instructions
    };
    let agent = builder.clone().build().await.unwrap();
    assert_eq!(sent(&agent).await, "Be kind.\nn=null");

    std::fs::remove_file(project.path("rules/policy.md")).unwrap();
    assert_has(agent.reload().await.unwrap_err(), "policy.md");
    assert_eq!(sent(&agent).await, "Be kind.\nn=null");
    project.write("rules/policy.md", "Be brief.");
    assert!(agent.reload().await.unwrap());
    assert_eq!(sent(&agent).await, "Be brief.");

    // Whichever of the two the builder was given last wins.
    let builder = builder.instructions("Inline.");
    assert_eq!(
        sent(&builder.clone().build().await.unwrap()).await,
        "Inline."
    );
    let builder = builder.instructions_file(project.path("rules/policy.md"));
    assert_eq!(sent(&builder.build().await.unwrap()).await, "Be brief.");
}

#[test]
fn a_bad_setting_is_refused_with_its_place() {
    let project = Project::new("");
    project.write("latin1.md", b"ok\ncaf\xe9");
    project.write("scope.md", "{config:a}");
    for (setting, parts) in [
        ("instructions_file = 'gone.md'", ["gone.md", "agent.toml:2"]),
        ("instructions_file = 'latin1.md'", ["line 2", "latin1.md"]),
        (
            "instructions_file = 'scope.md'",
            ["{config:a}", "agent.toml:2"],
        ),
        (
            "instructions = 'a'\ninstructions_file = 'scope.md'",
            ["both", "agent.toml:3"],
        ),
        ("reminder = '{call:a}'", ["{call:a}", "agent.toml:2"]),
        ("[history]\ncompact_at = 0", ["compact_at", "agent.toml:3"]),
    ] {
        project.set_agent(setting);
        project.run(&["check"]).refused(2, &parts);
    }

    // What is stored can be read without the file.
    project.set_agent("instructions_file = 'gone.md'");
    project.run(&["session", "list"]).succeeded();
}

#[test]
fn check_points_to_reminder_only_for_a_key_that_a_tool_writes() {
    let cart = "[plugins.cart]\npath = '@cart@'\nwrite = ['session:cart']";
    let project = Project::new(&format!("instructions = '{{cart}} {{name}}'\n{cart}"));
    let notes = project.json(&["check"])["notes"].to_string();
    assert_has(
        &notes,
        "the instructions show `session:cart`, which a tool writes",
    );
    assert_has(&notes, "`reminder`");

    project.set_agent(&format!(
        "instructions = '{{name}}'\nreminder = '{{cart}}'\n{cart}"
    ));
    assert!(
        !project
            .run(&["check"])
            .succeeded()
            .stdout
            .contains("reminder")
    );
}

#[test]
fn an_agent_that_was_saved_on_windows_sends_the_same_text() {
    let project = Project::empty();
    let agent = "\u{feff}name = 'test'
instructions_file = 'Mes règles/Café.MD'
reminder = '''Déjà vu
{prénom}'''
[model]
provider = 'script'
script = 'echo.toml'
[history]
compact_at = 100_000
[state.session.'prénom']
initial = 'Zoë'
";
    project.write("agent.toml", agent.replace('\n', "\r\n"));
    project.write(
        "echo.toml",
        "rule = [{ match = '', text = '{instructions}|{reminder}' }]",
    );

    let policy = "\u{feff}Sois gentil.\r\nÀ {prénom}.\r\n";
    let utf16: Vec<u8> = policy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [policy.as_bytes(), &utf16] {
        project.write("Mes règles/Café.MD", bytes);
        assert_eq!(
            project.say("hi")["output"],
            "Sois gentil.\nÀ Zoë.|Déjà vu\nZoë"
        );
    }
}
