//! Checks that an export has each value and attachment that its records name.

use std::collections::HashMap;

use crate::error::excerpt;
use crate::journal::{Blobs, Record};
use crate::types::{Attachment, Call};

pub(super) struct ValueCheck<'a> {
    blobs: &'a Blobs,
    /// What each attachment's bytes show it to be, by id. Many records may name one, and it is decoded once.
    found: HashMap<String, Attachment>,
}

impl<'a> ValueCheck<'a> {
    pub fn new(blobs: &'a Blobs) -> Self {
        Self {
            blobs,
            found: HashMap::new(),
        }
    }

    pub fn check(&mut self, record: &Record) -> Result<(), String> {
        self.check_attachments(record.attachments())?;
        if let Record::Compaction(compacted) = record {
            for message in &compacted.messages {
                self.check_attachments(&message.attachments)?;
            }
        }
        for (call, trace) in record.traced_calls() {
            self.check_call(call)?;
            if let Some(without_hooks) = &trace.without_hooks {
                self.check_call(without_hooks)?;
            }
            for hash in trace.hashes() {
                if !self.blobs.contains_key(&hash) {
                    let hash = excerpt(&hash, 80);
                    return Err(format!("the value with hash `{hash}` is missing"));
                }
            }
        }
        Ok(())
    }

    /// Checks the attachments of a call and, if it is a script, of the calls that it made.
    fn check_call(&mut self, call: &Call) -> Result<(), String> {
        self.check_attachments(&call.attachments)?;
        for inner in &call.calls {
            self.check_call(inner)?;
        }
        Ok(())
    }

    /// An attachment's description is sent to providers, so it must be that of its bytes.
    fn check_attachments(&mut self, attachments: &[Attachment]) -> Result<(), String> {
        for described in attachments {
            let Some(found) = self.find(described.id()) else {
                return Err(format!("{} is missing", described.label()));
            };
            let is_same = found.id() == described.id()
                && (described.unusable().is_some()
                    || (found.media_type() == described.media_type()
                        && found.size() == described.size()));
            if !is_same {
                return Err(format!("{} is not as its record says", described.label()));
            }
        }
        Ok(())
    }

    fn find(&mut self, id: &str) -> Option<&Attachment> {
        if !self.found.contains_key(id) {
            let mut found = Attachment::from_base64(&self.blobs.get(id)?.as_string()?);
            found.data = None;
            self.found.insert(id.to_owned(), found);
        }
        self.found.get(id)
    }
}
