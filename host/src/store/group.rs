//! Gathers the requests that arrive while a database is busy, so that they can be served together.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::error::{Error, ErrorKind, Result};

/// A request, and where its answer goes.
pub(super) type Submitted<Request, Answer> = (Request, oneshot::Sender<Result<Answer>>);

/// The requests that wait for the next group.
pub(super) struct Groups<Request, Answer>(Arc<Mutex<Vec<Submitted<Request, Answer>>>>);

impl<Request, Answer> Default for Groups<Request, Answer> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<Request, Answer> Groups<Request, Answer> {
    /// Adds a request, and waits for its answer. The first request of a group spawns `serve`, which
    /// takes the whole group once the database is free. It is served even if its caller has gone.
    pub async fn submit<F>(
        &self,
        request: Request,
        serve: impl FnOnce(Group<Request, Answer>) -> F,
    ) -> Result<Answer>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        if self.push((request, reply)) {
            tokio::spawn(serve(Group(Some(Self(self.0.clone())))));
        }
        match answer.await {
            Ok(answer) => answer,
            Err(_) => Err(Error::new(
                ErrorKind::Store,
                "a request to the database did not finish",
            )),
        }
    }

    /// Adds a request, and says whether it is the first of its group.
    fn push(&self, request: Submitted<Request, Answer>) -> bool {
        let mut waiting = self.0.lock();
        waiting.push(request);
        waiting.len() == 1
    }
}

/// Held by the task that will serve a group. If a runtime stops and drops that task first, the
/// requests are dropped too, and their callers get an error.
pub(super) struct Group<Request, Answer>(Option<Groups<Request, Answer>>);

impl<Request, Answer> Group<Request, Answer> {
    /// Closes the group. Requests that come later have another.
    pub fn take(&mut self) -> Vec<Submitted<Request, Answer>> {
        match self.0.take() {
            Some(groups) => std::mem::take(&mut *groups.0.lock()),
            None => Vec::new(),
        }
    }
}

impl<Request, Answer> Drop for Group<Request, Answer> {
    fn drop(&mut self) {
        self.take();
    }
}
