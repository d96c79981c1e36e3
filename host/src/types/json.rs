//! JSON as checked text, so that no digit or character changes on its way through the host.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{Error, Result};

const MAX_DEPTH: usize = 100;

/// serde_json gives object keys that start with this a meaning of its own.
const RESERVED: &str = "$serde_json::private::";

/// One JSON value, kept as text without the white space between its tokens.
///
/// It nests at most 100 deep and holds no lone surrogate. Two values are equal if their text is.
///
/// ```
/// let big: toolcell::Json = "[18446744073709551617, 0.10]".parse()?;
/// assert_eq!(big.as_str(), "[18446744073709551617,0.10]");
/// # Ok::<(), toolcell::Error>(())
/// ```
#[derive(Clone)]
pub struct Json(Arc<RawValue>);

impl Json {
    /// Serialises `value`.
    pub fn new(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        let raw = serde_json::value::to_raw_value(value).map_err(not_json)?;
        Self::checked(raw, MAX_DEPTH)
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// Deserialises the value.
    pub fn to<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.as_str()).map_err(|error| Error::invalid(error.to_string()))
    }

    /// A string without its quotes and escapes; any other value as JSON.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self.as_string() {
            Some(text) => Cow::Owned(text),
            None => Cow::Borrowed(self.as_str()),
        }
    }

    /// The string that this value is, if it is one.
    pub(crate) fn as_string(&self) -> Option<String> {
        if !self.as_str().starts_with('"') {
            return None;
        }
        self.to().ok()
    }

    /// Whether two values differ at most in the order of members and in how strings are escaped.
    /// Numbers are compared by their digits.
    pub(crate) fn means_the_same(&self, other: &Self) -> bool {
        if self == other {
            return true;
        }
        match (self.canonical(), other.canonical()) {
            (Ok(ours), Ok(theirs)) => ours == theirs,
            _ => false,
        }
    }

    /// The one text for all values that [mean the same](Self::means_the_same) as this.
    pub(crate) fn canonical(&self) -> Result<Self> {
        Self::wrap(&Canonical(&self.0))
    }

    pub(crate) fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    pub(crate) fn len(&self) -> usize {
        self.as_str().len()
    }

    pub(crate) fn null() -> Self {
        Self(RawValue::NULL.to_owned().into())
    }

    pub(crate) fn empty_object() -> Self {
        Self::from_value(&Value::Object(serde_json::Map::new()))
    }

    /// Serialises one of the host's own types. The result may nest a little deeper than the
    /// limit, since it may wrap values that reach it.
    pub(crate) fn wrap(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        let raw = serde_json::value::to_raw_value(value).map_err(not_json)?;
        Ok(Self(raw.into()))
    }

    /// The text of a parsed value. It is not held to the limit on nesting.
    #[expect(clippy::expect_used, reason = "every `Value` has a JSON form")]
    pub(crate) fn from_value(value: &Value) -> Self {
        Self::wrap(value).expect("a `Value` serialises")
    }

    /// A JSON string.
    pub(crate) fn string(text: &str) -> Self {
        Self::from_value(&text.into())
    }

    pub(crate) fn from_text(text: String) -> Result<Self> {
        let raw = RawValue::from_string(text).map_err(not_json)?;
        Self::checked(raw, MAX_DEPTH)
    }

    /// Checks the text of a journal's record, which may wrap values that reach the limit on nesting.
    pub(crate) fn from_record(text: String) -> Result<Self> {
        let raw = RawValue::from_string(text).map_err(not_json)?;
        Self::checked(raw, 2 * MAX_DEPTH)
    }

    /// Applies the rules that JSON's grammar leaves out, and drops white space.
    fn checked(raw: Box<RawValue>, max_depth: usize) -> Result<Self> {
        let text = raw.get();
        let mut at = 0;
        let mut depth = 0;
        // Text with no white space is not copied. Otherwise `compact` holds all before `copied`.
        let mut compact = String::new();
        let mut copied = 0;
        while let Some(byte) = text.as_bytes().get(at) {
            match byte {
                b'"' => at += check_string(&text[at..])? - 1,
                b'[' | b'{' if depth == max_depth => {
                    return Err(Error::invalid(format!(
                        "JSON nests more than {max_depth} deep"
                    )));
                }
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                b' ' | b'\t' | b'\n' | b'\r' => {
                    compact.push_str(&text[copied..at]);
                    copied = at + 1;
                }
                _ => {}
            }
            at += 1;
        }
        if copied == 0 {
            return Ok(Self(raw.into()));
        }
        compact.push_str(&text[copied..]);
        let raw = RawValue::from_string(compact).map_err(not_json)?;
        Ok(Self(raw.into()))
    }
}

