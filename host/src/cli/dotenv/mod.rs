//! Reads the `.env` beside an agent file.
//!
//! Its variables go to the agent's builder, and never into the environment. Whatever Toolcell, its
//! libraries and the programs that it starts read from the environment is thus out of the file's reach.

mod parse;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toolcell::{AgentBuilder, Error, ErrorKind, Result};

use parse::{Parsed, parse};

/// The most that the file may hold, and also its values once their variables are replaced.
const MAX_BYTES: usize = 1 << 20;

const MAX_LINES_NAMED: usize = 10;

/// These say where the user's own key is sent. They are withheld even from an agent file that names them.
const SERVER_VARIABLES: [&str; 2] = ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"];

/// Has an agent take variables from its `.env`, if it has one.
pub fn with_dotenv(builder: AgentBuilder) -> AgentBuilder {
    builder.variables_from(".env", read)
}

/// The value of one variable in the `.env` beside an agent file.
pub fn variable(agent_file: &Path, name: &str) -> Option<String> {
    let mut variables = read(&agent_file.with_file_name(".env"))
        .into_iter()
        .flatten();
    let (_, value) = variables.find(|(found, _)| found == name)?;
    Some(value)
}

/// The file may be another program's, so no fault in it stops the agent.
fn read(path: &Path) -> Vec<Result<(String, String)>> {
    // A Python virtual environment is often a folder of this name.
    if !path.is_file() {
        return Vec::new();
    }
    let mut parsed = match read_text(path).and_then(|text| parse_within_limit(&text)) {
        Ok(parsed) => parsed,
        Err(error) => {
            let message = format!("`{}` is not used: {error}", path.display());
            return vec![Err(Error::new(ErrorKind::Config, message))];
        }
    };

    for name in SERVER_VARIABLES {
        if parsed.variables.remove(name).is_some() && std::env::var_os(name).is_none() {
            tracing::warn!(
                "`{name}` in `{}` is not used; export it, or write the URL as `base_url` in [model]",
                path.display()
            );
        }
    }
    let mut entries: Vec<_> = parsed.variables.into_iter().map(Ok).collect();
    if !parsed.malformed_lines.is_empty() {
        let reason = "not being `NAME=VALUE` in UTF-8";
        entries.push(Err(passed_over(path, &parsed.malformed_lines, reason)));
    }
    if !parsed.lines_with_unset.is_empty() {
        let reason = "using a variable that is not set";
        entries.push(Err(passed_over(path, &parsed.lines_with_unset, reason)));
    }
    entries
}

/// Reads UTF-8, or the UTF-16 that a byte-order mark announces. Other bytes become the replacement character.
fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    // Reading one byte past the limit shows whether there is too much.
    File::open(path)?
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::other("it is over the limit of 1 MiB"));
    }
    let (text, _encoding, _is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}

fn parse_within_limit(text: &str) -> io::Result<Parsed> {
    parse(text, MAX_BYTES).ok_or_else(|| {
        io::Error::other("it is over the limit of 1 MiB once its variables are replaced")
    })
}

/// The warning about some lines. It shows nothing that they hold.
fn passed_over(path: &Path, lines: &[usize], reason: &str) -> Error {
    let mut places = Vec::new();
    for line in lines.iter().take(MAX_LINES_NAMED) {
        places.push(format!("`{}:{line}`", path.display()));
    }
    if lines.len() > MAX_LINES_NAMED {
        places.push("and later lines".to_owned());
    }
    let message = format!("passed over {}, for {reason}", places.join(", "));
    Error::new(ErrorKind::Config, message)
        .help("put single quotes around a value that has a space, a double quote, `\\` or `$`")
}
