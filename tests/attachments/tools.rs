//! Attachments in tools' results.

use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;
use toolcell::{
    CallRequest, CodeSettings, Event, Harness, Hook, HookEvent, HookPoint, Input, Json,
    PluginSettings, Replay, Verdict,
};

use super::*;

#[tokio::test]
async fn only_the_model_is_given_the_bytes() {
    let model = QueueModel::new();
    model.push(Reply::call("camera", json!({"seed": 2})));
    model.push(Reply::text("Two cats."));
    let seen = Arc::new(Mutex::new(Vec::new()));
    let mut builder = with_model(&model);
    for point in [
        HookPoint::BeforeRun,
        HookPoint::BeforeModel,
        HookPoint::AfterCall,
    ] {
        let seen = seen.clone();
        let watch = move |event: HookEvent, state: State| {
            let seen = seen.clone();
            async move {
                let messages: Option<Value> = state.get("runtime:messages").await?;
                seen.lock().push(json!([event, messages]));
                Ok(Verdict::Continue)
            }
        };
        builder = builder.hook(Hook::new(point, watch).reads("runtime:messages"));
    }
    let session = builder.build().await.unwrap().session("s");

    let mut stream = session.clone().attach(picture(1)).stream("Compare.");
    let events: Vec<Event> = stream.by_ref().collect().await;
    let run = stream.finish().await.unwrap();

    let request = model.requests().pop().unwrap();
    assert_eq!(carried(&request), [png(100, 1), png(100, 2)]);
    assert_eq!(
        request.messages[2].text,
        "Here it is.\n[an attachment of the type image/png]"
    );
    let reference = format!("attachment:{}", picture(2).id());
    assert_eq!(results(&run)[0]["content"][1]["data"], reference);
    assert_eq!(seen.lock()[0][0]["attachments"][0]["id"], picture(1).id());
    for text in [
        json!(run).to_string(),
        json!(session.transcript().await.unwrap()).to_string(),
        json!(*seen.lock()).to_string(),
        format!("{events:?}"),
    ] {
        assert_has(&text, picture(2).id());
        assert!(!text.contains("iVBORw0KGgo"), "{text}");
    }
}

#[tokio::test]
async fn a_direct_call_gives_the_result_as_the_tool_returned_it() {
    let agent = Agent::builder("test").db(":memory:").tool(echo());
    let session = agent
        .build()
        .await
        .unwrap()
        .session("s")
        .idempotency_key("k");
    let block = image_block(&png(100, 1));
    let blob = json!({"uri": "file:///a/b.pdf", "blob": BASE64.encode(pdf(100))});
    let whole = json!({
        "content": [block, {"type": "resource", "resource": blob}, block, 7],
        "structuredContent": {"again": block},
    });

    // The second is read back from the store.
    for _ in 0..2 {
        let input = Input::call("echo", Json::new(&whole).unwrap());
        let call = session.run(input).await.unwrap().calls.remove(0);
        assert_eq!(call.result.unwrap().as_str(), whole.to_string());
        assert_eq!(call.attachments[0].bytes().unwrap(), png(100, 1));
        assert_eq!(call.attachments[1].name(), Some("b.pdf"));
    }
    for repeated in [false, true] {
        let request = CallRequest::new("echo", Json::new(&whole).unwrap()).id("c1");
        let outcome = session.call(request).await.unwrap();
        assert_eq!(outcome.repeated, repeated);
        assert!(!outcome.text().contains("iVBORw0KGgo"));
        assert_eq!(outcome.call.unwrap().result().unwrap(), whole);
    }
    for stored in session.transcript().await.unwrap().runs {
        assert!(!results(&stored).to_string().contains("iVBORw0KGgo"));
    }
}

#[tokio::test]
async fn what_no_model_can_take_becomes_a_note_and_the_call_stands() {
    let model = QueueModel::new();
    let content = json!([
        image_block(&png(100, 1)[..90]),
        {"type": "audio", "data": BASE64.encode([b'x'; 90]), "mimeType": "audio/wav"},
        {"type": "image", "data": "https://example.com/this/is/no/base64.png", "mimeType": "image/png"},
        image_block(&png(100, 2)),
    ]);
    model.push(Reply::call("echo", json!({"content": content, "page": 3})));
    model.push(Reply::call(
        "echo",
        json!({"content": vec![image_block(&png(9, 3)); 101]}),
    ));
    model.push(Reply::text("Done."));
    let agent = with_model(&model).tool(echo()).build().await.unwrap();

    let run = agent.session("s").run("Go.").await.unwrap();

    assert!(run.calls[0].ok);
    assert_has(run.calls[0].attachments[0].unusable().unwrap(), "cut short");
    assert_eq!(results(&run)[1], json!({"failed": "limit"}));
    let request = model.requests().pop().unwrap();
    assert_eq!(carried(&request), [png(100, 2)]);
    for part in ["cut short", "not a PNG", "not base64", r#"{"page":3}"#] {
        assert_has(&request.messages[2].text, part);
    }
}

