//! Which trials run, in what order, and when the next may start.

use std::time::{Duration, Instant};

use sandbox::Dice;

use super::aim;

const SAMPLE: usize = 100;
/// Most of them are asleep between retries. Each holds some sockets.
pub const MOST_AT_ONCE: usize = 256;
const SHORT_TURN: Duration = Duration::from_millis(3);

/// Trials that once found a fault. They are part of every sample.
const REGRESSIONS: [(&str, &str); 4] = [
    ("retry_run: Coalesce 7 ", aim::EMPTY_LIST),
    ("validate_change: Snowflake 22 ", aim::OTHER_ROWS),
    ("get_lineage: Coalesce", aim::EMPTY_LIST),
    ("get_job_details: Coalesce", "another object"),
];

/// A job whose records are out of reach is given up only after a minute of silence.
fn may_take_a_minute(label: &str) -> bool {
    label.ends_with("refused") && (label.contains("confirmed") || label.contains("submit"))
}

/// `PLUMBLINE_FAULTS` is `all`, a sample's size, or comma-separated parts of labels such as `query: Snowflake 1 cut off`.
pub fn chosen<T>(mut all: Vec<(String, T)>) -> Vec<(String, T)> {
    let mut dice = Dice(std::env::var("PLUMBLINE_SEED").map_or(1, |seed| seed.parse().unwrap()));
    (1..all.len()).rev().for_each(|at| all.swap(at, dice.below(at + 1)));
    match std::env::var("PLUMBLINE_FAULTS") {
        Ok(wanted) if let Ok(size) = wanted.parse() => all.truncate(size),
        Ok(wanted) => all.retain(|(label, _)| wanted == "all" || wanted.split(',').any(|part| label.contains(part))),
        Err(_) => {
            all.retain(|(label, _)| !may_take_a_minute(label));
            let rest = all.split_off(SAMPLE).into_iter();
            all.extend(rest.filter(|(label, _)| {
                REGRESSIONS.iter().any(|(start, end)| label.starts_with(start) && label.ends_with(end))
            }));
        }
    }
    // The long ones start in the first half, so that the sweep does not end by waiting for them.
    let mut placed: Vec<_> = all.into_iter().enumerate().collect();
    placed.sort_by_key(|(at, (label, _))| if may_take_a_minute(label) { at / 2 } else { *at });
    placed.into_iter().map(|(_, trial)| trial).collect()
}

/// Waits until tasks get their turn at once. A starved trial would meet time limits that its fault did not cause.
pub async fn time_to_spare() {
    loop {
        let asked = Instant::now();
        tokio::spawn(tokio::task::yield_now()).await.unwrap();
        if asked.elapsed() < SHORT_TURN {
            return;
        }
    }
}
