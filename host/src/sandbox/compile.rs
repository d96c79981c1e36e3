//! Compiles components, and keeps them and their native code in the cache.
//!
//! The cache has two entries for a build. Its native code saves compiling it again. Its component
//! lets a replay or a waiting call use that build after the plugin's own file has been replaced.
//! Every use of a build therefore counts for both entries.

use std::sync::Arc;

use wasmparser::{Validator, WasmFeatures};
use wasmtime::component::Component as NativeCode;

use super::cache::{code_name, component_name};
use super::{Component, Sandbox};
use crate::error::{Error, Result};

// Past either of these limits, the cache drops what was used longest ago.
const MAX_CACHE_BYTES: u64 = 2 << 30;
const MAX_CACHE_ENTRIES: usize = 10_000;

impl Sandbox {
    /// Compiles a component whose SHA-256 is `digest`, unless the cache has its code. Either way,
    /// the cache has the component afterwards. This blocks.
    pub fn compile(self: &Arc<Self>, bytes: &[u8], digest: &str) -> Result<Component> {
        check_header(bytes)?;
        if let Some(component) = self.compiled(digest) {
            self.keep_component(digest, bytes);
            return Ok(component);
        }

        // The compiler would use rayon's global threads, and wait for ever in a forked child, which lacks them.
        let threads = rayon::ThreadPoolBuilder::new().build().map_err(|error| {
            Error::plugin(format!("cannot start the compiler's threads: {error}"))
        })?;
        let compiled = threads.install(|| NativeCode::new(&self.engine, bytes));
        let code = compiled.map_err(|error| refusal(bytes, &error))?;
        // The component is stored first, so that a crash cannot leave the code without it.
        self.cache.note(&component_name(digest), bytes);
        let code_entry = code_name(digest, self.fingerprint);
        match code.serialize() {
            Ok(serialized) => self.cache.put(&code_entry, &serialized),
            Err(error) => tracing::warn!("cannot keep the compiled code in the cache: {error:#}"),
        }
        self.cache.trim(MAX_CACHE_BYTES, MAX_CACHE_ENTRIES);
        Component::link(self, &code, digest)
    }

    /// Loads a component whose native code is in the cache. This blocks.
    pub fn compiled(self: &Arc<Self>, digest: &str) -> Option<Component> {
        let code = self.load_code(digest)?;
        self.cache.touch(&component_name(digest));
        Component::link(self, &code, digest).ok()
    }

    /// Whether the cache has both a build's native code and its component. Asking counts as using
    /// both. If either is missing, [`Sandbox::compile`] restores it.
    pub fn has_compiled(&self, digest: &str) -> bool {
        let has_code = self.cache.touch(&code_name(digest, self.fingerprint));
        let has_component = self.cache.touch(&component_name(digest));
        has_code && has_component
    }

    /// Stores a component whose SHA-256 is `digest`, if the cache's copy is missing or damaged.
    /// This blocks.
    pub fn keep_component(&self, digest: &str, bytes: &[u8]) {
        let name = component_name(digest);
        if self.cache.path(&name).is_none() {
            self.cache.note(&name, bytes);
            self.cache.trim(MAX_CACHE_BYTES, MAX_CACHE_ENTRIES);
        }
    }

    /// Notes that a build's code and component are in use, so that the cache keeps them for longer.
    pub(super) fn note_use(&self, digest: &str) {
        self.cache.touch(&code_name(digest, self.fingerprint));
        self.cache.touch(&component_name(digest));
    }

    /// Returns the bytes of a component that was compiled before. This blocks.
    pub fn kept(&self, digest: &str) -> Option<Vec<u8>> {
        // The digest may come from an imported journal, and it becomes part of a path.
        if !digest.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        self.cache.get(&component_name(digest))
    }

    #[expect(unsafe_code, reason = "loading native code")]
    fn load_code(&self, digest: &str) -> Option<NativeCode> {
        let name = code_name(digest, self.fingerprint);
        let path = self.cache.path(&name)?;
        // SAFETY: only this user can write to the cache, the checksum shows that the entry is what
        // `serialize` gave, and entries are replaced but never rewritten.
        let mapped = unsafe { NativeCode::deserialize_file(&self.engine, path) };
        if let Ok(code) = mapped {
            return Some(code);
        }

        // Code cannot be mapped from a file system that is mounted `noexec`, so copy it instead.
        let bytes = self.cache.get(&name)?;
        // SAFETY: the same reasons hold as for the mapped file.
        let copied = unsafe { NativeCode::deserialize(&self.engine, bytes) };
        copied.ok()
    }
}

/// Says why a component did not compile: either it is damaged, or it needs more than a cell has.
fn refusal(bytes: &[u8], error: &wasmtime::Error) -> Error {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    if let Err(fault) = validator.validate_all(bytes) {
        return Error::plugin(format!("it is not a valid component: {fault}"))
            .help("it may be half written; build or download it again");
    }
    let cause = error.root_cause();
    Error::plugin(format!(
        "it is a valid component, but needs what this host does not support: {cause}"
    ))
    .help("build it without that; a cell runs WebAssembly 3.0 and WASI 0.2, with no threads")
}

/// Refuses a file that does not start as a component does, and says what it seems to be instead.
fn check_header(bytes: &[u8]) -> Result<()> {
    match bytes {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => {
            let help =
                "build it as a component, as `toolcell build` or Rust's wasm32-wasip2 target does";
            Err(not_a_component("a core WebAssembly module").help(help))
        }
        [] => Err(not_a_component("empty").help("build or download it again")),
        _ => Err(describe_other_file(bytes)),
    }
}

fn describe_other_file(bytes: &[u8]) -> Error {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
    let start = start
        .trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n'])
        .to_lowercase();
    if start.starts_with("<!doctype html") || start.starts_with("<html") {
        return not_a_component("an HTML page")
            .help("download the file itself, not the page that shows it");
    }
    if start.starts_with("version https://git-lfs") {
        return not_a_component("a Git LFS pointer").help("fetch the file with `git lfs pull`");
    }
    not_a_component("some other kind of file").help(
        "give the `plugin.wasm` that `toolcell build` leaves, or a source file whose name ends in \
         `.py`, `.ts`, `.mts`, `.js` or `.mjs`",
    )
}

fn not_a_component(what: &str) -> Error {
    Error::plugin(format!("it is {what}, not a WebAssembly component"))
}

#[cfg(test)]
mod tests;
