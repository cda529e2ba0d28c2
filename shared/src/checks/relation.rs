//! What is being compared, with its live columns matched across the two sides.

use std::collections::HashSet;

use serde::Serialize;

use super::{SIDES, Session, Stop};
use crate::{
    error::{ErrorKind, Result},
    names::{self, Named},
    sql::name::Quoted,
    text::some_of,
};

/// Types of one family compare with each other as they are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Family {
    Number,
    Text,
    Boolean,
    Moment,
    Time,
    Binary,
    SemiStructured,
    Spatial,
    Other,
}

impl Family {
    pub fn of(data_type: &str) -> Self {
        match data_type.split('(').next().unwrap_or_default().trim() {
            "NUMBER" | "FLOAT" | "DECFLOAT" => Self::Number,
            "VARCHAR" => Self::Text,
            "BOOLEAN" => Self::Boolean,
            name if name == "DATE" || name.starts_with("TIMESTAMP") => Self::Moment,
            "TIME" => Self::Time,
            "BINARY" => Self::Binary,
            "VARIANT" | "OBJECT" | "ARRAY" => Self::SemiStructured,
            "GEOGRAPHY" | "GEOMETRY" => Self::Spatial,
            _ => Self::Other,
        }
    }
}

/// A column that both sides have.
#[derive(Clone)]
pub struct Shared {
    names: [String; 2],
    pub types: [String; 2],
}

impl Named for Shared {
    fn name(&self) -> &str {
        &self.names[1]
    }

    fn answers_to(&self, test: &dyn Fn(&str) -> bool) -> bool {
        self.names.iter().any(|name| test(name))
    }
}

impl Shared {
    pub fn families(&self) -> [Family; 2] {
        self.types.each_ref().map(|data_type| Family::of(data_type))
    }

    pub fn quoted(&self, side: usize) -> String {
        Quoted(&self.names[side]).to_string()
    }

    pub fn is_comparable(&self) -> bool {
        !self.families().contains(&Family::Other)
    }

    /// In a form that can be set beside the other side's. Left to itself, Snowflake would fail on the first
    /// text that is no number, and call '01' and 1 equal.
    pub fn comparable(&self, side: usize) -> String {
        let (families, column) = (self.families(), self.quoted(side));
        let is_alike =
            families[0] == families[1] && (families[0] != Family::SemiStructured || self.types[0] == self.types[1]);
        match families[side] {
            Family::Spatial => format!("ST_ASEWKT({column})"),
            _ if is_alike => column,
            _ => format!("CAST({column} AS VARCHAR)"),
        }
    }
}

#[derive(Clone, Default, Serialize)]
pub struct OneSided {
    only_in_base: Vec<String>,
    only_in_current: Vec<String>,
}

impl OneSided {
    pub fn is_empty(&self) -> bool {
        self.only_in_base.is_empty() && self.only_in_current.is_empty()
    }

    /// Sentences, each after a space.
    pub fn words(&self) -> String {
        let lists =
            SIDES.into_iter().zip([&self.only_in_base, &self.only_in_current]).filter(|(_, names)| !names.is_empty());
        lists.map(|(side, names)| format!(" Only {side} has {}.", some_of(names, 5))).collect()
    }
}

pub struct Relations {
    /// Each side as it stands after FROM.
    pub from: [String; 2],
    pub shared: Vec<Shared>,
    pub one_sided: OneSided,
}

impl Relations {
    /// Columns are names with types. Those of two queries may also match `by_position`.
    pub fn new(from: [String; 2], [base, current]: [Vec<(String, String)>; 2], by_position: bool) -> Self {
        let mut twins: Vec<Option<usize>> =
            current.iter().map(|(name, _)| base.iter().position(|other| other.0 == *name)).collect();
        for (at, (name, _)) in current.iter().enumerate() {
            let mut alike = (0..base.len())
                .filter(|other| base[*other].0.eq_ignore_ascii_case(name) && !twins.contains(&Some(*other)));
            twins[at] = twins[at].or_else(|| alike.next().filter(|_| alike.next().is_none()));
        }
        for at in (0..current.len()).filter(|_| by_position && base.len() == current.len()) {
            twins[at] = twins[at].or((!twins.contains(&Some(at))).then_some(at));
        }
        let shared = current.iter().zip(&twins).filter_map(|((name, data_type), twin)| {
            let twin = &base[(*twin)?];
            Some(Shared { names: [twin.0.clone(), name.clone()], types: [twin.1.clone(), data_type.clone()] })
        });
        let one_sided = OneSided {
            only_in_base: (0..base.len())
                .filter(|at| !twins.contains(&Some(*at)))
                .map(|at| base[at].0.clone())
                .collect(),
            only_in_current: (0..current.len())
                .filter(|at| twins[*at].is_none())
                .map(|at| current[at].0.clone())
                .collect(),
        };
        Self { from, shared: shared.collect(), one_sided }
    }

