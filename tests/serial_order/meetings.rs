//! Arranged rounds, which force each kind of meeting that the host must notice.

use toolcell::Engine;

use super::Round;
use super::plan::Step::{self, Fail, Get, Pause, Post, Set};
use super::plan::{Observed, Plan, SCRIPT};
use crate::support::shared_ops::*;
use crate::support::*;

on_both_stores!(calls_that_are_made_to_meet_have_a_serial_order);

/// What the second call of a meeting does while the first is paused.
#[derive(Clone, Copy, PartialEq)]
enum Second {
    /// It commits, so the first has read something stale and must run again.
    Overtakes,
    /// It reads what the first is about to change, and then waits for a key that the first holds.
    Waits,
    /// It pauses too, after which each wants a key that the other holds.
    Deadlocks,
}

/// Two calls which have no serial order if both keep what they first read. The first is a call of [`TOUCHED`].
struct Meeting {
    name: &'static str,
    first: &'static [Step],
    second_tool: &'static str,
    second: &'static [Step],
    how: Second,
}

const MEETINGS: [Meeting; 11] = [
    Meeting {
        name: "a lost update",
        first: &[Get("app:a"), Pause, Set("app:a")],
        second_tool: SEALED,
        second: &[Get("app:a"), Set("app:a")],
        how: Second::Overtakes,
    },
    Meeting {
        name: "an insert into a listed prefix",
        first: &[Get("app:d/*"), Pause, Set("app:a")],
        second_tool: SEALED,
        second: &[Get("app:a"), Set("app:d/a")],
        how: Second::Overtakes,
    },
    Meeting {
        name: "write skew",
        first: &[Get("app:d/a"), Pause, Set("app:d/b")],
        second_tool: TOUCHED,
        second: &[Get("app:d/b"), Post, Set("app:d/a")],
        how: Second::Overtakes,
    },
    Meeting {
        name: "a failure after a stale read",
        first: &[Get("user:a"), Pause, Get("app:a"), Fail],
        second_tool: SEALED,
        second: &[Set("user:a"), Set("app:a")],
        how: Second::Overtakes,
    },
    Meeting {
        name: "an effect after a stale read",
        first: &[Get("app:a"), Pause, Post, Set("app:a")],
        second_tool: SEALED,
        second: &[Get("app:a"), Set("app:a")],
        how: Second::Overtakes,
    },
    Meeting {
        name: "an effect after a stale listing",
        first: &[Get("app:d/*"), Set("user:a"), Pause, Post],
        second_tool: GRANTED,
        second: &[Get("user:a"), Post, Set("app:d/a")],
        how: Second::Overtakes,
    },
    Meeting {
        name: "a lost update by a sealed tool",
        first: &[Get("app:a"), Set("app:a"), Post, Pause],
        second_tool: SEALED,
        second: &[Get("app:a"), Set("app:a")],
        how: Second::Waits,
    },
    Meeting {
        name: "a stale listing by a sealed tool",
        first: &[Get("app:a"), Set("app:d/a"), Post, Pause],
        second_tool: SEALED,
        second: &[Get("app:d/*"), Set("app:a")],
        how: Second::Waits,
    },
    Meeting {
        name: "a lost update by a script",
        first: &[Get("app:a"), Set("app:a"), Post, Pause],
        second_tool: SCRIPT,
        second: &[Get("app:a"), Set("app:a")],
        how: Second::Waits,
    },
    Meeting {
        name: "a lost update by a script that has passed a commit point",
        first: &[Get("app:a"), Set("app:a"), Post, Pause],
        second_tool: SCRIPT,
        second: &[
            Get("user:a"),
            Set("user:a"),
            Post,
            Get("app:a"),
            Set("app:a"),
        ],
        how: Second::Waits,
    },
    Meeting {
        name: "write skew after two effects",
        first: &[Set("app:a"), Post, Pause, Get("app:d/a")],
        second_tool: TOUCHED,
        second: &[Set("app:d/a"), Post, Pause, Get("app:a")],
        how: Second::Deadlocks,
    },
];

/// Each meeting has new hosts, because a tool that has met a conflict may start with its locks.
async fn calls_that_are_made_to_meet_have_a_serial_order(db: Db) {
    let engine = Engine::new(16).unwrap();
    for meeting in MEETINGS {
        let round = Round::new(meeting.name, 2, &db, &engine).await;
        let histories = meet(&meeting, &round).await;
        round.assert_serial(&histories).await;

        let first_attempts = round.site.count(&histories[0][0].plan.pause_name());
        let reruns = usize::from(meeting.how == Second::Overtakes);
        assert_eq!(first_attempts, 1 + reruns, "{}", meeting.name);
        let conflicts = histories.iter().flatten().filter(|call| call.was_conflict);
        let deadlocks = usize::from(meeting.how == Second::Deadlocks);
        assert_eq!(conflicts.count(), deadlocks, "{}", meeting.name);
    }
}

async fn meet(meeting: &Meeting, round: &Round) -> [Vec<Observed>; 2] {
    let site = &round.site;
    let first = Plan {
        number: 1,
        tool: TOUCHED,
        steps: meeting.first.to_vec(),
    };
    let second = Plan {
        number: 2,
        tool: meeting.second_tool,
        steps: meeting.second.to_vec(),
    };
    site.hold(&first.pause_name());
    site.hold(&second.pause_name());

    let first_run = first.start(&round.sessions[0], site);
    site.wait_for(&first.pause_name());
    let second_run = second.start(&round.sessions[1], site);
    match meeting.how {
        Second::Overtakes => {}
        Second::Waits => {
            let_it_queue().await;
            site.release_all();
        }
        Second::Deadlocks => {
            site.wait_for(&second.pause_name());
            site.release_all();
        }
    }
    let second = second.observe(second_run, site).await;
    site.release_all();
    let first = first.observe(first_run, site).await;
    [first, second]
}
