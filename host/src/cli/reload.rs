//! Tells the user about each reload of an agent that keeps running.

use tokio::sync::mpsc::{self, UnboundedReceiver};
use toolcell::{Agent, Watch};

use super::terminal::{DIM, NOTE, Terminal, safe};

/// Reloads the agent when its files change. It reports each reload only between messages, so that
/// nothing is written over the line being typed.
pub struct Reloader {
    agent: Agent,
    unreported: UnboundedReceiver<toolcell::Result<()>>,
    _watch: Watch,
}

impl Reloader {
    pub fn start(agent: Agent) -> Self {
        let (sender, unreported) = mpsc::unbounded_channel();
        let watch = agent.watch(move |outcome| {
            // Sending fails only once the chat has ended.
            let _ = sender.send(outcome);
        });
        Self {
            agent,
            unreported,
            _watch: watch,
        }
    }

    /// Reloads now, since a file saved a moment ago must count for the next message. Then reports
    /// every reload since the last message.
    pub async fn catch_up(&mut self, terminal: &Terminal) {
        let latest = self.agent.reload().await;
        while let Ok(outcome) = self.unreported.try_recv() {
            report_reload(terminal, &self.agent, outcome);
        }
        match latest {
            Ok(false) => {}
            Ok(true) => report_reload(terminal, &self.agent, Ok(())),
            Err(error) => report_reload(terminal, &self.agent, Err(error)),
        }
    }
}

/// Says which tools the agent has after a reload, or why it could not be reloaded.
pub fn report_reload(terminal: &Terminal, agent: &Agent, outcome: toolcell::Result<()>) {
    match outcome {
        Ok(()) => {
            let names: Vec<String> = agent.tools().into_iter().map(|tool| tool.name).collect();
            terminal.say(format_args!("{DIM}reloaded: {}{DIM:#}", names.join(", ")));
        }
        Err(error) => terminal.say(format_args!(
            "{NOTE}not reloaded, so the agent is as it was:{NOTE:#} {}",
            safe(error)
        )),
    }
}
