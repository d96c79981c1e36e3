//! A plugin's old build still answers the calls that were made for it, and replays them, after the
//! agent file has been changed to suit the new build.

use crate::support::*;

/// A project with the old cart, whose `add_item` needs approval, under these further settings.
fn with_the_old_cart(settings: &str) -> Project {
    Project::new(&format!(
        "[plugins.cart]\npath = '@cart@'\nwrite = ['session:cart']\napprove = ['add_item']\n{settings}"
    ))
}

/// Changes to the new cart, which has gained `count_items` and adds twice as much.
fn change_to_the_new_cart(project: &Project, settings: &str) {
    project.set_agent(&format!(
        "[plugins.cart]\npath = '@recart@'\nwrite = ['session:cart']\n{settings}"
    ));
    project.run(&["check"]).succeeded();
}

/// Settings that name the tool which only the new cart has.
const NAMING_THE_NEW_TOOL: [&str; 2] = [
    "approve = ['add_item', 'count_items']",
    "approve = ['add_item']\ntools = ['add_item', 'count_items']",
];

/// Sends a message, and returns the id of the call that then waits.
fn ask(project: &Project, message: &str) -> String {
    pending_id(&project.say(message))
}

/// Approves a call, and returns its result.
#[track_caller]
fn approve(project: &Project, id: &str) -> Value {
    let run = project.json(&["resume", "--session", "s", "--approve", id]);
    assert_eq!(run["calls"][0]["ok"], true, "{run}");
    run["calls"][0]["result"].clone()
}

#[track_caller]
fn assert_one_call_replays(project: &Project) {
    let replayed = project.run(&["replay", "--session", "s"]).succeeded();
    assert_has(replayed.stdout, "1 the same");
}

#[test]
fn a_waiting_call_is_answered_after_a_new_tool_is_named() {
    for settings in NAMING_THE_NEW_TOOL {
        let project = with_the_old_cart("");
        let id = ask(&project, "add apple");
        change_to_the_new_cart(&project, settings);
        assert_eq!(approve(&project, &id), json!({"apple": 1}));

        let id = ask(&project, "add apple");
        assert_eq!(approve(&project, &id), json!({"apple": 3}));
    }
}

#[test]
fn a_session_replays_after_a_new_tool_is_named() {
    for settings in NAMING_THE_NEW_TOOL {
        let project = with_the_old_cart("");
        let id = ask(&project, "add apple");
        approve(&project, &id);
        change_to_the_new_cart(&project, settings);
        assert_one_call_replays(&project);
    }
}

#[test]
fn the_old_build_answers_and_replays_after_a_new_tool_is_named_with_its_prefix() {
    let project = with_the_old_cart("prefix = 'my_'");
    let script = project.read("model.toml");
    project.write("model.toml", script.replace("add_item", "my_add_item"));
    let id = ask(&project, "add apple");
    change_to_the_new_cart(
        &project,
        "prefix = 'my_'\napprove = ['my_add_item', 'my_count_items']",
    );
    assert_eq!(approve(&project, &id), json!({"apple": 1}));
    assert_one_call_replays(&project);
}

#[test]
fn a_waiting_call_is_answered_after_a_hook_names_a_new_tool() {
    let project = with_the_old_cart("");
    let id = ask(&project, "add apple");
    change_to_the_new_cart(
        &project,
        "approve = ['add_item']

        [plugins.probe]
        path = '@probe@'
        tools = ['hook']
        write = ['session:seen/*']

        [[hooks]]
        on = 'after_call'
        tool = 'hook'
        only = ['add_item', 'count_items']",
    );
    assert_eq!(approve(&project, &id), json!({"apple": 1}));
    assert_eq!(project.get("seen/after_call")["tool"], "add_item");
}

/// The probe as the old build of the plugin `cart`. It asks for far more than the cart does.
const GREEDY_OLD_BUILD: &str = "[plugins.cart]
    path = '@probe@'
    read = ['context:*', 'runtime:*']
    write = ['run:*', 'session:*', 'user:*', 'app:*']
    approve = ['ops']";

/// A message that writes the cart, and then two keys that only the old build asks for.
fn three_writes() -> String {
    let ops = json!([
        {"set": "session:cart", "value": {"pear": 1}},
        {"set": "session:other", "value": 1},
        {"set": "app:n", "value": 1},
    ]);
    format!("ops {ops}")
}

#[test]
fn a_waiting_call_gets_what_is_still_granted_after_a_grant_is_taken_away() {
    let project = Project::new(GREEDY_OLD_BUILD);
    let id = ask(&project, &three_writes());
    change_to_the_new_cart(&project, "");

    let outcomes = approve(&project, &id);
    assert_eq!(outcomes[0], json!(null));
    assert_eq!(outcomes[1]["refused"], "denied");
    assert_eq!(outcomes[2]["refused"], "denied");
    assert_eq!(project.get("*"), json!({"cart": {"pear": 1}}));
    assert_eq!(project.get("app:*"), json!({}));
    assert_one_call_replays(&project);
}

#[test]
fn a_session_replays_after_a_grant_is_taken_away() {
    let project = Project::new(GREEDY_OLD_BUILD);
    let id = ask(&project, &three_writes());
    assert_eq!(approve(&project, &id), json!([null, null, null]));
    change_to_the_new_cart(&project, "");
    assert_one_call_replays(&project);
}

/// The new cart lacks `clear_cart` and has gained `count_items`, as if the tool had been renamed.
#[tokio::test]
async fn a_renamed_tool_keeps_its_approval_and_its_hooks_in_calls_that_are_still_open() {
    use toolcell::{Hook, HookPoint, Input, PluginSettings, Status, Verdict};

    let db = Db::sqlite();
    let open = async |plugin: &str, tool: &str| {
        let cart = PluginSettings::path(guest(plugin))
            .write("session:cart")
            .approve(tool);
        let count = Hook::new(HookPoint::BeforeCall, |_, state| async move {
            state.edit("guarded", |count: &mut u32| *count += 1).await?;
            Ok(Verdict::Continue)
        });
        let agent = obedient()
            .db(db.url())
            .plugin("cart", cart)
            .hook(count.writes("guarded").only(tool));
        agent.build().await.unwrap().session("s")
    };
    let old = open("cart", "clear_cart").await;
    let waiting = calls(&old, json!([["clear_cart", {}], ["clear_cart", {}]])).await;

    let new = open("recart", "count_items").await;
    let run = new
        .run(Input::approve(&waiting.pending[0].id))
        .await
        .unwrap();
    assert_eq!(run.status, Status::Waiting);
    assert_eq!(results(&run), json!([{}]));
    assert_eq!(new.get("guarded").await.unwrap(), Some(1));
}
