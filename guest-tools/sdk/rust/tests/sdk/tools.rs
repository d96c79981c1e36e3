use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolcell_sdk::__private::{Pattern, Tool, call, tools};
use toolcell_sdk::state::Scope;
use toolcell_sdk::{Context, RawJson, Result, state, tool};

#[derive(Deserialize, JsonSchema)]
struct AddItem {
    /// What to add.
    item: String,
    quantity: u32,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct Cart(BTreeMap<String, u32>);

impl Cart {
    fn add(&mut self, item: String, quantity: u32) {
        *self.0.entry(item).or_default() += quantity;
    }
}

/// Add an item to the cart.
#[tool(writes = "session:cart")]
fn add_item(args: AddItem) -> Result<Cart> {
    state::session().edit("cart", |cart: &mut Cart| cart.add(args.item, args.quantity))
}

/// Greet someone.
///
///   Politely.
#[tool(
    name = "say-hello",
    reads = ["mood", "user:facts/a:*"],
    origins = ["*", "https://*.example.org/v2/"],
    read_only,
    annotations(title = "Hello", openWorldHint = false),
)]
fn greet(
    /// Whom to greet.
    mut name: String,
    r#type: Option<String>,
    #[default(2)]
    #[schemars(range(max = 3))]
    times: usize,
) -> Result<String> {
    name.push_str(r#type.as_deref().unwrap_or("!"));
    Ok(name.repeat(times))
}

#[tool]
fn echo(args: RawJson) -> Result<RawJson> {
    Ok(args)
}

#[tool]
fn parse(text: String) -> Result<u8> {
    text.parse().context("not a byte")
}

#[tool]
fn decline() -> Result<(), &'static str> {
    Err("no")
}

#[derive(Deserialize, JsonSchema)]
struct Tree {
    children: Vec<Tree>,
}

#[tool]
fn size(tree: Tree) -> Result<usize> {
    let below: Result<usize> = tree.children.into_iter().map(size).sum();
    Ok(1 + below?)
}

#[tool]
fn r#type(r#type: bool) -> Result<bool> {
    Ok(r#type)
}

fn find(name: &str) -> &'static Tool {
    tools().into_iter().find(|tool| tool.name == name).unwrap()
}

#[test]
fn a_lone_args_parameter_is_the_whole_object() {
    assert_eq!(
        (find("add_item").input_schema)(),
        json!({
            "type": "object",
            "properties": {
                "item": {"type": "string", "description": "What to add."},
                "quantity": {"type": "integer", "minimum": 0},
            },
            "required": ["item", "quantity"],
        })
    );
    let result = call("add_item", r#"{"item": "apple", "quantity": 2}"#);
    assert_eq!(result.unwrap(), r#"{"apple":2}"#);
}

#[test]
fn other_parameters_are_properties() {
    assert_eq!(
        (find("say-hello").input_schema)(),
        json!({
            "type": "object",
            "properties": {
                "name": {"type": "string", "description": "Whom to greet."},
                "type": {"type": ["string", "null"]},
                "times": {"type": "integer", "minimum": 0, "maximum": 3, "default": 2},
            },
            "required": ["name"],
        })
    );
    let defaults = call("say-hello", r#"{"name": "Ada", "unknown": 1}"#);
    assert_eq!(defaults.unwrap(), r#""Ada!Ada!""#);
    let given = call("say-hello", r#"{"name": "Ada", "type": "?", "times": 1}"#);
    assert_eq!(given.unwrap(), r#""Ada?""#);
}

#[test]
fn a_tool_and_its_parameter_may_share_a_name() {
    assert_eq!(call("type", r#"{"type": true}"#).unwrap(), "true");
}

#[test]
fn no_parameters_and_any_json_both_take_an_object() {
    for name in ["decline", "echo"] {
        let schema = (find(name).input_schema)();
        assert_eq!(schema, json!({"type": "object", "properties": {}}));
    }
}

#[test]
fn a_recursive_type_refers_within_its_schema() {
    let schema = (find("size").input_schema)();
    let children = &schema["$defs"]["Tree"]["properties"]["children"];
    assert_eq!(children["items"]["$ref"], "#/$defs/Tree");
    let result = call("size", r#"{"tree": {"children": [{"children": []}]}}"#);
    assert_eq!(result.unwrap(), "2");
}

#[test]
fn the_output_schema_follows_the_result() {
    let schema = |name| (find(name).output_schema)();
    assert_eq!(schema("say-hello"), Some(json!({"type": "string"})));
    assert_eq!(schema("decline"), Some(json!({"type": "null"})));
    assert_eq!(schema("echo"), None);
}

#[test]
fn options_and_docs_describe_the_tool() {
    let tool = find("say-hello");
    let reads = [(Scope::Session, "mood"), (Scope::User, "facts/a:*")];
    assert_eq!(tool.description, "Greet someone.\n\n  Politely.");
    assert_eq!(tool.reads, reads.map(|(scope, key)| Pattern { scope, key }));
    assert_eq!(tool.writes, []);
    assert_eq!(tool.origins, ["*", "https://*.example.org/v2/"]);
    assert_eq!(
        (tool.annotations)(),
        Some(json!({"readOnlyHint": true, "title": "Hello", "openWorldHint": false}))
    );
    assert_eq!((find("echo").annotations)(), None);
}

#[test]
fn tools_are_listed_by_name() {
    let names: Vec<_> = tools().iter().map(|tool| tool.name).collect();
    assert!(names.len() > 2 && names.is_sorted(), "{names:?}");
}

#[test]
fn raw_json_keeps_every_digit() {
    let args = r#"{"n": 123456789012345678901234567890.10}"#;
    assert_eq!(call("echo", args).unwrap(), args);
}

#[test]
fn an_error_gives_its_message_and_causes() {
    let error = call("parse", r#"{"text": "x"}"#).unwrap_err();
    assert_eq!(error, "not a byte: invalid digit found in string");
    assert_eq!(call("decline", "{}").unwrap_err(), "no");
}

#[test]
fn bad_calls_are_errors() {
    let error = call("parse", "{}").unwrap_err();
    assert!(error.starts_with("invalid arguments: missing field `text`"));
    let error = call("nothing", "{}").unwrap_err();
    assert_eq!(error, "this plugin has no tool named `nothing`");
}