#[tokio::test]
async fn hooks_can_drop_keep_and_add_attachments() {
    let model = QueueModel::new();
    model.push(Reply::call(
        "echo",
        json!({"content": [image_block(&png(100, 1)), image_block(&png(100, 2))]}),
    ));
    model.push(Reply::text("Done."));
    let swap_first = Hook::new(HookPoint::AfterCall, |event: HookEvent, _: State| async {
        let mut result: Value = event.result.unwrap().to()?;
        result["content"][0] = image_block(&png(100, 3));
        Ok(Verdict::Replace(result))
    });
    let invent_one = Hook::new(
        HookPoint::BeforeModel,
        |event: HookEvent, _: State| async move {
            let mut messages = json!(event.messages);
            messages[0]["attachments"] = json!([picture(4)]);
            Ok(Verdict::Replace(messages))
        },
    );
    let builder = with_model(&model)
        .tool(echo())
        .hook(swap_first)
        .hook(invent_one);
    let agent = builder.build().await.unwrap();
    // Another session's attachment is out of a hook's reach.
    let other = Json::new(&json!({"seed": 4})).unwrap();
    let _ = agent
        .session("other")
        .run(Input::call("camera", other))
        .await
        .unwrap();

    let run = agent.session("s").run("Go.").await.unwrap();

    assert_eq!(run.calls[0].attachments, [picture(3), picture(2)]);
    let request = model.requests().pop().unwrap();
    assert_eq!(carried(&request), [png(100, 3), png(100, 2)]);
    assert_has(&request.messages[0].text, "this session does not have it");
}

#[tokio::test]
async fn a_plugins_picture_is_replayed_and_tested_whole() {
    let path = guest("mcp-conformance");
    let redact = Hook::new(HookPoint::AfterCall, |_: HookEvent, _: State| async {
        Ok(Verdict::Replace(json!("hidden")))
    });
    let builder = obedient().plugin("pictures", PluginSettings::path(&path));
    let agent = builder
        .hook(redact.only("test_image_content"))
        .build()
        .await
        .unwrap();
    let session = agent.session("s");
    let both = json!([
        ["test_multiple_content_types", {}],
        ["test_image_content", {}]
    ]);
    let run = calls(&session, both).await;
    assert_eq!(run.calls[0].attachments[0].media_type(), "image/png");
    assert!(run.calls[1].attachments.is_empty());

    let copy = agent
        .import(session.export().await.unwrap(), Some("copy"))
        .await
        .unwrap();
    let replayed = Replay::of(&copy).await.unwrap().run().await;
    assert_eq!(replayed.len(), 2);
    for call in replayed {
        assert_eq!((call.skipped, call.differences), (None, Vec::new()));
    }

    let mut harness = Harness::load(path).await.unwrap();
    let call = harness.call("test_image_content", json!({})).await;
    assert_has(&call.result().unwrap()[0]["data"], "iVBORw0KGgo");
}

#[tokio::test]
async fn a_script_chooses_which_of_its_pictures_the_model_gets() {
    let db = Db::sqlite();
    let model = QueueModel::new();
    let code = "shots = [camera(seed) for seed in (1, 2, 3)]\nclear_cart()\nshots[1]";
    model.push(Reply::call("run_python", json!({"code": code})));
    model.push(Reply::text("A cat."));
    let cart = PluginSettings::path(guest("cart")).write("session:cart");
    let builder = with_model(&model).db(db.url()).code(CodeSettings::new());
    let builder = builder.plugin("cart", cart.approve("clear_cart"));

    // The host that approves has none of the bytes in memory.
    let first_host = builder.clone().build().await.unwrap().session("s");
    let waiting = first_host.run("Show me one.").await.unwrap();
    let session = builder.build().await.unwrap().session("s");
    let approval = Input::approve(&waiting.pending[0].id);
    assert_eq!(session.run(approval).await.unwrap().text(), "A cat.");
    assert_eq!(carried(&model.requests().pop().unwrap()), [png(100, 2)]);

    let script = Replay::of(&session)
        .await
        .unwrap()
        .run()
        .await
        .pop()
        .unwrap();
    assert_eq!((script.skipped, script.differences), (None, vec![]));

    // Only an inner call has the third picture, and an import checks that one too.
    let export = session.export().await.unwrap();
    let agent = session.agent();
    let _ = agent.import(&export, Some("whole")).await.unwrap();
    let mut damaged: Value = export.parse().unwrap();
    let blobs = damaged["blobs"].as_object_mut().unwrap();
    blobs.remove(picture(3).id()).unwrap();
    let refusal = agent.import(damaged.to_string(), Some("damaged")).await;
    assert_has(refusal.unwrap_err(), "image/png is missing");
}

#[tokio::test]
async fn a_scripts_picture_has_the_form_of_any_other_tools() {
    let model = QueueModel::new();
    let code = "print('Done.')\ncamera(2) | {'page': 3}";
    model.push(Reply::call("run_python", json!({"code": code})));
    model.push(Reply::text("A cat."));
    // A hook that hands a result back keeps the attachments that it finds in it.
    let repeat = Hook::new(HookPoint::AfterCall, |event, _| async move {
        Ok(Verdict::Replace(json!(event)["result"].take()))
    });
    let builder = with_model(&model).code(CodeSettings::new());
    let agent = builder.hook(repeat.only("run_python")).build().await;
    let run = agent.unwrap().session("s").run("Show me.").await.unwrap();

    let result = run.calls[0].result().unwrap();
    assert_has(&result["content"][1]["data"], picture(2).id());
    assert_eq!(result["value"], json!({"page": 3}));
    let request = model.requests().pop().unwrap();
    assert_eq!(carried(&request), [png(100, 2)]);
    let text = &request.messages.last().unwrap().text;
    assert!(text.starts_with("Here it is.\n["), "{text}");
    assert_has(text, r#""printed":"Done.\n""#);
}
