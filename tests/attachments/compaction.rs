//! Attachments in a conversation that is compacted.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;
use toolcell::{Error, History, Model, ReplySink, Role, Session};

use super::*;

const WINDOW: u64 = 16_000;

/// A model with a small window, to which an image costs 1,500 tokens and a PDF more than the window.
/// The message `shoot N` makes it take N pictures, one after another.
#[derive(Default)]
struct Small {
    answered: Mutex<Vec<Request>>,
    overflows: AtomicUsize,
    calls: AtomicUsize,
}

#[toolcell::async_trait]
impl Model for Small {
    fn name(&self) -> String {
        "small".into()
    }

    async fn reply(&self, request: &Request, _: ReplySink<'_>) -> toolcell::Result<Reply> {
        let mut tokens = 0;
        for message in &request.messages {
            tokens += 10 + message.text.len() as u64 / 4;
            for attachment in &message.attachments {
                let is_image = attachment.media_type().starts_with("image/");
                tokens += if is_image { 1500 } else { WINDOW };
            }
        }
        if tokens > WINDOW {
            self.overflows.fetch_add(1, SeqCst);
            return Err(Error::too_long("the prompt is too long"));
        }
        self.answered.lock().push(request.clone());

        let is_users = |message: &&toolcell::Message| message.role == Role::User;
        let asked = &request.messages.iter().rfind(is_users).unwrap().text;
        let taken = self.calls.load(SeqCst);
        let mut reply = match asked.split_once(' ') {
            Some(("shoot", count)) if taken < count.parse().unwrap() => {
                Reply::call("camera", json!({"seed": 100 + taken}))
            }
            Some(("echo", result)) if taken == 0 => Reply::call("echo", result.parse().unwrap()),
            _ => Reply::text("Seen."),
        };
        self.calls.fetch_add(reply.calls.len(), SeqCst);
        reply.usage.input_tokens = tokens;
        Ok(reply)
    }
}

async fn open(db: &Db, model: &Arc<Small>, history: History) -> Session {
    let builder = Agent::builder("test").db(db.url()).history(history);
    let builder = builder.custom_model(model.clone()).max_steps(50);
    let agent = builder.tool(camera()).tool(echo()).build().await.unwrap();
    agent.session("s")
}

fn compacting() -> History {
    History::all().compact_at(14_000)
}

#[tokio::test]
async fn old_pictures_are_left_out_before_the_window_is_full() {
    let (db, model) = (Db::sqlite(), Arc::<Small>::default());
    for seed in 0..25 {
        let session = open(&db, &model, compacting()).await.attach(picture(seed));
        assert_eq!(session.run("Look.").await.unwrap().text(), "Seen.");
        let sent = carried(model.answered.lock().last().unwrap());
        assert_eq!(sent.last(), Some(&png(100, seed)));
        // The one before was kept by a compaction, or came after it.
        assert!(seed == 0 || sent.contains(&png(100, seed - 1)));
    }

    let session = open(&db, &model, compacting()).await;
    let run = session
        .clone()
        .attach(picture(99))
        .run("shoot 25")
        .await
        .unwrap();

    assert_eq!((run.text(), run.calls.len()), ("Seen.".into(), 25));
    assert!(!run.compactions.is_empty());
    let sent = carried(model.answered.lock().last().unwrap());
    assert_eq!(
        (&sent[0], sent.last()),
        (&png(100, 99), Some(&png(100, 124)))
    );
    assert_eq!(model.overflows.load(SeqCst), 0);
    assert!(session.attachment(picture(0).id()).await.is_ok());

    // A compaction describes the pictures that it keeps again, and an import checks those too.
    let export = session.export().await.unwrap();
    let agent = session.agent();
    let _ = agent.import(&export, Some("whole")).await.unwrap();
    let mut altered: Value = export.parse().unwrap();
    for record in altered["journal"].as_array_mut().unwrap() {
        if record.get("compaction").is_some() {
            let text = record.to_string().replace("image/png", "text/html");
            *record = text.parse().unwrap();
        }
    }
    let refusal = agent.import(altered.to_string(), Some("altered")).await;
    assert_has(refusal.unwrap_err(), "not as its record says");
}

#[tokio::test]
async fn a_tools_pdf_that_passes_the_window_does_not_spoil_the_session() {
    let many_pages = format!("%PDF-1.4\n{}%%EOF", "<</Type /Page>>\n".repeat(20));
    // Only the first shows how many pages it has, and so is never sent.
    for (file, history, is_sent) in [
        (many_pages.into_bytes(), compacting(), false),
        (pdf(100), compacting(), true),
        (pdf(100), History::all(), true),
    ] {
        let (db, model) = (Db::sqlite(), Arc::<Small>::default());
        let session = open(&db, &model, history).await;
        let resource = json!({"uri": "file:///long.pdf", "blob": BASE64.encode(file)});
        let result = json!({"content": [{"type": "resource", "resource": resource}]});

        let run = session.run(format!("echo {result}")).await.unwrap();

        assert_eq!((run.text(), run.error), ("Seen.".into(), None));
        assert_eq!(model.overflows.load(SeqCst) > 0, is_sent);
        assert_eq!(session.run("And now?").await.unwrap().text(), "Seen.");
        let last = model.answered.lock().pop().unwrap();
        assert_has(&last.messages[2].text, "You cannot see");
    }
}
