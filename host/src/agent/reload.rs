//! Changing an agent while it runs. A change that fails leaves the agent as it was.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::load::Previous;
use super::{Agent, Loaded};
use crate::document::FileStamp;
use crate::error::{Error, ErrorKind, Result};
use crate::source::plugin::PluginSettings;

/// How often a watch looks at the files. Unlike notifications, looking works through links, replaced
/// folders and network mounts.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Reloads {
    /// Held through a reload. It holds the files as they were when the last one failed, if it did.
    failed: tokio::sync::Mutex<Option<Vec<FileStamp>>>,
    /// Whether the last one failed. Unlike `failed`, it can be read during a reload.
    has_failed: AtomicBool,
    /// Marked as changed by each reload that succeeds.
    changed: tokio::sync::watch::Sender<()>,
}

/// Keeps an agent up to date with its files until it is dropped.
#[must_use = "dropping it ends the watch"]
pub struct Watch(#[expect(dead_code, reason = "held to be dropped")] DropGuard);

impl Agent {
    /// Adds a plugin, or replaces the one of this name. Calls that the model has already asked for keep the old build.
    pub async fn load_plugin(&self, name: &str, plugin: PluginSettings) -> Result<()> {
        self.change_plugin(name, Some(plugin)).await
    }

    /// Removes a plugin. Its memory is freed when its last call ends; the state that it wrote stays.
    pub async fn unload_plugin(&self, name: &str) -> Result<()> {
        let setup = self.setup();
        let plugins = &setup.catalog.plugins;
        if !plugins.contains_key(name) {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("the agent has no plugin `{name}`"),
            )
            .suggest(name, plugins.keys().map(String::as_str)));
        }
        self.change_plugin(name, None).await
    }

    async fn change_plugin(&self, name: &str, plugin: Option<PluginSettings>) -> Result<()> {
        let _turn = self.shared.reloads.failed.lock().await;
        let loaded = self.loaded();
        let mut builder = loaded.builder.clone();
        builder.config.plugins.insert(name.to_owned(), plugin);
        let previous = Previous {
            loaded: &loaded,
            only_plugin: Some(name),
            source_stamps: &Mutex::default(),
        };
        self.install(Loaded::again(builder, previous).await?);
        Ok(())
    }

    /// Reads the agent file, its plugins and its script again if any has changed, and says whether one had.
    /// An MCP server that has been seen to change its tools counts as a change too.
    /// A failure is reported once, and tried again when a file next changes.
    pub async fn reload(&self) -> Result<bool> {
        let mut failed = self.shared.reloads.failed.lock().await;
        let loaded = self.loaded();
        let mut has_new_tools = false;
        for server in loaded.setup.catalog.sources.mcp.values() {
            has_new_tools |= server.has_new_tools().await;
        }
        let last_seen = failed.as_ref().unwrap_or(&loaded.stamps);
        if !has_new_tools && !last_seen.iter().any(FileStamp::is_stale) {
            return Ok(false);
        }
        let mut stamps = stamps_now(&loaded);
        let source_stamps = Mutex::default();
        let previous = Previous {
            loaded: &loaded,
            only_plugin: None,
            source_stamps: &source_stamps,
        };
        let outcome = Loaded::again(loaded.builder.clone(), previous).await;
        let has_failed = &self.shared.reloads.has_failed;
        has_failed.store(outcome.is_err(), Ordering::Relaxed);
        match outcome {
            Ok(new) => {
                self.install(new);
                *failed = None;
                Ok(true)
            }
            Err(error) => {
                stamps.extend(source_stamps.into_inner());
                *failed = Some(stamps);
                Err(error)
            }
        }
    }

    pub(super) fn reload_failed(&self) -> bool {
        self.shared.reloads.has_failed.load(Ordering::Relaxed)
    }

    /// Reloads whenever a file changes, and tells `report` how each try went.
    pub fn watch(&self, report: impl Fn(Result<()>) + Send + 'static) -> Watch {
        let stop = CancellationToken::new();
        let watching = self.clone().keep_reloading(report);
        tokio::spawn(stop.clone().run_until_cancelled_owned(watching));
        Watch(stop.drop_guard())
    }

    /// A stream with an item after each later reload or change of a plugin. Changes that come
    /// faster than it is read give one item. It ends when the agent is dropped.
    pub fn reloads(&self) -> BoxStream<'static, ()> {
        let changed = self.shared.reloads.changed.subscribe();
        futures::stream::unfold(changed, |mut changed| async move {
            changed.changed().await.ok()?;
            Some(((), changed))
        })
        .boxed()
    }

    async fn keep_reloading(self, report: impl Fn(Result<()>)) {
        if let Err(error) = self.load_all_code().await {
            report(Err(error));
        }
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            match self.reload().await {
                Ok(false) => {}
                Ok(true) => report(Ok(())),
                Err(error) => report(Err(error)),
            }
        }
    }

    /// An agent that lives long must not depend on its files and the cache to stay as they are.
    async fn load_all_code(&self) -> Result<()> {
        for mounted in self.setup().catalog.plugins.values() {
            mounted.plugin.load_code().await?;
        }
        Ok(())
    }

    fn install(&self, loaded: Loaded) {
        let old = std::mem::replace(&mut *self.shared.loaded.lock(), loaded.into());
        // Freeing a component takes a while, so it is done outside the lock.
        drop(old);
        self.shared.reloads.changed.send_replace(());
    }
}

/// The files that the agent was made from, and those that its file names now, such as a plugin
/// that has yet to be built.
fn stamps_now(loaded: &Loaded) -> Vec<FileStamp> {
    let mut stamps: Vec<_> = loaded
        .stamps
        .iter()
        .map(|stamp| FileStamp::of(&stamp.path))
        .collect();
    let config = &loaded.builder.config;
    if let Ok(Some(document)) = config.read()
        && let Ok(settings) = config.settings(Some(&document))
    {
        stamps.extend(settings.files().into_iter().map(FileStamp::of));
    }
    stamps
}
