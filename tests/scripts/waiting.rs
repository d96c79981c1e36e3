//! A script that waits for approval, and runs again from its start afterwards.

use toolcell::{CallErrorKind, CodeSettings, Input, Status};

use super::*;

on_both_stores!(another_process_approves_each_call_of_a_loop);

async fn another_process_approves_each_call_of_a_loop(db: Db) {
    let site = Site::start();
    let web = format!(
        "[code]\n[plugins.web]\npath = '@world/rust@'\ntools = ['request']\napprove = ['request']\nhttp = ['{}']",
        site.url()
    );
    let project = shop_project(&(db.setting() + &web), "");
    // The names of the requests are the same only if each run has the seed and the clock of the first.
    let code = format!(
        "
import random, time, uuid
names = []
for item in ['apple', 'pear']:
    add_item(item)
    names.append('-'.join(map(str, [random.random(), uuid.uuid4(), time.time_ns(), time.monotonic_ns()])))
    print('ordering', item)
    request(url='{}/' + names[-1], method='POST')
add_item('fig')
names",
        site.url()
    );

    let mut run = project.say(&code);
    let mut carts = Vec::new();
    let mut shown = Vec::new();
    while run["status"] == "waiting" {
        let pending = &run["pending"][0];
        assert_eq!(pending["tool"], "request");
        assert_eq!(site.names().len(), carts.len());
        assert_eq!(
            run["script_calls"].as_array().unwrap().len(),
            2 * carts.len() + 1
        );
        carts.push(project.get("cart"));
        let (_, name) = pending["args"]["url"]
            .as_str()
            .unwrap()
            .rsplit_once('/')
            .unwrap();
        shown.push(name.to_owned());
        let id = pending["id"].as_str().unwrap();
        run = project.json(&["resume", "--session", "s", "--approve", id]);
    }

    assert_eq!(carts, [json!({"apple": 1}), json!({"apple": 1, "pear": 1})]);
    assert_eq!(
        project.get("cart"),
        json!({"apple": 1, "pear": 1, "fig": 1})
    );
    assert_eq!(site.names(), shown);
    assert_eq!(run.get("script_calls"), None);
    let script = &run["calls"][0];
    let printed = "ordering apple\nordering pear\n";
    assert_eq!(
        script["result"],
        json!({"value": shown, "printed": printed})
    );
    assert_eq!(script["calls"].as_array().unwrap().len(), 5);

    let replayed = project.run(&["replay", "--session", "s"]).succeeded();
    assert_has(replayed.stdout, "6 the same, 0 different");
    assert_eq!(site.names(), shown);
}

fn careful_shop() -> AgentBuilder {
    shop().plugin("cart", cart().approve("clear_cart"))
}

async fn approve(session: &Session, waiting: &Run) -> Run {
    let approval = Input::approve(&waiting.pending[0].id);
    session.run(approval).await.unwrap()
}

#[tokio::test]
async fn a_rejection_raises_and_an_old_approval_does_not_answer_the_next_question() {
    let session = session_of(careful_shop()).await;
    let code = "
add_item('apple')
try:
    clear_cart()
except ToolError as error:
    add_item(error.kind)
before = view_cart()
clear_cart()
before";
    let first = run(&session, code).await;
    let rejection = Input::reject(&first.pending[0].id);
    let second = session.run(rejection).await.unwrap();
    assert_eq!(second.status, Status::Waiting);
    assert_ne!(second.pending[0].id, first.pending[0].id);
    let stale = Input::approve(&first.pending[0].id);
    assert_has(session.run(stale).await.unwrap_err(), "is waiting");

    let done = approve(&session, &second).await;
    let before = &done.calls[0].result().unwrap()["value"];
    assert_eq!(*before, json!({"apple": 1, "rejected": 1}));
    assert_eq!(cart_of(&session).await, json!({}));
}

#[tokio::test]
async fn a_waiting_script_holds_no_cell_or_lock_and_its_later_calls_run_afresh() {
    let engine = Engine::new(1).unwrap();
    let session = session_of(careful_shop().engine(&engine).plugin("probe", probe())).await;
    let code = "
import time
started = time.time()
first = increment('app:n')
clear_cart()
[first, increment('app:n'), time.time() > started]";
    let waiting = run(&session, code).await;
    let other = session.agent().new_session();
    assert_eq!(value_of(&other, "increment('app:n')").await, 2);

    let done = approve(&session, &waiting).await;
    assert_eq!(
        done.calls[0].result().unwrap()["value"],
        json!([1, 3, true])
    );
}

