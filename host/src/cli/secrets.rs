//! `--secret NAME=VARIABLE`. It names a variable, since other users can see a command's arguments.

use anyhow::{Result, bail};
use toolcell::{Harness, Session};

use super::{Context, dotenv, show};

#[derive(clap::Args)]
pub struct SecretArgs {
    /// Take a plugin's `{secret:NAME}` from this environment variable
    #[arg(long, value_name = "NAME=VARIABLE")]
    secret: Vec<String>,
}

/// The names and values of the secrets that the options give.
pub(super) struct Secrets(Vec<(String, String)>);

impl SecretArgs {
    /// Reads each variable from the environment, or else from the agent's `.env`.
    ///
    /// No error quotes what should be a variable's name, which may be the secret itself by mistake.
    pub(super) fn read(&self, context: &Context) -> Result<Secrets> {
        let mut secrets = Vec::new();
        for option in &self.secret {
            // A token in base64 may end in `=`, and must not be taken for a name.
            let Some((name, variable)) = option.trim_end_matches('=').split_once('=') else {
                bail!("write `--secret NAME=VARIABLE`, such as `--secret github=GITHUB_TOKEN`");
            };
            let value = std::env::var(variable)
                .ok()
                .or_else(|| dotenv::variable(context.agent_file(), variable));
            let Some(value) = value else {
                bail!(
                    "the variable that `--secret {name}=…` names is not set\n  \
                     help: give the name of an environment variable, and not its value"
                );
            };
            secrets.push((name.to_owned(), value));
        }
        Ok(Secrets(secrets))
    }

    /// The options as they must be typed again, each after a space.
    pub(super) fn as_typed(&self) -> String {
        let mut text = String::new();
        for option in &self.secret {
            let words: Vec<String> = option.splitn(2, '=').map(show::quoted).collect();
            text += &format!(" --secret {}", words.join("="));
        }
        text
    }
}

impl Secrets {
    pub fn give_to(self, mut session: Session) -> Session {
        for (name, value) in self.0 {
            session = session.secret(name, value);
        }
        session
    }

    pub fn give_to_harness(self, harness: &mut Harness) {
        for (name, value) in self.0 {
            harness.secret(name, value);
        }
    }
}
