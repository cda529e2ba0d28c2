//! Each column's statistics, in one scan a side.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{
    Attempt, Finding, Pair, SIDES, Session, Verdict,
    answer::{Cells, cause_of},
    relation::{Family, OneSided, Relations, Shared},
};
use crate::{
    causes::Cause,
    error::Result,
    names::Named,
    text::{counted, some_of},
};

/// Of a column's largest value. Snowflake adds floats up in no fixed order.
const FLOAT_TOLERANCE: f64 = 1e-9;

#[derive(Serialize)]
pub struct Figures {
    base_rows: u64,
    current_rows: u64,
    /// Those that differ come first.
    columns: Vec<Compared>,
    #[serde(flatten)]
    one_sided: OneSided,
}

#[derive(Serialize)]
struct Compared {
    column: String,
    verdict: Verdict,
    differs: Vec<&'static str>,
    base: Profile,
    current: Profile,
}

#[derive(Serialize)]
struct Profile {
    #[serde(rename = "type")]
    data_type: String,
    nulls: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    distinct: Option<u64>,
    /// Those of min, max, avg and median that the type has.
    #[serde(flatten)]
    values: BTreeMap<&'static str, Value>,
    #[serde(skip)]
    is_inexact: bool,
}

fn statistics(column: &Shared, side: usize, as_floats: bool) -> Vec<(&'static str, String)> {
    let name = column.quoted(side);
    let number = if as_floats { format!("CAST({name} AS FLOAT)") } else { name.clone() };
    let ends = [("min", format!("MIN({name})")), ("max", format!("MAX({name})"))];
    match column.families()[side] {
        Family::Number => [ends, [("avg", format!("AVG({number})")), ("median", format!("MEDIAN({number})"))]].concat(),
        Family::Moment | Family::Time => ends.into(),
        Family::Text => ends.map(|(statistic, sql)| (statistic, format!("LEFT({sql}, 100)"))).into(),
        Family::Boolean => vec![("avg", format!("AVG(CASE WHEN {name} THEN 1 WHEN NOT {name} THEN 0 END)"))],
        _ => Vec::new(),
    }
}

async fn scan(session: &Session<'_>, both: &Relations, side: usize, as_floats: bool) -> Result<(u64, Vec<Profile>)> {
    let mut select = vec!["COUNT(*)".to_owned()];
    for column in &both.shared {
        select.push(format!("COUNT({})", column.quoted(side)));
        select.extend(column.is_comparable().then(|| format!("COUNT(DISTINCT {})", column.comparable(side))));
        select.extend(statistics(column, side, as_floats).into_iter().map(|(_, sql)| sql));
    }
    let select: Vec<_> = (1..).zip(select).map(|(number, sql)| format!("{sql} AS S{number}")).collect();
    let sql = format!("SELECT {} FROM {}", select.join(", "), both.from[side]);
    let found = session.ask(&format!("Profiling {}", SIDES[side]), &sql, 1).await?;
    let mut cells = Cells::first(&found)?;
    let rows = cells.count()?;
    let profiles = both.shared.iter().map(|column| {
        Ok(Profile {
            data_type: column.types[side].clone(),
            nulls: rows.saturating_sub(cells.count()?),
            distinct: column.is_comparable().then(|| cells.count()).transpose()?,
            values: statistics(column, side, as_floats)
                .into_iter()
                .map(|(name, _)| Ok((name, cells.value()?)))
                .collect::<Result<_>>()?,
            is_inexact: as_floats || column.types[side] == "FLOAT",
        })
    });
    Ok((rows, profiles.collect::<Result<_>>()?))
}

fn differences(base: &Profile, current: &Profile) -> Vec<&'static str> {
    let float = |profile: &Profile, name: &str| {
        profile.values.get(name)?.as_str()?.parse::<f64>().ok().filter(|value| value.is_finite())
    };
    let size = ["min", "max"].iter().filter_map(|end| float(base, end)).fold(0.0, |size, end| end.abs().max(size));
    let is_equal = |name: &str| {
        let [old, new] = [base, current].map(|profile| {
            let is_decimal = |text: &&str| {
                text.contains('.') && !text.contains(['e', 'E']) && Family::of(&profile.data_type) == Family::Number
            };
            let text = profile.values.get(name)?.as_str();
            Some(text.filter(is_decimal).map(|text| text.trim_end_matches('0').trim_end_matches('.')).or(text))
        });
        let is_rounding = ["avg", "median"].contains(&name)
            && (base.is_inexact || current.is_inexact)
            && float(base, name)
                .zip(float(current, name))
                .is_some_and(|(old, new)| (old - new).abs() <= size * FLOAT_TOLERANCE);
        old.is_none() || new.is_none() || old == new || is_rounding
    };
    let counts = [
        ("type", base.data_type == current.data_type),
        ("nulls", base.nulls == current.nulls),
        ("distinct", base.distinct == current.distinct),
    ];
    let values = ["min", "max", "avg", "median"].map(|name| (name, is_equal(name)));
    counts.into_iter().chain(values).filter(|(_, is_equal)| !is_equal).map(|(name, _)| name).collect()
}

pub async fn compare(session: &Session<'_>, pair: &Pair, chosen: &[String]) -> Attempt<Figures> {
    let mut both = session.relations(pair).await?;
    both.narrow(chosen, &[])?;
    both.comparable(session);
    let both = &both;
    let [base, current] = [0, 1].map(|side| async move {
        match scan(session, both, side, false).await {
            // The exact sum of a column of 38-digit numbers does not fit.
            Err(error) if cause_of(&error) == Some(Cause::NumericOverflow) => scan(session, both, side, true).await,
            scanned => scanned,
        }
    });
    let ((base_rows, base), (current_rows, current)) = tokio::try_join!(base, current)?;
    session.expect_rows([base_rows, current_rows])?;
    let compared = |(column, (base, current)): (&Shared, _)| {
        let differs = differences(&base, &current);
        Compared {
            column: column.name().to_owned(),
            verdict: Verdict::of(!differs.is_empty(), column.is_comparable()),
            differs,
            base,
            current,
        }
    };
    let mut columns: Vec<_> = both.shared.iter().zip(base.into_iter().zip(current)).map(compared).collect();
    columns.sort_by_key(|column| std::cmp::Reverse(column.verdict));
    let differing: Vec<_> = columns
        .iter()
        .filter(|column| !column.differs.is_empty())
        .map(|column| format!("{} ({})", column.column, column.differs.join(", ")))
        .collect();
    let words = match differing.is_empty() {
        true => format!(
            "The statistics of {} are equal, which does not show that each row is.",
            counted(columns.len(), "column")
        ),
        false => format!("The statistics differ in {}.", some_of(&differing, 5)),
    };
    Ok(Finding {
        is_different: base_rows != current_rows || !differing.is_empty() || !both.one_sided.is_empty(),
        words: format!(
            "{} in base and {current_rows} in current. {words}{}",
            counted(base_rows, "row"),
            both.one_sided.words()
        ),
        figures: Figures { base_rows, current_rows, columns, one_sided: both.one_sided.clone() },
    })
}
