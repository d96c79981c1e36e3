//! Checks the tools that a component declares, and turns them into [`ToolSpec`]s.

use std::collections::HashSet;

use crate::error::{Error, ErrorKind, Result, excerpt};
use crate::sandbox::{Declared, Origin};
use crate::types::{Json, Scope, ToolSpec};

/// The most tools that one plugin or MCP server may have.
pub(crate) const MAX_TOOLS: usize = 1000;
/// The largest schema, or object of annotations, that a tool may have.
const MAX_JSON_BYTES: usize = 1 << 20;
/// A description is cut to this length.
const MAX_DESCRIPTION_BYTES: usize = 64 << 10;
/// How much of a tool's name an error shows. Names have not been checked yet, so one may be huge.
const SHOWN_NAME_BYTES: usize = 80;

pub(crate) fn check_tools(declared: Vec<Declared>) -> Result<Vec<ToolSpec>> {
    if declared.len() > MAX_TOOLS {
        return Err(Error::plugin(format!("it has more than {MAX_TOOLS} tools")));
    }
    let mut tools = Vec::new();
    for tool in declared {
        tools.push(check_tool(tool)?);
    }
    check_names_differ(&tools)?;
    Ok(tools)
}

fn check_names_differ(tools: &[ToolSpec]) -> Result<()> {
    let mut names = HashSet::new();
    for tool in tools {
        if !names.insert(&tool.name) {
            let name = excerpt(&tool.name, SHOWN_NAME_BYTES);
            return Err(Error::plugin(format!("it has two tools named `{name}`")));
        }
    }
    Ok(())
}

fn check_tool(tool: Declared) -> Result<ToolSpec> {
    let name = tool.name;
    for origin in &tool.origins {
        Origin::parse(origin).map_err(|error| faulty_part(&name, "origins", error))?;
    }
    let input_schema = parse_part(&name, "input schema", tool.input_schema)?;
    let output_schema = match tool.output_schema {
        Some(text) => Some(parse_part(&name, "output schema", text)?),
        None => None,
    };
    let annotations = match tool.annotations {
        Some(text) => Some(parse_part(&name, "annotations", text)?),
        None => None,
    };
    Ok(ToolSpec {
        name,
        description: excerpt(&tool.description, MAX_DESCRIPTION_BYTES),
        input_schema,
        output_schema,
        reads: patterns_as_text(&tool.reads),
        writes: patterns_as_text(&tool.writes),
        origins: tool.origins,
        annotations,
    })
}

/// Parses a part of a tool's declaration that is JSON.
fn parse_part(tool: &str, part: &str, text: String) -> Result<Json> {
    if text.len() > MAX_JSON_BYTES {
        return Err(faulty_part(tool, part, Error::plugin("it is over 1 MiB")));
    }
    Json::from_text(text).map_err(|error| faulty_part(tool, part, error))
}

/// Makes an error say which part of which tool it is about.
fn faulty_part(tool: &str, part: &str, error: Error) -> Error {
    let tool = excerpt(tool, SHOWN_NAME_BYTES);
    error
        .with_kind(ErrorKind::Plugin)
        .within(format_args!("the {part} of tool `{tool}`"))
}

fn patterns_as_text(patterns: &[(Scope, String)]) -> Vec<String> {
    patterns
        .iter()
        .map(|(scope, key)| format!("{scope}:{key}"))
        .collect()
}
