//! Word of slow work, for a front end to show.

use std::sync::Arc;

/// One piece of news about a download, a compilation or a build.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ProgressUpdate<'a> {
    /// What is being done, such as "compiling cart.wasm".
    pub doing: &'a str,
    /// The bytes done and the bytes in all, where they are known.
    pub bytes: Option<(u64, u64)>,
}

/// Where [`ProgressUpdate`]s go. The default drops them.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Listener>>);

type Listener = dyn Fn(ProgressUpdate<'_>) + Send + Sync;

impl Progress {
    /// Gives each update to `listener`.
    pub fn new(listener: impl Fn(ProgressUpdate<'_>) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub(crate) fn report(&self, doing: &str, bytes: Option<(u64, u64)>) {
        if let Some(listener) = &self.0 {
            listener(ProgressUpdate { doing, bytes });
        }
    }
}
