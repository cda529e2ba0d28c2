//! News as lines of plain text, which each channel then dresses.

use jiff::Timestamp;

use crate::{
    digest::{News, incident::State, news::Item},
    text::{clip, counted, one_line, some_of, steers_a_terminal},
};

/// This many incidents with one cause in one run share an entry.
const FOLDED_FROM: usize = 4;
const GAPS_SHOWN: usize = 6;
const LINE_BYTES: usize = 450;

pub struct Entry {
    pub heading: String,
    pub lines: Vec<String>,
    /// The only links, each with its label: the result's page and Coalesce's.
    pub links: Vec<(&'static str, String)>,
    incidents: usize,
}

pub struct Outline {
    pub title: String,
    pub period: String,
    pub entries: Vec<Entry>,
    notes: Vec<String>,
}

fn clock(time: Timestamp) -> String {
    time.strftime("%a %-d %b %H:%M UTC").to_string()
}

/// Breaks what any channel or mail reader would make into a mention, a link or a template.
fn tame(text: &str) -> String {
    let visible: String = one_line(text).chars().filter(|c| !steers_a_terminal(*c)).collect();
    let is_address = |word: &str| {
        word.to_lowercase().contains("www.") || word.split_once('.').is_some_and(|(_, rest)| rest.contains('/'))
    };
    let words = visible.split(' ').map(|word| if is_address(word) { word.replace('.', "․") } else { word.to_owned() });
    let broken = [("@", "＠"), ("://", ": //"), ("](", "] ("), ("{{", "{ {")];
    broken
        .iter()
        .fold(clip(&words.collect::<Vec<_>>().join(" "), LINE_BYTES), |text, (live, inert)| text.replace(live, inert))
}

impl Entry {
    fn of(items: &[&Item]) -> Self {
        let (item, names) = (items[0], some_of(items.iter().map(|item| clip(&item.name, 80)), 3));
        let state = item.label();
        let when = match (item.is_condition, item.state, item.times) {
            (true, State::New, _) => None,
            (true, ..) => Some(format!("First seen {}", clock(item.since))),
            (false, _, 1) => Some(format!("Once, {}", clock(item.since))),
            (false, _, times) => Some(format!("{times} times since {}", clock(item.since))),
        };
        let is_open = item.state != State::Recovered;
        let facts = [
            when,
            item.runs.last().filter(|_| !item.is_condition).map(|run| format!("last in run {run}")),
            item.blocks.filter(|blocks| *blocks > 0 && is_open).map(|blocks| {
                format!("{} {}", if item.is_condition { "feeds" } else { "blocks" }, counted(blocks, "node"))
            }),
            item.result_id.as_ref().map(|id| format!("result {id}")),
            (!item.diagnosed).then(|| "not diagnosed".to_owned()),
        ];
        let subject = if items.len() > 1 { format!("The first of these {}", items.len()) } else { "It".to_owned() };
        let mut lines =
            vec![format!("{subject} {}.", item.finding), facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")];
        lines.extend(is_open.then(|| format!("Fix: {}", item.fix)));
        Self {
            heading: tame(&format!("{state}: {names} in {}", clip(&item.environment, 80))),
            lines: lines.iter().filter(|line| !line.is_empty()).map(|line| tame(line)).collect(),
            links: [("Open the diagnosis", &item.page_url), ("Open in Coalesce", &item.link)]
                .into_iter()
                .filter_map(|(label, url)| Some((label, url.clone()?)))
                .collect(),
            incidents: items.len(),
        }
    }
}

impl Outline {
    pub fn of(news: &News) -> Self {
        let mut groups: Vec<Vec<&Item>> = Vec::new();
        for item in &news.incidents {
            let is_alike = |other: &Item| {
                (&other.environment, &other.cause, other.label(), other.runs.last())
                    == (&item.environment, &item.cause, item.label(), item.runs.last())
            };
            match groups.iter_mut().find(|group| is_alike(group[0])) {
                Some(group) => group.push(item),
                None => groups.push(vec![item]),
            }
        }
        let mut folded: Vec<&[&Item]> = groups
            .iter()
            .flat_map(|group| group.chunks(if group.len() >= FOLDED_FROM { group.len() } else { 1 }))
            .collect();
        folded.sort_by_key(|group| std::ptr::from_ref(group[0]));
        let mut notes: Vec<String> = news
            .not_checked
            .iter()
            .take(GAPS_SHOWN)
            .map(|gap| tame(&format!("Not checked: {}. {}", gap.what, gap.why)))
            .collect();
        notes.extend(
            (news.not_checked.len() > GAPS_SHOWN)
                .then(|| format!("Not checked: {} more.", news.not_checked.len() - GAPS_SHOWN)),
        );
        if !news.older_failures.is_empty() {
            notes.insert(
                0,
                tame(&format!("Failed earlier, and has not succeeded since: {}.", some_of(&news.older_failures, 3))),
            );
        }
        notes.extend((!news.checked.is_empty()).then(|| tame(&format!("Checked {}.", news.checked.join("; ")))));
        Self {
            title: format!("Plumbline: {}", news.title),
            period: format!("{} to {}", clock(news.since), clock(news.until)),
            entries: folded.into_iter().map(Entry::of).collect(),
            notes,
        }
    }

    /// What follows the first `shown` entries.
    pub fn footer(&self, shown: usize) -> Vec<String> {
        let more: usize = self.entries.iter().skip(shown).map(|entry| entry.incidents).sum();
        (more > 0)
            .then(|| format!("… and {more} more. get_environment_health lists what is failing."))
            .into_iter()
            .chain(self.notes.clone())
            .collect()
    }
}
