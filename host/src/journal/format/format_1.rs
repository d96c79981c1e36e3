//! Reads the records that format 1 stored under another kind: hooks as a call, and a direct call as a reply.

use super::read::{hooks, tool_call, variant_named};
use super::stored;
use crate::journal::{DirectCall, HookRun};
use crate::types::HookPoint;

/// Format 1 gave hooks the call id `hook:POINT`. No id of a real call starts that way.
pub(super) fn hook_point(id: &str) -> Option<HookPoint> {
    variant_named(id.strip_prefix("hook:")?)
}

pub(super) fn hook_run(call: stored::Call) -> Result<HookRun, String> {
    let point = hook_point(&call.id).ok_or("a `hook` record names no point")?;
    Ok(hooks(stored::Hooks {
        on: point,
        replace: call.result,
        error: call.error,
        before_wait: None,
        activity: stored::Activity {
            reads: call.reads,
            writes: call.writes,
            reduced: call.reduced,
            deletes: call.deletes,
            logs: call.logs,
            effect: call.effect,
            ms: call.ms,
        },
    }))
}

pub(super) fn direct_call(replied: stored::Replied) -> Result<DirectCall, String> {
    let Ok([call]) = <[_; 1]>::try_from(replied.reply.calls) else {
        return Err("a run with no model must make one call".to_owned());
    };
    Ok(DirectCall {
        call: tool_call(call),
        builds: replied.plugins,
    })
}
