use serde_json::value::RawValue;

use super::{RecordReader, hashes_in, stored};
use crate::journal::{Actor, Blobs, Record};
use crate::types::{CallErrorKind, HookPoint};

fn read_all(texts: &[&str]) -> Vec<Record> {
    let mut reader = RecordReader::default();
    texts
        .iter()
        .map(|text| reader.read(text).unwrap())
        .collect()
}

fn written(record: &Record) -> String {
    record.to_stored(&mut Blobs::new()).unwrap().to_string()
}

const EXPORT_1: &str = include_str!("../../../../tests/formats/1/export.json");
const EXPORT_2: &str = include_str!("../../../../tests/formats/2/export.json");

/// The text of each record in an export.
fn journal_of(export: &str) -> Vec<&str> {
    #[derive(serde::Deserialize)]
    struct Export<'a> {
        #[serde(borrow)]
        journal: Vec<&'a RawValue>,
    }
    let export: Export<'_> = serde_json::from_str(export).unwrap();
    export.journal.into_iter().map(RawValue::get).collect()
}

#[test]
fn the_fixtures_of_format_2_have_every_kind_of_record() {
    let journal = journal_of(EXPORT_2);
    // Only format 1 wrote `hook`.
    for kind in stored::KINDS.iter().filter(|kind| **kind != "hook") {
        let opening = format!(r#"{{"{kind}":"#);
        let is_there = journal.iter().any(|text| text.starts_with(&opening));
        assert!(is_there, "no fixture has a `{kind}` record");
    }
}

#[test]
fn every_record_of_format_2_is_written_again_as_it_was() {
    let texts = journal_of(EXPORT_2);
    for (record, text) in read_all(&texts).iter().zip(&texts) {
        assert_eq!(written(record), *text);
    }
}

#[test]
fn every_record_of_format_1_means_the_same_once_it_is_written_again() {
    let texts = journal_of(EXPORT_1);
    let records = read_all(&texts);

    let again: Vec<_> = records.iter().map(written).collect();
    let again: Vec<_> = again.iter().map(String::as_str).collect();
    assert_eq!(read_all(&again), records);
}

#[test]
fn the_disguises_of_format_1_become_records_of_their_own_kinds() {
    let records = read_all(&[
        r#"{"start":{"run":"r","at":"2026-01-01T00:00:00Z","model":"","message":null}}"#,
        r#"{"reply":{"reply":{"calls":[{"id":"c","tool":"t","args":{}}]},"ms":0.0}}"#,
        r#"{"effect":"hook:after_run"}"#,
    ]);
    assert_eq!(
        written(&records[1]),
        r#"{"direct":{"call":{"id":"c","tool":"t","args":{}}}}"#
    );
    assert_eq!(
        records[2],
        Record::Effect(Actor::Hooks(HookPoint::AfterRun))
    );
    assert_eq!(written(&records[2]), r#"{"hooks_effect":"after_run"}"#);
}

#[test]
fn what_a_newer_version_wrote_is_told_apart_from_damage() {
    let records = read_all(&[
        r#"{"bookmark":{"text":"so far"}}"#,
        r#"{"hooks":{"on":"before_run","activity":{"ms":1},"mood":[1],"error":{"kind":"novel","message":"no"}}}"#,
    ]);
    assert_eq!(
        records[0],
        Record::Unknown {
            kind: "bookmark".into()
        }
    );
    let Record::Hooks(hooks) = &records[1] else {
        panic!("it was read as {:?}", records[1]);
    };
    let error = hooks.verdict.clone().unwrap_err();
    assert_eq!(error.kind, CallErrorKind::Tool);
    assert_eq!(error.message, "novel: no");

    for damaged in [
        r#"{"end":{}}"#,
        r#"{"a":1,"b":2}"#,
        "{}",
        "[]",
        r#"{"bookmark":"#,
    ] {
        assert!(RecordReader::default().read(damaged).is_err(), "{damaged}");
    }
}

#[test]
fn the_list_of_kinds_is_complete() {
    let Err(error) = serde_json::from_str::<stored::Record>(r#"{"other":1}"#) else {
        panic!("an unknown kind was read");
    };
    let listed = format!("one of `{}` at", stored::KINDS.join("`, `"));
    assert!(error.to_string().contains(&listed), "{error}");
}

#[test]
fn hashes_are_found_in_any_kind_of_record() {
    let text = r#"{"new":{"a":{"sha256":"12"},"b":["{\"sha256\":\"no\"}",{"sha256":"34"}]}}"#;
    assert_eq!(hashes_in(text).collect::<Vec<_>>(), ["12", "34"]);
}
