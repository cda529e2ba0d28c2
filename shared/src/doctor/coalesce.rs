//! The Coalesce token, its region and the environments and jobs that the settings name.

use std::{collections::BTreeSet, time::Duration};

use futures::future::try_join_all;

use super::{Check, Exam, Report, replies};
use crate::{
    coalesce::{Environment, Listing},
    config::Key,
    error::ErrorKind,
    names,
    scope::workspace_jobs,
    text::{clip, counted, some_of},
};

const TOKEN: &str = "coalesce.token";
const ENVIRONMENTS: &str = "coalesce.environments";
const JOBS: &str = "coalesce.jobs";
const REST: [&str; 2] = [ENVIRONMENTS, "coalesce.replies"];

pub async fn examine(exam: &Exam) -> Report {
    let host = match exam.cx.settings.coalesce() {
        Ok(account) => account.base.authority(),
        Err(error) if error.kind == ErrorKind::NotConfigured && !exam.is_set(Key::CoalesceUrl) => {
            return Report::without("Coalesce");
        }
        Err(error) => return Report::of(Check::after(Check::failed(TOKEN, &error), &REST)),
    };
    let environments = match exam.in_time(exam.cx.coalesce.environments(Duration::ZERO)).await {
        Ok(environments) => environments,
        // Trying the other regions would hand the token to hosts that the user never named.
        Err(error) if error.kind == ErrorKind::AccessDenied && error.message.contains("(401)") => {
            let default = if exam.is_set(Key::CoalesceUrl) { "" } else { ", the default region," };
            let remedy = format!(
                "A token works only in its own region: set {} to the address in your browser when you use Coalesce, such as \
                 https://app.eu.coalescesoftware.io. If it is that already, make a new token in the Deploy tab: a change of \
                 password, email or MFA ends the old one.",
                Key::CoalesceUrl
            );
            return Report::of(Check::after(
                Check::fault(TOKEN, format!("{host}{default} refused the token (401)."), remedy),
                &REST,
            ));
        }
        Err(error) => return Report::of(Check::after(Check::failed(TOKEN, &error), &REST)),
    };
    let token = Check::ok(TOKEN, format!("{host} accepts the token, so that is its region."));
    let (jobs, replies) = tokio::join!(digest_jobs(exam, &environments.items), replies::examine(exam));
    Report::of([token, named_environments(exam, &environments)].into_iter().chain(jobs).chain(replies))
}

/// The environment that a read means when it names none, or else any.
pub async fn usual_environment(exam: &Exam) -> crate::error::Result<Environment> {
    let all = exam.cx.coalesce.environments(Duration::MAX).await?;
    let default = exam.cx.settings.default_environment.as_ref().and_then(|name| names::pick("", name, &all.items).ok());
    let chosen =
        default.or(all.items.iter().find(|environment| environment.deployed_commit.is_some())).or(all.items.first());
    chosen.cloned().ok_or_else(|| ErrorKind::NotFound.because("The token can see no environment."))
}

fn named_environments(exam: &Exam, all: &Listing<Environment>) -> Check {
    if all.items.is_empty() {
        let remedy = "Have a Coalesce administrator give the token's user a role in the project and its environments.";
        return Check::fault(ENVIRONMENTS, "The token can see no environment, so it can see no scheduled run.", remedy);
    }
    let (settings, seen) = (&exam.cx.settings, counted(all.items.len(), "environment"));
    let covered =
        settings.digest.iter().flat_map(|digest| &digest.environments).filter(|name| !name.eq_ignore_ascii_case("all"));
    let named = (settings.default_environment.iter().map(|name| (Key::DefaultEnvironment, name)))
        .chain(covered.map(|name| (Key::DigestEnvironments, name)));
    let wrong: Vec<String> = named
        .filter_map(|(key, name)| match names::matches(name, &all.items).len() {
            0 => Some(format!("{key} names '{}', which the token cannot see.", clip(name, 60))),
            2.. if key == Key::DefaultEnvironment => {
                Some(format!("{key} names '{}', as several are called.", clip(name, 60)))
            }
            _ => None,
        })
        .collect();
    match &settings.default_environment {
        _ if !wrong.is_empty() => {
            let choices = some_of(all.items.iter().map(names::Named::label), 12);
            Check::fault(ENVIRONMENTS, wrong.join(" "), format!("Give the name or the id of one of: {choices}."))
        }
        Some(name) => Check::ok(ENVIRONMENTS, format!("The token sees {seen}, and {name} is the default.")),
        None if all.items.len() == 1 => {
            Check::ok(ENVIRONMENTS, format!("The token sees {seen}, which is the default."))
        }
        None => Check::ok(
            ENVIRONMENTS,
            format!("The token sees {seen}. With no {}, each call must name one.", Key::DefaultEnvironment),
        ),
    }
}

/// Nothing unless the digest is kept to certain jobs.
async fn digest_jobs(exam: &Exam, all: &[Environment]) -> Option<Check> {
    let digest = exam.cx.settings.digest.as_ref().ok().filter(|digest| !digest.jobs.is_empty())?;
    let covered = match digest.covered(&exam.cx.settings).0 {
        [] => all.iter().collect(),
        named => named.iter().flat_map(|name| names::matches(name, all)).collect::<Vec<_>>(),
    };
    let lists = try_join_all(covered.iter().map(|environment| workspace_jobs(&exam.cx, Some(&environment.id))));
    let jobs = match exam.in_time(lists).await {
        Ok(lists) => lists.concat(),
        Err(error) => return Some(Check::failed(JOBS, &error)),
    };
    let unknown: Vec<_> = digest.jobs.iter().filter(|name| names::matches(name, &jobs).is_empty()).collect();
    let among_runs = "`plumbline digest --dry-run` also looks among the jobs that have run.";
    Some(if unknown.is_empty() {
        Check::ok(JOBS, format!("Each job in {} exists.", Key::DigestJobs))
    } else if jobs.is_empty() {
        Check::not_checked(JOBS, format!("The token sees no workspace with a job. {among_runs}"))
    } else {
        let choices = some_of(jobs.iter().map(names::Named::label).collect::<BTreeSet<_>>(), 12);
        Check::fault(
            JOBS,
            format!("{} names {}, which no workspace has.", Key::DigestJobs, some_of(unknown, 10)),
            format!("Give the name or the id of one of: {choices}. {among_runs}"),
        )
    })
}
