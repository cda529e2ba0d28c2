//! The part of Coalesce's templates that names tables: `ref()`, its two variants and `this`.

use std::collections::{HashMap, HashSet};

use futures::future::try_join_all;

use super::{
    lexical::{Inert, closed_by, inert},
    name::TableName,
};
use crate::text::clip;

#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "The template `{0}` cannot be rendered. Only {{{{ ref('LOCATION', 'NODE') }}}} can: write anything else out as plain SQL."
)]
pub struct TemplateError(String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reference<'a> {
    /// `location` is absent in `ref('NODE')`, which Coalesce lacks but people write.
    Node {
        location: Option<&'a str>,
        name: &'a str,
    },
    This,
}

#[derive(Debug, PartialEq)]
enum Piece<'a> {
    Sql(&'a str),
    Table(Reference<'a>),
}

/// SQL with the places at which it names nodes.
#[derive(Debug)]
pub struct Template<'a> {
    pieces: Vec<Piece<'a>>,
    has_quoted_tags: bool,
}

impl<'a> Template<'a> {
    /// Comments, strings and quoted names are text: braces in them are left alone.
    pub fn parse(text: &'a str) -> Result<Self, TemplateError> {
        let (mut pieces, mut has_quoted_tags, mut start) = (Vec::new(), false, 0);
        // Most transforms have no tag at all.
        let mut at = text.find('{').map_or(text.len(), |_| 0);
        while let Some(found) = text[at..].bytes().position(|byte| b"'\"-/${".contains(&byte)) {
            at += found;
            let rest = &text[at..];
            let unknown = |length: Option<usize>| TemplateError(clip(&rest[..length.unwrap_or(rest.len())], 80));
            at += match (inert(rest), rest.as_bytes()) {
                // In `a$$` the dollars belong to the name.
                (_, [b'$', ..]) if text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_') => {
                    rest.len() - rest.trim_start_matches('$').len()
                }
                (Some((kind, length)), _) => {
                    let holds = |opener| rest[..length].contains('{') && rest[..length].contains(opener);
                    has_quoted_tags |= holds("{%") || (kind != Inert::Comment && holds("{{"));
                    length
                }
                (_, [b'{', b'%', ..]) => return Err(unknown(closed_by(rest, "%}"))),
                (_, [b'{', opener @ (b'{' | b'#'), ..]) => {
                    let length =
                        closed_by(rest, if *opener == b'#' { "#}" } else { "}}" }).ok_or_else(|| unknown(None))?;
                    pieces.push(Piece::Sql(&text[start..at]));
                    pieces.push(match opener {
                        b'#' => Piece::Sql(" "),
                        _ => read_tag(&rest[2..length - 2]).ok_or_else(|| unknown(Some(length)))?,
                    });
                    start = at + length;
                    length
                }
                _ => 1,
            };
        }
        pieces.push(Piece::Sql(&text[start..]));
        Ok(Self { pieces, has_quoted_tags })
    }

    pub fn references(&self) -> impl Iterator<Item = Reference<'a>> {
        self.pieces.iter().filter_map(|piece| if let Piece::Table(reference) = piece { Some(*reference) } else { None })
    }

    /// Whether a tag that was left alone changes the SQL when Coalesce renders it: one in a string or quoted name, or a
    /// block that opens in a comment.
    pub fn has_quoted_tags(&self) -> bool {
        self.has_quoted_tags
    }

    pub fn render<T: std::fmt::Display, E>(
        &self,
        mut table: impl FnMut(Reference<'a>) -> Result<T, E>,
    ) -> Result<String, E> {
        let mut sql = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Sql(text) => sql.push_str(text),
                Piece::Table(reference) => sql.push_str(&table(*reference)?.to_string()),
            }
        }
        Ok(sql)
    }

    /// The same for tables that must be looked up: each once, and all together.
    pub async fn render_looking_up<E, Found: Future<Output = Result<TableName, E>>>(
        &self,
        look_up: impl Fn(Reference<'a>) -> Found,
    ) -> Result<String, E> {
        let references: HashSet<_> = self.references().collect();
        let lookups: Vec<_> = references.iter().map(|reference| look_up(*reference)).collect();
        let found = try_join_all(lookups).await?;
        let tables: HashMap<_, _> = references.iter().zip(found).collect();
        self.render(|reference| Ok(&tables[&reference]))
    }
}

