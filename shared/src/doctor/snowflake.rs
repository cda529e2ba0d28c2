//! The reader's sign-in and warehouse.

use super::{Check, Exam, Report, grants, tables};
use crate::{
    config::{Key, SignIn, SnowflakeAccount},
    error::{Error, ErrorKind, Result},
    snowflake::Rows,
    sql::{name::Quoted, statement::Statement},
};

const LOGIN: &str = "snowflake.login";
const WAREHOUSE: &str = "snowflake.warehouse";
const REST: [&str; 3] = [WAREHOUSE, tables::NAME, grants::NAME];
pub const GRANT_HELP: &str = "docs/snowflake-user.md has the grants.";

/// Who the reader is. It needs no warehouse.
pub const WHO_AM_I: &str = "SELECT CURRENT_USER(), CURRENT_ROLE(), CURRENT_SECONDARY_ROLES(), CURRENT_WAREHOUSE()";

pub struct Identity {
    pub user: String,
    pub role: Option<String>,
    /// As JSON.
    pub secondary_roles: Option<String>,
    warehouse: Option<String>,
}

pub async fn query(exam: &Exam, sql: &str, most_rows: usize) -> Result<Rows> {
    exam.in_time(exam.cx.snowflake.query(&Statement::new(sql)?, most_rows)).await
}

pub async fn examine(exam: &Exam) -> Report {
    let account = match exam.cx.settings.snowflake() {
        Ok(account) => account,
        Err(error) if error.kind == ErrorKind::NotConfigured && !exam.is_set(Key::ReaderUser) => {
            return Report::without("Snowflake");
        }
        Err(error) => return Report::of(Check::after(Check::failed(LOGIN, &error), &REST)),
    };
    let who = match identity(exam).await {
        Ok(who) => who,
        Err(error) if error.kind == ErrorKind::SqlFailed => {
            let remedy = format!("Check that the user has {} and may use {}.", Key::ReaderRole, Key::ReaderWarehouse);
            return Report::of(Check::after(Check::fault(LOGIN, error.message, remedy), &REST));
        }
        Err(error) => return Report::of(Check::after(Check::failed(LOGIN, &error), &REST)),
    };
    let work = async {
        let warehouse = warehouse(exam, account, &who).await;
        match warehouse.state {
            // Only Coalesce knows which tables it should see.
            super::State::Ok if !exam.cx.settings.has_coalesce() => vec![warehouse],
            super::State::Ok => vec![warehouse, tables::check(exam).await],
            _ => Check::after(warehouse, &[tables::NAME]),
        }
    };
    let (work, read_only) = tokio::join!(work, grants::check(exam, &who));
    Report::of([login(exam, account, &who)].into_iter().chain(work).chain([read_only]))
}

async fn identity(exam: &Exam) -> Result<Identity> {
    let found = query(exam, WHO_AM_I, 1).await?;
    let cell = |at: usize| Some(found.rows.first()?.get(at)?.as_str()?.to_owned());
    let user = cell(0).ok_or_else(|| {
        ErrorKind::BadReply.because(format!("Snowflake did not say who is signed in. Check {}.", Key::SnowflakeUrl))
    })?;
    Ok(Identity { user, role: cell(1), secondary_roles: cell(2), warehouse: cell(3) })
}

fn login(exam: &Exam, account: &SnowflakeAccount, who: &Identity) -> Check {
    let (role, host) = (who.role.as_deref().unwrap_or("none"), account.base.authority());
    let is_token = matches!(account.sign_in, SignIn::Token(_));
    if let Some(wanted) = account.role.as_ref().filter(|wanted| *wanted != role) {
        let remedy =
            format!("Grant {wanted} to {}, or correct {}: double quotes keep its case.", who.user, Key::ReaderRole);
        return Check::fault(LOGIN, format!("Signed in with the role {role}, and not {wanted}."), remedy);
    }
    let unused = (is_token && exam.is_set(Key::ReaderKey))
        .then(|| format!("{} wins, so {} was not tried.", Key::SnowflakeToken, Key::ReaderKey));
    let means = if is_token { "token" } else { "key pair" };
    Check::ok(LOGIN, format!("Signed in to {host} by {means}, as {} with the role {role}.", who.user))
        .with_details(unused)
}

async fn warehouse(exam: &Exam, account: &SnowflakeAccount, who: &Identity) -> Check {
    let Some(name) = &who.warehouse else {
        let finding = match &account.warehouse {
            Some(wanted) => format!("The warehouse {wanted} does not exist, or the role may not use it."),
            None => "The user has no default warehouse that it may use.".to_owned(),
        };
        return Check::fault(
            WAREHOUSE,
            finding,
            format!("Set {}, and grant USAGE on it. {GRANT_HELP}", Key::ReaderWarehouse),
        );
    };
    // A query that needs the warehouse shows that it resumes, and has credit left.
    let ran = async {
        let databases = exam.in_time(exam.cx.snowflake.databases()).await?;
        let Some(database) = databases.iter().min_by_key(|name| name.starts_with("SNOWFLAKE")) else {
            return Ok(false);
        };
        query(exam, &format!("SELECT COUNT(*) FROM {}.INFORMATION_SCHEMA.SCHEMATA", Quoted(database)), 1)
            .await
            .map(|_| true)
    };
    match ran.await {
        Ok(true) => Check::ok(WAREHOUSE, format!("{name} ran a query.")),
        Ok(false) => Check::fault(WAREHOUSE, "The role sees no database to query.", GRANT_HELP),
        Err(Error { kind: ErrorKind::SqlFailed, message }) => Check::fault(
            WAREHOUSE,
            format!("{name} did not run a query. {message}"),
            "Check that it has AUTO_RESUME = TRUE, and that its resource monitor has credit left.",
        ),
        Err(error) => Check::failed(WAREHOUSE, &error),
    }
}
