//! Most of a run's results is SQL that nobody asks for. Its many escaped quotes make it slow for a JSON parser to skip.

const BLOCK: usize = 32;

/// The object that `text` starts with, with each `"sql"` string emptied, and the text after it.
/// Nothing else is checked, so what it gives must still be parsed.
pub fn without_sql(text: &str) -> Option<(String, &str)> {
    let (bytes, mut kept) = (text.as_bytes(), String::with_capacity(1024));
    let (mut at, mut copied, mut depth) = (0, 0, 0_usize);
    loop {
        match bytes.get(at)? {
            b'"' if depth == 0 => return None,
            b'"' => {
                let opening = at;
                at = closing_quote(bytes, opening)?;
                if bytes[..opening].trim_ascii_end().ends_with(b"\"sql\":") {
                    kept += &text[copied..=opening];
                    copied = at;
                }
            }
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some((kept + &text[copied..=at], &text[at + 1..])),
            b'}' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        at += 1;
    }
}

fn closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let mut at = opening + 1;
    loop {
        at += bytes.get(at..)?.iter().position(|byte| *byte == b'"')?;
        if bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0 {
            return Some(at);
        }
        at += 1;
        while bytes[at - 2..].first_chunk().is_some_and(has_only_escaped_quotes) {
            at += BLOCK;
        }
    }
}

/// The first two bytes are those before the block. With no branch in it, this compiles to vector instructions.
fn has_only_escaped_quotes(bytes: &[u8; BLOCK + 2]) -> bool {
    let may_close = |at: usize| (bytes[at + 2] == b'"') & ((bytes[at + 1] != b'\\') | (bytes[at] == b'\\'));
    !(0..BLOCK).fold(false, |any, at| any | may_close(at))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn only_the_sql_goes(sql in r#"([a-z ]{0,40}|"|\\|\}|é|"sql":"){0,12}"#, other in r#"("|\\|\{|\}|é|"sql":){0,6}"#) {
            let item = |sql: &str| json!({"name": other, "stages": [{"sql": sql, "error": other}, {"sql": null}], "sql": sql});
            for text in [item(&sql).to_string(), format!(" {:#}", item(&sql))] {
                let followed = format!("{text}, {text}");
                let (kept, rest) = without_sql(&followed).unwrap();
                prop_assert_eq!((serde_json::from_str::<Value>(&kept).unwrap(), rest), (item(""), &followed[text.len()..]));
                prop_assert!(text.char_indices().all(|(end, _)| without_sql(&text[..end]).is_none()));
            }
        }
    }
}
