//! Putting tool calls together from the pieces of a Chat Completions stream.
//!
//! Servers differ in how they number calls and in what each piece repeats. A piece with a new id
//! opens a call. Otherwise its index says which call it belongs to, and without an index it
//! belongs to the last call.

use serde_json::Value;

use crate::model::providers::loose_json::{arguments, string};
use crate::types::{Json, ToolCall};

/// The calls of one reply, as far as they have arrived.
#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<PartialCall>,
}

impl Calls {
    /// Adds a call from an answer that was not streamed.
    pub fn add_whole(&mut self, call: &Value) {
        self.open(&Piece::read(call));
    }

    /// Adds a streamed piece to the call that it belongs to, or opens a call with it.
    pub fn add_piece(&mut self, piece: &Value) {
        let piece = Piece::read(piece);
        let Some(latest) = self.calls.iter_mut().rfind(|call| call.matches(&piece)) else {
            self.open(&piece);
            return;
        };
        if !latest.is_ended_by(&piece) {
            latest.add(&piece);
            return;
        }

        // The new call takes from the one before it whatever its first piece leaves out.
        let mut next = PartialCall::new(&piece);
        if piece.id.is_empty() {
            next.id = latest.id.clone();
        }
        if piece.name.is_empty() {
            next.name = latest.name.clone();
        }
        self.calls.push(next);
    }

    pub fn count(&self) -> usize {
        self.calls.len()
    }

    /// An array with each call's `extra_content`, if any call has some.
    pub fn extra_content(&self) -> Option<Value> {
        if self.calls.iter().all(|call| call.extra_content.is_null()) {
            return None;
        }
        let each = self.calls.iter().map(|call| call.extra_content.clone());
        Some(each.collect())
    }

    pub fn finish(self) -> Vec<ToolCall> {
        self.calls
            .into_iter()
            .map(|call| ToolCall::new(call.id, call.name, &call.args))
            .collect()
    }

    fn open(&mut self, first: &Piece<'_>) {
        self.calls.push(PartialCall::new(first));
    }
}

/// One item of `tool_calls`. Any text that the server left out is empty.
struct Piece<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    args: String,
    extra_content: &'a Value,
}

impl<'a> Piece<'a> {
    fn read(piece: &'a Value) -> Self {
        Self {
            index: piece["index"].as_u64(),
            id: string(&piece["id"]),
            name: string(&piece["function"]["name"]),
            args: arguments(&piece["function"]["arguments"]),
            extra_content: &piece["extra_content"],
        }
    }
}

struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    args: String,
    /// Gemini's thought signature, or null.
    extra_content: Value,
    /// Whether the call's name came once more after its arguments were complete.
    is_named_again: bool,
}

impl PartialCall {
    fn new(first: &Piece<'_>) -> Self {
        Self {
            index: first.index,
            id: first.id.to_owned(),
            name: first.name.to_owned(),
            args: first.args.clone(),
            extra_content: first.extra_content.clone(),
            is_named_again: false,
        }
    }

    /// Whether neither the id nor the index of a piece rules out that it belongs to this call.
    fn matches(&self, piece: &Piece<'_>) -> bool {
        let id_matches = piece.id.is_empty() || piece.id == self.id;
        let index_matches =
            piece.index.is_none() || self.index.is_none() || piece.index == self.index;
        id_matches && index_matches
    }

    /// Whether a piece that matches this call begins another call all the same.
    ///
    /// When ids are empty or repeated, only a name after complete arguments shows that another
    /// call begins. The same name may be a mere repeat, so it counts once more arguments follow.
    fn is_ended_by(&self, piece: &Piece<'_>) -> bool {
        let has_name = !piece.name.is_empty();
        let names_another_tool = has_name && !self.name.is_empty() && piece.name != self.name;
        let starts_new_arguments = piece.args.starts_with('{') && (has_name || self.is_named_again);
        (names_another_tool || starts_new_arguments) && self.has_complete_arguments()
    }

    fn add(&mut self, piece: &Piece<'_>) {
        if !piece.args.is_empty() {
            self.is_named_again = false;
        } else if !self.is_named_again && !piece.name.is_empty() {
            self.is_named_again = self.has_complete_arguments();
        }
        // A name may come in pieces, or be repeated whole.
        if piece.name != self.name {
            self.name.push_str(piece.name);
        }
        self.args.push_str(&piece.args);
        if !piece.extra_content.is_null() {
            self.extra_content = piece.extra_content.clone();
        }
    }

    fn has_complete_arguments(&self) -> bool {
        self.args.trim_end().ends_with('}') && self.args.parse::<Json>().is_ok()
    }
}
