//! The project in which a release's files are tried.

use std::path::PathBuf;

use crate::support::*;

/// The plugin that is built on the first release's WIT.
pub fn plugin() -> PathBuf {
    guest("../compat/v0_1_0/plugin")
}

/// A copy of a release's `files/` and of the plugin, with the server that the agent there may reach.
pub struct Fixture {
    pub project: Project,
    pub server: Server,
}

impl Fixture {
    pub fn of(release: &str) -> Self {
        let files = root().join("tests/compat").join(release).join("files");
        let server = Server::answering([Answer::new(201, "made").header("x-answer", "pong")]);
        let project = Project::empty().with_env("SHOP_KEY", "hush");
        for entry in files.read_dir().unwrap() {
            let entry = entry.unwrap();
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let name = entry.file_name().into_string().unwrap();
            project.write(&name, text.replace("@ORIGIN@", &server.url));
        }
        project.write("data/note", "a note");
        std::fs::copy(plugin(), project.path("plugin.wasm")).unwrap();
        Self { project, server }
    }

    /// Runs a command line whose arguments hold no spaces.
    pub fn run(&self, line: &str) -> Output {
        self.project.run(&line.split(' ').collect::<Vec<_>>())
    }
}
