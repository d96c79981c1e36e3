//! Holds a session's large values while its calls are replayed, without keeping them all in memory.
//!
//! They cannot be left in the store until a call needs them, because `Replay::save_test` is not async.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom, Write};

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use crate::error::{Error, ErrorKind, Result};
use crate::journal::Blobs;
use crate::store::Pages;
use crate::sync::blocking;
use crate::types::Json;

/// Past this size, the values move to a temporary file that has no name.
const MAX_BYTES_IN_MEMORY: usize = 8 << 20;

pub(super) struct Spool {
    file: Mutex<SpooledTempFile>,
    /// Where each value is in the file, by hash.
    places: HashMap<String, Place>,
}

struct Place {
    offset: u64,
    length: usize,
}

impl Spool {
    /// Copies all of a session's values.
    pub async fn read(mut pages: Pages<'_>) -> Result<Self> {
        let mut spool = Self {
            file: Mutex::new(SpooledTempFile::new(MAX_BYTES_IN_MEMORY)),
            places: HashMap::new(),
        };
        while let Some(blobs) = pages.next_blobs().await? {
            let adding = blocking(move || spool.add(blobs).map(|()| spool));
            spool = adding.await.map_err(unusable)?;
        }
        Ok(spool)
    }

    fn add(&mut self, blobs: Blobs) -> io::Result<()> {
        let file = self.file.get_mut();
        for (hash, value) in blobs {
            let place = Place {
                offset: file.stream_position()?,
                length: value.len(),
            };
            file.write_all(value.as_str().as_bytes())?;
            self.places.insert(hash, place);
        }
        Ok(())
    }

    /// Those of the values that have these hashes.
    pub fn load(&self, hashes: Vec<String>) -> Result<Blobs> {
        let mut blobs = Blobs::new();
        for hash in hashes {
            if let Some(place) = self.places.get(&hash) {
                blobs.insert(hash, self.value_at(place).map_err(unusable)?);
            }
        }
        Ok(blobs)
    }

    fn value_at(&self, place: &Place) -> io::Result<Json> {
        let mut bytes = vec![0; place.length];
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(place.offset))?;
        file.read_exact(&mut bytes)?;
        Ok(serde_json::from_slice(&bytes)?)
    }
}

fn unusable(error: io::Error) -> Error {
    let message = format!("cannot keep the session's values in a temporary file: {error}");
    Error::new(ErrorKind::Store, message).help("set `TMPDIR` to a folder that has room")
}
