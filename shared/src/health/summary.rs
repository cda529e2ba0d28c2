//! An environment's health in a few sentences.

use super::{Health, Verdict};
use crate::text::some_of;

const PROBLEMS_TOLD: usize = 5;

pub fn write(health: &Health) -> String {
    let Health { environment, problems, trends, .. } = health;
    let mut sentences: Vec<String> =
        problems.iter().take(PROBLEMS_TOLD).map(|problem| format!("{} {}.", problem.name(), problem.finding)).collect();
    sentences.extend(
        (problems.len() > PROBLEMS_TOLD).then(|| format!("There are {} more.", problems.len() - PROBLEMS_TOLD)),
    );
    let lists: [(&str, Vec<&String>); 4] = [
        ("Failing", trends.failing_nodes.iter().map(|found| &found.node).collect()),
        ("Failing tests on", trends.failing_tests.iter().map(|found| &found.node).collect()),
        ("Flaky", trends.flaky_nodes.iter().map(|found| &found.node).collect()),
        ("Much slower", trends.slower_nodes.iter().map(|found| &found.node).collect()),
    ];
    for (label, mut nodes) in lists.into_iter().filter(|(_, nodes)| !nodes.is_empty()) {
        nodes.dedup();
        sentences.push(format!("{label}: {}.", some_of(nodes, 3)));
    }
    match health.verdict {
        Verdict::Healthy => sentences.insert(0, format!("Nothing is failing in {environment}.")),
        Verdict::Unknown => {
            sentences.insert(0, format!("No failure was found in {environment}, but that is not an all-clear."))
        }
        Verdict::Failing => {}
    }
    sentences.extend(
        (!health.checked.is_empty()).then(|| format!("Checked in {environment}: {}.", health.checked.join(", "))),
    );
    sentences.extend(health.not_checked.caveat());
    sentences.join(" ")
}
