//! Which calls of one model message may start. Calls run together unless they share a key that one
//! may write, or a plugin that can change something outside. Then they keep the model's order.

use crate::tool::{Needs, RequestedCall};

/// How many unfinished calls are looked at for ones that can start.
const LOOKAHEAD: usize = 64;

/// The calls that have not finished, in the model's order.
#[derive(Default)]
pub(super) struct Schedule(Vec<Unfinished>);

struct Unfinished {
    id: String,
    needs: Needs,
    /// Taken when the call starts.
    request: Option<RequestedCall>,
}

impl Schedule {
    pub fn push(&mut self, request: RequestedCall, needs: Needs) {
        self.0.push(Unfinished {
            id: request.call.id.clone(),
            needs,
            request: Some(request),
        });
    }

    /// Takes each call that has not started and that conflicts with no unfinished call before it.
    pub fn take_ready(&mut self) -> Vec<RequestedCall> {
        let mut ready = Vec::new();
        for index in 0..self.0.len().min(LOOKAHEAD) {
            let call = &self.0[index];
            let is_blocked = || {
                self.0[..index]
                    .iter()
                    .any(|earlier| earlier.needs.conflicts_with(&call.needs))
            };
            if call.request.is_some() && !is_blocked() {
                ready.extend(self.0[index].request.take());
            }
        }
        ready
    }

    pub fn finish(&mut self, id: &str) {
        self.0.retain(|call| call.id != id);
    }
}
