use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::journal::{Record, RecordReader, split_runs};
use crate::source::{FnTool, NativeTool, State, ToolSettings};
use crate::state::Rules;
use crate::tool::{AgentTool, Approval, BoundHook};
use crate::types::Role;

/// The progress of a run that has these stored records after its start.
fn progress(records: &[Value]) -> RunProgress {
    let start =
        json!({"start": {"run": "r", "at": "2026-01-01T00:00:00Z", "model": "m", "message": "hi"}});
    let mut reader = RecordReader::default();
    let all = std::iter::once(&start).chain(records);
    let records: Vec<_> = all
        .map(|record| reader.read(&record.to_string()).unwrap())
        .collect();
    RunProgress::of(split_runs(&records).next().unwrap())
}

fn reply(reply: Value) -> Value {
    json!({"reply": {"reply": reply, "ms": 0}})
}

/// A reply that calls each tool once, with the tool's name as the call's id.
fn calls(tools: &[&str]) -> Value {
    let calls: Vec<_> = tools
        .iter()
        .map(|tool| json!({"id": tool, "tool": tool, "args": {}}))
        .collect();
    reply(json!({"calls": calls}))
}

fn result(id: &str) -> Value {
    json!({"call": {"call": {
        "id": id, "tool": id, "args": {}, "ok": true,
        "reads": [], "writes": {}, "deletes": [], "logs": "", "effect": false, "ms": 0,
    }}})
}

fn waiting(id: &str) -> Value {
    json!({"waiting": {"id": id, "tool": id, "args": {}, "digest": null}})
}

fn tool(name: &str, settings: ToolSettings) -> Arc<AgentTool> {
    let tool = Arc::new(FnTool::new(name, "", |_: Value, _: State| async { Ok(()) }));
    NativeTool { tool, settings }
        .check(&Rules::default())
        .unwrap()
}

/// An agent with the tools `a`, `b` and `pay`, of which `pay` needs approval.
struct Agent {
    settings: Settings,
    typed_output: Option<TypedOutput>,
    pinned: PinnedTools,
    draft: Draft,
}

impl Agent {
    fn with_hooks_at(points: &[HookPoint]) -> Self {
        let tools = [
            tool("a", ToolSettings::new()),
            tool("b", ToolSettings::new()),
            tool("pay", ToolSettings::new().approve()),
        ];
        let hook = |point: &HookPoint| {
            BoundHook::new(*point, tool("hook", ToolSettings::new()), Vec::new())
        };
        let toolbox =
            Toolbox::new(Arc::default(), &tools, points.iter().map(hook).collect()).unwrap();
        Self {
            settings: Settings {
                max_steps: 3,
                max_run_tokens: Some(100),
                output_retries: 1,
                ..Settings::default()
            },
            typed_output: None,
            draft: Draft::default(),
            pinned: PinnedTools {
                toolbox: Arc::new(toolbox),
                missing: None,
            },
        }
    }

    fn plain() -> Self {
        Self::with_hooks_at(&[])
    }

    fn action(&self, run: &RunProgress) -> Action {
        let inputs = Inputs {
            settings: &self.settings,
            typed_output: self.typed_output.as_ref(),
            toolbox: &self.pinned.toolbox,
            pinned: Some(&self.pinned),
            draft: Some(&self.draft),
        };
        next(run, &inputs)
    }

    /// The next action, in a few words.
    fn says(&self, run: &RunProgress) -> String {
        match self.action(run) {
            Action::RunHooks(event) => format!("hooks {}", event.on),
            Action::Draft => "draft".into(),
            Action::Remind(reminder) => format!("remind {}", reminder.text),
            Action::Summarise(order) => format!("summarise {}", order.covered),
            Action::Compact(compacted) => format!("compact to {}", compacted.messages.len()),
            Action::GiveUp(error) => format!("give up {}", error.kind),
            Action::Ask(_) => "ask".into(),
            Action::FindBuilds(_) => "find builds".into(),
            Action::RunCalls(requests, _) => {
                let ids: Vec<_> = requests
                    .into_iter()
                    .map(|request| request.call.id)
                    .collect();
                format!("run {}", ids.join(" "))
            }
            Action::FailCall(call) => format!("answer {} as {}", call.id, call.error.unwrap().kind),
            Action::Correct(_) => "correct".into(),
            Action::End(output) => format!("end {}", output.unwrap_or_else(Json::null)),
            Action::Fail(error) => format!("fail {}", error.kind),
            Action::Stop => "stop".into(),
        }
    }

