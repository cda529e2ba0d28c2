use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tool;
use crate::{
    coalesce::{Coalesce, Run, RunFilter},
    config::Toolset,
    context::Context,
    error::{ErrorKind, Gaps, Result},
    runs::{RunHeader, RunSearch, moment},
    scope,
    text::counted,
};

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 1000;

pub struct ListRuns;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Name or id of an environment or workspace, or "all". Default: the server's, else all.
    environment: Option<String>,
    /// Name or id.
    job: Option<String>,
    /// "running" is every unfinished status.
    #[serde(default)]
    status: Status,
    #[serde(default, rename = "type")]
    run_type: RunType,
    /// Runs that started at or after this: an age such as 24h or 7d, a date, or a time (UTC unless it has an offset).
    since: Option<String>,
    /// Runs that started before this; a date includes that whole day.
    until: Option<String>,
    /// Only runs with a lower id: the earlier answer's next_before.
    #[schemars(range(min = 1))]
    before: Option<u64>,
    /// Default 20, at most 1000.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[default]
    #[serde(alias = "all")]
    Any,
    Failed,
    Completed,
    #[serde(alias = "cancelled")]
    Canceled,
    Running,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum RunType {
    #[default]
    #[serde(alias = "all")]
    Any,
    Refresh,
    Deploy,
}

#[derive(Serialize)]
struct Filters {
    environment: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<String>,
    status: Status,
    #[serde(rename = "type")]
    run_type: RunType,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct RunList {
    summary: String,
    filters: Filters,
    /// Every match, shown or not. Absent when the history was not read to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_before: Option<u64>,
    runs: Vec<RunHeader>,
    not_checked: Gaps,
}

impl Tool for ListRuns {
    const NAME: &'static str = "list_runs";
    const TITLE: &'static str = "List runs";
    const DESCRIPTION: &'static str = "List Coalesce runs and deploys, newest first, by environment, job, status and time. \
        A completed run can still hold failed tests. To learn why the latest run failed, call investigate_failure directly.";
    const TOOLSET: Toolset = Toolset::Runs;
    type Args = Args;
    type Output = RunList;

    async fn call(cx: &Context, args: Args) -> Result<RunList> {
        let now = cx.pinned("now", async { Ok(Timestamp::now()) }).await?;
        let since = args.since.as_deref().map(|text| moment("since", text, now)).transpose()?;
        let until = args.until.as_deref().map(|text| moment("until", text, now)).transpose()?;
        if since.is_some_and(|since| since >= until.unwrap_or(now)) {
            return Err(ErrorKind::BadInput.because(format!(
                "`since` must be earlier than {}.",
                until.map_or(format!("now, {now:.0}"), |_| "`until`".to_owned())
            )));
        }
        let environment = match args.environment.as_deref() {
            Some(name) if ["all", "any"].iter().any(|word| name.eq_ignore_ascii_case(word)) => None,
            None if cx.settings.default_environment.is_none() => None,
            named => scope::place_of_runs(cx, named).await?,
        };
        let filter = RunFilter {
            environment: environment.as_ref().map(|environment| environment.id.clone()),
            status: match args.status {
                Status::Failed => Some("failed"),
                Status::Completed => Some("completed"),
                Status::Canceled => Some("canceled"),
                Status::Any | Status::Running => None,
            },
            run_type: match args.run_type {
                RunType::Refresh => Some("refresh"),
                RunType::Deploy => Some("deploy"),
                RunType::Any => None,
            },
            before: args.before,
            summaries: false,
        };
        let limit = args.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
        let sifts = args.job.is_some() || since.is_some() || until.is_some() || args.status == Status::Running;
        let mut search = RunSearch::new(
            cx,
            filter,
            args.job.as_deref(),
            if sifts { 500 } else { (limit + 1).clamp(100, MAX_LIMIT) },
        );
        search.since = since;
        let wanted = |run: &Run| {
            !(args.status == Status::Running && run.is_finished())
                && until.is_none_or(|until| run.run_start_time.unwrap_or(now) < until)
        };
        let (mut runs, mut gaps, mut is_first) = (Vec::new(), Gaps::default(), true);
        // A period has an end, so it is read to that end and counted.
        while runs.len() <= limit || since.is_some() {
            match cx.within(0.8, search.next()).await {
                Ok(Some(page)) => runs.extend(page.into_iter().filter(wanted)),
                Ok(None) => break,
                Err(error) if is_first => return Err(error),
                Err(error) => {
                    gaps.add("Older runs", error);
                    break;
                }
            }
            is_first = false;
        }
        gaps.append(search.gaps());
        let (total, has_more) = (search.is_exhausted().then_some(runs.len()), runs.len() > limit);
        runs.truncate(limit);
        let (environments, ()) =
            tokio::join!(cx.coalesce.environments(Coalesce::NAMES_AGE), search.job_names.learn(cx, &runs));
        let environments = gaps.keep("The environments' names", environments);
        let name_of = |run: &Run| {
            Some(
                environments.as_ref()?.items.iter().find(|known| Some(&known.id) == run.environment_id())?.name.clone(),
            )
        };
        let next_before = runs.last().filter(|_| has_more).map(|run| run.id);
        let summary = match (total, next_before) {
            (Some(total), None) => format!("{} found.", counted(total, "run")),
            (None, None) => format!("{} found, in a history that was not read to its end.", counted(runs.len(), "run")),
            (total, Some(before)) => format!(
                "The newest {limit} of {} runs. For older ones, repeat with before={before}.",
                total.map_or("more".to_owned(), |total| total.to_string())
            ),
        };
        let place = environment.map(|environment| environment.name);
        let environment = place.clone().unwrap_or_else(|| "all".to_owned());
        Ok(RunList {
            summary,
            filters: Filters {
                environment,
                job: search.job.take().map(|job| job.name),
                status: args.status,
                run_type: args.run_type,
                since,
                until,
            },
            total,
            next_before,
            runs: runs
                .iter()
                .map(|run| RunHeader::new(run, name_of(run).or(place.clone()), &search.job_names))
                .collect(),
            not_checked: gaps,
        })
    }
}
