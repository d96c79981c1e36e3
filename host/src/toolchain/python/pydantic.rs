//! Warns when pip has chosen pydantic 1 for a plugin that did not ask for it.
//!
//! Version 2 has a native core and so no wheel for a cell. pip then falls back to version 1 without
//! a word, and code that was written for version 2 fails later, or checks other things.

use std::fs;
use std::path::Path;

/// Looks at the packages that were installed in `packages` from the text `requirements`.
pub(crate) fn warn_if_old(packages: &Path, requirements: &str) {
    let Some(version) = installed_version(packages) else {
        return;
    };
    if version.starts_with("1.") && !requirements.lines().any(asks_for_version_1) {
        tracing::warn!(
            "requirements.txt installed pydantic {version}, because pydantic 2 needs native code \
             that cannot run in a cell; use dataclasses, or add `pydantic<2` to say that version 1 \
             is what you want"
        );
    }
}

fn installed_version(packages: &Path) -> Option<String> {
    for entry in fs::read_dir(packages).ok()?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some(rest) = name.strip_prefix("pydantic-")
            && let Some(version) = rest.strip_suffix(".dist-info")
        {
            return Some(version.to_owned());
        }
    }
    None
}

/// Whether a line of `requirements.txt` names pydantic with a bound that leaves out version 2.
fn asks_for_version_1(line: &str) -> bool {
    let line = line.to_lowercase().replace([' ', '\t'], "");
    let requirement = line.split(['#', ';']).next().unwrap_or_default();
    let Some(bounds) = requirement.strip_prefix("pydantic") else {
        return false;
    };
    // Other packages have names such as `pydantic-yaml`.
    if !bounds.starts_with(['[', '(', '<', '>', '=', '~', '!']) {
        return false;
    }
    bounds.split([',', ']', '(', ')']).any(leaves_out_version_2)
}

fn leaves_out_version_2(bound: &str) -> bool {
    let within_version_1 = ["==1", "~=1", "<1", "<=1"];
    matches!(bound, "<2" | "<2.0" | "<2.0.0")
        || within_version_1
            .iter()
            .any(|start| bound.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_upper_bound_on_pydantic_itself_asks_for_version_1() {
        for line in [
            "pydantic<2",
            "Pydantic == 1.10.13",
            "pydantic[email]>=1.8,<2.0 # old",
            "pydantic~=1.10",
        ] {
            assert!(asks_for_version_1(line), "{line}");
        }
        for line in [
            "pydantic",
            "pydantic>=1.8,<3",
            "pydantic<2.5",
            "pydantic-yaml==1.0",
            "pydantic>=1 # not <2",
            "# pydantic<2",
        ] {
            assert!(!asks_for_version_1(line), "{line}");
        }
    }
}