/// Serialises a value with its members sorted and its strings escaped in one way. It borrows the
/// parts of the text, so a deep value is not copied once for each level.
struct Canonical<'a>(&'a RawValue);

impl Serialize for Canonical<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let text = self.0.get();
        let unreadable = <S::Error as serde::ser::Error>::custom;
        match text.chars().next() {
            Some('{') => {
                let members: BTreeMap<String, &RawValue> =
                    serde_json::from_str(text).map_err(unreadable)?;
                output.collect_map(members.iter().map(|(name, value)| (name, Canonical(value))))
            }
            Some('[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(unreadable)?;
                output.collect_seq(items.into_iter().map(Canonical))
            }
            Some('"') => {
                let string: String = serde_json::from_str(text).map_err(unreadable)?;
                output.serialize_str(&string)
            }
            _ => self.0.serialize(output),
        }
    }
}

/// Checks the well-formed string literal that `text` starts with, and returns its length.
fn check_string(text: &str) -> Result<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    let mut has_unicode_escape = false;
    while bytes[at] != b'"' {
        if bytes[at] == b'\\' {
            at += 1;
            has_unicode_escape |= bytes[at] == b'u';
        }
        at += 1;
    }
    let (literal, rest) = text.split_at(at + 1);
    if has_unicode_escape || literal.starts_with("\"$s") {
        let decoded: String = serde_json::from_str(literal)
            .map_err(|_| Error::invalid("a JSON string holds a lone surrogate"))?;
        if decoded.starts_with(RESERVED) && rest.trim_start().starts_with(':') {
            return Err(Error::invalid(format!(
                "an object key may not start with `{RESERVED}`"
            )));
        }
    }
    Ok(literal.len())
}

/// Whether two maps have the same keys, and values that [mean the same](Json::means_the_same).
pub(crate) fn members_mean_the_same<K: Eq>(
    ours: &BTreeMap<K, Json>,
    theirs: &BTreeMap<K, Json>,
) -> bool {
    ours.keys().eq(theirs.keys())
        && ours
            .values()
            .zip(theirs.values())
            .all(|(a, b)| a.means_the_same(b))
}

fn not_json(error: serde_json::Error) -> Error {
    Error::invalid(format!("not JSON: {error}"))
}

