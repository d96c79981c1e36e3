//! Plain data: each variant and its spelling, conversions, and errors.

use std::collections::BTreeMap;
use std::time::Duration;

use toolcell::{
    CallError, CallErrorKind, Error, ErrorKind, Finish, HookPoint, Input, Json, Key, Language,
    Limits, Provider, Reducer, Refusal, Reply, Role, RunErrorKind, Scope, Status, ToolCall, Usage,
    Verdict,
};

use super::json_of;
use crate::compat::shared::library::{
    assert_read, assert_shown, assert_spelled, assert_written, parse,
};
use crate::support::{assert_has, json};

#[test]
fn kinds_of_error() {
    let of_calls = [
        CallErrorKind::Tool,
        CallErrorKind::UnknownTool,
        CallErrorKind::InvalidArgs,
        CallErrorKind::InvalidOutput,
        CallErrorKind::Trap,
        CallErrorKind::Timeout,
        CallErrorKind::Memory,
        CallErrorKind::Limit,
        CallErrorKind::Rejected,
        CallErrorKind::Interrupted,
    ];
    let words = "tool unknown-tool invalid-args invalid-output trap timeout memory limit rejected interrupted";
    assert_spelled(&of_calls, words);

    let of_runs = [
        RunErrorKind::MaxSteps,
        RunErrorKind::Budget,
        RunErrorKind::Model,
        RunErrorKind::Output,
        RunErrorKind::Rejected,
        RunErrorKind::Cancelled,
    ];
    assert_spelled(&of_runs, "max-steps budget model output rejected cancelled");

    let of_the_library = [
        ErrorKind::Config,
        ErrorKind::Invalid,
        ErrorKind::NotFound,
        ErrorKind::Conflict,
        ErrorKind::Denied,
        ErrorKind::Plugin,
        ErrorKind::Store,
        ErrorKind::Model,
        ErrorKind::Run,
        ErrorKind::Build,
    ];
    let words = "config invalid not-found conflict denied plugin store model run build";
    assert_written(&of_the_library, words);
}

#[test]
fn other_words() {
    let scopes = [
        Scope::Call,
        Scope::Run,
        Scope::Session,
        Scope::User,
        Scope::App,
        Scope::Context,
        Scope::Config,
        Scope::Runtime,
    ];
    assert_spelled(&scopes, "call run session user app context config runtime");
    assert!(scopes.is_sorted());

    let points = [
        HookPoint::BeforeRun,
        HookPoint::BeforeModel,
        HookPoint::BeforeCall,
        HookPoint::AfterCall,
        HookPoint::AfterRun,
    ];
    assert_spelled(
        &points,
        "before_run before_model before_call after_call after_run",
    );

    let providers = [
        Provider::OpenAi,
        Provider::OpenAiResponses,
        Provider::Anthropic,
        Provider::Script,
    ];
    assert_spelled(&providers, "openai openai-responses anthropic script");

    let roles = [Role::User, Role::Assistant, Role::Tool, Role::System];
    assert_spelled(&roles, "user assistant tool system");

    let statuses = [
        Status::Completed,
        Status::Failed,
        Status::Waiting,
        Status::Open,
    ];
    assert_written(&statuses, "completed failed waiting open");
    assert_shown(&statuses, "completed failed waiting open");

    let finishes = [
        Finish::default(),
        Finish::Paused,
        Finish::Cut,
        Finish::Refused,
    ];
    assert_written(&finishes, "complete paused cut refused");
    assert_read(&finishes, "complete paused cut refused");
    assert_eq!(Finish::default(), Finish::Complete);

    let reducers = [
        Reducer::Replace,
        Reducer::Append,
        Reducer::Add,
        Reducer::Merge,
    ];
    assert_read(&reducers, "replace append add merge");
    assert_eq!(Reducer::default(), Reducer::Replace);

    let languages = [
        Language::Rust,
        Language::Python,
        Language::TypeScript,
        Language::Go,
        Language::C,
    ];
    assert_written(&languages, "rust python typescript go c");
    assert_shown(&languages, "rust python typescript go c");
    assert_eq!("go".parse::<Language>().unwrap(), Language::Go);

    let verdicts = [
        Verdict::Continue,
        Verdict::Replace(json!(1)),
        Verdict::Reject(String::from("no")),
    ];
    assert_eq!(
        json!(verdicts),
        json!([null, {"replace": 1}, {"reject": "no"}])
    );
}

