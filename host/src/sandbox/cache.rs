//! The per-user cache. It holds native code, so nobody else may be able to write it.
//!
//! It only saves time: an entry that is missing, damaged or unwritable is made again.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;

/// The size past which the compile cache drops what was used longest ago.
const MAX_COMPILED_BYTES: u64 = 2 << 30;

/// `$TOOLCELL_CACHE`, or `toolcell` in the user's cache folder.
pub(crate) fn cache_root() -> Option<PathBuf> {
    match std::env::var_os("TOOLCELL_CACHE").filter(|path| !path.is_empty()) {
        Some(path) => std::path::absolute(path).ok(),
        None => Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("toolcell")),
    }
}

/// A folder of entries, each followed by a checksum of its name and contents.
#[derive(Debug, Clone)]
pub(crate) struct Cache {
    folder: Option<PathBuf>,
    max_bytes: u64,
}

impl Cache {
    /// Components that were loaded, and their native code.
    pub fn compiled() -> Self {
        Self { folder: cache_root().map(|root| root.join("compiled")), max_bytes: MAX_COMPILED_BYTES }
    }

    /// Components that were downloaded. None is dropped, so an agent keeps working offline.
    pub fn downloads() -> Self {
        Self { folder: cache_root().map(|root| root.join("downloads")), max_bytes: u64::MAX }
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let mut file = File::open(self.private_folder()?.join(name)).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let sum = bytes.split_off(bytes.len().checked_sub(4)?);
        if sum != checksum(name, &bytes) {
            return None;
        }
        if file.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|age| age > Duration::from_hours(1)) {
            // The time only orders eviction.
            let _ = file.set_modified(SystemTime::now());
        }
        Some(bytes)
    }

    pub fn put(&self, name: &str, bytes: &[u8]) {
        if let Err(error) = self.try_put(name, bytes) {
            tracing::warn!("cannot write the cache, so this work will be done again next time: {error}");
        }
    }

    fn try_put(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let folder =
            self.folder.as_ref().ok_or_else(|| io::Error::other("there is no home folder; set TOOLCELL_CACHE"))?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        self.private_folder()
            .ok_or_else(|| io::Error::other(format!("`{}` must be yours, with mode 0700", folder.display())))?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.write_all(&checksum(name, bytes))?;
        file.persist(folder.join(name))?;
        self.evict(folder)
    }

    #[expect(unsafe_code, reason = "the standard library does not give the user's id")]
    fn private_folder(&self) -> Option<&Path> {
        let folder = self.folder.as_deref()?;
        let found = fs::metadata(folder).ok()?;
        // SAFETY: `geteuid` takes nothing and cannot fail.
        (found.uid() == unsafe { libc::geteuid() } && found.mode() & 0o077 == 0).then_some(folder)
    }

    fn evict(&self, folder: &Path) -> io::Result<()> {
        let describe =
            |entry: fs::DirEntry| entry.metadata().ok().map(|found| (found.mtime(), found.len(), entry.path()));
        let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
        entries.sort();
        let mut total = 0_u64;
        for (_, size, path) in entries.iter().rev() {
            total = total.saturating_add(*size);
            if total > self.max_bytes {
                // Another process may have got there first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn checksum(name: &str, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(name.as_bytes());
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn serves_only_whole_entries_from_a_private_folder_and_drops_the_oldest() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("cache");
        let cache = Cache { folder: Some(folder.clone()), max_bytes: 20 };
        cache.put("old", b"12345");
        assert_eq!(cache.get("old").unwrap(), b"12345");

        fs::copy(folder.join("old"), folder.join("renamed")).unwrap();
        assert_eq!(cache.get("renamed"), None);

        File::open(folder.join("old")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        cache.put("new", b"67890");
        assert_eq!((cache.get("old"), cache.get("new").is_some()), (None, true));

        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(cache.get("new"), None);
    }
}
