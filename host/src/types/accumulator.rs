//! A value that takes many reductions, and is turned into text only once.

use serde_json::Value;

use super::reducer::items;
use super::{Json, Reduction};
use crate::error::Result;

/// A value that reductions change in place, so that each costs only the size of its operand. It
/// refuses the same steps, and ends as the same text, as [`Reduction::apply`] one step at a time.
#[derive(Debug)]
pub(crate) enum Accumulator {
    /// The text between an array's brackets.
    Items(String),
    Tree(Value),
}

impl Accumulator {
    /// What a key that held `held` holds after its first reduction.
    pub fn begin(held: Option<&Json>, reduction: &Reduction) -> Result<Self> {
        let accumulator = match (reduction, held) {
            (Reduction::Append(_), Some(held)) => Self::Items(items(held)?.to_owned()),
            (Reduction::Append(_), None) => Self::Items(String::new()),
            (Reduction::Merge(_), Some(held)) => Self::Tree(held.to()?),
            (Reduction::Merge(_), None) => Self::Tree(Value::Null),
        };
        accumulator.reduce(reduction)
    }

    pub fn reduce(self, reduction: &Reduction) -> Result<Self> {
        match (self, reduction) {
            (Self::Items(mut all), Reduction::Append(operand)) => {
                let new = items(operand)?;
                if !all.is_empty() && !new.is_empty() {
                    all.push(',');
                }
                all.push_str(new);
                Ok(Self::Items(all))
            }
            (Self::Tree(mut value), Reduction::Merge(operand)) => {
                json_patch::merge(&mut value, &operand.to()?);
                Ok(Self::Tree(value))
            }
            // The key's reducer has changed.
            (accumulator, _) => Self::begin(Some(&accumulator.finish()?), reduction),
        }
    }

    pub fn finish(self) -> Result<Json> {
        match self {
            Self::Items(all) => Json::from_text(format!("[{all}]")),
            Self::Tree(mut value) => {
                value.sort_all_objects();
                Json::new(&value)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: [&str; 7] = [
        "[]",
        r#"[18446744073709551617,0.10,-0,{"b":"\u00e9","a":1e2}]"#,
        r#"{"z":{"y":0.30000000000000004,"x":[{"b":1,"a":null}]},"m":18446744073709551617}"#,
        r#"{"z":{"y":null,"a":-0},"m":null,"\u0061":1e2}"#,
        "[1E400]",
        "null",
        "7",
    ];

    fn step_by_step(held: Option<&Json>, steps: [&Reduction; 3]) -> Result<Json> {
        let first = steps[0].apply(held)?;
        let second = steps[1].apply(Some(&first))?;
        steps[2].apply(Some(&second))
    }

    fn accumulated(held: Option<&Json>, steps: [&Reduction; 3]) -> Result<Json> {
        let accumulator = Accumulator::begin(held, steps[0])?;
        accumulator.reduce(steps[1])?.reduce(steps[2])?.finish()
    }

    #[test]
    fn any_three_reductions_give_the_same_text_as_one_at_a_time() {
        let mut starts = vec![None];
        let mut reductions = Vec::new();
        for text in VALUES {
            let value: Json = text.parse().unwrap();
            starts.push(Some(value.clone()));
            reductions.push(Reduction::Append(value.clone()));
            reductions.push(Reduction::Merge(value));
        }
        for first in &reductions {
            for second in &reductions {
                for third in &reductions {
                    let steps = [first, second, third];
                    for held in &starts {
                        let expected = step_by_step(held.as_ref(), steps).ok();
                        let found = accumulated(held.as_ref(), steps).ok();
                        assert_eq!(found, expected, "{held:?} {steps:?}");
                    }
                }
            }
        }
    }
}
