//! A folder with an agent file, in which the binary is run.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::installed::{compiler_cache, search_path};
use super::{Output, Process, guest, wait_until};

/// The script model's rules, by which a message names the calls to make.
const SCRIPT: &str = r#"
[[rule]]
match = '^ops (?<ops>.*)'
steps = [[{ tool = "ops", args = { ops = "{ops}" } }]]
text = "{result}"

[[rule]]
match = '^increment (?<key>\S+) (?<ms>\d+)'
steps = [[{ tool = "increment", args = { key = "{key}", sleep_ms = "{ms}" } }]]
text = "{result}"

[[rule]]
match = '^increment then hang'
steps = [
  [{ tool = "increment", args = { key = "session:n" } }],
  [{ tool = "increment", args = { key = "session:n", sleep_ms = 600000 } }],
]

[[rule]]
match = '^add (?<item>\w+)'
steps = [[{ tool = "add_item", args = { item = "{item}" } }]]
text = "{result}"

[[rule]]
match = '^count'
steps = [[{ tool = "count_items" }]]
text = "{result}"

[[rule]]
match = '^(?<verb>GET|POST) (?<url>\S+)'
steps = [[{ tool = "request", args = { method = "{verb}", url = "{url}" } }]]
text = "{result}"

[[rule]]
match = '^sample (?<url>\S+)'
steps = [[{ tool = "sample", args = { url = "{url}" } }]]
text = "{result}"

[[rule]]
match = '^pay (?<url>\S+) (?<id>\S+)'
steps = [
  [{ tool = "pay", args = { url = "{url}", id = "{id}-a" } }],
  [{ tool = "pay", args = { url = "{url}", id = "{id}-b" } }],
]
text = "paid"

[[rule]]
match = '^hello'
text = "Hello."
"#;

pub struct Project {
    pub folder: tempfile::TempDir,
    pub env: Vec<(&'static str, String)>,
}

impl Project {
    /// The folder's name has a space and an accent, so that every test tries such a path.
    pub fn empty() -> Self {
        Self {
            folder: tempfile::Builder::new()
                .prefix("toolcell é ")
                .tempdir()
                .unwrap(),
            env: Vec::new(),
        }
    }

    /// An agent with the script model. `@name@` in `toml` is the path of that guest.
    pub fn new(toml: &str) -> Self {
        let project = Self::empty();
        project.write("model.toml", SCRIPT);
        project.set_agent(toml);
        project
    }

    /// An agent with the probe, granted all that it asks for, after `toml`.
    pub fn probe(toml: &str) -> Self {
        let grants = r#"read = ["context:*", "runtime:*"]
            write = ["run:*", "session:*", "user:*", "app:*"]"#;
        Self::new(&format!(
            "{toml}\n[plugins.probe]\npath = '@probe@'\n{grants}"
        ))
    }

    /// Writes the agent file. It has the script model, unless `toml` has a `[model]` table.
    pub fn set_agent(&self, toml: &str) {
        let toml = with_guest_paths(toml);
        let model = if toml.contains("[model]") {
            ""
        } else {
            "[model]\nprovider = 'script'\nscript = 'model.toml'\n"
        };
        self.write("agent.toml", format!("name = 'test'\n{toml}\n{model}"));
    }

    pub fn with_env(mut self, name: &'static str, value: impl ToString) -> Self {
        self.env.push((name, value.to_string()));
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    /// Assembles `tests/guests/wat/NAME.wat` as `NAME.wasm` in the project.
    pub fn assemble(&self, name: &str) {
        let source = super::root().join(format!("tests/guests/wat/{name}.wat"));
        self.write(&format!("{name}.wasm"), wat::parse_file(source).unwrap());
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_toolcell"), args)
    }

    /// A command that runs in the project's folder, and finds what the scripts installed.
    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", search_path());
        // Other commands share their cache with the library in the test's own process.
        if matches!(args.first(), Some(&("build" | "test"))) {
            command.env("TOOLCELL_CACHE", compiler_cache());
        }
        command
            .args(args)
            .current_dir(&self.folder)
            .envs(self.env.clone());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args))
    }

    /// Runs a command under `--json`, whatever its exit status.
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--json"]].concat()).json()
    }

    /// Sends a message to the session `s`, and returns the run.
    pub fn say(&self, message: &str) -> Value {
        self.json(&["run", "--session", "s", message])
    }

    /// A key as the session `s` has it stored.
    pub fn get(&self, key: &str) -> Value {
        self.run(&["state", "get", "--session", "s", key])
            .succeeded()
            .json()
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(args))
    }

    /// Starts `serve` on a free port, and gives its URL once it listens.
    pub fn serve(&self, flags: &[&str]) -> (Process, String) {
        let mut process = self.spawn(&[&["serve", "--listen", "127.0.0.1:0"], flags].concat());
        wait_until(|| process.stderr().contains('\n') || !process.is_running());
        let said = process.stderr();
        let first_line = said.lines().next().unwrap_or_default();
        let Some(url) = first_line.strip_prefix("listening on ") else {
            panic!("the server did not start: {said}");
        };
        (process, url.to_owned())
    }
}

/// Replaces each `'@name@'` by the quoted path of that guest.
fn with_guest_paths(toml: &str) -> String {
    let mut replaced = String::new();
    let mut rest = toml;
    while let Some((before, marked)) = rest.split_once("'@") {
        let (name, after) = marked.split_once("@'").unwrap();
        replaced += &format!("{before}'{}'", guest(name).display());
        rest = after;
    }
    replaced + rest
}