fn read_tag(tag: &str) -> Option<Piece<'_>> {
    let tag = tag.trim_matches('-').trim();
    if tag == "this" {
        return Some(Piece::Table(Reference::This));
    }
    let (function, arguments) = tag.strip_suffix(')')?.split_once('(')?;
    let (first, rest) = quoted_argument(arguments)?;
    let reference = match rest.trim().strip_prefix(',').map(quoted_argument) {
        None if rest.trim().is_empty() => Reference::Node { location: None, name: first },
        Some(Some((name, rest))) if rest.trim().is_empty() => Reference::Node { location: Some(first), name },
        _ => return None,
    };
    match function.trim() {
        "ref" | "ref_no_link" => Some(Piece::Table(reference)),
        "ref_link" => Some(Piece::Sql("")),
        _ => None,
    }
}

pub fn quoted_argument(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let quote = text.chars().next().filter(|c| ['\'', '"'].contains(c))?;
    text[1..].split_once(quote)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn render(text: &str) -> Result<String, TemplateError> {
        Template::parse(text)?.render(|reference| {
            Ok(match reference {
                Reference::Node { location, name } => format!("<{}.{name}>", location.unwrap_or("?")),
                Reference::This => "<this>".to_owned(),
            })
        })
    }

    #[test]
    fn renders_every_spelling_of_a_reference() {
        for (text, sql) in [
            ("FROM{{ref('A','B')}} b", "FROM<A.B> b"),
            ("FROM {{- ref_no_link( \"A\" ,\r\n \"B, C\" ) -}}", "FROM <A.B, C>"),
            ("{{ ref_link('A', 'B') }}FROM {{ this }}{# why #}", "FROM <this> "),
            ("SELECT 'it\\'s', 'a''b' FROM {{ ref('B') }}", "SELECT 'it\\'s', 'a''b' FROM <?.B>"),
            ("SELECT a$$ FROM {{ ref('A', 'B') }}", "SELECT a$$ FROM <A.B>"),
            ("a$$\n$${{ref('A','B')}}", "a$$\n$${{ref('A','B')}}"),
            ("-- it's old\nFROM {{ ref('A', 'B') }}", "-- it's old\nFROM <A.B>"),
        ] {
            assert_eq!(render(text).unwrap(), sql);
        }
    }

    #[test]
    fn braces_in_text_stay_text() {
        for text in
            ["SELECT '{{ x }}', $${% y %}$$, \"{{\"", "-- {{ ref('A', 'B') }}", "/* {{ */ SELECT {'a': {'b': 1}}"]
        {
            assert_eq!(render(text).unwrap(), text);
        }
        for (text, is_rendered) in [
            ("d > '{{ parameters.day }}'", true),
            ("'--' || '{{ this }}'", true),
            ("-- {% if x %}", true),
            ("-- JOIN {{ ref('A', 'B') }}", false),
            ("/* JOIN {{ ref('A', 'B') }} */ // {{ this }}", false),
        ] {
            assert_eq!(Template::parse(text).unwrap().has_quoted_tags(), is_rendered, "{text}");
        }
    }

    #[test]
    fn other_templates_are_refused_by_name() {
        for text in ["{{ parameters.day }}", "{% if x %}", "{{ ref('A', 'B'", "{{ ref('A', 'B', 'C') }}"] {
            assert!(render(&format!("SELECT {text}")).unwrap_err().to_string().contains(text));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn text_without_tags_comes_back_whole(text in "[{}#%'\"\\\\$/*\né a-]{0,24}") {
            let rendered = render(&text);
            if !["{{", "{%", "{#"].iter().any(|tag| text.contains(tag)) {
                prop_assert_eq!(rendered.unwrap(), text);
            }
        }
    }
}