impl std::str::FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_text(text.to_owned())
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl PartialEq<Value> for Json {
    fn eq(&self, other: &Value) -> bool {
        self.to::<Value>().is_ok_and(|value| value == *other)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(output)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // Asked for this name, serde_json hands over the source text as a one-entry map.
        // TOML takes it for an ordinary newtype, so one field type serves both formats.
        input.deserialize_newtype_struct("$serde_json::private::RawValue", JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Json, A::Error> {
        let raw = Deserialize::deserialize(de::value::MapAccessDeserializer::new(map))?;
        Json::checked(raw, MAX_DEPTH).map_err(de::Error::custom)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<Json, D::Error> {
        let value = from_toml(toml::Value::deserialize(input)?).map_err(de::Error::custom)?;
        Json::new(&value).map_err(de::Error::custom)
    }
}

/// Converts a value of a TOML file. JSON has no dates, so they become strings.
fn from_toml(value: toml::Value) -> Result<Value> {
    use toml::Value as Toml;
    Ok(match value {
        Toml::String(text) => text.into(),
        Toml::Integer(number) => number.into(),
        Toml::Float(number) if number.is_finite() => number.into(),
        Toml::Float(number) => {
            return Err(Error::invalid(format!("JSON has no number `{number}`")));
        }
        Toml::Boolean(truth) => truth.into(),
        Toml::Datetime(date) => date.to_string().into(),
        Toml::Array(items) => items.into_iter().map(from_toml).collect::<Result<_>>()?,
        Toml::Table(table) => table
            .into_iter()
            .map(|(key, value)| Ok((key, from_toml(value)?)))
            .collect::<Result<_>>()?,
    })
}

/// Reads an optional field so that `null` is a value, and only a missing field is `None`.
pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        text.parse::<Json>().unwrap_err().to_string()
    }

    #[test]
    fn keeps_every_digit_and_character() {
        let text = r#"[18446744073709551617,0.1,3.141592653589793238462643,1E400,"a b\u0000\ud83d\ude00\\ \""]"#;
        let json: Json = text.replace(',', " ,\n\t").parse().unwrap();
        assert_eq!(json.as_str(), text);
        let again: Vec<Json> =
            serde_json::from_str(&serde_json::to_string(&[json]).unwrap()).unwrap();
        assert_eq!(again[0].as_str(), text);
    }

    #[test]
    fn refuses_what_could_not_come_back() {
        assert!(refusal("{oops").contains("not JSON"));
        assert!(refusal("1 2").contains("not JSON"));
        assert!(refusal(r#"["\ud800"]"#).contains("lone surrogate"));
        assert!(refusal(r#"{"\udc00x":1}"#).contains("lone surrogate"));
        assert!(refusal(r#"{"$serde_json::private::Number" :"1"}"#).contains("may not start"));
        assert!(refusal(r#"{"\u0024serde_json::private::x":"1"}"#).contains("may not start"));
        assert!(r#"["$serde_json::private::x","\\ud800"]"#.parse::<Json>().is_ok());
    }

    #[test]
    fn nests_a_hundred_deep_and_no_more() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(nested(100).parse::<Json>().is_ok());
        assert!(refusal(&nested(101)).contains("100 deep"));
        assert!(refusal(&nested(1_000_000)).contains("100 deep"));
    }

    #[test]
    fn means_the_same_whatever_the_order_of_members_but_not_of_items() {
        let same = |a: &str, b: &str| {
            a.parse::<Json>()
                .unwrap()
                .means_the_same(&b.parse().unwrap())
        };
        assert!(same(
            r#"[{"a":"é","b":null}]"#,
            r#"[{"b":null,"a":"\u00e9"}]"#
        ));
        assert!(!same("[1,2]", "[2,1]"));
        assert!(!same("{}", "[]"));
        assert!(!same(
            r#"{"a":18446744073709551617}"#,
            r#"{"a":18446744073709551618}"#
        ));
    }

    #[test]
    fn the_canonical_text_sorts_members_and_keeps_digits() {
        let value: Json = r#"{"b":[{"y":1.50,"x":"\u00e9"},2],"\u0061":null}"#
            .parse()
            .unwrap();
        let expected = r#"{"a":null,"b":[{"x":"é","y":1.50},2]}"#;
        assert_eq!(value.canonical().unwrap().as_str(), expected);
    }

    #[test]
    fn reads_toml_values() {
        let table: BTreeMap<String, Json> =
            toml::from_str("a = { b = [1, 2.5, 2026-01-01] }").unwrap();
        assert_eq!(table["a"].as_str(), r#"{"b":[1,2.5,"2026-01-01"]}"#);
        assert!(toml::from_str::<BTreeMap<String, Json>>("a = nan").is_err());
    }
}
