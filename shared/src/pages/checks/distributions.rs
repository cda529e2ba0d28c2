//! How often each value, or each range of values, occurs.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::{pair, pair_heads, totals};
use crate::{
    pages::{
        charts::{self, Bin},
        fields::Unshown,
        parts::{self, heads, table},
    },
    text::counted,
};

pub fn top_values(fields: &mut Unshown) -> Markup {
    #[derive(Deserialize)]
    struct Frequency {
        value: Value,
        base: u64,
        current: u64,
    }
    let values = fields.list::<Frequency>("values");
    let most = values.iter().map(|value| value.base.max(value.current)).max().unwrap_or(0);
    let row = |one: &Frequency| html! { tr { td { (parts::cell(&one.value)) } (pair(Some(one.base), Some(one.current), most)) } };
    html! {
        (totals(fields))
        @if !values.is_empty() { (table(html! { th { "Value" } (pair_heads()) }, values.iter().map(row))) }
    }
}

pub fn histogram(fields: &mut Unshown) -> Markup {
    let bins = fields.list::<Bin>("bins");
    let most = bins.iter().map(|bin| bin.base.max(bin.current)).max().unwrap_or(0);
    let row = |bin: &Bin| {
        html! { tr { td { (parts::cell(&bin.from)) } td { (parts::cell(&bin.to)) } (pair(Some(bin.base), Some(bin.current), most)) } }
    };
    let differing = bins.iter().filter(|bin| bin.base != bin.current).count();
    html! {
        (totals(fields))
        @if !bins.is_empty() {
            figure.card {
                (charts::legend())
                (charts::histogram(&bins))
                (parts::folded(
                    &format!("The counts: they differ in {differing} of {}", counted(bins.len(), "bin")),
                    table(html! { (heads(["From", "To"])) (pair_heads()) }, bins.iter().map(row)),
                ))
            }
        }
    }
}
