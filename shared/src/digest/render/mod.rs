//! News in each destination's form, within its limits. Names stay text in all of them.

mod outline;
mod slack;
mod teams;

use self::outline::Outline;
use super::News;
use crate::config::Channel;

/// Past this a webhook's body leaves incidents out; `incident_count` still has them all.
const WEBHOOK_BYTES: usize = 1 << 20;
const EMAIL_BYTES: usize = 200_000;

/// The body to send. For email it is plain text, whose first line is the subject.
pub fn render(channel: Channel, news: &News) -> String {
    let outline = Outline::of(news);
    match channel {
        Channel::Slack => fitted(slack::MAX_ENTRIES, slack::MAX_BYTES, |shown| slack::render(&outline, shown)),
        Channel::Teams => fitted(teams::MAX_ENTRIES, teams::MAX_BYTES, |shown| teams::render(&outline, shown)),
        Channel::Email => fitted(100, EMAIL_BYTES, |shown| plain_text(&outline, shown)),
        Channel::Webhook => {
            let mut sent = news.clone();
            fitted(news.incidents.len(), WEBHOOK_BYTES, |shown| {
                sent.incidents.truncate(shown);
                serde_json::to_string(&sent).unwrap_or_default()
            })
        }
    }
}

/// Tries ever fewer entries. Measured after escaping, which can make a name five times as long.
fn fitted(most: usize, max_bytes: usize, mut render: impl FnMut(usize) -> String) -> String {
    let counts = std::iter::successors(Some(most), |shown| shown.checked_sub(1 + shown / 10));
    counts.map(&mut render).find(|body| body.len() <= max_bytes).unwrap_or_else(|| render(0))
}

/// For readers that have no way to escape a tag.
fn without_tags(text: &str) -> String {
    text.replace('<', "‹").replace('>', "›")
}

fn plain_text(outline: &Outline, shown: usize) -> String {
    let mut blocks = vec![format!("{}\n{}", outline.title, outline.period)];
    for entry in outline.entries.iter().take(shown) {
        let lines = std::iter::once(&entry.heading)
            .chain(&entry.lines)
            .map(|line| without_tags(line))
            .chain(entry.links.iter().map(|(_, url)| url.clone()));
        blocks.push(lines.collect::<Vec<_>>().join("\n  "));
    }
    blocks.push(outline.footer(shown).iter().map(|line| without_tags(line)).collect::<Vec<_>>().join("\n"));
    blocks.join("\n\n")
}
