//! Reads the spans that were exported as OTLP's JSON.

use std::collections::BTreeSet;

use crate::support::*;

/// Any attribute that starts otherwise is the tracing library's own.
const OUR_PREFIXES: [&str; 4] = ["gen_ai.", "toolcell.", "error.", "server."];

/// The spans in the bodies of a collector's requests.
pub fn all_in(bodies: &[Value]) -> Vec<&Value> {
    let mut spans = Vec::new();
    for body in bodies {
        let batch = &body["resourceSpans"][0]["scopeSpans"][0]["spans"];
        spans.extend(batch.as_array().unwrap());
    }
    spans
}

/// Each attribute's name, after the operation of its span.
pub fn attributes(spans: &[&Value]) -> Value {
    let mut attributes = BTreeSet::new();
    for span in spans {
        let operation = span["name"].as_str().unwrap().split(' ').next().unwrap();
        for attribute in span["attributes"].as_array().unwrap() {
            let key = attribute["key"].as_str().unwrap();
            if OUR_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
                attributes.insert(format!("{operation} {key}"));
            }
        }
    }
    json!(attributes)
}
