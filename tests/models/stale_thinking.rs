//! Claude's thinking is good only after the prompt that it was written for.

use std::collections::HashMap;

use parking_lot::Mutex;
use toolcell::{History, Hook, HookEvent, HookPoint, Verdict};

use super::*;

/// Thinks in each answer, and refuses a block that follows anything but what it was written after.
/// It notes the user's message, and then ends its turn.
fn strict_claude() -> Server {
    let prompts = Mutex::new(HashMap::new());
    Server::new(move |request| {
        let sent = without_marks(request.body.parse().unwrap());
        let messages = sent["messages"].as_array().unwrap();
        let prompt = |length: usize| json!([sent["system"], sent["tools"], messages[..length]]);
        let mut prompts = prompts.lock();
        for (index, message) in messages.iter().enumerate() {
            if let Some(signature) = message["content"][0]["signature"].as_str()
                && prompts[signature] != prompt(index)
            {
                return Answer::new(400, "The block is bound to a different conversation.");
            }
        }

        let signature = format!("s{}", prompts.len());
        prompts.insert(signature.clone(), prompt(messages.len()));
        let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": signature});
        let content = &messages[messages.len() - 1]["content"];
        match content.as_str().or(content[0]["text"].as_str()) {
            Some(text) => message(&[thinking, note_block(&signature, text)]),
            None => message(&[thinking, text_block("Done.")]),
        }
    })
}

/// The signatures in the latest request.
fn signatures(server: &Server) -> Vec<String> {
    let body = server.bodies().pop().unwrap();
    let messages = body["messages"].as_array().unwrap();
    let found = messages
        .iter()
        .filter_map(|message| message["content"][0]["signature"].as_str());
    found.map(str::to_owned).collect()
}

/// The settings under which the server cannot be asked to drop a stale block.
fn strict_models(server: &Server) -> [ModelSettings; 2] {
    let model = model(Provider::Anthropic, server);
    [
        model
            .clone()
            .option("thinking", json!({"type": "between_tools"})),
        // Cache marks move with each request, and make nothing stale.
        model.cache(true).option(
            "thinking",
            json!({"type": "adaptive", "block_binding": false}),
        ),
    ]
}

#[tokio::test]
async fn only_stale_blocks_are_left_out_whatever_has_changed() {
    type Change = fn(AgentBuilder) -> AgentBuilder;
    let changes: [Change; 3] = [
        |agent| agent.instructions("Be brief."),
        |agent| agent.get_chat_history(true),
        |agent| agent.history(History::all().runs(1)),
    ];
    for change in changes {
        for mode in 0..2 {
            let server = strict_claude();
            let folder = tempfile::tempdir().unwrap();
            let before = agent(strict_models(&server)[mode].clone()).db(folder.path().join("db"));
            let sent_under = async |agent: AgentBuilder| {
                let run = open(agent).await.run("go").await.unwrap();
                assert_eq!(run.error, None);
                signatures(&server)
            };
            assert_eq!(sent_under(before.clone()).await, ["s0"]);
            assert_eq!(sent_under(before.clone()).await, ["s0", "s1", "s2"]);
            assert_eq!(sent_under(change(before.clone())).await, ["s4"]);
            // The first blocks are good again, and those written in between are not.
            assert_eq!(sent_under(before).await, ["s0", "s1", "s2", "s3", "s6"]);
        }
    }
}

#[tokio::test]
async fn a_placeholder_makes_thinking_stale_only_when_its_value_changes() {
    let server = strict_claude();
    let [model, _] = strict_models(&server);
    let session = open(agent(model).instructions("The note is {note}.")).await;
    for (message, sent) in [("a", &[][..]), ("a", &["s1", "s2"]), ("b", &[])] {
        assert_eq!(session.run(message).await.unwrap().text(), "Done.");
        assert_eq!(signatures(&server), sent);
    }
}

#[tokio::test]
async fn equal_answers_each_keep_their_own_thinking_through_a_hook() {
    let redact = Hook::new(
        HookPoint::BeforeModel,
        |event: HookEvent, _: State| async move {
            let text = json!(event.messages).to_string().replace("secret", "blank");
            Ok(Verdict::Replace(serde_json::from_str(&text).unwrap()))
        },
    );
    let server = strict_claude();
    let session = open(agent(model(Provider::Anthropic, &server)).hook(redact)).await;
    for _ in 0..3 {
        assert_eq!(session.run("secret").await.unwrap().error, None);
    }
    assert_eq!(signatures(&server), ["s0", "s1", "s2", "s3", "s4"]);
}

#[tokio::test]
async fn block_binding_can_be_turned_off_without_choosing_a_mode_of_thinking() {
    let shown = json!({"type": "adaptive", "display": "summarized"});
    for (name, sent) in [("claude-sonnet-5-6", Some(&shown)), ("alias", None)] {
        let server = Server::answering([says(Provider::Anthropic, "Hi.")]);
        let model = ModelSettings::new(Provider::Anthropic, name).base_url(&server.url);
        let _ = run_once(model.option("thinking", json!({"block_binding": false}))).await;
        assert_eq!(server.bodies()[0].get("thinking"), sent);
    }
}

#[tokio::test]
async fn earlier_thinking_does_not_turn_thinking_on_again() {
    let server = strict_claude();
    let db = Db::sqlite();
    let plain = ModelSettings::new(Provider::Anthropic, "claude-haiku-4-5").base_url(&server.url);
    let enabled = json!({"type": "enabled", "budget_tokens": 1024});
    for model in [plain.clone().option("thinking", enabled), plain] {
        let session = open(agent(model).db(db.url())).await;
        assert_eq!(session.run("go").await.unwrap().error, None);
    }
    let bodies = server.bodies();
    assert_eq!(bodies[1]["thinking"]["type"], "enabled");
    assert_eq!(bodies[2].get("thinking"), None);
    assert!(!bodies[2].to_string().contains("signature"));
}
