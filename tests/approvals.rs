//! A person's approval holds for one call, its arguments and its build.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use toolcell::{ErrorKind, Hook, HookPoint, Input, Status, Verdict};

use crate::support::*;

on_both_stores!(
    an_approval_survives_a_restart_and_is_used_once,
    an_approval_does_not_carry_over_to_another_build,
    an_approval_does_not_carry_over_to_other_arguments,
    a_spent_approval_stays_spent_when_its_arguments_come_back
);

fn shop(db: &Db) -> Project {
    let project = Project::new(&format!(
        "{}[plugins.cart]\npath = 'cart.wasm'\nwrite = ['session:cart']\napprove = ['add_item']",
        db.setting()
    ));
    project.write("cart.wasm", std::fs::read(guest("cart")).unwrap());
    project
}

fn ask(project: &Project) -> String {
    let run = project
        .run(&["run", "--json", "--session", "s", "add apple"])
        .exited(3)
        .json();
    assert_eq!(run["pending"][0]["tool"], "add_item");
    assert_eq!(run["pending"][0]["args"], json!({"item": "apple"}));
    pending_id(&run)
}

async fn an_approval_survives_a_restart_and_is_used_once(db: Db) {
    let project = shop(&db);
    let first = ask(&project);
    // A waiting run holds no lock.
    project
        .run(&["state", "set", "--session", "s", r#"cart:={"pear":1}"#])
        .succeeded();
    assert_has(
        project.run(&["resume", "--session", "s"]).exited(3).stderr,
        &format!("--approve {first}"),
    );
    project
        .run(&["resume", "--session", "s", "--approve", "other"])
        .refused(2, &["no call `other` is waiting", &first]);
    let racers =
        [(); 2].map(|()| project.spawn(&["resume", "--session", "s", "--approve", &first]));
    let mut codes = racers.map(|racer| racer.finish().code.unwrap());
    codes.sort_unstable();
    assert_eq!(
        (codes, project.get("cart")),
        ([0, 2], json!({"apple": 1, "pear": 1}))
    );

    let second = ask(&project);
    project
        .run(&["resume", "--session", "s", "--approve", &first])
        .exited(2);
    assert_has(
        project
            .run(&["resume", "--session", "s", "--reject", &second])
            .succeeded()
            .stdout,
        "a person rejected the call",
    );
    ask(&project);
    project.say("hello");
    assert_eq!(
        project.json(&["session", "show", "s"])["runs"][2]["calls"][0]["error"]["kind"],
        "rejected"
    );
    assert_eq!(project.get("cart"), json!({"apple": 1, "pear": 1}));
}

async fn an_approval_does_not_carry_over_to_another_build(db: Db) {
    let project = shop(&db);
    let id = ask(&project);
    project.write("s.json", project.run(&["session", "export", "s"]).stdout);
    project.write("cart.wasm", std::fs::read(guest("recart")).unwrap());
    assert_eq!(
        project.json(&["resume", "--session", "s", "--approve", &id])["calls"][0]["result"],
        json!({"apple": 1})
    );

    let id = ask(&project);
    project.write("cart.wasm", std::fs::read(guest("cart")).unwrap());
    let cache = project.path("empty cache");
    let project = project.with_env("TOOLCELL_CACHE", cache.display());
    // The build that adds two at a time now comes from the database.
    project
        .run(&["resume", "--session", "s", "--approve", &id])
        .succeeded();
    assert_eq!(project.get("cart"), json!({"apple": 3}));

    project
        .run(&["session", "import", "s.json", "--as", "copy"])
        .succeeded();
    project
        .run(&["resume", "--session", "copy"])
        .refused(2, &["no open run"]);
}

async fn an_approval_does_not_carry_over_to_other_arguments(db: Db) {
    let length = Arc::new(AtomicU32::new(1));
    let wanted = length.clone();
    let hook = Hook::new(HookPoint::BeforeCall, move |_, state| {
        let length = wanted.load(SeqCst);
        async move {
            state.edit("hooked", |count: &mut u32| *count += 1).await?;
            Ok(Verdict::Replace(json!({"length": length})))
        }
    });
    let agent = obedient()
        .db(db.url())
        .plugin("probe", probe().approve("text"))
        .hook(hook.writes("hooked").only("text"));
    let session = agent.build().await.unwrap().session("s");
    let increment = json!(["increment", {"key": "app:n"}]);
    let waiting = calls(
        &session,
        json!([increment, ["text", {"length": 9}], increment]),
    )
    .await;
    assert_eq!(
        (results(&waiting), waiting.pending[0].args.as_str()),
        (json!([1]), r#"{"length":1}"#)
    );

    length.store(2, SeqCst);
    let approve = Input::approve(waiting.pending[0].id.clone());
    let again = session.run(approve.clone()).await.unwrap();
    assert_eq!(
        (
            again.status,
            again.pending[0].args.as_str(),
            session.get::<u32>("hooked").await.unwrap()
        ),
        (Status::Waiting, r#"{"length":2}"#, None)
    );

    // The client repeats its answer, which was about the first arguments.
    let before = session.export().await.unwrap();
    for repeated in [approve, Input::reject(waiting.pending[0].id.clone())] {
        let refusal = session.run(repeated).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::NotFound, "{refusal}");
    }
    assert_eq!(session.export().await.unwrap(), before);
    assert_eq!(session.get("app:n").await.unwrap(), Some(1));
    assert_ne!(again.pending[0].id, waiting.pending[0].id);

    let approve = Input::approve(again.pending[0].id.clone());
    assert_eq!(
        results(&session.run(approve).await.unwrap()),
        json!([1, "xx", 2])
    );
    assert_eq!(session.get("hooked").await.unwrap(), Some(1));
}

async fn a_spent_approval_stays_spent_when_its_arguments_come_back(db: Db) {
    let length = Arc::new(AtomicU32::new(1));
    let wanted = length.clone();
    let hook = Hook::new(HookPoint::BeforeCall, move |_, _| {
        let args = json!({"length": wanted.load(SeqCst)});
        std::future::ready(Ok(Verdict::Replace(args)))
    });
    let builder = obedient()
        .db(db.url())
        .plugin("probe", probe().approve("text"))
        .hook(hook);
    let session = builder.clone().build().await.unwrap().session("s");
    let mut run = calls(&session, json!([["text", {"length": 9}]])).await;
    let mut spent = Vec::new();
    for next_length in [2, 1] {
        length.store(next_length, SeqCst);
        let id = run.pending[0].id.clone();
        run = session.run(Input::approve(&id)).await.unwrap();
        assert_eq!(run.status, Status::Waiting);
        spent.push(id);
    }

    let restarted = builder.build().await.unwrap().session("s");
    for id in spent {
        let refusal = restarted.run(Input::approve(id)).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::NotFound, "{refusal}");
    }
    let transcript = restarted.transcript().await.unwrap();
    assert_eq!(transcript.runs[0].pending, run.pending);
    let approve = Input::approve(&run.pending[0].id);
    assert_eq!(
        results(&restarted.run(approve).await.unwrap()),
        json!(["x"])
    );
}

#[test]
fn a_front_end_that_cannot_ask_refuses() {
    let db = Db::sqlite();
    let project = shop(&db);
    assert_has(project.spawn(&["chat"]).ask("add apple"), "rejected");
    let call = [
        "-a",
        "agent.toml",
        "call",
        "cart",
        "add_item",
        r#"{"item": "a"}"#,
    ];
    project.run(&call).refused(1, &["needs approval"]);
    project
        .run(&[&call[..], &["--approve"]].concat())
        .succeeded();
}

#[test]
fn chat_asks_a_person_at_a_terminal() {
    let db = Db::sqlite();
    let project = shop(&db)
        .with_env("TERM", "xterm")
        .with_env("TOOLCELL", env!("CARGO_BIN_EXE_toolcell"));
    let mut terminal = Process::spawn(&mut project.program(
        "script",
        &["-qefc", r#""$TOOLCELL" chat --session s"#, "screen"],
    ));
    let shows = |text: &str, times| {
        wait_until(|| {
            std::fs::read(project.path("screen"))
                .is_ok_and(|screen| String::from_utf8_lossy(&screen).matches(text).count() >= times)
        })
    };
    // The editor turns this mode on each time that it starts to read a line.
    let reading = "\u{1b}[?2004h";
    // The second message is the first, fetched with the up arrow.
    for (prompts, line) in (1..).zip(["add apple", "n", "\u{1b}[A", "y"]) {
        shows(reading, prompts);
        terminal.send(line);
    }
    shows(reading, 5);
    shows("Allow it? [y/N]", 2);
    terminal.send("\u{4}");
    terminal.finish().succeeded();
    assert_eq!(project.get("cart"), json!({"apple": 1}));
}

#[tokio::test]
async fn a_plugin_that_has_gone_fails_only_its_own_calls() {
    let cart = toolcell::PluginSettings::path(guest("cart")).write("session:cart");
    let agent = obedient()
        .plugin("probe", probe().approve("text"))
        .plugin("cart", cart)
        .build()
        .await
        .unwrap();
    let waiting = calls(
        &agent.session("s"),
        json!([["text", {"length": 1}], ["view_cart", {}]]),
    )
    .await;
    agent.unload_plugin("cart").await.unwrap();
    let run = agent
        .session("s")
        .run(Input::approve(waiting.pending[0].id.clone()))
        .await
        .unwrap();
    assert_eq!(results(&run), json!(["x", {"failed": "unknown-tool"}]));
    assert_has(run.calls[1].result().unwrap_err(), "no plugin `cart`");
}
