//! Many keys at once.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use toolcell::{
    CallError, ContextRule, ErrorKind, FnTool, Json, PluginSettings, State, StoredState,
};

use crate::support::*;

on_both_stores!(
    a_call_stores_and_replaces_hundreds_of_keys,
    an_export_imports_again_unchanged,
    imported_session_keys_are_journalled,
    an_import_waits_for_a_call_that_holds_one_of_its_keys,
    an_export_never_shows_part_of_an_import,
    twenty_thousand_keys_are_imported_and_exported
);

/// An object in which `count` numbered keys under `prefix` all hold `value`.
fn numbered(prefix: &str, count: usize, value: usize) -> String {
    let mut object = BTreeMap::new();
    for index in 0..count {
        object.insert(format!("{prefix}{index}"), value);
    }
    serde_json::to_string(&object).unwrap()
}

async fn a_call_stores_and_replaces_hundreds_of_keys(db: Db) {
    let builder = obedient().db(db.url()).plugin("probe", probe());
    let session = builder.build().await.unwrap().session("s");
    for round in 0..2 {
        let mut steps = Vec::new();
        for index in 0..250 {
            steps.push(json!({"set": format!("app:k{index}"), "value": [round, index]}));
        }
        steps.push(json!({"delete": "app:k249"}));
        ops(&session, json!(steps)).await;

        let stored = session.stored().list("app:*").await.unwrap();
        assert_eq!(stored.len(), 249);
        for index in 0..249 {
            assert_eq!(stored[&format!("k{index}")], json!([round, index]));
        }
    }
}

