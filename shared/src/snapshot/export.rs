//! Making a snapshot. A few pages from Coalesce and one file are in memory at a time.

use aws_lc_rs::digest::{SHA256, digest};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{EXTENSION, File, Kind, Manifest, nodes, runs};
use crate::{
    coalesce::{Id, NodeHome, Pager, RawItem, RunFilter},
    context::Context,
    error::{Error, ErrorKind, Result},
    store::hex,
    text::counted,
};

/// A file must fit in one buffered Lambda reply, which may be 6 MB once encoded.
const FILE_BYTES: usize = 2 << 20;

/// Records, each as one line of JSON.
pub(super) type Lines = Vec<String>;

pub enum Source {
    /// With the name of their home.
    Nodes(NodeHome, String),
    /// Of the environment or workspace with this id and name, or of all.
    Runs(Option<(Id, String)>),
    Users,
}

impl Source {
    fn kind_and_place(&self) -> (Kind, &str) {
        match self {
            Self::Nodes(_, name) => (Kind::Nodes, name),
            Self::Runs(place) => (Kind::Runs, place.as_ref().map_or("every environment", |(_, name)| name)),
            Self::Users => (Kind::Users, "the organisation"),
        }
    }

    fn pages<'a>(&'a self, cx: &'a Context) -> stream::BoxStream<'a, Result<Lines>> {
        match self {
            Self::Nodes(home, _) => nodes::all(&cx.coalesce, home).boxed(),
            Self::Runs(place) => {
                let filter =
                    RunFilter { environment: place.as_ref().map(|(id, _)| id.clone()), ..RunFilter::default() };
                in_turn(cx.coalesce.raw_runs(&filter), move |run| runs::without_secrets(run, &filter)).boxed()
            }
            Self::Users => in_turn(cx.coalesce.raw_users(), |user| Ok(Some(user.into()))).boxed(),
        }
    }
}

pub(super) fn incomplete(why: impl std::fmt::Display) -> Error {
    ErrorKind::BadReply.because(format!("No snapshot was made, since it could lack something: {why}. Try again."))
}

/// `record` gives none for an item that does not belong.
fn in_turn(
    pager: Pager<RawItem>,
    record: impl Fn(Map<String, Value>) -> Result<Option<Value>>,
) -> impl Stream<Item = Result<Lines>> {
    let pages = stream::try_unfold(pager, async |mut pager| match pager.next().await? {
        _ if !pager.gaps().is_empty() => Err(incomplete(pager.gaps())),
        page => Ok(page.map(|page| (page, pager))),
    });
    pages.map(move |page| {
        page?
            .into_iter()
            .filter_map(|item| record(item.fields).transpose())
            .map(|record| Ok(record?.to_string()))
            .collect()
    })
}

struct Writer<'a> {
    cx: &'a Context,
    kind: Kind,
    files: Vec<File>,
    lines: String,
}

impl Writer<'_> {
    async fn add(&mut self, line: &str) -> Result<()> {
        if !self.lines.is_empty() && self.lines.len() + line.len() >= FILE_BYTES {
            self.end_file().await?;
        }
        self.lines.extend([line, "\n"]);
        Ok(())
    }

    async fn end_file(&mut self) -> Result<()> {
        let file = File {
            name: format!("{}s-{:04}{EXTENSION}", self.kind.noun(), self.files.len() + 1),
            records: self.lines.lines().count(),
            bytes: self.lines.len(),
            sha256: hex(digest(&SHA256, self.lines.as_bytes()).as_ref()),
        };
        self.cx.store()?.create(&file.path_in(&self.cx.journal.result_id), &self.lines).await?;
        self.files.push(file);
        self.lines.clear();
        Ok(())
    }
}

pub async fn export(cx: &Context, source: &Source) -> Result<Manifest> {
    let ((kind, place), started_at) = (source.kind_and_place(), Timestamp::now());
    let mut writer = Writer { cx, kind, files: Vec::new(), lines: String::new() };
    let (mut pages, mut records) = (source.pages(cx), 0);
    cx.progress(format!("Reading the {}s of {place}", kind.noun()));
    while let Some(page) = pages.try_next().await? {
        records += page.len();
        for line in page {
            writer.add(&line).await?;
        }
        cx.progress(format!("Read {} of {place}", counted(records, kind.noun())));
    }
    if records == 0 && !matches!(source, Source::Runs(_)) {
        let why =
            format!("No snapshot was made: Coalesce lists no {} of {place}. If it has some, try again.", kind.noun());
        return Err(ErrorKind::BadReply.because(why));
    }
    writer.end_file().await?;
    Ok(Manifest {
        summary: format!(
            "Exported {} of {place} in {}. Download each from <page_url>/<name> with your token, or read it with \
             fetch_result(result_id, path=\"/<name>\"). In a terminal, `plumbline export` saves them.",
            counted(records, kind.noun()),
            counted(writer.files.len(), "file"),
        ),
        kind,
        of: place.to_owned(),
        started_at,
        finished_at: Timestamp::now(),
        records,
        files: writer.files,
    })
}