#[test]
fn errors() {
    let error = Error::new(ErrorKind::Denied, "no entry").help("knock");
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert_eq!(error.message(), "no entry");
    assert_has(&error, "knock");
    assert_has(CallError::from(error.clone()).message, "no entry");

    let refusal = Refusal::from(error);
    assert_has(&refusal, "no entry");
    assert_has(CallError::from(refusal), "no entry");

    // The alias takes another type of error too.
    let failed: toolcell::Result<(), CallError> = Err(CallError::tool(404));
    let written = json!({"kind": "tool", "message": "404"});
    assert_eq!(failed, Err(parse(written.clone())));
    assert_eq!(json!(CallError::tool(404)), written);
}

#[test]
fn json_and_keys() -> toolcell::Result<()> {
    let text = Json::new("a\"b")?;
    assert_eq!(text.as_str(), r#""a\"b""#);
    assert_eq!(text.to_string(), text.as_str());
    assert_eq!(text.to_text(), "a\"b");
    assert_eq!(text.to::<String>()?, "a\"b");
    assert_eq!(text, text.as_str().parse::<Json>()?);
    assert_eq!(parse::<Json>(json!([1])), json!([1]));
    assert_eq!(json!(text), "a\"b");

    let key: Key = "user:facts/diet".parse()?;
    assert_eq!(key.scope(), Scope::User);
    assert_eq!(key.name(), "facts/diet");
    assert_eq!(Key::try_from(key.to_string())?, key);
    assert_eq!(parse::<Key>(json!(key)), key);
    assert_eq!(String::from("cart".parse::<Key>()?), "session:cart");
    assert_eq!(BTreeMap::from([(key, 1)])["user:facts/diet"], 1);
    Ok(())
}

#[test]
fn inputs() {
    fn from_any_text(text: impl Into<String>) -> Input {
        Input::from(text)
    }
    assert_eq!(
        from_any_text("hello"),
        Input::Message(String::from("hello"))
    );

    let Input::Call {
        0: tool, 1: args, ..
    } = Input::call("count", json_of(json!({})))
    else {
        panic!("it is not a call");
    };
    let _: &Json = &args;
    assert_eq!(tool, String::from("count"));
    assert!(matches!(Input::approve("a"), Input::Approve { 0: id, .. } if id.as_str() == "a"));
    assert!(matches!(Input::reject("r"), Input::Reject { 0: id, .. } if id.as_str() == "r"));
}

#[test]
fn replies() {
    let usage: Usage = parse(
        json!({"input_tokens": 1, "output_tokens": 2, "cached_tokens": 3, "reasoning_tokens": 4}),
    );
    let total: Usage = [usage, usage, Usage::default()].into_iter().sum();
    assert_eq!(total.output_tokens, 4);
    assert_eq!(total.reasoning_tokens, Some(8));

    let mut reply = Reply::text("one moment").and_call("count", json!({}));
    reply
        .calls
        .push(ToolCall::new("c2", "count", r#"{"by": 2}"#));
    reply.finish = Finish::Paused;
    reply.usage = usage;
    let written = json!(reply);
    assert_eq!(written["text"], "one moment");
    assert_eq!(
        written["calls"][1],
        json!({"id": "c2", "tool": "count", "args": {"by": 2}})
    );
    assert_eq!(written["finish"], "paused");
    assert_eq!(written["usage"]["cached_tokens"], 3);
    assert_eq!(parse::<Reply>(written), reply);
    assert_eq!(parse::<Reply>(json!({})), Reply::default());
}

#[test]
fn default_limits() {
    const MIB: usize = 1 << 20;
    let limits = Limits::default();
    assert_eq!(limits, parse(json!({})));
    assert_eq!(limits.timeout, Duration::from_secs(30));
    assert_eq!([limits.args, limits.result, limits.value], [MIB; 3]);
    assert_eq!([limits.written, limits.http_body], [16 * MIB; 2]);
    assert_eq!(limits.logs, 64 << 10);
    assert_eq!(limits.memory, 128 * MIB);
    assert_eq!(limits.component, 256 * MIB);
}
