//! A node's SQL as tokens with their places, for edits that must leave every other byte as it is.
//! Unlike the guard's lexer it takes templates, and never refuses.

use std::ops::Range;

use super::{
    lexical::{Inert, closed_by, inert},
    name,
    template::quoted_argument,
    tree::is_in,
};

/// The words that can follow a table in FROM and are not its alias.
const AFTER_A_TABLE: &str = "ASOF AT BEFORE CHANGES CONNECT CROSS EXCEPT FETCH FULL GROUP HAVING INNER INTERSECT JOIN LEFT \
    LIMIT MATCH_CONDITION MATCH_RECOGNIZE MINUS NATURAL OFFSET ON ORDER PIVOT QUALIFY RIGHT SAMPLE SELECT SET START \
    TABLESAMPLE UNION UNPIVOT USING VALUES WHEN WHERE WINDOW WITH";

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    /// With the name that Snowflake stores for it.
    Word {
        name: String,
        is_quoted: bool,
    },
    /// `{{ … }}` or `{% … %}`.
    Tag,
    Literal,
    Sign(char),
}

#[derive(Debug, Clone)]
pub struct Token {
    pub kind: Kind,
    pub at: Range<usize>,
}

impl Token {
    pub fn name(&self) -> Option<&str> {
        if let Kind::Word { name, .. } = &self.kind { Some(name) } else { None }
    }

    /// Whether it is one of the space-separated `words`, unquoted.
    pub fn is_keyword(&self, words: &str) -> bool {
        matches!(&self.kind, Kind::Word { name, is_quoted: false } if is_in(words, name))
    }

    pub fn is(&self, sign: char) -> bool {
        self.kind == Kind::Sign(sign)
    }
}

/// Spaces and comments yield nothing.
pub fn tokens(text: &str) -> Vec<Token> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let past = |end| closed_by(rest, end).unwrap_or(rest.len());
        let (kind, length) = match (inert(rest), rest.as_bytes()) {
            (Some((Inert::Comment, length)), _) => (None, length),
            (Some((Inert::String, length)), _) => (Some(Kind::Literal), length),
            (Some((Inert::QuotedName, length)), _) => {
                (Some(Kind::Word { name: name::stored(&rest[..length]), is_quoted: true }), length)
            }
            (_, [b'{', b'#', ..]) => (None, past("#}")),
            (_, [b'{', b'{', ..]) => (Some(Kind::Tag), past("}}")),
            (_, [b'{', b'%', ..]) => (Some(Kind::Tag), past("%}")),
            _ if first.is_alphanumeric() || first == '_' => {
                let length = rest.find(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).unwrap_or(rest.len());
                let word = Kind::Word { name: rest[..length].to_uppercase(), is_quoted: false };
                (Some(if first.is_ascii_digit() { Kind::Literal } else { word }), length)
            }
            _ => ((!first.is_whitespace()).then_some(Kind::Sign(first)), first.len_utf8()),
        };
        tokens.extend(kind.map(|kind| Token { kind, at: at..at + length }));
        at += length;
    }
    tokens
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RefKind {
    /// A name and an edge.
    Ref,
    /// An edge only.
    Link,
    /// A name only.
    NoLink,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RefCall<'a> {
    pub kind: RefKind,
    pub location: &'a str,
    pub name: &'a str,
    /// Where the location and the name stand, inside their quotes.
    pub at: [Range<usize>; 2],
}

/// Every `ref()` and its variants, in comments and strings too, where Coalesce also renders them.
pub fn ref_calls(text: &str) -> impl Iterator<Item = RefCall<'_>> {
    text.match_indices("ref").filter_map(|(start, _)| {
        let rest = &text[start + 3..];
        let kinds = [("_no_link", RefKind::NoLink), ("_link", RefKind::Link), ("", RefKind::Ref)];
        let (rest, kind) = kinds.into_iter().find_map(|(suffix, kind)| Some((rest.strip_prefix(suffix)?, kind)))?;
        let (location, rest) = quoted_argument(rest.trim_start().strip_prefix('(')?)?;
        let (name, after) = quoted_argument(rest.trim_start().strip_prefix(',')?)?;
        let place = |part: &str, after: &str| text.len() - after.len() - 1 - part.len()..text.len() - after.len() - 1;
        let is_whole = !text[..start].ends_with(|c: char| c.is_alphanumeric() || c == '_');
        is_whole.then(|| RefCall { kind, location, name, at: [place(location, rest), place(name, after)] })
    })
}

/// A tag that names a node.
pub struct Table<'a> {
    /// None for `{{ this }}`.
    pub call: Option<RefCall<'a>>,
    /// The positions of its tag and of its alias among the tokens.
    pub tag: usize,
    pub alias: Option<usize>,
}

/// The position of the alias of the table whose name ends at `table`.
pub fn alias_after(tokens: &[Token], table: usize) -> Option<usize> {
    let next = table + 1 + usize::from(tokens.get(table + 1).is_some_and(|next| next.is_keyword("AS")));
    tokens.get(next).filter(|it| it.name().is_some() && !it.is_keyword(AFTER_A_TABLE)).map(|_| next)
}

/// The nodes that the SQL itself names, leaving out comments and strings.
pub fn tables<'a>(text: &'a str, tokens: &[Token]) -> Vec<Table<'a>> {
    let mut tables = Vec::new();
    for (tag, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Tag) {
        let inside = &text[token.at.clone()];
        let alias = alias_after(tokens, tag);
        if inside.trim_matches(['{', '}', '-', ' ']) == "this" {
            tables.push(Table { call: None, tag, alias });
        }
        tables.extend(ref_calls(inside).map(|call| Table {
            alias: alias.filter(|_| call.kind != RefKind::Link),
            call: Some(call),
            tag,
        }));
    }
    tables
}

/// `text` with each range replaced. The ranges do not overlap.
pub fn spliced(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut done, mut from) = (String::new(), 0);
    for (range, replacement) in edits {
        done += &text[from..range.start.max(from)];
        done += &replacement;
        from = range.end.max(from);
    }
    done + &text[from..]
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn finds_tables_and_their_aliases() {
        let text = "FROM{{ref('A','B')}} AS \"b\"\"\" -- {{ ref('A', 'OLD') }}\r\nLEFT JOIN {{ ref_no_link( \"A\" , \"C\" ) }} \
                    ON '{{ ref('A', 'D') }}' {{ ref_link('A', 'E') }} x, {{ this }} me";
        let tokens = tokens(text);
        let found: Vec<_> = tables(text, &tokens)
            .into_iter()
            .map(|table| (table.call.map(|call| call.name), table.alias.and_then(|at| tokens[at].name())))
            .collect();
        assert_eq!(found, [(Some("B"), Some("b\"")), (Some("C"), None), (Some("E"), None), (None, Some("ME"))]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn tokens_lie_in_order_within_any_text(text in "([{}#%'\"\\\\$/*\né a,()-]|ref\\(){0,24}") {
            let tokens = tokens(&text);
            prop_assert!(tokens.windows(2).all(|pair| pair[0].at.end <= pair[1].at.start));
            prop_assert!(tokens.iter().all(|token| text.get(token.at.clone()).is_some()));
            prop_assert!(ref_calls(&text).all(|call| text[call.at[1].clone()] == *call.name));
        }
    }
}
