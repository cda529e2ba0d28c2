//! Fitting an answer under the cap. Nothing is dropped silently, and all that is cut can be fetched.

use serde::Serialize;
use serde_json::Value;

use super::{
    Answer, Fields,
    envelope::{Envelope, Link, size_within},
    fields,
    shorten::{Cut, Shortener},
};
use crate::{
    config::Key,
    error::{Error, ErrorKind, Result},
    text::{clip, counted},
};

const CUTS_NAMED: usize = 5;
/// About what the `page` field takes.
const PAGE_BYTES: usize = 300;
/// No text is cut to fewer characters.
const LEAST_LIMIT: usize = 16;

/// The part of a stored result to show.
#[derive(Debug, Default)]
pub struct Window {
    pub offset: usize,
    /// A JSON pointer to one long text or inner list.
    pub path: Option<String>,
}

#[derive(Default, Serialize)]
struct Page {
    offset: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
    /// The full length of each list.
    totals: Fields,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    cut: Vec<Cut>,
    note: String,
}

/// A top-level list. All of them advance together, so that each has its start on the first page.
struct List {
    name: String,
    path: String,
    items: Vec<Value>,
}

/// The first attempt that fits, from `count` down. One that does not gives its size, which tells how far to go down.
fn fitted(mut count: usize, cap: usize, attempt: impl Fn(usize) -> Result<Answer, usize>) -> Option<Answer> {
    while count > 0 {
        match attempt(count) {
            Ok(answer) => return Some(answer),
            Err(size) => count = (count * (cap - cap / 25) / size).max(1).min(count - 1),
        }
    }
    None
}

pub fn page(mut body: Fields, envelope: &Envelope, window: &Window, cap: usize) -> Result<Answer> {
    if let Envelope::Stored(link) = envelope {
        link.add_host(&mut body);
    }
    if let Some(path) = &window.path {
        let mut root = Value::Object(body);
        let part = if path == "/" { Some(&mut root) } else { root.pointer_mut(path) };
        let part = part.ok_or_else(|| {
            ErrorKind::BadInput
                .because(format!("The result has nothing at '{}'. Use a path from its page.cut.", clip(path, 100)))
        })?;
        let pager = Pager { envelope, window, cap };
        return match part.take() {
            Value::Array(items) => {
                pager.lists(Fields::new(), vec![List { name: "items".to_owned(), path: path.clone(), items }])
            }
            Value::String(text) => pager.text(&text),
            other => pager.text(&other.to_string()),
        };
    }
    body.shift_remove(super::FOR_PAGE);
    if window.offset == 0
        && let Some(answer) = envelope.whole(&body, cap)
    {
        return Ok(answer);
    }
    // Every page needs the caveats, and rows need their columns.
    let has_rows = body.contains_key("rows");
    let paged = body.iter_mut().filter(|(name, _)| *name != "not_checked" && !(has_rows && *name == "columns"));
    let lists = paged.filter_map(|(name, value)| {
        Some(List { name: name.clone(), path: format!("/{name}"), items: std::mem::take(value.as_array_mut()?) })
    });
    let lists = lists.collect();
    Pager { envelope, window, cap }.lists(body, lists)
}

struct Pager<'a> {
    envelope: &'a Envelope,
    window: &'a Window,
    cap: usize,
}

