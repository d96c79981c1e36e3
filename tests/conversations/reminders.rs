//! `reminder` shows the model current state, and leaves the start of each request alone.

use std::collections::BTreeMap;

use toolcell::{
    Agent, AgentBuilder, History, KeyRule, PluginSettings, Provider, QueueModel, Reply, Role,
    Status, TestClient,
};

use super::hosted::{self, FORMATS, Move, Part};
use crate::support::*;

fn without_cache_marks(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.shift_remove("cache_control");
            members.values_mut().for_each(without_cache_marks);
        }
        Value::Array(items) => items.iter_mut().for_each(without_cache_marks),
        _ => {}
    }
}

/// The requests of 50 turns that each add to the cart, with a new agent for every ten.
async fn fifty_turns(provider: Provider) -> Vec<Value> {
    let server = hosted::start(|parts| match hosted::latest(parts) {
        Part::User(item) => Move::Call("add_item", json!({"item": item})),
        _ => Move::Say("Added.".into()),
    });
    let mut model = hosted::settings(provider, &server).cache(true);
    if provider == Provider::Anthropic {
        // The host then drops stale thinking itself, so any that went stale would be missed below.
        let thinking = json!({"type": "adaptive", "block_binding": false});
        model = model.option("thinking", thinking);
    }
    let db = Db::sqlite();
    for _ in 0..5 {
        let agent = Agent::builder("shop")
            .db(db.url())
            .instructions("You help people shop.")
            .reminder("The cart holds {cart}.")
            .state("cart", KeyRule::new().initial(json!({})))
            .model(model.clone())
            .plugin(
                "cart",
                PluginSettings::path(guest("cart")).write("session:cart"),
            );
        let session = agent.build().await.unwrap().session("s");
        for item in ["fig", "pear"].repeat(5) {
            let run = session.run(item).await.unwrap();
            assert_eq!(run.status, Status::Completed, "{run:?}");
        }
    }
    server.bodies()
}

#[tokio::test]
async fn each_request_begins_with_the_one_before_and_shows_the_current_cart() {
    for provider in FORMATS {
        let mut requests = fifty_turns(provider).await;
        requests.iter_mut().for_each(without_cache_marks);
        assert_eq!(requests.len(), 100);

        for pair in requests.windows(2) {
            for field in ["system", "instructions", "tools"] {
                assert_eq!(pair[0][field], pair[1][field]);
            }
            let before = hosted::history(&pair[0]);
            assert_eq!(&hosted::history(&pair[1])[..before.len()], before);
        }

        let mut cart = BTreeMap::new();
        for (index, request) in requests.iter().enumerate() {
            if index % 2 == 1 {
                *cart.entry(["fig", "pear"][index / 2 % 2]).or_insert(0) += 1;
            }
            let parts = hosted::parts(request);
            let latest = parts.iter().rfind(|part| matches!(part, Part::Reminder(_)));
            let expected = format!("<reminder>\nThe cart holds {}.\n</reminder>", json!(cart));
            assert_eq!(latest, Some(&Part::Reminder(expected)));

            // Every reply's thinking comes back, after the very start that it was made for.
            let thoughts = parts.iter().filter(|part| **part == Part::Thinking).count();
            assert_eq!(
                thoughts,
                if provider == Provider::OpenAi {
                    0
                } else {
                    index
                }
            );
        }
    }
}

#[tokio::test]
async fn a_reminder_takes_no_place_in_a_window_and_is_sent_again_once_it_has_left() {
    let agent = Agent::builder("test")
        .reminder("n={n}")
        .history(History::all().messages(2))
        .get_chat_history(true);
    let client = TestClient::new(agent).await.unwrap();
    for message in ["one", "two", "three"] {
        let _ = client.reply(Reply::text("ok")).run(message).await.unwrap();
    }

    let reminder = "<reminder>\nn=null\n</reminder>";
    let requests = client.requests();
    let texts = |index: usize| -> Vec<&str> {
        let messages = requests[index].messages.iter();
        messages.map(|message| &*message.text).collect()
    };
    assert_eq!(texts(1), ["one", reminder, "ok", "two"]);
    assert_eq!(texts(2), ["two", "ok", "three", reminder]);
    assert_eq!(requests[2].messages[3].role, Role::System);

    client.reply(Reply::call("get_chat_history", json!({})));
    let run = client.reply(Reply::text("ok")).run("four").await.unwrap();
    assert_eq!(results(&run)[0].as_array().unwrap().len(), 6);
}

#[test]
fn reminders_are_shown_and_are_not_repeated_in_a_copy() {
    let cart = "[plugins.cart]\npath = '@cart@'\nwrite = ['session:cart']";
    let project = Project::new(&format!("reminder = 'Cart: {{cart}}'\n{cart}"));

    // A run that the model never answers leaves nothing, not even its reminder.
    assert_eq!(project.say("no rule has this")["error"]["kind"], "model");
    project.run(&["session", "show", "s"]).exited(2);

    let run = project.say("add fig");
    let expected = json!([
        {"before_step": 0, "text": "Cart: null"},
        {"before_step": 1, "text": r#"Cart: {"fig":1}"#},
    ]);
    assert_eq!(run["reminders"], expected);
    let live = project.run(&["run", "--session", "s", "add fig"]);
    assert_has(live.succeeded().stderr, r#"  reminder: Cart: {"fig":2}"#);

    let export = project.run(&["session", "export", "s"]).succeeded();
    project.write("s.json", export.stdout);
    let at = run["run"].as_str().unwrap();
    project
        .run(&["session", "import", "s.json", "--as", "imported"])
        .succeeded();
    project
        .run(&["session", "fork", "s", "--at", at, "--as", "forked"])
        .succeeded();
    for copy in ["imported", "forked"] {
        let shown = project.run(&["session", "show", copy]).stdout;
        assert_has(&shown, "> add fig\n  reminder: Cart: null\n  add_item");
        let next = project.json(&["run", "--session", copy, "hello"]);
        assert_eq!(next["output"], "Hello.");
        assert_eq!(next["reminders"], Value::Null);
    }
}

#[tokio::test]
async fn an_agent_that_no_longer_has_a_reminder_sends_none_of_its_old_ones() {
    let db = Db::sqlite();
    let model = QueueModel::new();
    let without = Agent::builder("test")
        .db(db.url())
        .custom_model(model.clone());
    let sent_by = async |agent: AgentBuilder| {
        model.push(Reply::text("ok"));
        let session = agent.build().await.unwrap().session("s");
        let _ = session.run("hi").await.unwrap();
        let messages = model.requests().pop().unwrap().messages;
        Vec::from_iter(messages.into_iter().map(|message| message.text))
    };

    let first = sent_by(without.clone().reminder("The shop is open.")).await;
    assert_eq!(first, ["hi", "<reminder>\nThe shop is open.\n</reminder>"]);
    assert_eq!(sent_by(without).await, ["hi", "ok", "hi"]);
}

#[tokio::test]
async fn a_value_counts_toward_the_limit_each_time_that_it_is_shown() {
    for (times, is_sent) in [(16, true), (17, false)] {
        let agent = Agent::builder("test")
            .reminder("{page}".repeat(times))
            .state("page", KeyRule::new().initial(json!("x".repeat(1_000_000))));
        let client = TestClient::new(agent).await.unwrap();
        let run = client
            .reply(Reply::text("ok"))
            .session()
            .run("hi")
            .await
            .unwrap();
        if is_sent {
            assert_eq!(run.reminders[0].text.len(), 16_000_000);
        } else {
            assert_has(run.error.unwrap(), "the placeholders hold more than 16 MiB");
        }
    }
}
