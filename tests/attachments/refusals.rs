//! Servers that refuse an attachment, and models that take none.

use toolcell::{Run, RunErrorKind};

use super::*;
use crate::streams::{calling, piece};

/// A model that takes picture N when the user says `shoot N`. It answers `status` to a request for
/// which `fault` gives a message.
fn model_server(
    status: u16,
    fault: impl Fn(&str) -> Option<&'static str> + Send + Sync + 'static,
) -> Server {
    Server::new(move |request| {
        if let Some(message) = fault(&request.body) {
            return Answer::new(status, json!({"error": {"message": message}}).to_string());
        }
        let body: Value = request.body.parse().unwrap();
        let last = body["messages"].as_array().unwrap().last().unwrap();
        match last["content"]
            .as_str()
            .unwrap_or_default()
            .strip_prefix("shoot ")
        {
            Some(seed) => {
                let arguments = format!(r#"{{"seed":{seed}}}"#);
                calling(
                    &[piece(Some(0), None, Some("camera"), &arguments)],
                    "tool_calls",
                )
            }
            None => says("Seen."),
        }
    })
}

fn settings(server: &Server, name: &str) -> ModelSettings {
    ModelSettings::new(Provider::OpenAi, name)
        .base_url(&server.url)
        .retries(0)
}

/// Sends a message from a new agent, as a new process would.
async fn say(db: &Db, model: ModelSettings, message: &str, seed: Option<u64>) -> Run {
    let builder = Agent::builder("test")
        .db(db.url())
        .model(model)
        .tool(camera());
    let mut session = builder.build().await.unwrap().session("s");
    if let Some(seed) = seed {
        session = session.attach(picture(seed));
    }
    session.run(message).await.unwrap()
}

fn has_picture(body: &str, seed: u64) -> bool {
    body.contains(picture(seed).base64().unwrap())
}

/// Which of the pictures 1 to 9 each request has had.
fn pictures_sent(server: &Server) -> Vec<Vec<u64>> {
    let seeds = |body: &str| (1..10).filter(|seed| has_picture(body, *seed)).collect();
    server
        .received()
        .iter()
        .map(|request| seeds(&request.body))
        .collect()
}

fn left_out(run: &Run) -> Vec<String> {
    let all = run.steps.iter().filter_map(|step| step.left_out.clone());
    all.flat_map(|left_out| left_out.attachments).collect()
}

#[tokio::test]
async fn a_tools_picture_that_is_refused_is_left_out_and_the_others_stay() {
    let db = Db::sqlite();
    let server = model_server(400, |body| {
        has_picture(body, 2).then_some("could not process it")
    });
    let model = || settings(&server, "m");
    let _ = say(&db, model(), "Look.", Some(1)).await;

    let run = say(&db, model(), "shoot 2", None).await;
    let next = say(&db, model(), "And now?", None).await;

    assert_eq!((run.text(), next.text()), ("Seen.".into(), "Seen.".into()));
    assert_eq!(left_out(&run), [picture(2).id()]);
    assert_eq!(
        json!(pictures_sent(&server)),
        json!([[1], [1], [1, 2], [2], [1], [1]])
    );
    let bodies = server.bodies();
    let messages = |index: usize| bodies[index]["messages"].as_array().unwrap();
    assert_has(messages(4).last().unwrap(), "could not process it");
    assert!(messages(5).starts_with(messages(4)));
}

#[tokio::test]
async fn a_users_picture_that_is_refused_fails_only_its_own_run() {
    let db = Db::sqlite();
    let server = model_server(400, |body| {
        has_picture(body, 2).then_some("could not process it")
    });
    let model = || settings(&server, "m");
    let _ = say(&db, model(), "Look.", Some(1)).await;

    let error = say(&db, model(), "And this.", Some(2)).await.error.unwrap();

    assert_eq!(error.kind, RunErrorKind::Model);
    assert_has(&error, "could not process it");
    assert_has(&error, "if an attachment is the cause");
    assert_eq!(say(&db, model(), "Never mind.", None).await.text(), "Seen.");
    assert_eq!(
        json!(pictures_sent(&server)),
        json!([[1], [1, 2], [2], [1]])
    );
}

#[tokio::test]
async fn earlier_pictures_give_way_when_there_are_too_many() {
    let db = Db::sqlite();
    let server = model_server(413, |body| {
        (body.matches("data:image").count() > 2).then_some("too large")
    });
    for seed in [1, 2, 3, 4] {
        assert_eq!(
            say(&db, settings(&server, "m"), "Look.", Some(seed))
                .await
                .text(),
            "Seen."
        );
    }
    assert_eq!(
        json!(pictures_sent(&server)),
        json!([[1], [1, 2], [1, 2, 3], [3], [3, 4]])
    );
}

#[tokio::test]
async fn a_session_with_pictures_can_move_to_a_text_only_model_and_back() {
    for (status, message) in [
        (400, "unknown variant `image_url`, expected `text`"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported"),
    ] {
        let db = Db::sqlite();
        let server = model_server(status, move |body| {
            (body.contains("text-only") && body.contains("data:image")).then_some(message)
        });
        let _ = say(&db, settings(&server, "vision"), "Look.", Some(1)).await;

        let run = say(&db, settings(&server, "text-only"), "shoot 2", None).await;
        let back = say(&db, settings(&server, "vision"), "And now?", None).await;

        assert_eq!(left_out(&run), [picture(1).id(), picture(2).id()]);
        assert_eq!((run.text(), back.text()), ("Seen.".into(), "Seen.".into()));
        assert_eq!(
            json!(pictures_sent(&server)),
            json!([[1], [1], [], [2], [], [1, 2]])
        );
    }
}

#[tokio::test]
async fn a_model_that_is_said_to_take_only_text_is_sent_notes() {
    let server = model_server(400, |_| None);
    let run = say(
        &Db::sqlite(),
        settings(&server, "m").accepts([]),
        "shoot 1",
        None,
    )
    .await;

    assert_eq!(run.calls[0].attachments, [picture(1)]);
    assert_eq!(json!(pictures_sent(&server)), json!([[], []]));
    assert_has(&server.received()[1].body, "the model takes no images");
}

#[tokio::test]
async fn a_failure_with_another_cause_leaves_nothing_out() {
    for (status, expected) in [
        (400, json!([[1], [1], [], [1]])),
        (503, json!([[1], [1], [1]])),
    ] {
        let db = Db::sqlite();
        let server = model_server(status, |body| body.contains("Fail.").then_some("not now"));
        let model = || settings(&server, "m");
        let _ = say(&db, model(), "Look.", Some(1)).await;

        assert_has(
            say(&db, model(), "Fail.", None).await.error.unwrap(),
            "not now",
        );
        let _ = say(&db, model(), "And now?", None).await;

        assert_eq!(json!(pictures_sent(&server)), expected);
    }
}

#[tokio::test]
async fn mistral_gets_no_users_message_straight_after_a_result() {
    let server = model_server(400, |_| None);
    let _ = say(
        &Db::sqlite(),
        settings(&server, "pixtral-large"),
        "shoot 1",
        None,
    )
    .await;

    let sent = server.bodies().pop().unwrap();
    let roles: Vec<&Value> = sent["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| &each["role"])
        .collect();
    assert_eq!(roles, ["user", "assistant", "tool", "assistant", "user"]);
}

#[tokio::test]
async fn a_stream_that_fails_with_a_code_for_an_image_is_a_refusal() {
    let server = Server::new(|request| {
        if request.body.contains("again") && has_picture(&request.body, 1) {
            let error = json!({"code": "image_parse_error", "message": "It cannot be read."});
            return Answer::events(&[
                json!({"type": "response.failed", "response": {"error": error}}),
            ]);
        }
        Answer::new(200, json!({"status": "completed"}).to_string())
    });
    let db = Db::sqlite();
    let model = ModelSettings::new(Provider::OpenAiResponses, "m").base_url(&server.url);
    assert_eq!(say(&db, model.clone(), "Look.", Some(1)).await.error, None);
    let run = say(&db, model, "Look again.", None).await;
    assert_eq!(left_out(&run), [picture(1).id()]);
}