async fn an_export_imports_again_unchanged(db: Db) {
    let rules = "[state.app.unset]\ninitial = 1\n[state.app.log]\nreducer = 'append'";
    let project = Project::new(&format!("{}{rules}", db.setting()));
    let export = |args: &[&str]| {
        let output = project.run(&[&["state", "export"], args].concat());
        output.succeeded().stdout
    };
    let digits = r#"[18446744073709551617,0.10,"\u0000 é"]"#;
    let deep = "[".repeat(100) + &"]".repeat(100);
    let app = format!(r#""app:deep":{deep},"app:digits":{digits},"app:log":[1],"app:null":null"#);
    let file = format!("\u{feff}{{\r\n{app},\r\n\"user:name\": \"Ada\", \"cart\": {{}}\r\n}}\r\n");
    project.write("in.json", file);

    let import = ["state", "import", "--session=s", "--user=ada", "in.json"];
    assert_eq!(project.run(&import).succeeded().stdout, "imported 6 keys\n");
    let exported = export(&["app:*"]);
    assert_eq!(exported, format!("{{{app}}}\n"));
    assert_eq!(export(&["--session=s", "*"]), "{\"session:cart\":{}}\n");
    assert_eq!(
        export(&["--user=ada", "user:*"]),
        "{\"user:name\":\"Ada\"}\n"
    );
    assert_eq!(export(&["--user=bob", "user:*"]), "{}\n");
    assert_eq!(export(&["app:log"]), "{\"app:log\":[1]}\n");

    let mut again = project.spawn(&["state", "import", "-", "--json"]);
    again.send(&exported);
    assert_eq!(again.finish().succeeded().json(), json!({"imported": 4}));
    assert_eq!(export(&["app:*"]), exported);
}

#[test]
fn a_refused_import_names_its_fault_and_stores_nothing() {
    let project = Project::new("[state.app.'n/*']\nschema = { type = 'integer' }");
    let import = |contents: &[u8]| {
        project.write("in.json", contents);
        project.run(&["state", "import", "--session=s", "in.json"])
    };
    let large = format!(r#""app:large": "{}""#, "x".repeat(1 << 20));
    for (members, fault) in [
        (r#""app:n/1": "one""#, "the schema of `app:n/1`"),
        (
            r#""cart": 1, "session:cart": 1"#,
            "`session:cart` is given twice",
        ),
        (r#""app:good": 2"#, "`app:good` is given twice"),
        (
            r#""user:name": 1"#,
            "`user:name`: a `user` key needs a user",
        ),
        (r#""run:k": 1"#, "`run:k`: the `run` scope is not stored"),
        (r#""ap:k": 1"#, "`ap:k` does not start with a scope"),
        (r#""app:": 1"#, "`app:`: a key must be"),
        (
            r#""app:k": "\ud800""#,
            "`app:k`: a JSON string holds a lone surrogate",
        ),
        (r#""app:k": [1,]"#, "not JSON: `app:k`: "),
        (r#""app:k": 1} {"#, "trailing characters at line 1"),
        (large.as_str(), "`app:large` is over the limit of 1 MiB"),
    ] {
        let object = format!(r#"{{"app:good": 1, "good": 1, {members}}}"#);
        import(object.as_bytes()).refused(2, &[fault]);
    }
    import(b"").refused(2, &["not a JSON object"]);
    import(b"[1]").refused(2, &["not a JSON object"]);
    import(b"{\n\"caf\xe9\": 1}").refused(2, &["line 2 is not UTF-8"]);

    assert_eq!(import(b"{}").succeeded().stdout, "imported 0 keys\n");
    assert_eq!(project.json(&["state", "export", "app:*"]), json!({}));
    assert_eq!(project.json(&["session", "list"]), json!([]));
}

#[tokio::test]
async fn an_import_past_its_limits_is_refused() {
    let too_many_bytes = StoredState::MAX_IMPORT_BYTES + 1;
    let project = Project::new("");
    let file = File::create(project.path("in.json")).unwrap();
    file.set_len(too_many_bytes as u64).unwrap();
    project
        .run(&["state", "import", "in.json"])
        .refused(2, &["in.json", "over the limit of 256.0 MiB"]);

    // The object has no end, which shows that reading stops at the limit.
    let too_many_keys = format!("{{{}", r#""a":1,"#.repeat(1_000_001));
    let state = obedient().build().await.unwrap().stored();
    for object in [vec![0; too_many_bytes], too_many_keys.into_bytes()] {
        let error = state.import(object).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_has(error, "over the limit of 1,000,000 keys or 256 MiB");
    }
}

#[tokio::test]
async fn an_export_past_its_limit_is_refused_before_any_value_is_read() {
    let db = Db::sqlite();
    let state = obedient().db(db.url()).build().await.unwrap().stored();
    state.set("app:small", &1).await.unwrap();
    // These values are not JSON, so reading one would be another error.
    execute(
        &db,
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 257)
         INSERT INTO toolcell_state SELECT 'test', 'app', '', 'large/' || n, zeroblob(1048576) FROM numbers",
    );
    let refusal = state.export("app:*").await.unwrap_err();
    assert_has(refusal, "over the limit of 1,000,000 keys or 256 MiB");
    assert_eq!(state.export("app:s*").await.unwrap(), r#"{"app:small":1}"#);
}

async fn imported_session_keys_are_journalled(db: Db) {
    let agent = obedient().db(db.url()).build().await.unwrap();
    let session = agent.session("s");
    let before = numbered("session:k", 250, 1);
    session.stored().import(before.as_str()).await.unwrap();
    let run = session.run("[]").await.unwrap();
    let after = numbered("session:k", 250, 2);
    session.stored().import(after.as_str()).await.unwrap();

    // A fork's keys are worked out from the journal alone.
    let fork = session.fork(&run.run, "fork").await.unwrap();
    assert_eq!(fork.stored().export("*").await.unwrap(), before);
    assert_eq!(session.stored().export("*").await.unwrap(), after);
}

async fn an_import_waits_for_a_call_that_holds_one_of_its_keys(db: Db) {
    let has_begun = Arc::new(Notify::new());
    let may_end = Arc::new(Notify::new());
    let signals = (has_begun.clone(), may_end.clone());
    let hold = FnTool::new("hold", "", move |_: BTreeMap<String, u8>, state: State| {
        let (has_begun, may_end) = signals.clone();
        async move {
            state.set("app:orders/7", &1).await?;
            has_begun.notify_one();
            may_end.notified().await;
            Ok::<(), CallError>(())
        }
    });
    let builder = obedient().db(db.url()).tool(hold.writes("app:orders/7"));
    let agent = builder.build().await.unwrap();
    let session = agent.session("s");
    let call = tokio::spawn(async move { calls(&session, json!([["hold", {}]])).await });
    has_begun.notified().await;

    let state = agent.stored();
    assert_eq!(state.export("app:*").await.unwrap(), "{}");
    let orders = numbered("app:orders/", 200, 2);
    let mut import = Box::pin(state.import(orders.clone()));
    let early = tokio::time::timeout(Duration::from_millis(300), &mut import).await;
    assert!(early.is_err());

    may_end.notify_one();
    assert_eq!(import.await.unwrap(), 200);
    assert!(call.await.unwrap().calls[0].ok);
    assert_eq!(state.export("app:*").await.unwrap(), orders);
}

async fn an_export_never_shows_part_of_an_import(db: Db) {
    let writer = obedient().db(db.url()).build().await.unwrap().stored();
    let reader = obedient().db(db.url()).build().await.unwrap().stored();
    writer.import(numbered("app:k", 250, 0)).await.unwrap();
    let imports = tokio::spawn(async move {
        for round in 1..10 {
            writer.import(numbered("app:k", 250, round)).await.unwrap();
        }
    });
    while !imports.is_finished() {
        let export = reader.export("app:*").await.unwrap();
        let values: BTreeMap<String, usize> = serde_json::from_str(&export).unwrap();
        let rounds: BTreeSet<_> = values.values().collect();
        assert_eq!(rounds.len(), 1, "{rounds:?}");
    }
    imports.await.unwrap();
}

async fn twenty_thousand_keys_are_imported_and_exported(db: Db) {
    let state = obedient().db(db.url()).build().await.unwrap().stored();
    let flights = numbered("app:flights/", 20_001, 1);
    assert_eq!(state.import(flights.as_str()).await.unwrap(), 20_001);
    assert_eq!(state.export("app:flights/*").await.unwrap(), flights);
}

#[tokio::test]
async fn a_run_that_is_given_too_much_is_refused() {
    let builder = obedient().context("c", ContextRule::optional());
    let agent = builder.build().await.unwrap();
    let refusal = "over the limit of 100,000 keys or 16 MiB";

    let mut many = agent.session("many");
    for index in 0..100_000 {
        many = many.state(&format!("run:{index}"), &1);
    }
    // An empty message is refused only after the context and state have been accepted.
    assert_has(many.run("").await.unwrap_err(), "the message is empty");
    let many = many.context(&json!({"c": 1}));
    assert_has(many.run("[]").await.unwrap_err(), refusal);

    // With its name and its quotes, each key holds 1 MiB. One that is given again counts once.
    let value = Json::new(&"x".repeat((1 << 20) - 3)).unwrap();
    let mut large = agent.session("large");
    for name in "abcdefghijklmnopa".chars() {
        large = large.state(&name.to_string(), &value);
    }
    assert_has(large.run("").await.unwrap_err(), "the message is empty");
    assert_has(large.state("q", &1).run("[]").await.unwrap_err(), refusal);
    assert_eq!(agent.sessions(None).await.unwrap(), []);
}

#[tokio::test]
async fn tenants_and_listings_work_among_many_given_keys() {
    let plugin = PluginSettings::path(guest("probe"))
        .read("context:*")
        .read("runtime:*")
        .write("run:*")
        .write("session:*")
        .write("user:*")
        .write("app:{context:tenant}/*");
    let builder = obedient().context("tenant", ContextRule::required());
    let agent = builder.plugin("probe", plugin).build().await.unwrap();
    let mut session = agent.session("s").context(&json!({"tenant": "acme"}));
    for index in 0..40_000 {
        session = session.state(&format!("run:{index}/k"), &index);
    }
    // A key that is both stored and given counts once against the limit on a listing.
    let stored = numbered("k", 5001, 1);
    session.stored().import(stored).await.unwrap();
    for index in 0..5001 {
        session = session.state(&format!("k{index}"), &2);
    }

    let steps = json!([
        {"get": "run:39999/*"},
        {"get": "run:*"},
        {"get": "session:k*"},
        {"get": "app:acme/k"},
        {"get": "app:other/k"},
    ]);
    let outcomes = ops(&session, steps).await;
    assert_eq!(outcomes[0]["value"], json!(["39999/k"]));
    assert_eq!(outcomes[1]["refused"], "limit");
    assert_eq!(outcomes[2]["value"].as_array().unwrap().len(), 5001);
    assert_eq!(outcomes[3]["unset"], true);
    assert_eq!(outcomes[4]["refused"], "denied");
}
