//! How a stored journal grows, and what a host does if it is restored from a backup.

use toolcell::{Agent, QueueModel, Reply};

use crate::support::*;

#[tokio::test]
async fn the_database_grows_with_what_is_written_and_not_with_the_session() {
    let db = Db::sqlite();
    let log = toolcell::KeyRule::new().reducer(toolcell::Reducer::Append);
    let session = obedient()
        .db(db.url())
        .history(toolcell::History::all().runs(1))
        .state("log", log)
        .plugin("probe", probe())
        .build()
        .await
        .unwrap()
        .session("s");
    session
        .stored()
        .set("big", &"x".repeat(2000))
        .await
        .unwrap();
    let mut sizes = Vec::new();
    for _ in 0..2 {
        for _ in 0..100 {
            // The failure keeps the values that it read out of its result.
            let read = json!([{"get": "session:big"}, {"get": "runtime:run_id"}, {"fail": "no"}]);
            let _ = calls(
                &session,
                json!([["ops", {"ops": [{"set": "session:log", "value": ["x".repeat(100)]}]}], ["ops", {"ops": read}]]),
            )
            .await;
        }
        sizes.push(
            db.connect()
                .query_row(
                    "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                    [],
                    |row| row.get::<_, f64>(0),
                )
                .unwrap(),
        );
    }
    assert!((1.7..2.1).contains(&(sizes[1] / sizes[0])), "{sizes:?}");
    assert_eq!(
        db.connect()
            .query_row("SELECT count(*) FROM toolcell_texts", [], |row| row.get(0)),
        Ok(1)
    );
    assert_eq!(
        session
            .fork(&session.transcript().await.unwrap().runs[149].run, "copy")
            .await
            .unwrap()
            .get::<Vec<String>>("log")
            .await
            .unwrap()
            .unwrap()
            .len(),
        150
    );
}

#[tokio::test]
async fn an_agent_that_has_read_a_journal_notices_that_it_was_restored() {
    let (db, model) = (Db::sqlite(), QueueModel::new());
    let open = async || {
        Agent::builder("test")
            .db(db.url())
            .custom_model(model.clone())
            .build()
            .await
            .unwrap()
            .session("s")
    };
    let (ours, theirs) = (open().await, open().await);
    for (session, text) in [
        (&ours, "a"),
        (&ours, "lost"),
        (&ours, "also lost"),
        (&theirs, "b"),
        (&ours, "c"),
    ] {
        if text == "b" {
            let back = "DELETE FROM toolcell_journal WHERE run > 1; UPDATE toolcell_sessions SET runs = 1, records = 3";
            db.connect().execute_batch(back).unwrap();
            // Ends are told apart by their times.
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
        model.push(Reply::text("."));
        let _ = session.run(text).await.unwrap();
    }
    assert_eq!(
        model.requests()[4]
            .messages
            .iter()
            .map(|message| &*message.text)
            .collect::<String>(),
        "a.b.c"
    );
}