impl Pager<'_> {
    /// `frame` is all but the lists.
    fn lists(&self, frame: Fields, lists: Vec<List>) -> Result<Answer> {
        let offset = self.window.offset;
        let longest = lists.iter().map(|list| list.items.len()).max().unwrap_or(0);
        self.check_offset(longest)?;
        // A long statement or description must leave room for the lists.
        let frame_room = if longest == 0 { self.cap * 3 / 4 } else { self.cap / 2 };
        let (frame_limit, frame_size) = self
            .limits()
            .find_map(|limit| Some((limit, size_within(&Shortener::to(limit).fields(&frame), frame_room)?)))
            .unwrap_or((LEAST_LIMIT, frame_room));
        let attempt = |count: usize, limit: Option<usize>| {
            let mut of_frame = Shortener::to(limit.unwrap_or(frame_limit).min(frame_limit));
            let (mut body, mut of_items) = (of_frame.fields(&frame), limit.map(Shortener::to));
            for list in &lists {
                let copy = |(at, item): (usize, &Value)| match &mut of_items {
                    Some(shortener) => shortener.at(format_args!("{}/{at}", list.path), item),
                    None => item.clone(),
                };
                let items = list.items.iter().enumerate().skip(offset).take(count);
                body.insert(list.name.clone(), items.map(copy).collect());
            }
            let mut cut = of_frame.cuts;
            cut.extend(of_items.into_iter().flat_map(|shortener| shortener.cuts));
            let filled = lists.iter().filter(|list| !list.items.is_empty());
            let totals = fields(filled.map(|list| (list.name.as_str(), list.items.len())));
            let next_offset = Some(offset + count).filter(|next| *next < longest);
            self.finish(body, Page { next_offset, totals, cut, ..Page::default() })
        };
        // Counted as JSON, which is mostly the larger form, so that one attempt mostly does.
        let mut room = self.room().saturating_sub(frame_size);
        let fits = |at: &usize| {
            let mut items = lists.iter().filter_map(|list| list.items.get(*at));
            items.all(|item| size_within(item, room).map(|size| room = room.saturating_sub(size + 1)).is_some())
        };
        let most = (offset..longest).take_while(fits).count();
        let answer = fitted(most, self.cap, |count| attempt(count, None))
            .or_else(|| self.limits().find_map(|limit| attempt(1, Some(limit)).ok()));
        let only_a_pointer = || {
            let cut = vec![Cut {
                path: self.window.path.clone().unwrap_or_else(|| "/".to_owned()),
                shown: 0,
                total: longest,
            }];
            self.finish(Fields::new(), Page { cut, ..Page::default() }).ok()
        };
        answer.or_else(only_a_pointer).ok_or_else(too_large)
    }

    fn text(&self, text: &str) -> Result<Answer> {
        let (offset, total) = (self.window.offset, text.chars().count());
        self.check_offset(total)?;
        let rest = &text[text.char_indices().nth(offset).map_or(text.len(), |(start, _)| start)..];
        let attempt = |count: usize| {
            let body = fields([("text", rest.chars().take(count).collect::<String>())]);
            let next_offset = Some(offset + count).filter(|next| *next < total);
            self.finish(body, Page { next_offset, totals: fields([("characters", total)]), ..Page::default() })
        };
        fitted((total - offset).min(self.room()).max(1), self.cap, attempt).ok_or_else(too_large)
    }

    /// The bytes that are left for the tool's own fields.
    fn room(&self) -> usize {
        self.cap.saturating_sub(size_within(&self.envelope.fields(), self.cap).unwrap_or(self.cap) + PAGE_BYTES)
    }

    /// Ever shorter lengths to cut a text to.
    fn limits(&self) -> impl Iterator<Item = usize> + use<> {
        std::iter::successors(Some(self.cap), |limit| Some(limit * 2 / 3).filter(|limit| *limit >= LEAST_LIMIT))
    }

    fn check_offset(&self, total: usize) -> Result<()> {
        match self.window.offset {
            offset if offset == 0 || offset < total => Ok(()),
            offset => Err(ErrorKind::BadInput
                .because(format!("Offset {offset} is past the end: there are {total}, counted from 0."))),
        }
    }

    fn finish(&self, mut body: Fields, mut page: Page) -> Result<Answer, usize> {
        let path = self.window.path.as_ref().map(|path| format!(", path={path}")).unwrap_or_default();
        let mut notes = Vec::new();
        match self.envelope {
            Envelope::Running(..) => notes.push("The finished result has the rest.".to_owned()),
            Envelope::Stored(Link { id, .. }) => {
                notes.extend(
                    page.next_offset
                        .map(|next| format!("There is more: call fetch_result(result_id={id}{path}, offset={next}).")),
                );
                notes.extend(page.cut.first().map(|cut| {
                    format!(
                        "{} shortened: read one whole with fetch_result(result_id={id}, path={}).",
                        counted(page.cut.len(), "value"),
                        cut.path
                    )
                }));
            }
            _ => notes.push("This is only the start, and the rest cannot be fetched. Ask for less.".to_owned()),
        }
        if page.next_offset.is_some() || page.cut.iter().any(|cut| cut.path != "/sql") {
            body.insert("truncated".to_owned(), true.into());
        }
        page.note = if notes.is_empty() { "This is the last page.".to_owned() } else { notes.join(" ") };
        (page.offset, page.next_offset) =
            (self.window.offset, page.next_offset.filter(|_| matches!(self.envelope, Envelope::Stored(_))));
        page.cut.truncate(CUTS_NAMED);
        body.shift_insert(0, "page".to_owned(), serde_json::json!(page));
        self.envelope.wrap(body, self.cap)
    }
}

