//! A granted folder is all of the file system that a plugin has.

use std::os::unix::fs::symlink;

use toolcell::{AgentBuilder, CallErrorKind, Harness, PluginSettings};

use crate::support::*;

const RAW: [&str; 5] = ["read_path", "write_path", "remove_path", "link_path", "env"];

fn project() -> Project {
    let project = Project::empty();
    project.write("outside.txt", "keep out");
    project.write("data/notes/a.txt", "alpha\nbeta");
    symlink("../outside.txt", project.path("data/relative")).unwrap();
    symlink(project.path("outside.txt"), project.path("data/absolute")).unwrap();
    symlink("..", project.path("data/up")).unwrap();
    project
}

async fn granted(project: &Project, write: bool) -> Harness {
    let plugin = PluginSettings::path(guest("world/rust"))
        .tools(RAW)
        .dir(project.path("data"), "/data", write)
        .env("REGION", "eu");
    live_harness(plugin).await
}

#[tokio::test]
async fn dots_and_links_do_not_leave_the_folder() {
    let project = project();
    let mut cell = granted(&project, true).await;
    let written = cell
        .call(
            "write_path",
            json!({"path": "/data/notes/../b.txt", "text": "new"}),
        )
        .await;
    assert_eq!(
        (written.ok, written.effect, project.read("data/b.txt")),
        (true, true, "new".into())
    );
    let link = json!({"path": "/data/own", "target": "../outside.txt"});
    cell.call("link_path", link).await.result().unwrap();
    let real = project.path("outside.txt").display().to_string();
    for path in [
        "/data/../outside.txt",
        "/data/notes/../../outside.txt",
        "/data/relative",
        "/data/absolute",
        "/data/up/outside.txt",
        "/data/own",
        &real,
    ] {
        assert!(
            !cell.call("read_path", json!({"path": path})).await.ok,
            "{path}"
        );
        cell.call("write_path", json!({"path": path, "text": "changed"}))
            .await;
        assert_eq!(project.read("outside.txt"), "keep out", "{path}");
    }
}

#[tokio::test]
async fn a_read_only_folder_is_not_changed() {
    let project = project();
    let mut cell = granted(&project, false).await;
    let read = cell
        .call("read_path", json!({"path": "/data/notes/a.txt"}))
        .await;
    assert_eq!(
        (read.result().unwrap(), read.effect),
        (json!("alpha\nbeta"), false)
    );
    for (tool, path) in [
        ("write_path", "a.txt"),
        ("write_path", "new.txt"),
        ("remove_path", "a.txt"),
        ("link_path", "link"),
    ] {
        let args = json!({"path": format!("/data/notes/{path}"), "text": "x", "target": "a.txt"});
        let error = cell.call(tool, args).await.result().unwrap_err();
        // Any other kind would mean that the tool never tried.
        assert_eq!(error.kind, CallErrorKind::Tool, "{tool} {path}: {error}");
    }
    assert_eq!(project.read("data/notes/a.txt"), "alpha\nbeta");
    assert_eq!(project.path("data/notes").read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn only_the_granted_environment_is_seen() {
    let project = project();
    let mut cell = granted(&project, false).await;
    assert_eq!(
        cell.call("env", json!({"name": "REGION"})).await.result(),
        Ok(json!("eu"))
    );
    assert_eq!(
        cell.call("env", json!({"name": "PATH"})).await.result(),
        Ok(json!(null))
    );
}

#[test]
fn a_folder_that_holds_what_the_host_relies_on_fails_the_load() {
    for (top, host, what) in [
        ("", ".", "the agent file"),
        ("db = 'data/new/x.db'", "data", "the database"),
        ("db = 'link/x.db'", "data", "the database"),
        ("", "plugins", "a plugin"),
        ("", "home", "the compile cache"),
    ] {
        let project = Project::new(&format!(
            "{top}\n[plugins.files]\npath = 'plugins/cart.wasm'\nwrite = ['cart']\ndirs = [{{ host = '{host}', guest = '/data' }}]"
        ));
        ["data/a", "home/a"]
            .iter()
            .for_each(|file| project.write(file, ""));
        project.write("plugins/cart.wasm", std::fs::read(guest("cart")).unwrap());
        symlink("data", project.path("link")).unwrap();
        let mut command = project.command(&["check"]);
        command.envs((host == "home").then(|| ("TOOLCELL_CACHE", project.path("home/cache"))));
        Output::of(&mut command).refused(2, &[&format!("gives access to {what}"), "agent.toml:6"]);
    }
}

/// An agent whose plugin `world` is granted the folder that holds its plugin `cart`.
fn with_a_plugin_in_a_granted_folder(write: bool) -> Project {
    let project = Project::new(&format!(
        "[plugins.world]
        path = '@world/rust@'
        tools = ['write_path']
        dirs = [{{ host = 'plugins', guest = '/data', write = {write} }}]

        [plugins.cart]
        path = 'plugins/cart.wasm'
        write = ['session:cart']"
    ));
    project.write("plugins/cart.wasm", std::fs::read(guest("cart")).unwrap());
    project
}

#[test]
fn call_refuses_a_folder_that_holds_another_plugin_as_check_does() {
    let args = json!({"path": "/data/new.txt", "text": "x"}).to_string();
    for write in [true, false] {
        let project = with_a_plugin_in_a_granted_folder(write);
        let complaint = ["gives access to a plugin", "cart.wasm"];
        project.run(&["check"]).refused(2, &complaint);
        let called = project.run(&["-a", "agent.toml", "call", "world", "write_path", &args]);
        assert!(!project.path("plugins/new.txt").exists(), "the tool ran");
        called.refused(2, &complaint);
    }
}

#[tokio::test]
async fn a_live_harness_refuses_a_folder_that_holds_another_plugin() {
    let project = with_a_plugin_in_a_granted_folder(true);
    let agent = AgentBuilder::from_file(project.path("agent.toml"));
    let refusal = Harness::live(agent, "world").await.unwrap_err();
    assert_has(refusal, "gives access to a plugin");
}

#[tokio::test]
async fn the_files_plugin_lists_reads_writes_and_searches() {
    let project = project();
    let session = obedient()
        .plugin(
            "files",
            PluginSettings::path(guest("files")).dir(project.path("data"), "/data", true),
        )
        .build()
        .await
        .unwrap()
        .session("s");
    let all = json!([["write_file", {"path": "notes/b.txt", "text": "Beta max"}], ["list_files", {"path": "notes"}], ["read_file", {"path": "notes/a.txt", "start": 6}], ["search_files", {"query": "max"}]]);
    let run = calls(&session, all).await;
    assert_eq!(
        run.calls
            .iter()
            .map(|call| (call.ok, call.effect))
            .collect::<Vec<_>>(),
        [(true, true), (true, false), (true, false), (true, false)]
    );
    assert_has(&results(&run)[1], "b.txt");
    assert_eq!(results(&run)[2]["text"], "beta");
    let mut found = results(&run)[3].clone();
    found.sort_all_objects();
    assert_has(
        found,
        r#"{"line":1,"path":"notes/b.txt","text":"Beta max"}"#,
    );
}
