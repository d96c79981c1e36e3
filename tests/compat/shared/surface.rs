//! Compares what the binary shows now with what a release showed. Additions pass; nothing else does.

use std::collections::BTreeMap;

use crate::support::*;

/// Members whose text is one of a fixed set of words, which a program may match on.
const FIXED_WORDS: [&str; 6] = ["format", "kind", "lang", "on", "role", "status"];

/// The outlines of some JSON values, by label.
#[derive(Default)]
pub struct Surface {
    outlines: BTreeMap<String, Value>,
}

impl Surface {
    /// Adds a value's members and their types.
    pub fn shape(&mut self, label: &str, value: &Value) {
        self.exact(label, outline(value));
    }

    /// Adds some members of an object, such as those that a release added to it.
    #[track_caller]
    pub fn members(&mut self, label: &str, object: &Value, names: &[&str]) {
        let mut chosen = json!({});
        for &name in names {
            let member = object.get(name);
            assert!(member.is_some(), "{label}: there is no {name} in {object}");
            chosen[name] = json!(member);
        }
        self.shape(label, &chosen);
    }

    /// Adds a value as it is, such as a list of names.
    pub fn exact(&mut self, label: &str, value: Value) {
        let earlier = self.outlines.insert(label.to_owned(), value);
        assert!(earlier.is_none(), "the label {label:?} is used twice");
    }

    /// Takes out of each list the items that an earlier release's file pins under the same label.
    pub fn leave_out(&mut self, earlier_file: &str) {
        let path = root().join("tests/compat").join(earlier_file);
        for line in std::fs::read_to_string(path).unwrap().lines() {
            let (label, pinned) = line.split_once('\t').unwrap();
            let Some(Value::Array(items)) = self.outlines.get_mut(label) else {
                continue;
            };
            let pinned: Vec<Value> = serde_json::from_str(pinned).unwrap();
            items.retain(|item| !pinned.contains(item));
            if items.is_empty() {
                self.outlines.remove(label);
            }
        }
    }

    /// Checks that nothing is lost of what a file under `tests/compat` holds.
    pub fn assert_keeps(&self, file: &str) {
        let path = root().join("tests/compat").join(file);
        if !path.exists() {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, self.to_lines()).unwrap();
            panic!("{file} was missing, and is now recorded; commit it only for a new release");
        }
        let losses = self.losses(&std::fs::read_to_string(path).unwrap());
        assert!(losses.is_empty(), "{file}:\n{}", losses.join("\n"));
    }

    fn to_lines(&self) -> String {
        self.outlines
            .iter()
            .map(|(label, outline)| format!("{label}\t{outline}\n"))
            .collect()
    }

    fn losses(&self, recorded: &str) -> Vec<String> {
        let mut losses = Vec::new();
        for line in recorded.lines() {
            let (label, before) = line.split_once('\t').unwrap();
            match self.outlines.get(label) {
                Some(now) => losses.extend(compare(label, &before.parse().unwrap(), now)),
                None => losses.push(format!("{label} is gone")),
            }
        }
        losses
    }
}

/// Replaces each scalar by the zero of its type, and keeps one of each kind of item in an array.
fn outline(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(_) => json!(false),
        Value::Number(number) if number.is_f64() => json!(0.0),
        Value::Number(_) => json!(0),
        Value::String(_) => json!(""),
        Value::Array(items) => {
            let mut kinds = Vec::new();
            for kind in items.iter().map(outline) {
                if !kinds.contains(&kind) {
                    kinds.push(kind);
                }
            }
            Value::Array(kinds)
        }
        Value::Object(members) => {
            let mut outlined = json!({});
            for (name, member) in members {
                let is_fixed = member.is_string() && FIXED_WORDS.contains(&name.as_str());
                outlined[name] = if is_fixed {
                    member.clone()
                } else {
                    outline(member)
                };
            }
            outlined
        }
    }
}

/// Says what `before` has that `now` lacks.
fn compare(place: &str, before: &Value, now: &Value) -> Vec<String> {
    let mut losses = Vec::new();
    match (before, now) {
        (Value::Object(before), Value::Object(now)) => {
            for (name, member) in before {
                let place = format!("{place}.{name}");
                match now.get(name) {
                    Some(kept) => losses.extend(compare(&place, member, kept)),
                    None => losses.push(format!("{place} is gone")),
                }
            }
        }
        (Value::Array(before), Value::Array(now)) => {
            let place = format!("{place}[]");
            for item in before {
                let closest = now
                    .iter()
                    .map(|candidate| compare(&place, item, candidate))
                    .min_by_key(Vec::len);
                match closest {
                    Some(lost) if lost.is_empty() || item.is_object() => losses.extend(lost),
                    _ => losses.push(format!("{place} no longer has {item}")),
                }
            }
        }
        // A whole number is one of the values that a fraction could always take.
        (Value::Number(number), Value::Number(_)) if number.is_f64() => {}
        _ if before == now => {}
        _ => losses.push(format!("{place} was {before}, and is now {now}")),
    }
    losses
}

#[test]
fn additions_pass_and_removals_and_changes_of_type_fail() {
    let surface = |value: Value| {
        let mut surface = Surface::default();
        surface.shape("run", &value);
        surface
    };
    let recorded = surface(json!({"status": "open", "calls": [{"n": 1}]})).to_lines();
    let losses = |now: Value| surface(now).losses(&recorded);

    let grown = json!({"status": "open", "calls": [true, {"n": 2, "new": ""}], "new": 1});
    assert_eq!(losses(grown), [""; 0]);
    assert_eq!(
        losses(json!({"status": "open", "calls": [{}]})),
        ["run.calls[].n is gone"]
    );
    assert_eq!(
        losses(json!({"status": "open", "calls": [{"n": 1.5}]})),
        ["run.calls[].n was 0, and is now 0.0"]
    );
    assert_eq!(
        losses(json!({"status": "open", "calls": []})),
        [r#"run.calls[] no longer has {"n":0}"#]
    );
    assert_eq!(
        losses(json!({"status": "running", "calls": [{"n": 1}]})),
        [r#"run.status was "open", and is now "running""#]
    );
    assert_eq!(Surface::default().losses(&recorded), ["run is gone"]);
}
