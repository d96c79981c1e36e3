//! Warnings of a build that is older than its source, and of an old copy of the SDK.

use std::fs;

use crate::support::*;

/// An agent whose own folder is a built plugin. It is in C, which builds fastest.
fn built_plugin() -> Project {
    let project = Project::empty();
    project.run(&["new", ".", "--lang", "c"]).succeeded();
    project.write("model.toml", "[[rule]]\nmatch = 'hello'\ntext = 'Hello.'");
    project.set_agent("[plugins.it]\npath = 'plugin.wasm'\nwrite = ['session:*']");
    project.run(&["build"]).succeeded();
    project
}

fn append(project: &Project, file: &str, text: &str) {
    project.write(file, project.read(file) + text);
}

#[track_caller]
fn assert_quiet(project: &Project) {
    assert_eq!(project.run(&["check"]).succeeded().stderr, "");
}

#[test]
fn a_changed_source_is_named_until_it_is_built() {
    let project = built_plugin();
    append(&project, "tools.c", "");
    append(&project, "tools_test.c", "\n// A test.\n");
    append(&project, "agent.toml", "\n# A setting.\n");
    assert_quiet(&project);

    append(&project, "tools.c", "\n// An edit.\n");
    for command in [
        &["check"][..],
        &["run", "hello"],
        &["chat"],
        &["call", ".", "any"],
        &["test", "--no-build"],
        // This address is refused, once the agent has loaded.
        &["serve", "--listen", "0.0.0.0:0"],
    ] {
        let said = project.run(command).stderr;
        let warnings = said.matches("tools.c` has changed since").count();
        assert_eq!(warnings, 1, "{command:?}: {said}");
    }

    project.run(&["build"]).succeeded();
    assert_quiet(&project);
}

#[test]
fn a_fresh_clone_and_a_folder_with_no_source_are_quiet() {
    let clone = built_plugin();
    fs::remove_dir_all(clone.path(".toolcell")).unwrap();
    append(&clone, "tools.c", "\n// An edit.\n");
    assert_quiet(&clone);

    let deployed = built_plugin();
    fs::remove_file(deployed.path("tools.c")).unwrap();
    assert_quiet(&deployed);
}

#[test]
fn an_old_sdk_is_named_until_it_is_updated() {
    let project = built_plugin();
    let current = project.read("toolcell/toolcell.h");
    project.write("toolcell/toolcell.h", current.replace('\n', "\r\n"));
    assert_quiet(&project);

    project.write("toolcell/toolcell.h", format!("// Older.\n{current}"));
    project.write("toolcell/retired.c", "int retired;\n");
    for command in ["check", "build", "test"] {
        let said = project.run(&[command]).succeeded().stderr;
        assert_eq!(said.matches("--update-sdk").count(), 1, "{command}: {said}");
    }

    let updated = project.run(&["build", "--update-sdk"]).succeeded();
    assert_has(updated.stderr, "updated the SDK");
    assert_eq!(project.read("toolcell/toolcell.h"), current);
    assert!(!project.path("toolcell/retired.c").exists());
    assert_has(project.read(".toolcell/old-sdk/toolcell.h"), "// Older.");
    assert_quiet(&project);

    // With nothing to update, the old copy is kept.
    assert_eq!(project.json(&["build", "--update-sdk"])["changed"], false);
    assert!(project.path(".toolcell/old-sdk/retired.c").exists());
}

#[test]
fn a_missing_sdk_is_added_and_a_linked_one_is_left_alone() {
    let project = built_plugin();
    fs::rename(project.path("toolcell"), project.path(".shared")).unwrap();
    std::os::unix::fs::symlink(".shared", project.path("toolcell")).unwrap();
    append(&project, ".shared/toolcell.h", "\n// Newer.\n");
    assert_quiet(&project);
    let update = ["build", "--update-sdk"];
    project
        .run(&update)
        .refused(2, &["no copy of the SDK of its own"]);

    fs::remove_file(project.path("toolcell")).unwrap();
    project.run(&update).succeeded();
    assert_quiet(&project);
}

#[test]
fn a_build_keeps_a_component_that_it_did_not_make() {
    let project = built_plugin();
    let built = fs::read(project.path("plugin.wasm")).unwrap();
    let foreign = fs::read(guest("cart")).unwrap();
    project.write("plugin.wasm", &foreign);

    let kept = project.path(".toolcell/old-plugin.wasm");
    assert_has(
        project.run(&["build"]).succeeded().stderr,
        "old-plugin.wasm",
    );
    assert!(fs::read(project.path("plugin.wasm")).unwrap() == built);
    assert!(fs::read(&kept).unwrap() == foreign);

    // Its own earlier build does not take that copy's place.
    project.write("tools.c", project.read("tools.c").replace("count", "tally"));
    project.run(&["build"]).succeeded();
    assert!(fs::read(project.path("plugin.wasm")).unwrap() != built);
    assert!(fs::read(&kept).unwrap() == foreign);
}
