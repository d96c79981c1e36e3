//! Scopes, grants, reducers and the transaction, as tools see them.

use toolcell::{
    Agent, CallError, ContextRule, ErrorKind, FnTool, Grants, Json, KeyRule, Reducer, State,
};

use crate::support::*;

on_both_stores!(
    each_scope_lives_as_long_as_it_should,
    values_and_keys_come_back_unchanged,
    a_failed_call_keeps_no_write
);

async fn each_scope_lives_as_long_as_it_should(db: Db) {
    let agent = obedient()
        .db(db.url())
        .plugin("probe", probe())
        .build()
        .await
        .unwrap();
    let scopes = ["call", "run", "session", "user", "app"];
    let (set, get) = (
        scopes.map(|scope| json!({"set": format!("{scope}:k"), "value": 1})),
        scopes.map(|scope| json!({"get": format!("{scope}:k")})),
    );
    let visible = |outcomes: &Value| {
        scopes
            .iter()
            .zip(outcomes.as_array().unwrap())
            .filter(|(_, got)| got["value"] == 1)
            .map(|(scope, _)| *scope)
            .collect::<Vec<_>>()
            .join(" ")
    };

    let first = calls(
        &agent.session("a").user("ada"),
        json!([["ops", {"ops": set}], ["ops", {"ops": get}]]),
    )
    .await;
    assert_eq!(visible(&results(&first)[1]), "run session user app");
    assert_eq!(
        visible(&ops(&agent.session("a").user("ada"), json!(get)).await),
        "session user app"
    );
    assert_eq!(
        visible(&ops(&agent.session("b").user("ada"), json!(get)).await),
        "user app"
    );
    assert_eq!(
        visible(&ops(&agent.session("c").user("bob"), json!(get)).await),
        "app"
    );
    assert_eq!(
        ops(&agent.session("d"), json!(get)).await[3]["refused"],
        "denied"
    );

    let other = Agent::builder("other").db(db.url()).build().await.unwrap();
    assert_eq!(other.stored().get::<Value>("app:k").await.unwrap(), None);
    assert_eq!(other.sessions(None).await.unwrap(), []);
}

