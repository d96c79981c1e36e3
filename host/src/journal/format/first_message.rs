//! Reads the beginning of a run's message from the beginning of its `start` record, so that a list
//! of sessions need not load whole messages.

/// The most characters of a message that are kept.
const MESSAGE_CHARS: usize = 200;

/// How much of a record holds that many, after the fields before the message, even if all are escaped.
pub(crate) const RECORD_CHARS: i64 = 4096;

/// The longest JSON escape, which is a surrogate pair.
const ESCAPE_CHARS: usize = 12;

/// The first characters of the message in a `start` record, whose text may be cut short.
pub(crate) fn message_beginning(record: &str) -> Option<String> {
    // A quote inside a string is escaped, so this can only be a member's name.
    let (earlier, literal) = record.split_once(r#","message":"#)?;
    if earlier.contains(r#""given":"#) || earlier.contains(r#""output_schema":"#) {
        // The run has no message, and the member belongs to one of its values.
        return None;
    }
    // The added quote closes a string that was cut. A cut inside an escape is moved back before it.
    let mut literal = literal.to_owned();
    for _ in 0..=ESCAPE_CHARS {
        let closed = format!("{literal}\"");
        let mut values = serde_json::Deserializer::from_str(&closed).into_iter::<String>();
        if let Some(Ok(message)) = values.next() {
            return Some(message.chars().take(MESSAGE_CHARS).collect());
        }
        literal.pop();
    }
    None
}
