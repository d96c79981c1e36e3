//! A script as a direct call, which is how other frameworks make it.

use toolcell::{CallRequest, FnTool, Json, Replay, State, Status};

use super::*;

on_both_stores!(a_direct_script_waits_twice_and_happens_once);

fn script(code: &str) -> CallRequest {
    let args = Json::new(&json!({"code": code})).unwrap();
    CallRequest::new("run_python", args).id("call_0")
}

async fn a_direct_script_waits_twice_and_happens_once(db: Db) {
    let site = Site::start();
    let web = requester(&site).approve("request");
    let builder = shop()
        .db(db.url())
        .plugin("web", web)
        .plugin("probe", probe());
    let session = session_of(builder.clone()).await;
    let other_host = session_of(builder).await;
    let [one, two] = ["one", "two"].map(|name| post("request", &site, name));
    let request = script(&format!(
        "increment('run:n')\n{one}\nadd_item('fig')\n{two}\nincrement('run:n')"
    ))
    .run("r");

    let first = session.call(request.clone()).await.unwrap();
    assert_eq!(first.pending[0].id, "call_0/2");
    let second = other_host.call(request.clone().approve()).await.unwrap();
    assert_eq!(second.pending[0].id, "call_0/4");
    let expected = "The script has run in part. Its next call waits for a person's approval.

These calls were kept:
  1. increment
  2. request
  3. add_item";
    assert_eq!(second.text(), expected);
    // A retry of that request must not approve a call that nobody has seen.
    let retried = session.call(request.clone().approve()).await.unwrap();
    assert_eq!(retried.pending, second.pending);
    assert_eq!(site.names(), ["one"]);

    // The conversation goes on meanwhile, and leaves the script waiting.
    assert_eq!(value_of(&session, "view_cart()").await, json!({"fig": 1}));
    let approval = request.clone().approve().answering("call_0/4");
    let done = session.call(approval).await.unwrap();
    assert_eq!(done.status, Status::Completed);
    assert_eq!(done.text(), r#"{"value":2,"printed":""}"#);

    let repeat = other_host.call(request).await.unwrap();
    assert!(repeat.repeated);
    assert_eq!(fates(&repeat.call.unwrap()), fates(&done.call.unwrap()));
    assert_eq!(site.names(), ["one", "two"]);

    let export = session.export().await.unwrap();
    let copy = session.agent().import(export, Some("copy")).await.unwrap();
    assert_eq!(cart_of(&copy).await, json!({"fig": 1}));
    let replayed = Replay::of(&copy).await.unwrap().run().await;
    assert_eq!(replayed.len(), 8);
    for call in replayed {
        assert_eq!((call.skipped, call.differences), (None, vec![]));
    }
}

#[tokio::test]
async fn a_runs_secret_goes_with_a_scripts_request_and_is_not_stored() {
    let db = Db::sqlite();
    let server = Server::new(|request| Answer::new(200, request.headers["authorization"].clone()));
    let web = PluginSettings::path(guest("world/rust"))
        .tools(["request"])
        .http(&server.url)
        .secret(&server.url, "authorization", "Bearer {secret:shop}");
    let session = session_of(shop().db(db.url()).plugin("web", web)).await;
    let code = format!("request('{}', method='POST')['body']", server.url);
    let done = session
        .secret("shop", "hunter2-hunter2")
        .call(script(&code))
        .await
        .unwrap();

    assert_eq!(done.status, Status::Completed, "{}", done.text());
    assert_eq!(
        server.received()[0].headers["authorization"],
        "Bearer hunter2-hunter2"
    );
    assert!(!done.text().contains("hunter2"));
    assert!(!db.holds("hunter2"));
}

#[tokio::test]
async fn a_script_whose_call_runs_another_script_gives_it_the_only_cell() {
    let builder = shop().engine(&Engine::new(1).unwrap());
    let inner = session_of(builder.clone()).await;
    let delegate = FnTool::new("delegate", "", move |_: Arguments, _: State| {
        let inner = inner.clone();
        async move { Ok(value_of(&inner, "add_item('fig')").await) }
    });
    let outer = session_of(builder.tool(delegate)).await;

    let code = "import random\nadd_item(str(random.random()))\n[delegate(), len(add_item('tea'))]";
    let script = run(&outer, code).await.calls.remove(0);
    assert_eq!(script.result().unwrap()["value"], json!([{"fig": 1}, 2]));
    let kept = ["add_item kept", "delegate kept", "add_item kept"];
    assert_eq!(fates(&script), kept);
}

#[tokio::test]
async fn a_rejection_that_is_sent_again_after_a_fault_does_not_end_the_script() {
    let db = Db::sqlite();
    let builder = shop()
        .db(db.url())
        .plugin("cart", cart().approve("clear_cart"));
    let session = session_of(builder).await;
    let request = script("try: clear_cart()\nexcept ToolError: add_item('f' + 'ig')");
    let waiting = session.call(request.clone()).await.unwrap();
    let rejection = request.reject("no").answering(&waiting.pending[0].id);

    // The rejection is stored, but not what the script does next.
    execute(
        &db,
        "CREATE TRIGGER fault BEFORE INSERT ON toolcell_journal WHEN instr(new.record, '\"fig\"')
         BEGIN SELECT RAISE(ABORT, 'a fault'); END",
    );
    assert_has(
        session.call(rejection.clone()).await.unwrap_err(),
        "a fault",
    );
    execute(&db, "DROP TRIGGER fault");

    let outcome = session.call(rejection).await.unwrap();
    assert_eq!(outcome.status, Status::Completed, "{}", outcome.text());
    assert_eq!(cart_of(&session).await, json!({"fig": 1}));
}
