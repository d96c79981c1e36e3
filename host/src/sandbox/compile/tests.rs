//! Tests that using a build keeps both its code and its component in the cache.

use std::fs;
use std::time::Instant;

use super::*;
use crate::sandbox::cache::tests::TestCache;
use crate::sandbox::inputs::NoState;
use crate::sandbox::{CellInputs, Limits, Permissions, StandIns};
use crate::types::Json;

/// A component that exports one function, `f`, which takes, does and returns nothing.
const COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0\
    \x01\x1f\0asm\x01\0\0\0\
    \x01\x04\x01\x60\0\0\x03\x02\x01\0\x07\x05\x01\x01f\0\0\x0a\x04\x01\x02\0\x0b\
    \x02\x04\x01\0\0\0\
    \x06\x07\x01\0\0\x01\0\x01f\
    \x07\x05\x01\x40\0\x01\0\
    \x08\x06\x01\0\0\0\0\0\
    \x0b\x07\x01\0\x01f\x01\0\0";

/// The sandbox uses a digest only as a name, so this need not be the real one.
const DIGEST: &str = "abc123";

/// A sandbox with a cache of its own, in which [`COMPONENT`] has been compiled.
struct Compiled {
    files: TestCache,
    sandbox: Arc<Sandbox>,
    component: Component,
    code_entry: String,
    component_entry: String,
}

impl Compiled {
    fn start() -> Self {
        let files = TestCache::empty();
        let sandbox = Arc::new(Sandbox::start(1, files.cache.clone()).unwrap());
        Self {
            component: sandbox.compile(COMPONENT, DIGEST).unwrap(),
            code_entry: code_name(DIGEST, sandbox.fingerprint),
            component_entry: component_name(DIGEST),
            files,
            sandbox,
        }
    }

    fn leave_unused(&self) {
        self.files.set_days_unused(&self.code_entry, 30);
        self.files.set_days_unused(&self.component_entry, 30);
    }

    /// Counts how many of the build's two entries look recently used.
    fn entries_in_use(&self) -> usize {
        [&self.code_entry, &self.component_entry]
            .into_iter()
            .filter(|name| self.files.was_used_today(name))
            .count()
    }

    async fn call(&self) {
        let permissions = Arc::new(Permissions::nothing());
        let limits = Limits::default();
        let stand_ins = StandIns::default();
        let inputs = CellInputs {
            host: Arc::new(NoState("there is no state")),
            permissions: &permissions,
            limits: &limits,
            stand_ins: &stand_ins,
        };
        let args = Json::empty_object();
        let (result, _) = self.component.call("f", &args, inputs).await;
        assert_eq!(result.unwrap().as_str(), "null");
    }
}

#[test]
fn finding_or_loading_a_build_uses_both_of_its_entries() {
    let test = Compiled::start();
    test.leave_unused();
    assert!(test.sandbox.has_compiled(DIGEST));
    assert_eq!(test.entries_in_use(), 2);

    test.leave_unused();
    assert!(test.sandbox.compiled(DIGEST).is_some());
    assert_eq!(test.entries_in_use(), 2);
}

#[test]
fn compiling_restores_whichever_entry_is_missing() {
    let test = Compiled::start();
    for name in [&test.component_entry, &test.code_entry] {
        fs::remove_file(test.files.folder.join(name)).unwrap();
        assert!(!test.sandbox.has_compiled(DIGEST), "{name}");

        test.sandbox.compile(COMPONENT, DIGEST).unwrap();
        assert!(test.sandbox.has_compiled(DIGEST), "{name}");
        assert_eq!(test.sandbox.kept(DIGEST).unwrap(), COMPONENT);
    }
}

#[test]
fn keeping_a_component_replaces_a_damaged_copy() {
    let test = Compiled::start();
    fs::write(test.files.folder.join(&test.component_entry), "damaged").unwrap();
    assert_eq!(test.sandbox.kept(DIGEST), None);

    test.sandbox.keep_component(DIGEST, COMPONENT);
    assert_eq!(test.sandbox.kept(DIGEST).unwrap(), COMPONENT);
}

#[tokio::test]
async fn a_call_refreshes_the_entries_only_when_that_is_due() {
    let test = Compiled::start();
    test.leave_unused();
    test.call().await;
    assert_eq!(test.entries_in_use(), 0);

    *test.component.next_cache_refresh.lock() = Instant::now();
    test.call().await;
    assert_eq!(test.entries_in_use(), 2);

    test.leave_unused();
    test.call().await;
    assert_eq!(test.entries_in_use(), 0);
}