fn too_large() -> Error {
    ErrorKind::TooLarge.because(format!("No part of this answer fits in {}. Ask for less.", Key::ResultBytes))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;
    use crate::store::ResultId;

    const CAP: usize = 2048;

    fn stored() -> Envelope {
        Envelope::Stored(Link { id: ResultId::random(), page_url: None })
    }

    /// Follows every page and every cut, as a caller would.
    fn read_all(body: &Value, path: Option<&str>, list: &str) -> Value {
        let (id, mut offset, mut items, mut text) = (stored(), Some(0), Vec::new(), String::new());
        while let Some(at) = offset {
            let answer = page(
                body.as_object().unwrap().clone(),
                &id,
                &Window { offset: at, path: path.map(str::to_owned) },
                CAP,
            )
            .unwrap();
            let mut fields = Value::Object(answer.fields);
            assert!(answer.text.len() <= CAP && fields.to_string().len() <= CAP);
            for cut in fields["page"]["cut"].as_array().cloned().unwrap_or_default() {
                let cut = cut["path"].as_str().unwrap();
                if let Some(rest) = cut.strip_prefix(&format!("/{list}/{at}")) {
                    *fields.pointer_mut(&format!("/{list}/0{rest}")).unwrap() = read_all(body, Some(cut), "items");
                }
            }
            text += fields["text"].as_str().unwrap_or_default();
            items.extend(fields[list].as_array().cloned().unwrap_or_default());
            offset = fields["page"]["next_offset"].as_u64().map(|next| next as usize);
        }
        if text.is_empty() { items.into() } else { text.into() }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]
        #[test]
        fn pages_fit_and_add_up_to_the_whole(cells in vec(("[a|é\n`\"]{1,6}", prop_oneof![9 => 1..12usize, 1 => 500..900usize]), 0..60), sql in 0..4000usize) {
            let rows: Vec<_> = cells.iter().enumerate().map(|(at, (cell, times))| json!([at, cell.repeat(*times)])).collect();
            let body = json!({"sql": "x".repeat(sql), "columns": ["N", "V"], "rows": rows, "truncated": false});
            prop_assert_eq!(read_all(&body, None, "rows"), json!(rows));
        }
    }

    #[test]
    fn a_page_is_nearly_full_whichever_form_is_the_larger() {
        for cell in ["MART.FCT_ORDERS", &"|".repeat(40)] {
            let body = fields([("nodes", vec![json!({"node": cell, "depth": 1}); 5000])]);
            let answer = page(body, &stored(), &Window::default(), 32_768).unwrap();
            let size = answer.text.len().max(Value::Object(answer.fields).to_string().len());
            assert!((30_000..=32_768).contains(&size), "{cell}: {size}");
        }
    }

    #[test]
    fn every_list_starts_on_the_first_page_with_its_full_count() {
        let body = json!({"failures": vec!["x".repeat(100); 500], "failed_tests": ["t"], "not_checked": ["gap"]});
        let show = |offset| page(body.as_object().unwrap().clone(), &stored(), &Window { offset, path: None }, CAP);
        let first = show(0).unwrap().fields;
        assert_eq!(
            (&first["failed_tests"], &first["page"]["totals"]),
            (&json!(["t"]), &json!({"failures": 500, "failed_tests": 1}))
        );
        let last = show(499).unwrap();
        assert!(last.text.contains("gap") && !last.text.contains("failed_tests: none"));
        assert!(show(500).err().unwrap().message.contains("past the end"));
    }
}
