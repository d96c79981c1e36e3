//! The last of what a server has printed, apart from its messages.

use std::collections::VecDeque;
use std::fmt::Write;

use super::secrets::Secrets;

/// How much is kept of each stream.
const KEPT_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Printed {
    errors: VecDeque<u8>,
    /// The lines of standard output that cannot be messages.
    noise: VecDeque<u8>,
    /// Whether the line that standard output is in is noise. `None` until it has more than spaces.
    is_in_noise: Option<bool>,
}

impl Printed {
    pub fn add_errors(&mut self, bytes: &[u8]) {
        keep_last(&mut self.errors, bytes);
    }

    /// Takes the next bytes of standard output, which may begin or end anywhere in a line.
    pub fn add_output(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.is_in_noise.is_none() {
                let first = part.trim_ascii_start().first();
                self.is_in_noise = first.map(|byte| *byte != b'{');
            }
            if self.is_in_noise == Some(true) {
                keep_last(&mut self.noise, part);
            }
            if part.ends_with(b"\n") {
                self.is_in_noise = None;
            }
        }
    }

    pub fn has_noise(&self) -> bool {
        !self.noise.is_empty()
    }

    /// Lines to put after an error's message. It is empty if the server has printed nothing.
    pub fn report(&self, secrets: &Secrets) -> String {
        let mut report = String::new();
        let streams = [
            ("its standard output, apart from messages", &self.noise),
            ("its standard error", &self.errors),
        ];
        for (heading, bytes) in streams {
            let bytes: Vec<u8> = bytes.iter().copied().collect();
            let text = String::from_utf8_lossy(&bytes);
            let text = if bytes.len() < KEPT_BYTES {
                secrets.hide_in(&text)
            } else {
                secrets.hide_in_tail(&text)
            };
            if text.trim().is_empty() {
                continue;
            }
            // Writing to a string cannot fail.
            let _ = write!(report, "\n  {heading}:");
            for line in text.trim_end().lines() {
                // A control character could steer the terminal that shows the log.
                let _ = write!(report, "\n    | {}", line.replace(char::is_control, " "));
            }
        }
        report
    }
}

fn keep_last(kept: &mut VecDeque<u8>, bytes: &[u8]) {
    kept.extend(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
    kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_found_wherever_the_output_is_cut() {
        let output = b"ready\n\n  {\"id\": 1}\n50%\x1b{\"id\": 2}\n{\"id\": 3}\n";
        for size in 1..=output.len() {
            let mut printed = Printed::default();
            for chunk in output.chunks(size) {
                printed.add_output(chunk);
            }
            let expected =
                "\n  its standard output, apart from messages:\n    | ready\n    | 50% {\"id\": 2}";
            assert_eq!(
                printed.report(&Secrets::default()),
                expected,
                "in chunks of {size}"
            );
        }
    }

    #[test]
    fn only_the_end_is_kept() {
        let mut printed = Printed::default();
        printed.add_errors(b"first");
        printed.add_errors(&[b'x'; 3 * KEPT_BYTES]);
        printed.add_errors(b"last");
        assert_eq!(printed.errors.len(), KEPT_BYTES);
        assert!(printed.report(&Secrets::default()).ends_with("xlast"));
    }

    #[test]
    fn no_part_of_a_secret_is_shown_wherever_it_is_cut() {
        let secret = "0123456789";
        let mut secrets = Secrets::default();
        secrets.add(secret);
        for kept in 0..=secret.len() {
            let mut printed = Printed::default();
            printed.add_errors(secret.as_bytes());
            printed.add_errors(&vec![b'x'; KEPT_BYTES - kept]);
            let report = printed.report(&secrets);
            assert!(report.ends_with("xxx") && !report.contains('9'), "{kept}");
        }
    }
}
