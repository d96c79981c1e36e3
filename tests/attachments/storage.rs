//! Attachments in the store: kept once, copied with their session, and erased with it.

use super::*;

on_both_stores!(
    an_attachment_is_stored_once_and_follows_its_session,
    a_message_that_is_not_stored_leaves_no_attachment_behind,
);

async fn an_attachment_is_stored_once_and_follows_its_session(db: Db) {
    let model = QueueModel::new();
    let open = async || with_model(&model).db(db.url()).build().await.unwrap();
    let large = Attachment::from_bytes(png(60_000, 1)).unwrap();
    let sample = large.base64().unwrap()[200..230].to_owned();
    let agent = open().await;
    let session = agent.session("s");
    model.push(Reply::text("One."));
    let first = session
        .clone()
        .attach(large.clone())
        .run("Look.")
        .await
        .unwrap();
    model
        .push(Reply::call("camera", json!({"seed": 2})))
        .push(Reply::text("Two."));
    let _ = session
        .clone()
        .attach(large.clone())
        .run("Again.")
        .await
        .unwrap();

    let export = session.export().await.unwrap();
    assert_eq!(export.matches(&sample).count(), 1);
    // Some JSON tools escape every slash, and the ids must outlive that.
    let escaped = export.replace('/', "\\/");
    let copy = agent.import(escaped, Some("copy")).await.unwrap();
    let fork = session.fork(&first.run, "fork").await.unwrap();
    if let Db::Sqlite(_) = db {
        let total = "SELECT sum(length(value)) FROM toolcell_texts";
        let stored: i64 = db.connect().query_row(total, [], |row| row.get(0)).unwrap();
        assert!((80_000..82_000).contains(&stored), "{stored}");
    }
    session.delete().await.unwrap();

    model.push(Reply::text("Three."));
    let _ = open().await.session("copy").run("And now?").await.unwrap();
    let expected = [png(60_000, 1), png(60_000, 1), png(100, 2)];
    assert!(carried(model.requests().last().unwrap()) == expected);
    assert_eq!(copy.attachment(picture(2).id()).await.unwrap(), picture(2));
    assert!(fork.attachment(large.id()).await.unwrap().bytes() == large.bytes());
    for id in [picture(2).id(), "nonsense\0"] {
        assert_eq!(
            fork.attachment(id).await.unwrap_err().kind(),
            ErrorKind::NotFound
        );
    }

    copy.delete().await.unwrap();
    assert!(db.holds(&sample));
    fork.delete().await.unwrap();
    assert!(!db.holds(&sample));
    assert!(!db.holds(large.id()));
}

async fn a_message_that_is_not_stored_leaves_no_attachment_behind(db: Db) {
    let model = QueueModel::new();
    let agent = with_model(&model).db(db.url()).build().await.unwrap();
    let kept = Attachment::from_bytes(png(60_000, 1)).unwrap();
    let anothers = Attachment::from_bytes(png(60_000, 2)).unwrap();
    for (id, attachment) in [("s", &kept), ("other", &anothers)] {
        model.push(Reply::text("Seen."));
        let session = agent.session(id).attach(attachment.clone());
        assert_eq!(session.run("Look.").await.unwrap().text(), "Seen.");
    }
    let stored = || {
        ["toolcell_texts", "toolcell_text_uses"]
            .map(|table| select(&db, &format!("SELECT hash FROM {table} ORDER BY hash")))
    };
    let before = stored();

    // This one has most of its pieces in common with the one that is kept.
    let similar = Attachment::from_bytes([png(60_000, 1), vec![7; 20_000]].concat()).unwrap();
    let mut session = agent.session("s");
    for attachment in [&kept, &anothers, &similar, &picture(3)] {
        session = session.attach(attachment.clone());
    }
    // The model has no more replies, so the run fails.
    assert!(session.run("And these.").await.unwrap().error.is_some());

    assert_eq!(stored(), before);
    assert!(session.attachment(kept.id()).await.unwrap().bytes() == kept.bytes());
    let gone = session.attachment(similar.id()).await.unwrap_err();
    assert_eq!(gone.kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn an_export_whose_attachment_is_missing_or_altered_is_refused() {
    let model = QueueModel::new();
    model.push(Reply::text("Seen."));
    let agent = with_model(&model).build().await.unwrap();
    let session = agent.session("s").attach(picture(1).named("a.png"));
    let _ = session.run("Look.").await.unwrap();
    let export = session.export().await.unwrap();

    let mut without: Value = export.parse().unwrap();
    without["blobs"] = json!({});
    for (damaged, expected) in [
        (without.to_string(), "`a.png` is missing"),
        (
            export.replace("image/png", "text/html"),
            "not as its record says",
        ),
        (
            export.replace("iVBORw0KGgo", "AAAAAAAAAAA"),
            "not as its record says",
        ),
    ] {
        assert_has(
            agent.import(damaged, Some("copy")).await.unwrap_err(),
            expected,
        );
    }
}
