use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::types::{ToolCall, calls_have_results};

const ROOM: Room = Room {
    fixed: 500,
    limit: 8000,
    is_firm: false,
};

fn user(bytes: usize) -> Message {
    Message::new(Role::User, "u".repeat(bytes))
}

fn answer(bytes: usize) -> Message {
    Message::new(Role::Assistant, "a".repeat(bytes))
}

/// A message of calls, followed by results of these sizes.
fn step(results: &[usize]) -> Vec<Message> {
    let mut messages = vec![answer(0)];
    for (index, bytes) in results.iter().enumerate() {
        let id = format!("c{index}");
        messages[0].calls.push(ToolCall::new(&id, "read", "{}"));
        let mut result = Message::new(Role::Tool, "é".repeat(bytes / 2));
        result.call_id = Some(id);
        messages.push(result);
    }
    messages
}

/// Takes each step of the plan, with a model that writes far too much. Also counts the summaries.
fn compacted(mut messages: Vec<Message>) -> (Vec<Message>, usize) {
    let mut summaries = 0;
    for steps_taken in 0..messages.len() + 3 {
        match plan(&messages, ROOM, steps_taken > 0) {
            None => return (messages, summaries),
            Some(Plan::Shorten {
                messages: shorter, ..
            }) => messages = shorter,
            Some(Plan::Summarise(covered)) => {
                let request = summary_request("s", &messages[..covered], ROOM);
                assert!(request.instructions.len() + total_bytes(&request.messages) <= ROOM.limit);
                messages = with_summary(&messages, covered, &"s".repeat(9000), ROOM);
                summaries += 1;
            }
        }
    }
    panic!("compaction does not end");
}

#[test]
fn the_oldest_results_go_first_and_no_more_than_need_to() {
    let steps = [6000, 1000, 1000].map(|bytes| step(&[bytes])).concat();
    let (messages, summaries) = compacted([vec![user(10)], steps].concat());
    let results = [2, 4, 6].map(|index| messages[index].text.len());
    assert_eq!((results, summaries), ([LEFT_OUT.len(), 1000, 1000], 0));
}

#[test]
fn a_large_new_result_is_cut_only_if_it_passes_the_limit_and_buys_no_summary() {
    let with_result = |bytes| compacted([vec![user(10)], step(&[6000]), step(&[bytes])].concat());
    let (messages, summaries) = with_result(6000);
    assert_eq!((messages[4].text.len(), summaries), (6000, 0));

    let (messages, summaries) = with_result(60_000);
    assert!(messages[4].text.ends_with(REST_LEFT_OUT));
    assert!((7400..=7500).contains(&total_bytes(&messages)));
    assert_eq!(summaries, 0);
}

#[test]
fn a_history_that_no_request_could_hold_is_summarised_in_stages() {
    let mut messages = vec![vec![user(500), answer(500)]; 30].concat();
    messages.push(user(7));
    let (messages, summaries) = compacted(messages);
    assert_eq!(summaries, 5);
    assert!(total_bytes(&messages) <= ROOM.target());
    assert!(messages[0].text.starts_with("<summary>"));
}

#[test]
fn fuzz_compaction_ends_within_the_limit_and_keeps_what_the_model_must_see() {
    let size = || prop_oneof![4 => 0..300usize, 1 => 0..12_000usize];
    let run = (size(), vec((vec(size(), 1..4), any::<bool>()), 0..5));
    crate::fuzz::check(300, vec(run, 1..8), |runs| {
        let mut messages = Vec::new();
        for (answer_bytes, steps) in runs {
            if !messages.is_empty() {
                messages.push(answer(answer_bytes));
            }
            messages.push(user(messages.len() + 1));
            for (results, changes_state) in steps {
                messages.extend(step(&results));
                if changes_state {
                    messages.push(Message::reminder("state"));
                }
            }
        }
        let last_user = |messages: &[Message]| {
            let found = messages.iter().rfind(|message| message.role == Role::User);
            found.cloned()
        };

        let assert_is_sendable = |after: &[Message]| {
            assert!(total_bytes(after) <= ROOM.for_messages());
            assert!(calls_have_results(after));
            assert_eq!(last_user(after), last_user(&messages));
            assert_eq!(after[latest_step(after)], messages[latest_step(&messages)]);
        };

        if let Some(Plan::Summarise(_)) = plan(&messages, ROOM, false) {
            let after = without_oldest(&messages, ROOM);
            assert_is_sendable(&after);
            assert_eq!(
                latest_reminder(&after).is_some(),
                latest_reminder(&messages).is_some()
            );
        }
        let (after, summaries) = compacted(messages.clone());
        assert_is_sendable(&after);
        summaries > 0
    });
}