    fn after(&self, records: &[Value]) -> String {
        self.says(&progress(records))
    }
}

#[test]
fn asks_calls_and_concludes() {
    let agent = Agent::plain();
    assert_eq!(agent.after(&[]), "ask");
    assert_eq!(agent.after(&[calls(&["a", "b"])]), "run a b");
    assert_eq!(agent.after(&[calls(&["a", "b"]), result("b")]), "run a");
    assert_eq!(agent.after(&[calls(&["a"]), result("a")]), "ask");
    assert_eq!(agent.after(&[reply(json!({"finish": "paused"}))]), "ask");
    assert_eq!(
        agent.after(&[calls(&["a"]), result("a"), reply(json!({"text": "done"}))]),
        "end null"
    );
}

#[test]
fn stops_at_its_limits() {
    let agent = Agent::plain();
    let paused = reply(json!({"finish": "paused"}));
    assert_eq!(
        agent.after(&[paused.clone(), paused.clone(), paused]),
        "fail max-steps"
    );
    let costly =
        reply(json!({"finish": "paused", "usage": {"input_tokens": 60, "output_tokens": 40}}));
    assert_eq!(agent.after(&[costly]), "fail budget");
    assert_eq!(
        agent.after(&[reply(json!({"text": "half an ans", "finish": "cut"}))]),
        "fail model"
    );
}

