//! Each column's statistics, base above current.

use maud::{Markup, html};
use serde::Deserialize;

use super::{one_sided_columns, totals};
use crate::{
    pages::{
        fields::Unshown,
        parts::{self, heads, table, worst_first},
    },
    tools::registry::Fields,
};

pub fn view(fields: &mut Unshown) -> Markup {
    const STATISTICS: [&str; 7] = ["type", "nulls", "distinct", "min", "max", "avg", "median"];
    #[derive(Deserialize)]
    struct Profile {
        column: String,
        verdict: String,
        #[serde(default)]
        differs: Vec<String>,
        base: Fields,
        current: Fields,
    }
    let columns = worst_first(fields.list::<Profile>("columns"), |column| &column.verdict);
    let side = |profile: &Profile, label: &str, statistics: &Fields| {
        html! {
            td.muted { (label) }
            @for name in STATISTICS {
                td.differs[profile.differs.iter().any(|differing| differing == name)] {
                    @match statistics.get(name).map(|value| (value.as_u64(), value)) {
                        Some((Some(count), _)) => span.value { (parts::number(count)) },
                        Some((None, value)) => (parts::cell(value)),
                        None => {},
                    }
                }
            }
        }
    };
    let row = |profile: &Profile| {
        html! {
            tr {
                td.name rowspan="2" { (profile.column) }
                td rowspan="2" { (parts::verdict(&profile.verdict)) }
                (side(profile, "Base", &profile.base))
            }
            tr.second { (side(profile, "Current", &profile.current)) }
        }
    };
    html! {
        (totals(fields))
        (one_sided_columns(fields))
        @if !columns.is_empty() {
            .compact { (table(heads(["Column", "Verdict", ""].into_iter().chain(STATISTICS).map(parts::words)), columns.iter().map(row))) }
        }
    }
}
