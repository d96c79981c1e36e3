//! The public items that the release added to the crate. Those that are hidden from its docs are not public.
//!
//! `signatures` and `types` only have to compile.

mod signatures;
mod types;

use toolcell::{
    Agent, Attachment, AttachmentKind, CallErrorKind, Error, ErrorKind, Event, Input, Json,
    Locking, Model, Quirks, Reducer, RefusalKind, Reply, ReplySink, Request, SessionStatus,
    StoredState, async_trait,
};

use super::png;
use crate::compat::shared::library::{assert_read, assert_spelled, assert_written};
use crate::support::json;

#[cfg(not(all(feature = "mcp", feature = "otel")))]
compile_error!("the crate must keep the features `mcp` and `otel`");

#[test]
fn variants_and_their_spelling() {
    assert_spelled(&[CallErrorKind::Conflict], "conflict");
    assert_written(
        &[ErrorKind::Interrupted, ErrorKind::Busy],
        "interrupted busy",
    );
    assert_read(&[AttachmentKind::Image, AttachmentKind::Pdf], "image pdf");
    assert_read(&[Locking::Granted, Locking::Touched], "granted touched");
    assert_eq!(Locking::default(), Locking::Granted);
    let quirks = [Quirks::None, Quirks::DeepSeek, Quirks::Mistral];
    assert_read(&quirks, "none deepseek mistral");

    let statuses = [
        SessionStatus::Running,
        SessionStatus::Interrupted,
        SessionStatus::Waiting,
        SessionStatus::Idle,
    ];
    assert_written(&statuses, "running interrupted waiting idle");
    assert_read(&statuses, "running interrupted waiting idle");

    let refusals = [
        RefusalKind::Denied,
        RefusalKind::Invalid,
        RefusalKind::Limit,
    ];
    assert_written(&refusals, "denied invalid limit");
    assert_read(&refusals, "denied invalid limit");
    let reducers = [
        Reducer::Replace,
        Reducer::Append,
        Reducer::Add,
        Reducer::Merge,
    ];
    assert_written(&reducers, "replace append add merge");
}

#[test]
fn inputs_events_and_limits() {
    let args: Json = "{}".parse().unwrap();
    let approval = Input::approve_with("a", args.clone());
    assert!(
        matches!(approval, Input::ApproveWith { 0: id, 1: given, .. } if id == "a" && given == args)
    );
    let rejection = Input::reject_with("r", "no");
    assert!(
        matches!(rejection, Input::RejectWith { 0: id, 1: why, .. } if id == "r" && why == "no")
    );

    let thinking = Event::Thinking(String::from("Hmm."));
    assert_eq!(thinking.kind(), "thinking");
    assert_eq!(json!(thinking), json!({"text": "Hmm."}));

    const _: () = assert!(StoredState::MAX_IMPORT_BYTES >= 256_usize << 20);
}

/// This has the new method that a model may have.
struct Blind;

#[async_trait]
impl Model for Blind {
    fn name(&self) -> String {
        "compat/blind".into()
    }

    fn check_attachment(&self, _: &Attachment) -> toolcell::Result<()> {
        Err(Error::new(ErrorKind::Invalid, "it cannot see"))
    }

    async fn reply(&self, _: &Request, _: ReplySink<'_>) -> toolcell::Result<Reply> {
        Ok(Reply::text("Yes."))
    }
}

#[tokio::test]
async fn a_model_can_refuse_an_attachment() -> toolcell::Result<()> {
    let builder = Agent::builder("compat").db(":memory:").custom_model(Blind);
    let session = builder.build().await?.new_session();
    let run = session
        .attach(Attachment::from_bytes(png())?)
        .run("Look.")
        .await;
    assert!(run.unwrap_err().message().contains("it cannot see"));
    Ok(())
}
