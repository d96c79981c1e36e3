//! Seeded rounds, in which random calls meet as they will.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use toolcell::Engine;

use super::Round;
use super::plan::Step::{Delete, Fail, Get, Post, Set, Sleep};
use super::plan::{KEYS, Plan, SCRIPT};
use crate::support::shared_ops::*;
use crate::support::*;

on_both_stores!(random_calls_have_a_serial_order);

const READS: [&str; 6] = [
    "app:a", "app:d/a", "app:d/b", "app:d/*", "app:d/*", "user:a",
];

impl Plan {
    fn random(random: &mut StdRng, number: usize) -> Self {
        let tool = *[SEALED, SEALED, GRANTED, TOUCHED, TOUCHED, SCRIPT, SCRIPT]
            .choose(random)
            .unwrap();
        let mut steps = Vec::new();
        for _ in 0..random.random_range(1..6) {
            steps.push(match random.random_range(0..8_u32) {
                0..4 => Get(READS.choose(random).unwrap()),
                4..7 => Set(KEYS.choose(random).unwrap()),
                _ => Delete(KEYS.choose(random).unwrap()),
            });
            steps.push(Sleep(random.random_range(0..12)));
        }
        if tool != SEALED && random.random_bool(0.8) {
            let place = random.random_range(0..=steps.len());
            steps.insert(place, Post);
        }
        if random.random_bool(0.2) {
            steps.push(Fail);
        }
        Self {
            number,
            tool,
            steps,
        }
    }
}

async fn random_calls_have_a_serial_order(db: Db) {
    let engine = Engine::new(16).unwrap();
    for seed in 0..4 {
        let round = Round::new(&format!("seed {seed}"), 4, &db, &engine).await;
        let mut random = StdRng::seed_from_u64(seed);
        let mut players = Vec::new();
        for (host, session) in round.sessions.iter().enumerate() {
            let plans = (0..6).map(|call| Plan::random(&mut random, 10 * host + call));
            players.push(round.play(session, plans.collect()));
        }
        let histories = futures::future::join_all(players).await;
        round.assert_serial(&histories).await;
    }
}
