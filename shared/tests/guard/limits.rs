//! Large and deep SQL, on a thread with a small stack.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use shared::sql::guard::{Refusal, check};
use shared::sql::parse::{self, MAX_DEPTH, MAX_NESTING, MAX_SQL_BYTES, ParseError};
use sqlparser::ast::visit_expressions;

/// Far above what any case takes, and far below what quadratic or exponential work would.
const PATIENCE: Duration = Duration::from_secs(20);

/// The start, the part that repeats, the middle and the part that closes each repeat.
type Shape = [&'static str; 4];

const CHAINS: &[Shape] = &[
    ["SELECT ", "1+", "1", ""],
    ["SELECT 1 WHERE ", "a OR ", "a", ""],
    ["SELECT 1 WHERE ", "a IS DISTINCT FROM b OR ", "a", ""],
    ["SELECT x", "::a", "", ""],
    ["SELECT x", " IS NULL", "", ""],
    ["", "SELECT 1 UNION ALL ", "SELECT 1", ""],
    ["SELECT 1 FROM t", " JOIN t", "", ""],
    ["SELECT 1 FROM t", " PIVOT(MAX(a) FOR b IN (1))", "", ""],
];
const NESTINGS: &[Shape] = &[
    ["SELECT ", "(", "1", ")"],
    ["SELECT ", "f(", "1", ")"],
    ["SELECT ", "[", "1", "]"],
    ["SELECT ", "{'a':", "1", "}"],
    ["SELECT ", "(SELECT ", "1", ")"],
    ["SELECT ", "CAST(", "1", " AS INT)"],
    ["SELECT ", "CASE WHEN a THEN ", "1", " END"],
    ["SELECT ", "NOT ", "a", ""],
    ["SELECT ", "- ", "a", ""],
    ["SELECT 1 FROM ", "(SELECT 1 FROM ", "t", ")"],
    ["SELECT 1 FROM ", "(", "t", " JOIN t ON a)"],
    ["", "WITH a AS (", "SELECT 1", ") SELECT 1"],
];
/// Not Snowflake SQL, or not always, so only time and the stack matter.
const ODDITIES: &[Shape] = &[
    ["SELECT ", "f(a => ", "1", " b)"],
    ["SELECT ", "FLOOR(", "1", ", a, b)"],
    ["SELECT ", "CONVERT(", "1", ")"],
    ["SELECT ", "SUBSTRING(", "1", ",1,1,1)"],
    ["SELECT ", "POSITION(", "1", ",1)"],
    ["SELECT ", "a.f(", "1", ") b"],
    ["SELECT ", "INTERVAL ", "1", ""],
    ["SELECT ", "CASE ", "1", ""],
    ["SELECT ", "a IN ((SELECT ", "1", "), 1)"],
    ["SELECT x::", "ARRAY<", "INT", " >"],
    ["SELECT x::INT", "[]", "", ""],
    ["SELECT x", "::a[0]", "", ""],
    ["SELECT x", ":a", "", ""],
    ["SELECT x", ".a", "", ""],
    ["SELECT f(1", ", SELECT 1", ")", ""],
    ["SELECT 1", ", SELECT 1", "", ""],
    ["SELECT 1 FROM t MATCH_RECOGNIZE(PATTERN(a", "*", ") DEFINE a AS b)", ""],
    ["SELECT 1 FROM t MATCH_RECOGNIZE(PATTERN(a", "|a", ") DEFINE a AS b)", ""],
    ["", "SELECT 1 ->> ", "SELECT 1", ""],
];

fn repeated([start, open, middle, close]: Shape, times: usize) -> String {
    format!("{start}{}{middle}{}", open.repeat(times), close.repeat(times))
}

fn of_size(shape: Shape, bytes: usize) -> String {
    repeated(shape, (bytes - 100) / (shape[1].len() + shape[3].len()))
}

/// Checks the text, and does all that a caller may do with its tree.
fn check_on_small_stack(sql: String) -> Result<(), Refusal> {
    let work = move || {
        let started = Instant::now();
        let outcome = check(&sql).map(drop);
        let took = started.elapsed();
        assert!(took < PATIENCE, "{took:?} for {sql:.60}");
        if let Ok(query) = parse::query(&sql) {
            parse::with_room(move || {
                let copy = query.clone();
                assert!(copy == query && !copy.to_string().is_empty());
                let _ = visit_expressions(&copy, |_| ControlFlow::<()>::Continue(()));
            });
        }
        outcome
    };
    let thread = std::thread::Builder::new().stack_size(2 << 20).spawn(work).expect("a thread starts");
    thread.join().expect("the check does not panic")
}

#[test]
fn sql_just_within_the_limits_passes() {
    for (shapes, times) in [(CHAINS, MAX_DEPTH - 10), (NESTINGS, MAX_NESTING)] {
        for &shape in shapes {
            assert_eq!(check_on_small_stack(repeated(shape, times)), Ok(()), "{shape:?}");
        }
    }
}

#[test]
fn sql_past_the_limits_is_refused() {
    for &shape in CHAINS.iter().chain(NESTINGS) {
        for sql in [repeated(shape, MAX_DEPTH + 1), of_size(shape, MAX_SQL_BYTES)] {
            let refusal = check_on_small_stack(sql);
            let too_deep = matches!(refusal, Err(Refusal::Unparsed(ParseError::TooDeep | ParseError::TooIntricate)));
            assert!(too_deep, "{shape:?}: {refusal:?}");
        }
    }
    let too_long = format!("SELECT '{}'", "a".repeat(MAX_SQL_BYTES));
    assert!(matches!(check(&too_long), Err(Refusal::Unparsed(ParseError::TooLong { .. }))));
}

#[test]
fn a_long_chain_is_refused_before_the_rest_is_read() {
    for link in ["1+", "a.b*-2-", "'a'||", "id = 1 OR ", "name IS NULL AND ", "f(a, b)+", "1 UNION ALL SELECT "] {
        let sql = format!("SELECT {} `unreadable`", link.repeat(2 * MAX_DEPTH));
        assert_eq!(check(&sql).unwrap_err(), Refusal::Unparsed(ParseError::TooDeep), "{link}");
    }
}

#[test]
fn backtracking_and_odd_chains_end() {
    for &shape in ODDITIES.iter().chain(NESTINGS) {
        let unclosed = [shape[0], shape[1], "", ""];
        for sql in [repeated(shape, 30), repeated(unclosed, 60), repeated(shape, 250), repeated(shape, 990)] {
            let _ = check_on_small_stack(sql);
        }
    }
    for &shape in ODDITIES {
        let _ = check_on_small_stack(of_size(shape, MAX_SQL_BYTES / 8));
    }
    let long_path = format!("v{}", ":a".repeat(5_000));
    let _ = check_on_small_stack(repeated(["SELECT ", "FLOOR(", long_path.leak(), ", a, b)"], 40));
}

#[test]
fn ordinary_large_reads_pass() {
    let list = |count, item: fn(usize) -> String, separator| (0..count).map(item).collect::<Vec<_>>().join(separator);
    for sql in [
        format!("SELECT * FROM t WHERE id IN ({})", list(10_000, |n| format!("'id{n}'"), ", ")),
        format!("SELECT {} FROM t", list(500, |n| format!("COUNT_IF(c{n} IS NULL) + 1 AS n{n}"), ", ")),
        format!("SELECT CASE {} END", list(1_000, |n| format!("WHEN a = {n} AND b > 0 THEN 'v{n}'"), " ")),
        format!("SELECT * FROM VALUES {}", list(5_000, |n| format!("({n}, 'a')"), ", ")),
        format!("WITH {} SELECT 1", list(1_500, |n| format!("c{n} AS (SELECT 1 FROM a JOIN b ON TRUE)"), ", ")),
        format!(
            "SELECT 1 FROM {}(SELECT {} FROM t) a{}",
            "(".repeat(10),
            list(300, |n| format!("c{n}"), ", "),
            " JOIN b ON TRUE)".repeat(10)
        ),
        format!("SELECT 1 WHERE {}", list(900, |n| format!("a BETWEEN -{n} AND 2 * b * c + 1 - d"), " AND ")),
        format!("SELECT 1 WHERE {}", list(900, |n| format!("v:or.and = {n} AND b IS NOT NULL AND c * 2 > 1"), " OR ")),
        format!("SELECT CASE {} END", list(2_000, |n| format!("WHEN a OR b THEN {n} + 1"), " ")),
        format!("SELECT {}", list(2_000, |n| format!("t{n}.*, -{n}"), ", ")),
        list(500, |n| format!("SELECT {n}, COUNT(*) FROM t{n} WHERE a = 1 OR b = 2"), " UNION ALL "),
    ] {
        assert_eq!(check_on_small_stack(sql), Ok(()));
    }
}
