//! A caller's two queries as things to compare.

use std::collections::HashSet;

use serde::Serialize;

use super::{Attempt, SIDES, Session, Sides, Stop, relation::Relations, rows, values};
use crate::{
    error::{ErrorKind, Result, bad_input},
    sql::{guard, name::Quoted, scan, template::Template},
};

#[derive(Serialize)]
#[serde(untagged)]
pub enum Figures {
    ByKey(values::Figures),
    Whole(rows::Figures),
}

/// The same for two spellings of one query.
fn normal_form(sql: &str) -> Vec<String> {
    let spelled = |token: &scan::Token| match token.name() {
        Some(name) => Quoted(name).to_string(),
        None => sql[token.at.clone()].to_owned(),
    };
    let mut words: Vec<String> = scan::tokens(sql).iter().map(spelled).collect();
    for at in 1..words.len() {
        if words[at - 1..=at] == ["!", "="] {
            (words[at - 1], words[at]) = ("<".to_owned(), ">".to_owned());
        }
    }
    words
}

/// The query for one side, with each `ref()` resolved and no semicolon.
async fn render(session: &Session<'_>, sides: Option<&Sides>, side: usize, text: &str) -> Result<String> {
    let template = Template::parse(text)?;
    let look_up = |reference| async move {
        let sides = sides.ok_or_else(|| bad_input("Give `base` and `current`, in which ref() resolves."))?;
        sides.referred_to(session.cx, side, reference).await
    };
    // Each must be a read by itself, so that it cannot reach outside its brackets.
    let read = guard::check(&template.render_looking_up(look_up).await?)?;
    if read.listed_columns().is_none() {
        return Err(bad_input("query_diff compares two SELECT statements, not SHOW, DESCRIBE, EXPLAIN or a chain."));
    }
    let sql = read.as_str();
    let end = scan::tokens(sql).iter().find(|token| token.is(';')).map_or(sql.len(), |token| token.at.start);
    Ok(sql[..end].to_owned())
}

pub async fn compare(
    session: &Session<'_>,
    sides: Option<&Sides>,
    sql: [&str; 2],
    options: &values::Options<'_>,
) -> Attempt<Figures> {
    let queries = match tokio::join!(render(session, sides, 0, sql[0]), render(session, sides, 1, sql[1])) {
        (Ok(base), Ok(current)) => [base, current],
        (Err(error), Ok(_)) | (Ok(_), Err(error)) if error.kind == ErrorKind::NotFound => {
            return Err(Stop::Unchecked(error.message));
        }
        (Err(error), _) | (_, Err(error)) => return Err(error.into()),
    };
    if normal_form(&queries[0]) == normal_form(&queries[1]) {
        let why = "Both sides are one query on the same tables. Give base_sql, or use ref() with sides that map it to different tables.";
        return Err(Stop::Unchecked(why.to_owned()));
    }
    let from = queries.map(|query| format!("({query}\n)"));
    let [base, current] = [0, 1].map(|side| {
        let sql = format!("SELECT * FROM {} LIMIT 0", from[side]);
        async move {
            let found = session.ask(&format!("Reading the columns of the {} query", SIDES[side]), &sql, 1).await?;
            let (columns, mut seen): (Vec<_>, _) =
                (found.columns.into_iter().map(|column| (column.name, column.data_type)).collect(), HashSet::new());
            match columns.iter().find(|(name, _)| !seen.insert(name.clone())) {
                Some((name, _)) => Err(ErrorKind::BadInput
                    .because(format!("The query has two columns called {name}. Give each its own name."))),
                None => Ok(columns),
            }
        }
    });
    let both = Relations::new(
        from.each_ref().map(|from| session.filtered(from)),
        tokio::try_join!(base, current)?.into(),
        true,
    );
    match options.key.is_empty() {
        true => Ok(rows::of_relations(session, &both, options.window).await?.map(Figures::Whole)),
        false => Ok(values::of_relations(session, both, options).await?.map(Figures::ByKey)),
    }
}
