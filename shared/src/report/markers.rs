//! Finding the markers in a report. Whatever looks like one becomes a checked link, or the report is refused.

use std::{collections::HashSet, ops::Range};

use pulldown_cmark::{Event, LinkType, Tag, TagEnd};

use super::parse;
use crate::{store::ResultId, text::clip};

/// A report's text with its markers read.
pub struct Draft<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
    markers: Vec<(Range<usize>, ResultId)>,
    /// What the author must mend, besides any id that cannot be cited.
    pub faults: Vec<String>,
}

/// Each `{run:`, in any case and spacing: where its braces start, and where the text after the colon does.
fn openings(text: &str) -> impl Iterator<Item = (usize, usize)> {
    text.match_indices('{').filter_map(|(at, _)| {
        let (word, rest) = text[at + 1..].trim_start().split_at_checked(3)?;
        let rest = rest.trim_start().strip_prefix(':').filter(|_| word.eq_ignore_ascii_case("run"))?;
        Some((if text[..at].ends_with('{') { at - 1 } else { at }, text.len() - rest.len()))
    })
}

/// Whether `text` shows a reader a marker, even one with unseen characters in it.
pub fn has_marker(text: &str) -> bool {
    let seen: String = text.chars().filter(|c| c.is_ascii_graphic() || c.is_alphanumeric()).collect();
    let is_like_an_id = |rest: &str| rest.bytes().take_while(u8::is_ascii_alphanumeric).count() >= 8;
    openings(&seen).any(|(start, after)| seen[start..].starts_with("{{") || is_like_an_id(&seen[after..]))
}

impl<'a> Draft<'a> {
    pub fn read(text: &'a str) -> Self {
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let mut draft = Self { text, line_ends, markers: Vec::new(), faults: Vec::new() };
        let (mut prose, mut spans, mut depth) = (Vec::<Range<usize>>::new(), Vec::new(), 0);
        for (event, range) in parse(text).into_offset_iter() {
            match event {
                Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                    depth += 1;
                    if link_type != LinkType::Autolink && leads_to_a_result(&dest_url) {
                        draft
                            .fault(range, "is a link to a result, which nothing has checked. Write its marker instead");
                    }
                }
                Event::Start(Tag::Image { .. } | Tag::CodeBlock(_)) => depth += 1,
                Event::End(TagEnd::Link | TagEnd::Image | TagEnd::CodeBlock) => depth -= 1,
                Event::Text(_) if depth == 0 => prose.push(range),
                Event::Code(_) if depth == 0 => spans.push(range),
                _ => {}
            }
        }
        for (start, after) in openings(text).filter(|(start, _)| text[*start..].starts_with("{{")) {
            let rest = &text[after..text.floor_char_boundary(after + 80)];
            let Some(length) = rest.find("}}").filter(|length| !rest[..*length].contains(['{', '\n'])) else {
                draft.fault(start..after, "has no closing braces on its line");
                continue;
            };
            let marker = start..after + length + 2;
            // Agents often put a marker in backticks of its own.
            let own_span = holding(&spans, start)
                .filter(|span| text[span.clone()].trim_matches('`').trim() == &text[marker.clone()]);
            let in_prose = holding(&prose, start).map(|_| marker.clone());
            match (rest[..length].parse(), own_span.or(in_prose)) {
                (Ok(id), Some(range)) => draft.markers.push((range, id)),
                (Ok(_), None) => draft.fault(marker, "is inside code, a link or HTML. Move it into the text"),
                (Err(_), _) => draft.fault(marker, "is not a result's marker. Copy `cite` from an answer"),
            }
        }
        draft
    }

    fn fault(&mut self, range: Range<usize>, what: &str) {
        let line = self.line_ends.partition_point(|end| *end < range.start) + 1;
        self.faults.push(format!("Line {line}: {} {what}.", clip(&self.text[range], 80)));
    }

    /// Each cited result once, in order of first mention.
    pub fn cited(&self) -> Vec<ResultId> {
        let mut seen = HashSet::new();
        self.markers.iter().map(|(_, id)| id).filter(|id| seen.insert(*id)).cloned().collect()
    }

    /// The text with each marker as a numbered link into `report`. It is read again, as a reader will see it.
    pub fn linked(&self, report: &ResultId) -> Result<String, &'static str> {
        let (cited, mut linked, mut done) = (self.cited(), String::new(), 0);
        for (range, id) in &self.markers {
            linked += &self.text[done..range.start];
            // These would make the link an image, text, or part of a reference.
            linked += if linked.ends_with(['!', '\\', ']']) { " " } else { "" };
            let number = cited.iter().take_while(|other| *other != id).count() + 1;
            linked += &format!("[\\[{number}\\]]({})", report.link_to_copy(id));
            done = range.end;
        }
        linked += &self.text[done..];
        let (mut shown, mut prose, mut links) = (String::new(), String::new(), 0);
        for event in parse(&format!("{linked}\n\n[end]({})", report.link())) {
            match event {
                Event::Text(text) | Event::Code(text) => {
                    shown += &text;
                    prose += &text;
                }
                Event::Html(text) | Event::InlineHtml(text) => shown += &text,
                Event::Start(Tag::Link { dest_url, .. }) => links += usize::from(dest_url.starts_with(&report.link())),
                _ => {}
            }
        }
        // A page shows HTML as text, and a pull request hides its tags.
        let untagged: String =
            shown.split('<').map(|part| part.split_once('>').map_or(part, |(_, after)| after)).collect();
        if has_marker(&shown) || has_marker(&untagged) || has_marker(&prose) {
            Err(
                "Something reads as a marker but is not written as one. Write {{run:<result_id>}} with two braces each side, and no escapes or formatting inside.",
            )
        } else if links != self.markers.len() + 1 {
            Err("A code fence or an HTML comment is never closed, or a marker stands where a link cannot.")
        } else {
            Ok(linked)
        }
    }
}

/// `ranges` are in order, and apart.
fn holding(ranges: &[Range<usize>], at: usize) -> Option<Range<usize>> {
    ranges.get(ranges.partition_point(|range| range.end <= at)).filter(|range| range.contains(&at)).cloned()
}

fn leads_to_a_result(address: &str) -> bool {
    let last = address.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/').rsplit('/').next();
    address.contains(ResultId::PAGES) && last.is_some_and(|id| id.parse::<ResultId>().is_ok())
}
