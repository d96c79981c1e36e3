//! A model that says what a test tells it to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::{Model, ReplySink, Request, estimate};
use crate::error::{Error, Result};
use crate::record::{Reply, Usage};
use crate::sync::lock;

/// A model that gives queued replies in order, and keeps the requests that it was sent. Clones share both.
#[derive(Debug, Clone, Default)]
pub struct QueueModel {
    replies: Arc<Mutex<VecDeque<Reply>>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl QueueModel {
    /// A model with nothing queued.
    pub fn new() -> Self {
        Self::default()
    }

    /// Queues a reply. If it has no usage, a token is counted for every four bytes.
    pub fn push(&self, reply: Reply) -> &Self {
        lock(&self.replies).push_back(reply);
        self
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.requests).clone()
    }
}

#[async_trait]
impl Model for QueueModel {
    fn name(&self) -> String {
        "queue".into()
    }

    async fn reply(&self, request: &Request, sink: ReplySink<'_>) -> Result<Reply> {
        lock(&self.requests).push(request.clone());
        let mut reply = lock(&self.replies)
            .pop_front()
            .ok_or_else(|| Error::model("the model was asked for a reply, and none is queued"))?;
        if reply.usage == Usage::default() {
            reply.usage = estimate(request, &reply);
        }
        sink.text(&reply.text);
        Ok(reply)
    }
}
