//! Python from source: the shared tests, its modules and its packages.

use toolcell::CallErrorKind;

use super::{Case, approve, ask, passed, project, shared_tests, with_new_cache};
use crate::support::*;

const CASE: Case = Case {
    extension: "py",
    cart: "guest-tools/cart-python",
    conformance: "tests/guests/conformance/python",
    world: "tests/guests/world/python",
    unruly: "tests/guests/unruly-python",
    crashes: &[
        ("recurse", CallErrorKind::Tool, "RecursionError"),
        ("exit", CallErrorKind::Trap, "exited with status 0"),
    ],
    shop: r#"from step import STEP
from toolcell import state, tool


@tool(writes=["session:cart"])
def add_item(item: str) -> dict[str, int]:
    """Add an item to the cart."""
    if item == "stone":
        raise ValueError("it is too heavy")
    with state.session.edit("cart", default={}) as cart:
        cart[item] = cart.get(item, 0) + STEP
    return cart
"#,
    throwing_line: "File \"tools.py\", line 9, in add_item\n    raise ValueError(",
    step: "STEP = VALUE\n",
    other_files: &[],
    import: |module| format!("import {}", module.replace('/', ".")),
};

shared_tests!();

fn add_tea(project: &Project, entry: &str) -> Output {
    project.run(&["call", entry, "add_item", r#"{"item": "tea"}"#])
}

#[test]
fn ordinary_python_passes_the_tests_of_its_build() {
    let folder = "tests/guests/python-packages";
    let file = format!("{folder}/plugin.test.toml");
    assert!(passed(&file, &CASE.entry_in(folder)) > 10);
}

#[test]
fn the_same_source_builds_with_no_copy_of_the_sdk() {
    let project = CASE.shop("");
    let built = project.run(&["build", "--update-sdk"]).succeeded();
    assert!(!built.stderr.contains("SDK"), "{}", built.stderr);
    assert!(!project.path("toolcell").exists());
    let call = add_tea(&project, "plugin.wasm");
    assert!(!call.stderr.contains("SDK"), "{}", call.stderr);
    assert_eq!(call.succeeded().json(), json!({"tea": 1}));
}

#[test]
fn packages_of_its_own_and_files_from_other_systems_load() {
    let project = CASE.shop("");
    project.write("step.py", "\u{feff}from café.prices import STEP\r\n");
    project.write("café/prices/__init__.py", "from .base import STEP\r\n");
    let base = "from .. import one\nimport tools\nSTEP = one.ONE + 2\n";
    project.write("café/prices/base.py", base);
    project.write("café/one.py", "ONE = 1\n");
    // The interpreter has its own SDK.
    project.write("toolcell/__init__.py", "raise SystemExit");
    let call = add_tea(&project, "tools.py");
    assert_eq!(call.succeeded().json(), json!({"tea": 3}));

    project.write("café/one.py", b"ONE = 1\n# caf\xe9\n");
    add_tea(&project, "tools.py").refused(2, &["`café/one.py`: line 2 is not UTF-8"]);
}

#[test]
fn a_star_imports_the_modules_that_a_package_exports() {
    let project = CASE.shop("");
    project.write("step.py", "from prices import *\nSTEP = tea.PRICE\n");
    let exports = "__all__: list[str] = [\n    'tea',\n]\nNAME = 'unused'\n";
    project.write("prices/__init__.py", exports);
    project.write("prices/tea.py", "PRICE = 4\n");
    project.write("prices/unused.py", "not Python at all");
    let cart = add_tea(&project, "tools.py").succeeded().json();
    assert_eq!(cart, json!({"tea": 4}));
}

#[test]
fn only_the_entry_may_have_the_name_of_a_standard_module() {
    let project = CASE.shop("");
    let shop = format!(
        "{}import calendar\nassert calendar.isleap(2024)\n",
        CASE.shop
    );
    project.write("calendar.py", &shop);
    add_tea(&project, "calendar.py").succeeded();
    project.write("tools.py", &shop);
    add_tea(&project, "tools.py").refused(2, &["`calendar.py` has the name", "rename it"]);
}

#[test]
fn each_fault_in_a_plugins_top_level_is_explained() {
    let project = project("");
    let untyped = "from toolcell import tool\n\n@tool\ndef count(n): ...\n";
    let too_early = "from toolcell import state\nstate.session.get('n')\n";
    for (text, parts) in [
        ("", ["has no tools", "`@tool`"]),
        (untyped, ["tools.py:3", "`n` needs a type hint"]),
        ("\nimport yaml\n", ["tools.py:2", "requirements.txt"]),
        (too_early, ["tools.py:2", "only during a tool call"]),
        ("raise SystemExit(3)", ["tools.py:1", "SystemExit: 3"]),
        ("if True:\npass\n", ["tools.py:2", "IndentationError"]),
    ] {
        project.write("tools.py", text);
        project.run(&["inspect", "tools.py"]).refused(2, &parts);
    }
}

/// Puts a wheel of the package `steps` in the project's folder `wheels`. Its `STEP` is the number in
/// a data file, times its version.
fn write_wheel(project: &Project, version: u32) {
    let code = "from importlib.metadata import version\nfrom pathlib import Path\n\
        STEP = int(Path(__file__).with_name('step.txt').read_text()) * int(version('steps'))\n";
    let info = format!("steps-{version}.dist-info");
    let metadata = format!("Metadata-Version: 2.1\nName: steps\nVersion: {version}\n");
    let wheel = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n";
    project.write("wheels/steps/__init__.py", code);
    project.write("wheels/steps/step.txt", "10");
    project.write("wheels/steps/template.py", "{{ not Python");
    project.write(&format!("wheels/{info}/METADATA"), metadata);
    project.write(&format!("wheels/{info}/WHEEL"), wheel);
    project.write(&format!("wheels/{info}/RECORD"), "");

    let name = format!("steps-{version}-py3-none-any.whl");
    let mut zip = project.program("python3", &["-m", "zipfile", "-c", &name, "steps", &info]);
    Output::of(zip.current_dir(project.path("wheels"))).succeeded();
}

/// A shop that takes its step from version 1 of that package, and whose pip sees no other.
fn shop_with_a_package(toml: &str) -> Project {
    let project = CASE.shop(toml);
    project.run(&["check"]).succeeded();
    write_wheel(&project, 1);
    project.write("step.py", "from steps import STEP\n");
    project.write("requirements.txt", "steps==1  # It has a data file.\r\n");

    let wheels = url::Url::from_directory_path(project.path("wheels")).unwrap();
    with_new_cache(project)
        .with_env("PIP_NO_INDEX", "1")
        .with_env("PIP_FIND_LINKS", wheels)
}

#[test]
fn packages_are_installed_once_and_their_calls_replay() {
    let project = shop_with_a_package("");
    project.run(&["check"]).succeeded();
    let mut files = walkdir::WalkDir::new(project.path("cache/packages")).into_iter();
    assert!(files.any(|file| file.unwrap().file_name() == "__init__.cpython-314.pyc"));

    std::fs::remove_dir_all(project.path("wheels")).unwrap();
    let mut chat = project.spawn(&["chat", "--session", "s"]);
    assert_eq!(chat.ask("add tea"), r#"{"tea":10}"#);
    write_wheel(&project, 2);
    project.write("requirements.txt", "steps==2");
    assert_eq!(chat.ask("add tea"), r#"{"tea":30}"#);
    chat.finish().succeeded();
    assert_eq!(project.json(&["replay", "--session", "s"])["same"], 2);
}

#[test]
fn a_list_that_the_requirements_name_is_followed_however_they_are_written() {
    let project = shop_with_a_package("");
    write_wheel(&project, 2);
    // PowerShell writes UTF-16.
    let utf16 = "\u{feff}-rbase.txt\r\n".encode_utf16();
    let utf16: Vec<u8> = utf16.flat_map(u16::to_le_bytes).collect();
    let old_mac = b"# Packages\r--requirement=base.txt\r".to_vec();
    let latin_1 = b"# -*- coding: latin-1 -*-\n# Caf\xe9\n-r base.txt\n".to_vec();
    for requirements in [utf16, old_mac, latin_1] {
        project.write("requirements.txt", requirements);
        for version in [1, 2] {
            project.write("base.txt", format!("steps=={version}"));
            let cart = add_tea(&project, "tools.py").succeeded().json();
            assert_eq!(cart, json!({"tea": 10 * version}));
        }
    }
}

#[test]
fn pip_sees_no_variable_of_the_env_file() {
    let project = shop_with_a_package("");
    project.set_agent(&CASE.shop_table("env = { LOG = '${PIP_LOG}' }"));
    let log = project.path("pip.log");
    project.write(".env", format!("PIP_LOG='{}'", log.display()));
    project.run(&["check"]).succeeded();
    assert!(project.path("cache/packages").exists());
    assert!(!log.exists());
}

#[test]
fn a_host_installs_the_packages_that_a_waiting_call_had() {
    let project = shop_with_a_package("approve = ['add_item']");
    let id = ask(&project, "add tea");
    write_wheel(&project, 2);
    project.write("requirements.txt", "steps");

    std::fs::remove_dir_all(project.path("cache")).unwrap();
    let project = with_new_cache(project);
    assert_eq!(approve(&project, &id)["result"], json!({"tea": 10}));
}

#[test]
fn a_plugin_cannot_change_or_leave_the_folder_of_its_packages() {
    let project = shop_with_a_package("");
    for attempt in [
        "with_name('step.txt').write_text('0')",
        "parents[1].joinpath('..').stat()",
    ] {
        let step = format!("import pathlib, steps\npathlib.Path(steps.__file__).{attempt}\n");
        project.write("step.py", step);
        project
            .run(&["check"])
            .refused(2, &["step.py:2: PermissionError"]);
    }
}

#[test]
fn installing_runs_no_code_of_a_package() {
    let project = shop_with_a_package("");
    let backend = "import pathlib\npathlib.Path(__file__).with_name('ran').touch()\n";
    let settings = "[build-system]\nrequires = []\nbuild-backend = 'make'\nbackend-path = ['.']\n";
    project.write("unbuilt/make.py", backend);
    project.write("unbuilt/pyproject.toml", settings);
    project.write("requirements.txt", "./unbuilt");
    project
        .run(&["check"])
        .refused(2, &["only wheels can be installed"]);
    assert!(!project.path("unbuilt/ran").exists());
}

/// The cache's entry is written here as the first release with source plugins wrote it, so this also
/// holds later releases to that form.
#[test]
fn a_source_whose_interpreter_is_gone_replays_on_the_current_one() {
    use sha2::{Digest, Sha256};

    let project = CASE.shop("");
    project.run(&["check"]).succeeded();
    let project = with_new_cache(project);
    project.say("add tea");
    let recorded = project.json(&["inspect", "tools.py"])["digest"].clone();

    let contents = json!({
        "language": "Python",
        "interpreter": "0".repeat(64),
        "entry": "tools.py",
        "files": {"step.py": "STEP = 1", "tools.py": CASE.shop},
    });
    let bundle = format!("toolcell source plugin 1\n{contents}");
    let digest = format!("{:x}", Sha256::digest(&bundle));
    let name = format!("{digest}.wasm");
    let checksum = crc32fast::hash(format!("{name}{bundle}").as_bytes());
    let entry = [bundle.as_bytes(), &checksum.to_le_bytes()].concat();
    project.write(&format!("cache/compiled/{name}"), entry);

    let export = project.run(&["session", "export", "s"]).succeeded().stdout;
    let old_export = export.replace(recorded.as_str().unwrap(), &digest);
    assert_ne!(old_export, export);
    project.write("old.json", old_export);
    let import = ["session", "import", "old.json", "--as", "old"];
    project.run(&import).succeeded();
    CASE.set_step(&project, "2");
    assert_eq!(project.json(&["replay", "--session", "old"])["same"], 1);

    // Only the host may make a bundle, since loading one installs the packages that it names.
    project.write("bundle.wasm", bundle);
    project
        .run(&["inspect", "bundle.wasm"])
        .refused(2, &["not a WebAssembly component"]);
}

#[test]
fn hosts_that_race_to_replace_a_trimmed_interpreter_need_no_outside_program() {
    let project = CASE.shop("");
    project.run(&["check"]).succeeded();
    let project = with_new_cache(project);
    let mut chat = project.spawn(&["chat", "--session", "s"]);
    assert_eq!(chat.ask("add tea"), r#"{"tea":1}"#);

    std::fs::remove_dir_all(project.path("cache/compiled")).unwrap();
    std::fs::remove_file(project.path("cache/tools")).unwrap();
    CASE.set_step(&project, "10");
    assert_eq!(chat.ask("add tea"), r#"{"tea":11}"#);

    let project = project.with_env("PATH", "/nowhere");
    let hosts = [(); 2].map(|()| project.spawn(&["run", "add tea"]));
    for host in hosts {
        assert_eq!(host.finish().succeeded().stdout, "{\"tea\":10}\n");
    }
}