async fn values_and_keys_come_back_unchanged(db: Db) {
    let project = Project::probe(&db.setting());
    let value = r#"[18446744073709551617,0.1,3.141592653589793238462643,"\u0000 é 🍮 '; --",null]"#;
    project
        .run(&[
            "run",
            "--session",
            "s",
            &format!(r#"ops [{{"set": "session:a%_'b", "value": {value}}}]"#),
        ])
        .succeeded();
    assert_eq!(
        project
            .run(&["run", "--session", "s", r#"ops [{"get": "session:a%_'b"}]"#])
            .stdout,
        format!("[{{\"value\":{value}}}]\n")
    );

    project.write(
        "export.json",
        project.run(&["session", "export", "s"]).succeeded().stdout,
    );
    project
        .run(&["session", "import", "export.json", "--as", "copy"])
        .succeeded();
    assert_eq!(
        project
            .run(&["state", "get", "--session", "copy", "a%_'b"])
            .stdout
            .trim(),
        value
    );

    for key in ["aB", "a-b", "ab", "a\u{10ffff}z", "A", "b"] {
        project
            .run(&["state", "set", "--session", "s", &format!("{key}=x")])
            .succeeded();
    }
    assert_eq!(
        project.say(r#"ops [{"get": "session:a*"}, {"get": "session:a%*"}]"#)["calls"][0]["result"],
        json!([{"value": ["a%_'b", "a-b", "aB", "ab", "a\u{10ffff}z"]}, {"value": ["a%_'b"]}])
    );
}

async fn a_failed_call_keeps_no_write(db: Db) {
    let session = obedient()
        .db(db.url())
        .plugin("probe", probe())
        .build()
        .await
        .unwrap()
        .session("s")
        .user("ada");
    let failing = json!([{"set": "session:a", "value": 1}, {"set": "user:a", "value": 1}, {"set": "run:a", "value": 1}, {"fail": "no"}]);
    let later = json!([{"get": "run:a"}, {"set": "session:b", "value": 2}]);
    let run = calls(&session, json!([["ops", {"ops": failing}], ["ops", {"ops": later}], ["ops", {"ops": [{"set": "session:c", "value": 3}]}]])).await;
    assert_eq!(
        results(&run),
        json!([{"failed": "tool"}, [{"unset": true}, null], [null]])
    );
    assert_eq!(
        json!(session.stored().list("*").await.unwrap()),
        json!({"b": 2, "c": 3})
    );
    assert_eq!(session.get::<Value>("user:a").await.unwrap(), None);
}

#[tokio::test]
async fn initial_values_are_not_shared_and_reducers_and_schemas_apply() {
    let agent = obedient()
        .plugin("probe", probe())
        .state(
            "list",
            KeyRule::new()
                .initial(json!([]))
                .reducer(Reducer::Append)
                .schema(json!({"maxItems": 2})),
        )
        .state("app:n/*", KeyRule::new().reducer(Reducer::Add))
        .state(
            "prefs",
            KeyRule::new()
                .initial(json!({"a": 1}))
                .reducer(Reducer::Merge),
        );
    let agent = agent.build().await.unwrap();
    let (a, b) = (agent.session("a"), agent.session("b"));
    let write = json!([{"set": "session:list", "value": [1]}, {"set": "app:n/x", "value": 2}, {"set": "session:prefs", "value": {"b": 2}}]);
    let read = json!([{"get": "session:list"}, {"get": "app:n/x"}, {"get": "session:prefs"}]);
    ops(&a, write.clone()).await;
    assert_eq!(
        ops(&b, read.clone()).await,
        json!([{"value": []}, {"value": 2}, {"value": {"a": 1}}])
    );
    ops(&a, write.clone()).await;
    assert_eq!(
        ops(&a, read).await,
        json!([{"value": [1, 1]}, {"value": 4}, {"value": {"a": 1, "b": 2}}])
    );
    assert_eq!(ops(&a, write).await[0]["refused"], "invalid");

    a.stored().set("list", &[9]).await.unwrap();
    assert_has(
        a.stored().set("list", &[1, 2, 3]).await.unwrap_err(),
        "schema of `session:list`",
    );
    assert_eq!(a.get("list").await.unwrap(), Some(json!([9])));
    a.stored().delete("list").await.unwrap();
    assert_eq!(a.get("list").await.unwrap(), Some(json!([])));
}

#[tokio::test]
async fn a_runs_state_lies_over_the_stored_value_until_it_is_written() {
    let session = obedient()
        .plugin("probe", probe())
        .build()
        .await
        .unwrap()
        .session("s");
    session.stored().set("a", &1).await.unwrap();
    let overlaid = session
        .clone()
        .state("a", &2)
        .state("b", &3)
        .state("run:c", &4);
    let read =
        json!(["ops", {"ops": [{"get": "session:a"}, {"get": "session:b"}, {"get": "run:c"}]}]);
    let run = calls(
        &overlaid,
        json!([read, ["ops", {"ops": [{"delete": "session:b"}]}], read]),
    )
    .await;
    assert_eq!(
        results(&run)[0],
        json!([{"value": 2}, {"value": 3}, {"value": 4}])
    );
    assert_eq!(
        results(&run)[2],
        json!([{"value": 2}, {"unset": true}, {"value": 4}])
    );
    assert_eq!(
        json!(session.stored().list("*").await.unwrap()),
        json!({"a": 1})
    );
    assert_eq!(
        results(&calls(&overlaid, json!([["increment", {"key": "session:a"}]])).await),
        json!([3])
    );
    assert_eq!(session.get("a").await.unwrap(), Some(3));
    assert_has(
        session.state("app:x", &1).run("[]").await.unwrap_err(),
        "only `run` and `session` keys",
    );
}

#[tokio::test]
async fn context_config_and_runtime_are_read_only() {
    let agent = obedient()
        .context("tenant", ContextRule::optional())
        .plugin("probe", probe().config("currency", json!("EUR")));
    let session = agent
        .build()
        .await
        .unwrap()
        .session("s")
        .user("ada")
        .context(&json!({"tenant": "t1"}));
    let keys = [
        "context:tenant",
        "config:currency",
        "runtime:session_id",
        "runtime:user_id",
        "runtime:run_id",
        "runtime:call_id",
    ];
    let run = calls(&session, json!([["ops", {"ops": keys.map(|key| json!({"set": key, "value": 0}))}], ["ops", {"ops": keys.map(|key| json!({"get": key}))}]])).await;
    assert!(
        results(&run)[0]
            .as_array()
            .unwrap()
            .iter()
            .all(|outcome| outcome["refused"] == "denied")
    );
    assert_eq!(
        results(&run)[1],
        json!(
            ["t1", "EUR", "s", "ada", &run.run, &run.calls[1].id]
                .map(|value| json!({"value": value}))
        )
    );
}

#[tokio::test]
async fn a_tenant_reaches_only_its_own_keys() {
    let plugin = toolcell::PluginSettings::path(guest("probe"))
        .tools(["ops"])
        .read("context:t")
        .read("runtime:run_id");
    let plugin = ["run:x", "session:x", "user:x", "app:{context:t}/*"]
        .into_iter()
        .fold(plugin, |plugin, grant| plugin.write(grant));
    let agent = obedient()
        .context("t", ContextRule::required())
        .plugin("probe", plugin)
        .build()
        .await
        .unwrap();
    let tenant = |name: &str| agent.new_session().context(&json!({"t": name}));
    ops(&tenant("ab"), json!([{"set": "app:ab/k", "value": 1}])).await;
    let seen = ops(
        &tenant("a"),
        json!([{"set": "app:a/k", "value": 2}, {"get": "app:*"}, {"get": "app:ab/k"}]),
    )
    .await;
    assert_eq!(
        (&seen[1]["value"], &seen[2]["refused"]),
        (&json!(["a/k"]), &json!("denied"))
    );
    for name in ["*", "ab/", ""] {
        assert_eq!(
            tenant(name).run("[]").await.unwrap_err().kind(),
            ErrorKind::Invalid
        );
    }
}

#[tokio::test]
async fn a_session_belongs_to_the_user_who_began_it() {
    let agent = obedient().build().await.unwrap();
    let _ = calls(&agent.session("s").user("ada"), json!([])).await;
    for other in [agent.session("s").user("bob"), agent.session("s")] {
        assert_eq!(other.run("[]").await.unwrap_err().kind(), ErrorKind::Denied);
    }
    assert_eq!(
        agent
            .session("s")
            .user("bob")
            .get::<Json>("k")
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Denied
    );
    assert_eq!(
        agent
            .session("s")
            .user("bob")
            .delete()
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Denied
    );
    assert_eq!(agent.session("s").transcript().await.unwrap().runs.len(), 1);
}

#[tokio::test]
async fn native_tools_are_held_to_grants_and_the_transaction() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Args {
        key: String,
        then: String,
    }
    let (leak, mut leaked) = tokio::sync::mpsc::unbounded_channel();
    let tool = FnTool::new("put", "", move |args: Args, state: State| {
        leak.send(state.clone()).unwrap();
        async move {
            state.set(&args.key, &1).await?;
            assert_ne!(args.then, "panic");
            if args.then == "fail" {
                Err(CallError::tool("no"))
            } else {
                Ok(())
            }
        }
    });
    let session = obedient()
        .tool_with_grants(tool.writes("*"), Grants::new().write("a/*"))
        .build()
        .await
        .unwrap()
        .session("s");
    let put = |key, then| json!(["put", {"key": key, "then": then}]);
    let run = calls(
        &session,
        json!([
            put("a/1", ""),
            put("a/2", "fail"),
            put("a/3", "panic"),
            put("b", ""),
            ["put", {}]
        ]),
    )
    .await;
    assert_eq!(
        results(&run),
        json!([null, {"failed": "tool"}, {"failed": "trap"}, {"failed": "tool"}, {"failed": "invalid-args"}])
    );
    assert_has(
        leaked
            .recv()
            .await
            .unwrap()
            .set("a/4", &1)
            .await
            .unwrap_err(),
        "the call has ended",
    );
    assert_eq!(
        json!(session.stored().list("*").await.unwrap()),
        json!({"a/1": 1})
    );
    // The handles that are still held must not keep the session's turn.
    assert_eq!(
        calls(&session, json!([])).await.status,
        toolcell::Status::Completed
    );
}

#[test]
fn a_bare_key_with_no_session_suggests_the_scope_that_was_named() {
    let project = Project::new("");
    for (command, suggestion) in [
        (&["get", "--user=bo", "bookings"][..], "`user:bookings`"),
        (&["export", "--user=bo", "trips/*"], "`user:trips/*`"),
        (&["set", "bookings=1"], "`app:bookings`"),
    ] {
        project
            .run(&[&["state"], command].concat())
            .refused(2, &["`--session ID`", suggestion]);
    }
}
