//! What the tests share: guests, projects, servers and databases.

mod database;
mod environment;
mod installed;
mod obedient;
mod process;
mod project;
mod proxy;
mod server;
pub mod shared_ops;
mod site;
mod stall;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use database::{Db, Postgres, execute, select};
pub use installed::{compiler_cache, need_wasm_target};
pub use obedient::*;
use parking_lot::Mutex;
pub use process::{Output, Process};
pub use project::Project;
pub use proxy::Proxy;
pub use serde_json::{Value, json};
pub use server::{Answer, Server, free_port, http_client};
pub use site::Site;
pub use stall::Stall;
use walkdir::WalkDir;

/// Makes a test of each function for each kind of database.
macro_rules! on_both_stores {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                super::$name($crate::support::Db::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn postgres() {
                super::$name($crate::support::Db::postgres()).await;
            }
        }
    )*};
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// The id of the first call that a run waits on. `run` is the JSON of a waiting run.
#[track_caller]
pub fn pending_id(run: &Value) -> String {
    assert_eq!(run["status"], "waiting", "{run}");
    run["pending"][0]["id"].as_str().unwrap().to_owned()
}

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The component of a folder under `guest-tools` or `tests/guests`, built from its source.
pub fn guest(name: &str) -> PathBuf {
    let folder = ["guest-tools", "tests/guests"]
        .into_iter()
        .map(|parent| root().join(parent).join(name))
        .find(|folder| folder.is_dir())
        .unwrap_or_else(|| panic!("there is no guest named {name}"));
    if folder.join("Cargo.toml").exists() {
        build_rust_guests();
    } else {
        build_once(&folder);
    }
    folder.join("plugin.wasm")
}

/// Runs `toolcell build` the first time that a folder is asked for. Later tests get the same outcome.
fn build_once(folder: &Path) {
    static BUILDS: Mutex<BTreeMap<PathBuf, Arc<OnceLock<Output>>>> = Mutex::new(BTreeMap::new());
    let build = BUILDS.lock().entry(folder.into()).or_default().clone();
    let output = build.get_or_init(|| Project::empty().run(&["build", folder.to_str().unwrap()]));
    output.clone().succeeded();
}

/// Builds them all, once. If that failed, every test that needs one of them shows why.
fn build_rust_guests() {
    static BUILD: OnceLock<Output> = OnceLock::new();
    let build = BUILD.get_or_init(|| {
        // The script would install the target, which a test should not do unasked.
        need_wasm_target();
        Output::of(&mut Command::new(root().join("scripts/build-guests")))
    });
    build.clone().succeeded();
}

/// Waits for something that must happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether any file under `folder` holds `text`.
pub fn any_file_holds(folder: &Path, text: &str) -> bool {
    for entry in WalkDir::new(folder) {
        let entry = entry.unwrap();
        if entry.file_type().is_dir() {
            continue;
        }
        let contents = std::fs::read(entry.path()).unwrap();
        if String::from_utf8_lossy(&contents).contains(text) {
            return true;
        }
    }
    false
}
