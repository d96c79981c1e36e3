//! Saving a source file, well or badly, and what becomes of the calls that its old text made.

use super::{Case, approve, ask, project, with_new_cache};
use crate::support::*;

pub async fn a_fault_names_its_file_and_line(case: &Case) {
    let project = case.shop("");
    let entry = case.file("tools");
    let call = project.json(&["call", &entry, "add_item", r#"{"item": "stone"}"#]);
    assert_eq!(call["error"]["kind"], "tool");
    assert_has(call["logs"].as_str().unwrap(), case.throwing_line);

    let place = format!("{}:1", case.file("step"));
    case.set_step(&project, "= 1");
    project
        .run(&["check"])
        .refused(2, &[&place, "agent.toml:3"]);
    case.set_step(&project, "zebra");
    project.run(&["check"]).refused(2, &[&place, "zebra"]);
}

pub async fn a_chat_follows_saves_and_survives_broken_ones(case: &Case) {
    let project = case.shop("");
    let mut chat = project.spawn(&["chat", "--session", "s"]);
    assert_eq!(chat.ask("add tea"), r#"{"tea":1}"#);
    case.set_step(&project, "10");
    assert_eq!(chat.ask("add tea"), r#"{"tea":11}"#);

    case.set_step(&project, "= 100");
    assert_eq!(chat.ask("add tea"), r#"{"tea":21}"#);
    assert_has(chat.stderr(), "not reloaded, so the agent is as it was");

    // The version that is serving never had `extra`, which is missing, then broken, and then mended.
    case.set_step(&project, "100");
    case.add_import(&project, "extra");
    assert_eq!(chat.ask("add tea"), r#"{"tea":31}"#);
    project.write(&case.file("extra"), "= =");
    assert_eq!(chat.ask("add tea"), r#"{"tea":41}"#);
    assert_has(chat.stderr(), &format!("{}:1", case.file("extra")));
    project.write(&case.file("extra"), "");
    assert_eq!(chat.ask("add tea"), r#"{"tea":141}"#);
    chat.finish().succeeded();
}

pub async fn an_approval_runs_the_source_that_it_was_asked_for(case: &Case) {
    let project = case.shop("approve = ['add_item']");
    let id = ask(&project, "add tea");
    case.set_step(&project, "10");
    assert_eq!(approve(&project, &id)["result"], json!({"tea": 1}));

    // A host that has never seen that source gets it from the database.
    let id = ask(&project, "add tea");
    case.set_step(&project, "100");
    let project = with_new_cache(project);
    assert_eq!(approve(&project, &id)["result"], json!({"tea": 11}));
}

pub async fn a_session_replays_after_an_edit(case: &Case) {
    let project = case.shop("");
    project.say("add tea");
    case.set_step(&project, "7");
    assert_eq!(project.json(&["replay", "--session", "s"])["same"], 1);

    let entry = case.file("tools");
    let changed = project.run(&["replay", "--session", "s", "--with", &entry]);
    let report = changed.exited(1).stdout;
    assert_has(&report, "\"tea\": 7");
    assert_has(&report, "0 the same, 1 different");
}

pub async fn too_much_source_is_refused(case: &Case) {
    let project = case.shop("");
    // Neither file is over the limit by itself.
    let padding = "\n".repeat(9 << 20);
    case.set_step(&project, &format!("1{padding}"));
    project.write(&case.file("tools"), format!("{}{padding}", case.shop));
    project
        .run(&["check"])
        .refused(2, &["its source is over the limit of 16.0 MiB"]);
}

pub async fn files_load_however_they_were_saved(case: &Case) {
    let project = project("");
    let entry = case.file("mes outils/été 2");
    let step = case.step.replace("VALUE", "3");
    for (start, line_ending) in [("\u{feff}", "\r\n"), ("", "\r")] {
        let saved = |text: &str| format!("{start}{}", text.replace('\n', line_ending));
        project.write(&entry, saved(&case.shop.replace("an item", "thé")));
        project.write(&case.file("mes outils/step"), saved(&step));
        let tool = project.json(&["inspect", &entry])["tools"][0].take();
        assert_eq!(tool["description"], "Add thé to the cart.");
        let call = project.run(&["call", &entry, "add_item", r#"{"item": "tea"}"#]);
        assert_eq!(call.succeeded().json(), json!({"tea": 3}));
    }
}

pub async fn a_file_that_would_be_misread_is_refused(case: &Case) {
    let project = case.shop("");
    let (before, after) = case.step.split_once("VALUE").unwrap();
    let latin_1 = [before.as_bytes(), b"'caf\xe9'", after.as_bytes()].concat();
    project.write(&case.file("step"), latin_1);
    let place = format!("`{}`: line 1 is not UTF-8", case.file("step"));
    project.run(&["check"]).refused(2, &[&place]);

    let shouted = format!("tools.{}", case.extension.to_uppercase());
    project.write(&shouted, case.shop);
    let help = format!("rename it to `{}`", case.file("tools"));
    project
        .run(&["inspect", &shouted])
        .refused(2, &["in lower case", &help]);
}