    /// How the columns failed to line up, as sentences that each follow a space.
    pub fn caveats(&self) -> String {
        let renamed = self
            .shared
            .iter()
            .filter(|column| column.names[0] != column.names[1])
            .map(|column| column.names.join(" with "));
        let retyped = self
            .shared
            .iter()
            .filter(|column| column.families()[0] != column.families()[1])
            .map(|column| column.name().to_owned());
        let told = [("Paired", some_of(renamed, 3)), ("Changed type, and compared as text:", some_of(retyped, 3))];
        let told: String = told
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(words, names)| format!(" {words} {names}."))
            .collect();
        self.one_sided.words() + &told
    }

    /// The column's name, once `wanted` is known to be one of them.
    fn pick(&self, wanted: &str) -> Result<String> {
        let OneSided { only_in_base, only_in_current } = &self.one_sided;
        let lone = only_in_base
            .iter()
            .chain(only_in_current)
            .map(|name| Shared { names: [name.clone(), name.clone()], types: Default::default() });
        let all: Vec<_> = self.shared.iter().cloned().chain(lone).collect();
        Ok(names::pick("column", wanted, &all)?.name().to_owned())
    }

    pub fn column(&self, wanted: &str) -> Result<&Shared, Stop> {
        let name = self.pick(wanted)?;
        match self.shared.iter().find(|column| column.name() == name) {
            Some(column) if column.is_comparable() => Ok(column),
            Some(column) => {
                Err(Stop::Unchecked(format!("{name} is of type {}, which cannot be compared.", column.types[1])))
            }
            None => Err(Stop::Unchecked(format!("Only one side has the column {name}."))),
        }
    }

    /// Keeps the `chosen` columns, or all if there are none, less the `excluded`.
    pub fn narrow(&mut self, chosen: &[String], excluded: &[String]) -> Result<()> {
        let [chosen, excluded] =
            [chosen, excluded].map(|names| names.iter().map(|name| self.pick(name)).collect::<Result<HashSet<_>>>());
        let (chosen, excluded) = (chosen?, excluded?);
        let is_kept = |name: &str| (chosen.is_empty() || chosen.contains(name)) && !excluded.contains(name);
        self.shared.retain(|column| is_kept(column.name()));
        self.one_sided.only_in_base.retain(|name| is_kept(name));
        self.one_sided.only_in_current.retain(|name| is_kept(name));
        match self.shared.is_empty() && self.one_sided.is_empty() {
            true => Err(ErrorKind::BadInput.because("That leaves no column to compare.")),
            false => Ok(()),
        }
    }

    /// A column of a type that cannot be compared does not sink the others.
    pub fn comparable(&self, session: &Session) -> Vec<&Shared> {
        let (kept, left): (Vec<_>, Vec<_>) = self.shared.iter().partition(|column| column.is_comparable());
        if !left.is_empty() {
            session.missed(
                format!("The values of {}", some_of(left.iter().map(|column| column.name()), 5)),
                "Their type cannot be compared.",
            );
        }
        kept
    }

    /// Both sides' rows in one list, as V1, V2 and so on, marked by IN_BASE and IN_CURRENT.
    pub fn stacked(&self, columns: &[&Shared]) -> String {
        let select = |side: usize| {
            let values: String = (1..)
                .zip(columns)
                .map(|(number, column)| format!(", {} AS V{number}", column.comparable(side)))
                .collect();
            format!("SELECT {} AS IN_BASE, {side} AS IN_CURRENT{values} FROM {}", 1 - side, self.from[side])
        };
        format!("({} UNION ALL {})", select(0), select(1))
    }
}
