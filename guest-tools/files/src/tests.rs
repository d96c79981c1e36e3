use std::fmt::Debug;

use tempfile::TempDir;
use toolcell_sdk::state;

use super::*;
use crate::folder::Kind;
use crate::search::search_files;

/// Makes a folder of these files the plugin's root, until it is dropped.
fn folder(files: &[(&str, &str)]) -> Result<TempDir> {
    let root = TempDir::new()?;
    state::config().set("root", root.path())?;
    for &(path, text) in files {
        write_file(path.into(), text.into())?;
    }
    Ok(root)
}

fn error(result: Result<impl Debug>) -> String {
    format!("{:#}", result.unwrap_err())
}

fn read(path: &str) -> Result<String> {
    Ok(read_file(path.into(), 0, 100)?.text)
}

fn search(query: &str, path: &str) -> Result<Vec<String>> {
    let matches = search_files(query.into(), path.into())?.matches;
    let lines = matches.iter();
    Ok(lines
        .map(|m| format!("{}:{}:{}", m.path, m.line, m.text))
        .collect())
}

#[test]
fn writes_into_new_folders_and_replaces() -> Result<()> {
    let root = folder(&[("a/b/c.txt", "a longer text")])?;
    let written = write_file("./a//b/c.txt".into(), "thé".into())?;
    assert_eq!((&*written.path, written.bytes), ("a/b/c.txt", 4));
    assert_eq!(fs::read_to_string(root.path().join("a/b/c.txt"))?, "thé");
    Ok(())
}

#[test]
fn lists_one_folder_by_name() -> Result<()> {
    let _root = folder(&[("top/z.txt", "zz"), ("top/a/deep.txt", "")])?;
    let listing = list_files("top/".into(), 0)?;
    let entries = listing.entries.iter();
    let entries: Vec<_> = entries.map(|e| (&*e.path, e.kind, e.bytes)).collect();
    let expected = [
        ("top/a", Kind::Folder, None),
        ("top/z.txt", Kind::File, Some(2)),
    ];
    assert_eq!(entries, expected);
    assert_eq!(listing.next, None);
    Ok(())
}

#[test]
fn lists_a_large_folder_in_pieces() -> Result<()> {
    let _root = folder(&[])?;
    for number in 0..=500 {
        write_file(format!("{number:03}"), String::new())?;
    }
    let first = list_files(String::new(), 0)?;
    assert_eq!((first.entries.len(), first.next), (500, Some(500)));
    let last = list_files(String::new(), 500)?;
    assert_eq!((&*last.entries[0].path, last.next), ("500", None));
    Ok(())
}

#[test]
fn reads_pieces_by_characters() -> Result<()> {
    let _root = folder(&[("a", "é日🍮abc"), ("empty", "")])?;
    let first = read_file("a".into(), 0, 3)?;
    assert_eq!((&*first.text, first.next), ("é日🍮", Some(3)));
    let last = read_file("a".into(), 3, 3)?;
    assert_eq!((&*last.text, last.next, last.total), ("abc", None, 6));
    assert_eq!(read("empty")?, "");
    let past = error(read_file("a".into(), 7, 3));
    assert_eq!(past, "`start` is 7, but `a` has 6 characters");
    Ok(())
}

#[test]
fn says_why_a_file_cannot_be_read() -> Result<()> {
    let root = folder(&[("a/zeros", "\0")])?;
    fs::write(root.path().join("latin"), b"th\xe9")?;
    fs::File::create(root.path().join("huge"))?.set_len(33 << 20)?;
    for (path, why) in [
        ("none", "it does not exist"),
        ("a", "it is a folder; use `list_files`"),
        ("a/zeros", "it is not UTF-8 text"),
        ("latin", "it is not UTF-8 text"),
        ("huge", "it is over 32 MiB"),
    ] {
        assert_eq!(error(read(path)), format!("cannot read `{path}`: {why}"));
    }
    Ok(())
}

#[test]
fn takes_only_paths_inside_the_folder() -> Result<()> {
    let outer = folder(&[("in/a", "inside"), ("inner", "outside")])?;
    let root = outer.path().join("in");
    state::config().set("root", &root)?;
    assert_eq!(read("b/../a")?, "inside");
    assert_eq!(read(&format!("{}/a", root.display()))?, "inside");
    for path in [
        "../inner",
        "b/../../inner",
        &format!("{}ner", root.display()),
    ] {
        assert!(error(read(path)).contains("is outside the folder"));
        assert!(error(write_file(path.into(), String::new())).contains("is outside the folder"));
    }
    Ok(())
}

#[test]
fn finds_lines_in_order_ignoring_case() -> Result<()> {
    let _root = folder(&[
        ("b", "THÉ\r\nmilk\r\nthé vert"),
        ("a/2", "thé"),
        ("a/1", "x\nThé"),
    ])?;
    let all = ["a/1:2:Thé", "a/2:1:thé", "b:1:THÉ", "b:3:thé vert"];
    assert_eq!(search("Thé", "")?, all);
    assert_eq!(search("Thé", "a")?, all[..2]);
    assert_eq!(search("Thé", "b")?, all[2..]);
    assert!(error(search("Thé", "c")).ends_with("it does not exist"));
    Ok(())
}

#[test]
fn says_when_matches_are_left_out() -> Result<()> {
    let _root = folder(&[("a", &"tea\n".repeat(100))])?;
    assert!(!search_files("tea".into(), String::new())?.truncated);
    write_file("b".into(), "tea".into())?;
    let found = search_files("tea".into(), String::new())?;
    assert_eq!((found.matches.len(), found.truncated), (100, true));
    Ok(())
}

#[test]
fn cuts_a_long_line_around_the_match() -> Result<()> {
    let _root = folder(&[("a", &format!("{}tea{}", "İ".repeat(300), "x".repeat(300)))])?;
    let expected = format!("a:1:…{}tea{}…", "İ".repeat(50), "x".repeat(147));
    assert_eq!(search("tea", "")?, [expected]);
    Ok(())
}

#[cfg(unix)]
#[test]
fn passes_over_links_and_binary_files() -> Result<()> {
    let root = folder(&[("a", "tea"), ("binary", "tea\0")])?;
    std::os::unix::fs::symlink(".", root.path().join("loop"))?;
    let found = search_files("tea".into(), String::new())?;
    assert_eq!((found.matches.len(), found.skipped), (1, 2));
    Ok(())
}