#[test]
fn corrects_an_answer_until_the_retries_are_used() {
    let mut agent = Agent::plain();
    agent.typed_output = Some(TypedOutput::new(&r#"{"type":"integer"}"#.parse().unwrap()).unwrap());
    let words = reply(json!({"text": "twelve"}));
    let mut records = vec![words.clone()];
    assert_eq!(agent.after(&records), "correct");
    records.push(json!({"correction": "again"}));
    assert_eq!(agent.after(&records), "ask");
    assert_eq!(
        agent.after(&[&records[..], &[words]].concat()),
        "fail output"
    );
    records.push(reply(json!({"text": "12"})));
    assert_eq!(agent.after(&records), "end 12");
}

#[test]
fn runs_the_hooks_of_each_point_once() {
    let agent = Agent::with_hooks_at(&[
        HookPoint::BeforeRun,
        HookPoint::BeforeModel,
        HookPoint::AfterRun,
    ]);
    let mut run = progress(&[]);
    for point in [HookPoint::BeforeRun, HookPoint::BeforeModel] {
        assert_eq!(agent.says(&run), format!("hooks {point}"));
        run.note_verdict(point, Ok(None));
    }
    assert_eq!(agent.says(&run), "ask");

    let mut records = vec![reply(json!({"text": "raw"}))];
    assert_eq!(agent.after(&records), "hooks after_run");
    records.push(json!({"hooks_effect": "after_run"}));
    assert_eq!(agent.after(&records), "fail rejected");
    records.push(
        json!({"hooks": {"on": "after_run", "replace": "polished", "activity": {"effect": true, "ms": 0}}}),
    );
    assert_eq!(agent.after(&records), r#"end "polished""#);
}

#[test]
fn a_call_that_needs_approval_runs_alone_and_its_approval_is_spent_by_its_effect() {
    let agent = Agent::plain();
    let mut records = vec![calls(&["a", "pay", "b"])];
    for (record, expected) in [
        (json!({"edit": {"key": "session:k"}}), "run a"),
        (result("a"), "run pay"),
        (waiting("pay"), "stop"),
        (
            json!({"decision": {"id": "pay", "approved": true}}),
            "run pay",
        ),
        (json!({"effect": "pay"}), "answer pay as interrupted"),
        (result("pay"), "run b"),
    ] {
        records.push(record);
        assert_eq!(agent.after(&records), expected);
    }
}

#[test]
fn a_format_1_call_whose_hook_had_an_effect_runs_no_hook_again() {
    let approval = json!({"decision": {"id": "pay", "approved": true}});
    let run = progress(&[
        calls(&["pay"]),
        json!({"effect": "pay"}),
        waiting("pay"),
        approval,
    ]);
    let Action::RunCalls(requests, _) = Agent::plain().action(&run) else {
        panic!("the approved call does not run");
    };
    assert!(matches!(requests[0].approval, Approval::Of(_)));
    assert_eq!(requests[0].finished_hooks.as_ref().unwrap().names, None);
}

#[test]
fn only_a_new_run_that_the_model_never_answered_is_withdrawn() {
    let model_failed = RunError::new(RunErrorKind::Model, "");
    let cancelled = RunError::new(RunErrorKind::Cancelled, "");
    assert_eq!(
        give_up(&progress(&[]), &model_failed, true),
        GiveUp::Withdraw
    );
    assert_eq!(give_up(&progress(&[]), &model_failed, false), GiveUp::Close);
    assert_eq!(give_up(&progress(&[]), &cancelled, true), GiveUp::Close);
    assert_eq!(
        give_up(&progress(&[calls(&["a"])]), &model_failed, true),
        GiveUp::Close
    );
}

#[test]
fn closing_answers_every_call_and_says_which_had_an_effect() {
    let mut run = progress(&[
        calls(&["a", "b", "pay"]),
        result("a"),
        json!({"effect": "b"}),
    ]);
    let error = RunError::new(RunErrorKind::Cancelled, "");
    let mut answered = Vec::new();
    for record in closing_records(&run, error, Timestamp::UNIX_EPOCH) {
        if let Record::Call(traced) = &record {
            answered.push((traced.call.id.clone(), traced.call.effect));
        }
        run.apply(&record);
    }
    assert_eq!(
        answered,
        [("b".to_owned(), true), ("pay".to_owned(), false)]
    );
    assert_eq!(Agent::plain().says(&run), "stop");
}

#[test]
fn reminds_only_of_what_the_request_does_not_say_and_never_within_a_paused_turn() {
    let mut agent = Agent::plain();
    agent.draft.reminder = Some(String::new());
    assert_eq!(agent.after(&[]), "ask");

    agent.draft.reminder = Some("1".into());
    agent.draft.messages = vec![Message::reminder("1"), Message::reminder("2")];
    assert_eq!(agent.after(&[]), "remind 1");
    assert_eq!(agent.after(&[reply(json!({"finish": "paused"}))]), "ask");
    agent.draft.messages.reverse();
    assert_eq!(agent.after(&[]), "ask");
}

/// An agent whose draft has one long exchange and a new message, about 2,000 tokens in all.
fn agent_with_history(compact_at: Option<u64>) -> Agent {
    let mut agent = Agent::plain();
    agent.settings.history.compact_at = compact_at;
    agent.draft.messages = vec![
        Message::new(Role::User, "tell me"),
        Message::new(Role::Assistant, "x".repeat(6000)),
        Message::new(Role::User, "hi"),
    ];
    agent
}

#[test]
fn a_summary_is_used_even_if_it_spent_the_budget() {
    let summary = |text: &str| {
        let reply = json!({"text": text, "usage": {"input_tokens": 500}});
        json!({"summary": {"reply": reply, "ms": 0, "covered": 2}})
    };
    assert_eq!(agent_with_history(Some(3000)).after(&[]), "ask");

    let agent = agent_with_history(Some(1500));
    assert_eq!(agent.after(&[]), "summarise 2");
    assert_eq!(agent.after(&[summary(" ")]), "compact to 2");
    let mut run = progress(&[summary("so far")]);
    let Action::Compact(compacted) = agent.action(&run) else {
        panic!("the summary is not used");
    };
    run.apply(&Record::Compaction(compacted));
    assert_eq!(agent.says(&run), "fail budget");
}

#[test]
fn an_overflow_leads_to_compaction_for_as_long_as_that_can_help() {
    let overflow = json!({"overflow": {"bytes": 6200, "message": "too long"}});
    let once = std::slice::from_ref(&overflow);
    assert_eq!(agent_with_history(None).after(once), "give up model");

    let mut agent = agent_with_history(Some(100_000));
    assert_eq!(agent.after(once), "summarise 2");
    assert_eq!(agent.after(&vec![overflow.clone(); 17]), "give up model");
    agent.draft.messages = vec![Message::new(Role::User, "x".repeat(6000))];
    assert_eq!(agent.after(once), "give up model");
}