#[tokio::test]
async fn a_script_that_asks_for_something_else_after_its_approval_fails_and_says_so() {
    let db = Db::sqlite();
    let session = session_of(careful_shop().db(db.url())).await;
    let code = "add_item('pear' if 'text' in globals() else 'apple')\nclear_cart()";
    let waiting = run(&session, code).await;

    let changed = session_of(careful_shop().db(db.url()).plugin("probe", probe())).await;
    let failed = approve(&changed, &waiting).await;
    let expected = r#"did not repeat what was recorded. Its call 1 was `add_item` with {"item":"apple"}, and this time it asked for `add_item` with {"item":"pear"}"#;
    assert_has(failed.text(), expected);
    assert_has(failed.text(), "These calls were kept:\n  1. add_item");
    assert_eq!(cart_of(&session).await, json!({"apple": 1}));
}

#[tokio::test]
async fn a_script_with_more_clock_readings_than_are_recorded_passes_no_commit_point() {
    let session = session_of(careful_shop()).await;
    let code = "import time\nadd_item('apple')\nfor _ in range(100_001): time.time()\nclear_cart()";
    let failed = run(&session, code).await;
    assert_has(
        failed.text(),
        "error (limit): the script cannot call `clear_cart`",
    );
    assert_eq!(cart_of(&session).await, json!({}));
}

#[tokio::test]
async fn a_new_message_closes_a_waiting_script_and_the_model_learns_what_it_kept() {
    let session = session_of(careful_shop()).await;
    let waiting = run(&session, "add_item('apple')\nclear_cart()").await;
    assert_eq!(waiting.status, Status::Waiting);
    assert_eq!(value_of(&session, "view_cart()").await, json!({"apple": 1}));

    let script = &session.transcript().await.unwrap().runs[0].calls[0];
    assert_eq!(fates(script), ["add_item kept", "clear_cart rejected"]);
    let error = script.result().unwrap_err();
    assert_eq!(error.kind, CallErrorKind::Rejected);
    assert_has(error.message, "These calls were kept:\n  1. add_item");
}

#[tokio::test]
async fn approving_a_script_does_not_approve_its_calls() {
    let session = session_of(careful_shop().code(CodeSettings::new().approve())).await;
    let first = run(&session, "add_item('apple')\nclear_cart()").await;
    assert_eq!(first.pending[0].tool, "run_python");
    assert_eq!(cart_of(&session).await, json!({}));

    let second = approve(&session, &first).await;
    assert_eq!(second.pending[0].tool, "clear_cart");
    let done = approve(&session, &second).await;
    assert_eq!(fates(&done.calls[0]), ["add_item kept", "clear_cart kept"]);
}

#[tokio::test]
async fn a_person_can_give_an_inner_call_other_arguments_or_a_reason() {
    let session = session_of(shop().plugin("cart", cart().approve("add_item"))).await;
    let code = "
cart = add_item('cake', 9)
try: add_item('gin')
except ToolError as error: print(error, end='')
cart";
    let first = run(&session, code).await;
    let fewer = r#"{"item":"cake","quantity":1}"#.parse().unwrap();
    let approval = Input::approve_with(&first.pending[0].id, fewer);
    let second = session.run(approval).await.unwrap();
    assert_eq!(second.pending[0].args, json!({"item": "gin"}));

    let rejection = Input::reject_with(&second.pending[0].id, "too young");
    let expected = r#"{"value":{"cake":1},"printed":"a person rejected the call: too young"}
A person changed the arguments of `add_item` from {"item":"cake","quantity":9} to {"item":"cake","quantity":1}"#;
    assert_eq!(session.run(rejection).await.unwrap().text(), expected);
}

#[test]
fn a_script_goes_on_with_the_functions_that_it_was_written_for() {
    let bank = |signature: &str| {
        format!(
            "from toolcell import tool
@tool
def confirm() -> None: ...
@tool
def {signature} -> str:
    return f'{{source}} pays {{target}}'"
        )
    };
    for edited in [
        "transfer(target: str, source: str)",
        "pay(source: str, target: str)",
    ] {
        let project = shop_project(
            "[code]\n[plugins.bank]\npath = 'bank.py'\napprove = ['confirm']",
            "",
        );
        project.write("bank.py", bank("transfer(source: str, target: str)"));
        let code = "confirm()\ntransfer('ada', 'bob')";
        let waiting = project.run(&["run", "--json", "--session", "s", code]);
        let id = pending_id(&waiting.exited(3).json());

        project.write("bank.py", bank(edited));
        let run = project.json(&["resume", "--session", "s", "--approve", &id]);
        assert_eq!(
            run["calls"][0]["result"]["value"], "ada pays bob",
            "{edited}"
        );
    }
}
