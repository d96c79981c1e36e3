//! Loading, caching, adding and publishing plugins.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::Engine;

use crate::streams::{calling, piece, says};
use crate::support::*;

fn cart() -> Vec<u8> {
    std::fs::read(guest("cart")).unwrap()
}

/// An agent with no plugin yet, and a cache of its own.
fn bare() -> Project {
    let project = Project::new("# The shop.\nmax_steps = 5  # keep it short");
    let cache = project.path("cache");
    project.with_env("TOOLCELL_CACHE", cache.display())
}

#[test]
fn a_file_that_is_not_a_plugin_is_named_for_what_it_is() {
    let mut other_version = cart();
    let name = b"toolcell:plugin/tools@0.1.0";
    for at in (0..other_version.len() - name.len())
        .filter(|at| other_version[*at..].starts_with(name))
        .collect::<Vec<_>>()
    {
        other_version[at + name.len() - 3] = b'7';
    }
    let project = Project::new("[plugins.it]\npath = 'it.wasm'");
    for (bytes, message) in [
        (&b"\0asm\x01\0\0\0"[..], "a core WebAssembly module"),
        (b"", "it is empty"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "an HTML page"),
        (b"PK\x03\x04", "some other kind of file"),
        (b"\0asm\x0d\0\x01\0", "no function that can be a tool"),
        (&cart()[..5000], "half written"),
        (
            &other_version,
            "version 0.7.0 of `toolcell:plugin`, and this host has 0.1.0",
        ),
    ] {
        project.write("it.wasm", bytes);
        project
            .run(&["run", "hello"])
            .refused(2, &["cannot load `it.wasm`", message, "agent.toml:2"]);
    }
    std::fs::File::create(project.path("it.wasm"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    project
        .run(&["inspect", "it.wasm"])
        .refused(2, &["over the limit of 256.0 MiB"]);
    assert!(!project.path(".toolcell").exists());
}

/// The cache's entries of one kind.
fn entries(project: &Project, kind: &str) -> Vec<PathBuf> {
    let all = project
        .path("cache/compiled")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().unwrap() == kind)
        .collect()
}

#[test]
fn the_tools_are_the_same_whatever_state_the_cache_is_in() {
    let (project, cart) = (bare(), guest("cart").display().to_string());
    let used = || {
        (
            project.json(&["inspect", &cart]),
            project.json(&["call", &cart, "view_cart"])["result"].clone(),
        )
    };
    let (cold, folder) = (used(), project.path("cache/compiled"));
    assert_eq!(
        (
            &cold.1,
            folder.metadata().unwrap().permissions().mode() & 0o777
        ),
        (&json!({}), 0o700)
    );
    for kind in ["cwasm", "tools"] {
        let entry = entries(&project, kind).remove(0);
        let (sound, written) = (
            std::fs::read(&entry).unwrap(),
            entry.metadata().unwrap().modified().unwrap(),
        );
        assert_eq!(
            (used(), entry.metadata().unwrap().modified().unwrap()),
            (cold.clone(), written)
        );

        let mut flipped = sound.clone();
        flipped[sound.len() / 3] ^= 1;
        for damaged in [&flipped[..], &sound[..3]] {
            std::fs::write(&entry, damaged).unwrap();
            assert_eq!(used(), cold);
            assert!(std::fs::read(&entry).unwrap() == sound);
        }
    }
    std::fs::remove_dir_all(&folder).unwrap();
    std::fs::write(
        &folder,
        "a file where the folder would be, which even root cannot write in",
    )
    .unwrap();
    assert_eq!(used(), cold);
}

#[test]
fn a_file_that_the_cache_knows_is_read_again_once_it_changes() {
    let project = bare();
    let marked = |mark| [&cart()[..], &[0, 2, 1, mark]].concat();
    project.write("it.wasm", marked(b'a'));
    let digest = || {
        project.json(&["inspect", "it.wasm"])["digest"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let first = digest();
    wait_until(|| digest() == first && !entries(&project, "file").is_empty());
    project.set_agent(&format!(
        "[plugins.it]\npath = 'it.wasm'\nwrite = ['session:cart']\nsha256 = '{}'",
        "0".repeat(64)
    ));
    project
        .run(&["check"])
        .refused(2, &["not the pinned", "delete its `sha256`"]);

    // The same inode, length and time of writing.
    let written = project
        .path("it.wasm")
        .metadata()
        .unwrap()
        .modified()
        .unwrap();
    project.write("it.wasm", marked(b'b'));
    std::fs::File::open(project.path("it.wasm"))
        .unwrap()
        .set_modified(written)
        .unwrap();
    std::thread::sleep(Duration::from_secs(3));
    assert_ne!(digest(), first);
}

#[test]
fn a_plugin_not_yet_called_outlives_the_cache_or_its_file() {
    for lost in ["cache", "built"] {
        let project = bare();
        project.write("built/plugin.wasm", cart());
        project.set_agent("[plugins.cart]\npath = 'built/plugin.wasm'\nwrite = ['session:cart']");
        project.run(&["check"]).succeeded();
        let folder = project.path(lost);
        let call = calling(
            &[piece(Some(0), Some("a"), Some("view_cart"), "{}")],
            "tool_calls",
        );
        // It is lost while the model thinks.
        let model = Server::new(move |_| {
            if std::fs::remove_dir_all(&folder).is_ok() {
                call.clone()
            } else {
                says("ok")
            }
        });
        let run = project
            .with_env("OPENAI_BASE_URL", &model.url)
            .json(&["run", "--model", "openai/m", "go"]);
        assert_eq!(run["calls"][0]["result"], json!({}), "without {lost}");
    }
}

/// Makes this guest the agent's cart, whose `add_item` needs approval.
fn use_cart(project: &Project, build: &str) {
    project.set_agent(&format!(
        "[plugins.cart]\npath = '@{build}@'\nwrite = ['session:cart']\napprove = ['add_item']"
    ));
}

/// An agent whose cart the cache knows so well that it need not read the cart's file.
fn with_a_familiar_cart() -> Project {
    let project = bare();
    use_cart(&project, "cart");
    wait_until(|| {
        project.run(&["check"]).succeeded();
        !entries(&project, "file").is_empty()
    });
    project
}

/// Asks to add an apple in the session `s`, and returns the id of the call that waits.
fn ask_for_an_apple(project: &Project) -> String {
    let waiting = project.say("add apple");
    waiting["pending"][0]["id"].as_str().unwrap().to_owned()
}

/// Replaces the cart, and checks that its old build still answers and replays a waiting call.
fn assert_the_old_build_is_kept(project: &Project, waiting: &str) {
    use_cart(project, "recart");
    let run = project.json(&["resume", "--session", "s", "--approve", waiting]);
    assert_eq!(run["calls"][0]["result"], json!({"apple": 1}), "{run}");
    assert_eq!(project.json(&["replay", "--session", "s"])["same"], 1);
}

fn set_age(path: &Path, days: u64) {
    let then = SystemTime::now() - Duration::from_hours(24 * days);
    let file = std::fs::File::open(path).unwrap();
    file.set_modified(then).unwrap();
}

#[test]
fn a_build_in_use_is_kept_when_the_cache_is_trimmed() {
    let project = with_a_familiar_cart();
    for entry in project.path("cache/compiled").read_dir().unwrap() {
        set_age(&entry.unwrap().path(), 30);
    }
    // This sparse file overfills the cache, so it goes, with all that was last used before it.
    let filler = project.path("cache/compiled/filler.cwasm");
    let file = std::fs::File::create(&filler).unwrap();
    file.set_len(1 << 40).unwrap();
    set_age(&filler, 7);

    let waiting = ask_for_an_apple(&project);
    // Compiling another plugin trims the cache.
    project
        .run(&["inspect", guest("recart").to_str().unwrap()])
        .succeeded();
    assert!(!filler.exists());
    assert_the_old_build_is_kept(&project, &waiting);
}

#[test]
fn using_a_build_restores_the_component_that_the_cache_dropped() {
    let project = with_a_familiar_cart();
    std::fs::remove_file(&entries(&project, "wasm")[0]).unwrap();
    let waiting = ask_for_an_apple(&project);
    assert_the_old_build_is_kept(&project, &waiting);
}

#[test]
fn add_asks_pins_and_keeps_comments_and_remove_undoes_it() {
    let project = Project::new("# The shop.\nmax_steps = 5  # keep it short");
    project.write("built/cart/plugin.wasm", cart());
    let before = project.read("agent.toml");
    project
        .run(&["add", "built/cart"])
        .refused(2, &["writes  session:cart", "--yes"]);
    let answer = |text: &str| {
        let mut add = project.spawn(&["add", "built/cart"]);
        add.send(text);
        add.finish()
    };
    answer("n").exited(1);
    assert_eq!(project.read("agent.toml"), before);
    answer("y").succeeded();
    let digest = project.json(&["inspect", "built/cart"])["digest"].clone();
    assert_eq!(
        project.read("agent.toml"),
        format!(
            "{before}\n[plugins.cart]\npath = \"built/cart/plugin.wasm\"\nsha256 = {digest}\nwrite = [\"session:cart\"]\n"
        )
    );
    assert_eq!(project.say("add apple")["calls"][0]["ok"], true);
    project
        .run(&["add", "built/cart", "--name", "twin", "--yes"])
        .refused(2, &["both have a tool named"]);

    project.write(
        "built/cart/plugin.wasm",
        std::fs::read(guest("recart")).unwrap(),
    );
    project
        .run(&["check"])
        .refused(2, &["not the pinned", "agent.toml:"]);
    project
        .run(&["add", "--yes", "--", "npx", "server"])
        .refused(2, &["`--mcp NAME`"]);
    project
        .run(&["add", "--yes", "--", "built/cart"])
        .succeeded();
    assert_eq!(project.say("count")["output"], "1");

    project
        .run(&["remove", "crat"])
        .refused(2, &["did you mean `cart`?"]);
    project.run(&["remove", "cart"]).succeeded();
    assert_eq!(project.read("agent.toml"), before);
}

#[test]
fn add_never_grants_every_origin() {
    let project = Project::new("");
    assert_has(
        project
            .run(&["add", guest("fetch").to_str().unwrap(), "--yes"])
            .succeeded()
            .stderr,
        "`*` is not granted",
    );
    assert!(!project.read("agent.toml").contains("http"));
}

#[test]
fn a_download_is_cached_and_held_to_its_pin() {
    let site = Server::answering([
        Answer::new(404, "no"),
        Answer::new(200, cart()),
        Answer::new(200, std::fs::read(guest("recart")).unwrap()),
    ]);
    let (project, url) = (bare(), format!("{}/v1/cart.wasm", site.url));
    project
        .run(&["add", &url, "--yes"])
        .refused(2, &["404 Not Found"]);
    project.run(&["add", &url, "--yes"]).succeeded();
    assert_eq!(
        (
            &project.say("add apple")["calls"][0]["result"],
            site.connections()
        ),
        (&json!({"apple": 1}), 2)
    );
    std::fs::remove_dir_all(project.path("cache/downloads")).unwrap();
    project.run(&["check"]).refused(2, &["not the pinned"]);
    project
        .run(&["add", "http://example.invalid/cart.wasm"])
        .refused(2, &["`http://` cannot be used"]);
}

#[test]
fn a_plugin_is_pushed_added_by_reference_and_run_with_the_registry_stopped() {
    let address = format!("127.0.0.1:{}", free_port());
    let project = bare();
    let docker = project.path("docker");
    let project = project.with_env("DOCKER_CONFIG", docker.display());
    // The password `secret`, as bcrypt.
    project.write(
        "htpasswd",
        "ada:$2y$04$gGwZ6/OwRUeVYSul824kfOtdo13xGILIrcpMk5cWbGuesXXdR/rlC\n",
    );
    let auth = "auth: {htpasswd: {realm: test, path: htpasswd}}";
    project.write(
        "registry.yml",
        format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: blobs}}}}\nhttp: {{addr: '{address}'}}\n{auth}\n"
        ),
    );
    let registry =
        Process::spawn(&mut project.program("docker-registry", &["serve", "registry.yml"]));
    wait_until(|| std::net::TcpStream::connect(&address).is_ok());

    let (plugin, reference) = (
        guest("cart").display().to_string(),
        format!("oci://{address}/team/cart:1.0"),
    );
    project
        .run(&["push", &plugin, &reference])
        .refused(2, &["docker login"]);
    project.write(
        "docker/config.json",
        json!({"auths": {&address: {"auth": base64::prelude::BASE64_STANDARD.encode("ada:secret")}}}).to_string(),
    );
    let digest = project.json(&["push", &plugin, &reference])["digest"].clone();
    for part in [
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.wasm.config.v0+json",
        "\"application/wasm\"",
        "\"os\":\"wasip2\"",
    ] {
        assert!(any_file_holds(&project.path("blobs"), part), "{part}");
    }
    project
        .run(&["add", &reference.replace("1.0", "2.0"), "--yes"])
        .refused(2, &["manifest unknown"]);
    project.run(&["add", &reference, "--yes"]).succeeded();
    assert_has(
        project.read("agent.toml"),
        &format!("[plugins.cart]\nurl = \"{reference}\"\nsha256 = {digest}"),
    );
    drop(registry);
    assert_eq!(
        project.say("add apple")["calls"][0]["result"],
        json!({"apple": 1})
    );
}

#[test]
fn check_shows_what_a_tool_that_asks_for_any_origin_may_reach() {
    let table =
        "[plugins.probe]\npath = '@probe@'\ntools = ['shared_ops']\nwrite = ['user:*', 'app:*']";
    for (grant, shown) in [
        ("", "nothing, since [plugins.probe] has no `http`"),
        ("http = ['https://example.com']", "https://example.com"),
    ] {
        let project = Project::new(&format!("{table}\n{grant}"));
        let printed = project.run(&["check"]).succeeded().stdout;
        assert_has(printed, &format!("reaches {shown}\n"));
    }
}
