//! No update is lost, in one message, one process or many.

use std::sync::{Arc, Barrier};

use toolcell::{Agent, FnTool, PluginSettings, QueueModel, Reply, Session, State};

use crate::support::*;

on_both_stores!(
    calls_on_one_key_run_in_the_models_order,
    calls_on_separate_keys_overlap,
    processes_lose_no_update_to_an_app_key,
    runs_on_one_session_take_turns,
    a_run_sees_what_others_have_done_to_its_session_since
);

async fn calls_on_one_key_run_in_the_models_order(db: Db) {
    let session = obedient()
        .db(db.url())
        .plugin("probe", probe())
        .build()
        .await
        .unwrap()
        .session("s");
    // Earlier calls are slower, so any that overlapped would be overtaken.
    let increments: Vec<_> = (0..20)
        .map(|at| json!(["session_increment", {"key": "session:n", "sleep_ms": 20 - at}]))
        .collect();
    assert_eq!(
        results(&calls(&session, json!(increments)).await),
        json!(Vec::from_iter(1..=20))
    );
    assert_eq!(session.get("n").await.unwrap(), Some(20));
}

/// No call can finish until all eight have begun.
async fn calls_on_separate_keys_overlap(db: Db) {
    let all_begun = Arc::new(Barrier::new(8));
    let site = Server::new(move |_| Answer::new(200, format!("{}", all_begun.wait().is_leader())));
    let keys = [
        "session:a",
        "session:b",
        "user:a",
        "user:b",
        "app:a",
        "app:b",
        "app:t1/n",
        "app:t2/n",
    ];
    let mut agent = obedient().db(db.url());
    for (at, key) in keys.into_iter().enumerate() {
        let url = site.url.clone();
        let wait = move |_: Value, state: State| {
            let url = url.clone();
            async move {
                http_client().get(url).send().await.unwrap();
                Ok(state.edit(key, |count: &mut u32| *count += 1).await?)
            }
        };
        agent = agent.tool(
            FnTool::new(format!("t{at}"), "", wait)
                .writes(key)
                .reads("app:shared/*"),
        );
    }
    let session = agent.build().await.unwrap().session("s").user("ada");
    assert_eq!(
        results(
            &calls(
                &session,
                (0..8).map(|at| json!([format!("t{at}"), {}])).collect()
            )
            .await
        ),
        json!(vec![1; 8])
    );
    for key in keys {
        assert_eq!(session.get(key).await.unwrap(), Some(1));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plugin_with_network_overlaps_only_its_read_only_calls() {
    let (all_begun, busy) = (Barrier::new(8), std::sync::Mutex::new(()));
    let site = Server::new(move |request| {
        if request.path == "/together" {
            all_begun.wait();
            return Answer::new(200, "");
        }
        let alone = busy.try_lock();
        std::thread::sleep(std::time::Duration::from_millis(20));
        Answer::new(if alone.is_ok() { 200 } else { 409 }, "")
    });
    let world = PluginSettings::path(guest("world/rust"))
        .tools(["get", "request"])
        .http(&site.url);
    let session = obedient()
        .plugin("world", world)
        .build()
        .await
        .unwrap()
        .session("s");
    assert_eq!(
        results(
            &calls(
                &session,
                json!(vec![
                    json!(["get", {"url": format!("{}/together", site.url)}]);
                    8
                ])
            )
            .await
        ),
        json!(vec![""; 8])
    );
    let posts = calls(
        &session,
        (0..5).map(|at| json!(["request", {"method": "POST", "url": site.url, "body": at.to_string()}])).collect(),
    )
    .await;
    assert!(
        posts
            .calls
            .iter()
            .all(|call| call.result().unwrap()["status"] == 200)
    );
    assert_eq!(
        site.received()[8..]
            .iter()
            .map(|request| &*request.body)
            .collect::<String>(),
        "01234"
    );
}

async fn processes_lose_no_update_to_an_app_key(db: Db) {
    let project = Project::probe(&format!("{}[history]\nruns = 0", db.setting()));
    let mut chats = [(); 4].map(|()| project.spawn(&["chat"]));
    chats
        .iter_mut()
        .for_each(|chat| chat.send(&["increment app:n 0"; 250].join("\n")));
    let mut seen: Vec<u32> = chats
        .into_iter()
        .flat_map(|chat| {
            chat.finish()
                .succeeded()
                .stdout
                .lines()
                .map(|line| line.parse().unwrap())
                .collect::<Vec<_>>()
        })
        .collect();
    seen.sort_unstable();
    assert_eq!(
        (seen, project.get("app:n")),
        (Vec::from_iter(1..=1000), json!(1000))
    );
}

async fn runs_on_one_session_take_turns(db: Db) {
    let project = Project::probe(&db.setting());
    let processes =
        [(); 2].map(|()| project.spawn(&["run", "--session", "s", "increment session:n 200"]));
    let session = toolcell::Agent::from_file(project.path("agent.toml"))
        .await
        .unwrap()
        .session("s");
    let (first, second) = tokio::join!(
        session.run("increment session:n 200"),
        session.run("increment session:n 200")
    );
    assert!(first.unwrap().calls[0].ok && second.unwrap().calls[0].ok);
    processes
        .into_iter()
        .for_each(|process| drop(process.finish().succeeded()));
    assert_eq!(
        session
            .transcript()
            .await
            .unwrap()
            .runs
            .iter()
            .map(|run| run.text())
            .collect::<Vec<_>>(),
        ["1", "2", "3", "4"]
    );
}

/// Each call holds its thread until the other has begun.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn calls_run_in_parallel_on_the_runtimes_threads() {
    let both_begun = Arc::new(Barrier::new(2));
    let meet = FnTool::new("meet", "", move |_: Value, _: State| {
        let is_leader = both_begun.wait().is_leader();
        async move { Ok(is_leader) }
    });
    let session = obedient().tool(meet).build().await.unwrap().session("s");
    let met = results(&calls(&session, json!([["meet", {}], ["meet", {}]])).await);
    assert!(
        met == json!([true, false]) || met == json!([false, true]),
        "{met}"
    );
}

/// An agent remembers the journals that it has read.
async fn a_run_sees_what_others_have_done_to_its_session_since(db: Db) {
    let model = QueueModel::new();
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
    let say = async |session: &Session, text: &str| {
        model.push(Reply::text("."));
        let _ = session.run(text).await.unwrap();
        model
            .requests()
            .pop()
            .unwrap()
            .messages
            .iter()
            .map(|message| &*message.text)
            .collect::<String>()
    };
    assert_eq!(
        [
            say(&ours, "a").await,
            say(&ours, "b").await,
            say(&theirs, "c").await
        ],
        ["a", "a.b", "a.b.c"]
    );
    // The model has no reply, so the run is taken back.
    assert!(ours.run("lost").await.unwrap().error.is_some());
    theirs.stored().set("k", &1).await.unwrap();
    assert_eq!(
        [say(&theirs, "d").await, say(&ours, "e").await],
        ["a.b.c.d", "a.b.c.d.e"]
    );
    theirs.delete().await.unwrap();
    for text in ["1", "2", "3", "4", "5", "6"] {
        say(&theirs, text).await;
    }
    assert_eq!(say(&ours, "f").await, "1.2.3.4.5.6.f");
}
