//! `toolcell init`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::support::*;

/// The contents of each file under a folder, by its path from there.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in WalkDir::new(folder) {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            let name = path.strip_prefix(folder).unwrap().to_owned();
            files.insert(name, std::fs::read(&path).unwrap());
        }
    }
    files
}

/// An empty project whose commands all use one cache, so that each interpreter is made only once.
fn with_shared_cache() -> Project {
    Project::empty().with_env("TOOLCELL_CACHE", compiler_cache().display())
}

fn passes_its_tests_and_chats(project: &Project) {
    let tested = project.run(&["test"]).succeeded();
    assert_has(tested.stdout, "2 passed, 0 failed");

    let mut chat = project.spawn(&["chat"]);
    assert_has(chat.ask("Hello."), "Try: Add 2.");
    assert_eq!(chat.ask("Add 2."), "The count is 2.");
    assert_eq!(chat.ask("Count."), "The count is 3.");
    chat.finish().succeeded();
}

#[test]
fn a_python_agent_is_the_default_and_runs_from_source() {
    let project = with_shared_cache();
    project.run(&["init"]).succeeded();
    let names: Vec<_> = files_in(project.folder.path()).into_keys().collect();
    let expected = [
        ".gitignore",
        "agent.test.toml",
        "agent.toml",
        "model.toml",
        "tools.py",
        "tools.test.toml",
    ];
    assert_eq!(names, expected.map(PathBuf::from));
    assert_has(project.read(".gitignore"), "/.env\n");
    passes_its_tests_and_chats(&project);
}

#[test]
fn a_typescript_agent_runs_from_source() {
    let project = with_shared_cache();
    project.run(&["init", "--lang", "typescript"]).succeeded();
    assert!(!project.path("toolcell").exists());
    passes_its_tests_and_chats(&project);
}

#[test]
fn test_builds_the_plugin_of_a_compiled_language() {
    let project = Project::empty();
    project.run(&["init", "--lang", "c"]).succeeded();
    passes_its_tests_and_chats(&project);
}

/// The tests of each language build what `new` writes, so it is not built again here.
#[test]
fn a_compiled_language_gets_a_new_plugin_and_chat_says_to_build_it() {
    for language in ["rust", "go", "c"] {
        let project = Project::empty();
        let report = project.json(&["init", "my shop", "--lang", language]);
        assert_eq!(report, json!({"dir": "my shop", "lang": language}));
        assert_has(project.read("my shop/agent.toml"), "name = \"my-shop\"");

        let new = ["new", "tools", "--lang", language];
        project.run(&new).succeeded();
        let plugin = files_in(&project.path("my shop/tools"));
        assert!(plugin == files_in(&project.path("tools")), "{language}");

        project
            .run(&["-a", "my shop/agent.toml", "chat"])
            .refused(2, &["make it with `toolcell build 'my shop/tools'`"]);
    }
}

#[test]
fn it_overwrites_nothing() {
    for (language, file) in [
        ("python", "agent.toml"),
        ("python", "tools.py"),
        ("typescript", "tools.test.toml"),
        ("go", "model.toml"),
        ("go", "tools/notes.txt"),
    ] {
        let project = Project::empty();
        project.write(file, "mine");
        project
            .run(&["init", "--lang", language])
            .refused(2, &["already exists, so nothing was written"]);
        assert_eq!(files_in(project.folder.path()).len(), 1);
        assert_eq!(project.read(file), "mine");
    }

    let project = Project::empty();
    project.write(".gitignore", "mine");
    let output = project.run(&["init"]).succeeded();
    assert_has(output.stderr, "add `.env` and `.toolcell/` to it");
    assert_eq!(project.read(".gitignore"), "mine");
}

#[test]
fn a_command_that_finds_no_agent_file_suggests_init() {
    for command in [&["add", "cart.wasm"][..], &["check"]] {
        Project::empty()
            .run(command)
            .refused(2, &["`-a FILE`", "`toolcell init`"]);
    }
}
