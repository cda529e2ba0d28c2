//! `GROUP BY 1, 2` means other columns once they have moved.

use std::ops::Range;

use super::{Draft, bad_input};
use crate::{
    coalesce::{Definition, Node},
    error::Result,
    sql::scan::{self, Kind},
};

/// Renumbers every join but that of `edited`, a branch whose join the caller gave.
pub fn keep(draft: &mut Draft, before: &Node, definition: &mut Definition, edited: Option<usize>) -> Result<()> {
    let node = definition.node()?;
    if node.override_sql || before.columns.iter().map(|old| &old.id).eq(node.columns.iter().map(|new| &new.id)) {
        return Ok(());
    }
    for (position, branch) in node.branches.iter().enumerate().filter(|(at, _)| Some(*at) != edited) {
        let (ordinals, has_set_operation) = ordinals_in(&branch.join);
        if has_set_operation {
            draft.warn(format!(
                "The join of {} has a set operation, which matches columns by position. Check it.",
                node.name
            ));
        }
        let mut edits = Vec::new();
        for (place, number) in ordinals {
            let Some(column) = number.checked_sub(1).and_then(|at| before.columns.get(at)) else { continue };
            let now = node.columns.iter().position(|known| known.id == column.id).ok_or_else(|| {
                bad_input(format!(
                    "The join groups or orders by {}, by its position. To drop it, give the new join too.",
                    column.name
                ))
            })?;
            edits.push((place, (now + 1).to_string()));
        }
        if !edits.is_empty() {
            definition.list_mut("sourceMapping")[position]["join"]["joinCondition"] =
                scan::spliced(&branch.join, edits).into();
        }
    }
    Ok(())
}

/// Each with its place, and whether a set operation ended the search.
fn ordinals_in(join: &str) -> (Vec<(Range<usize>, usize)>, bool) {
    let (tokens, mut found, mut is_listing) = (scan::tokens(join), Vec::new(), false);
    // For each open bracket, whether it holds a list of keys, as that of ROLLUP does.
    let mut brackets: Vec<bool> = Vec::new();
    for (at, token) in tokens.iter().enumerate().skip(1) {
        let (previous, next) = (&tokens[at - 1], tokens.get(at + 1));
        let among_keys = brackets.last().copied().unwrap_or(is_listing);
        let starts_item = previous.is(',') || previous.is('(') || previous.is_keyword("BY");
        if token.is('(') {
            let is_nested = !brackets.is_empty() && starts_item;
            brackets.push(among_keys && (is_nested || previous.is_keyword("ROLLUP CUBE SETS")));
        } else if token.is(')') {
            brackets.pop();
        } else if brackets.is_empty() && token.is_keyword("UNION EXCEPT INTERSECT MINUS") {
            return (found, true);
        } else if brackets.is_empty() && token.is_keyword("BY") {
            is_listing |= previous.is_keyword("GROUP ORDER");
        } else if among_keys
            && starts_item
            && next.is_none_or(|it| it.is(',') || it.is(')') || !matches!(it.kind, Kind::Sign(_)))
        {
            found.extend(join[token.at.clone()].parse().ok().map(|number| (token.at.clone(), number)));
        }
    }
    (found, false)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_number_is_a_position_only_where_it_stands_as_a_key() {
        for (join, positions) in [
            ("FROM t WHERE a IN (7, 8) GROUP BY 1, 2 ORDER BY 3 DESC, 4 LIMIT 9", vec![1, 2, 3, 4]),
            ("FROM t GROUP BY 1, ROLLUP (2, 3), CUBE(4)", vec![1, 2, 3, 4]),
            ("FROM t GROUP BY GROUPING SETS ((1, 2), (3), (), LEFT(a, 9))", vec![1, 2, 3]),
            ("FROM t GROUP BY ROUND(a, 9), 9 + a, (9) * a, 1 HAVING b IN (8, 9)", vec![1]),
            ("FROM (SELECT a FROM t GROUP BY ROLLUP (9)) QUALIFY RANK() OVER (ORDER BY 9) = 1", vec![]),
        ] {
            assert_eq!(Vec::from_iter(super::ordinals_in(join).0.into_iter().map(|it| it.1)), positions, "{join}");
        }
    }
}
