//! Plugins that run from their source files. Each language is a [`Case`] of the same tests.

mod editing;
mod javascript;
mod python;
mod running;
mod sealing;

use std::path::PathBuf;

use toolcell::CallErrorKind;

use crate::support::*;

/// Makes each of the shared tests for a language's `CASE`.
macro_rules! shared_tests {
    () => {
        $crate::source::shared_tests! {
            running::the_cart_and_the_conformance_file_pass,
            running::each_command_takes_a_source_file,
            running::the_digest_covers_the_imported_files_and_nothing_else,
            running::a_recorded_call_gets_the_same_time_numbers_and_responses,
            running::a_server_needs_no_outside_program_after_check,
            editing::a_fault_names_its_file_and_line,
            editing::a_chat_follows_saves_and_survives_broken_ones,
            editing::an_approval_runs_the_source_that_it_was_asked_for,
            editing::a_session_replays_after_an_edit,
            editing::files_load_however_they_were_saved,
            editing::a_file_that_would_be_misread_is_refused,
            editing::too_much_source_is_refused,
            sealing::a_loop_or_a_sleep_times_out,
            sealing::each_kind_of_fault_has_its_error,
            sealing::greed_is_refused_and_nothing_outlives_a_call,
            sealing::a_snooping_plugin_finds_nothing,
            sealing::another_plugins_source_cannot_be_imported_or_granted,
        }
    };
    ($($module:ident::$test:ident,)*) => {$(
        #[tokio::test]
        async fn $test() {
            $crate::source::$module::$test(&CASE).await;
        }
    )*};
}
pub(crate) use shared_tests;

/// What the shared tests need of a language.
pub struct Case {
    extension: &'static str,
    /// The folders of its guests, from the repository's root.
    cart: &'static str,
    conformance: &'static str,
    world: &'static str,
    unruly: &'static str,
    /// How the unruly guest's `recurse` and `exit` end, with a part of each message.
    crashes: &'static [(&'static str, CallErrorKind, &'static str)],
    /// A file whose `add_item(item)` adds the module `step`'s `STEP` to `session:cart`, and returns
    /// the cart. It throws an exception if the item is `stone`.
    shop: &'static str,
    /// How a traceback names the line of `shop` that throws.
    throwing_line: &'static str,
    /// A module of one line, which defines `STEP` as `VALUE`.
    step: &'static str,
    /// Other files that `shop` needs, with their text.
    other_files: &'static [(&'static str, &'static str)],
    /// A line that imports the module at a path such as `lib/step`, which has no extension.
    import: fn(&str) -> String,
}

impl Case {
    /// The name of a module's file.
    fn file(&self, module: &str) -> String {
        format!("{module}.{}", self.extension)
    }

    fn entry_in(&self, folder: &str) -> PathBuf {
        root().join(folder).join(self.file("tools"))
    }

    /// An agent that has the plugin `shop`, whose step is 1. `toml` ends the plugin's table.
    fn shop(&self, toml: &str) -> Project {
        let project = project(&self.shop_table(toml));
        self.write_shop(&project);
        project
    }

    fn shop_table(&self, toml: &str) -> String {
        let entry = self.file("tools");
        format!("[plugins.shop]\npath = '{entry}'\nwrite = ['session:cart']\n{toml}")
    }

    fn write_shop(&self, project: &Project) {
        project.write(&self.file("tools"), self.shop);
        self.set_step(project, "1");
        for (name, text) in self.other_files {
            project.write(name, text);
        }
    }

    fn set_step(&self, project: &Project, value: &str) {
        project.write(&self.file("step"), self.step.replace("VALUE", value));
    }

    /// Gives the shop one more import, and keeps the numbers of its lines.
    fn add_import(&self, project: &Project, module: &str) {
        let text = format!("{}{}\n", self.shop, (self.import)(module));
        project.write(&self.file("tools"), text);
    }
}

/// An agent whose commands all use one cache, so that each interpreter is made only once.
fn project(toml: &str) -> Project {
    Project::new(toml).with_env("TOOLCELL_CACHE", compiler_cache().display())
}

/// Gives a project the cache of a host that has the interpreters, and has never seen a plugin.
pub fn with_new_cache(project: Project) -> Project {
    use std::os::unix::fs::{DirBuilderExt, symlink};

    let old = compiler_cache();
    let new = project.path("cache");
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(new.join("compiled"))
        .unwrap();
    symlink(old.join("tools"), new.join("tools")).unwrap();
    symlink(old.join("interpreters"), new.join("interpreters")).unwrap();
    for entry in old.join("compiled").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let version = name.split(['-', '.']).next().unwrap();
        if old.join(format!("interpreters/{version}.wasm")).exists() {
            let entry = format!("compiled/{name}");
            symlink(old.join(&entry), new.join(&entry)).unwrap();
        }
    }
    project.with_env("TOOLCELL_CACHE", new.display())
}

/// Sends a message to the session `s`, and returns the id of the call that then waits.
fn ask(project: &Project, message: &str) -> String {
    let asked = project.run(&["run", "--json", "--session", "s", message]);
    let run = asked.exited(3).json();
    run["pending"][0]["id"].as_str().unwrap().to_owned()
}

/// Approves a call of the session `s`, and returns that call.
fn approve(project: &Project, id: &str) -> Value {
    let resumed = project.run(&["resume", "--json", "--session", "s", "--approve", id]);
    resumed.succeeded().json()["calls"][0].clone()
}

/// Runs a test file of the repository against a plugin, and returns how many tests passed.
fn passed(test_file: &str, plugin: &std::path::Path) -> u64 {
    let text = std::fs::read_to_string(root().join(test_file)).unwrap();
    let project = Project::empty();
    if test_file.ends_with(".json") {
        let mut tests: Value = serde_json::from_str(&text).unwrap();
        tests["plugin"] = json!(plugin);
        project.write("source.test.json", tests.to_string());
    } else {
        let tests = format!("plugin = '{}'\n{text}", plugin.display());
        project.write("source.test.toml", tests);
    }
    let report = project.run(&["test", "--json"]).succeeded().json();
    report["passed"].as_u64().unwrap()
}

#[test]
fn a_new_plugin_runs_from_source_with_or_without_its_copy_of_the_sdk() {
    for (language, entry) in [("python", "new/tools.py"), ("typescript", "new/tools.ts")] {
        let project = project("");
        project.run(&["new", "new", "--lang", language]).succeeded();
        let call = ["call", entry, "count"];
        assert_eq!(project.run(&call).succeeded().json(), 1);
        std::fs::remove_dir_all(project.path("new/toolcell")).unwrap();
        assert_eq!(project.run(&call).succeeded().json(), 1);
    }
}
