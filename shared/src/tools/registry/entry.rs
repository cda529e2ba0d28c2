//! A tool as the registry holds it, and who is offered it.

use futures::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Fields, IntoProduct, Product, arguments, confirm, schema};
use crate::{
    config::{Caller, Key, Settings, Toolset},
    context::Context,
    error::{ErrorKind, Result},
    text::clip,
    tools::{ALL, Pace, Tool, WriteTool},
    writes::Change,
};

pub struct Entry {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub toolset: Toolset,
    pub schema: fn() -> Fields,
    pub(super) stored: bool,
    pub(super) pace: Pace,
    pub(super) action: Action,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Read(fn(&Context, Fields) -> Result<BoxFuture<'_, Result<Product>>>),
    Write(confirm::Propose),
}

/// Arguments within arguments, read as a call's own are.
pub(in crate::tools) fn read_arguments<T: DeserializeOwned + JsonSchema>(tool: &str, given: Fields) -> Result<T> {
    arguments::read(tool, &schema::of::<T>(), given)
}

impl Entry {
    pub fn signature(&self) -> String {
        schema::signature(self.name, &(self.schema)())
    }

    /// The arguments as the tool will read them.
    pub fn coerced(&self, given: Fields) -> Fields {
        arguments::coerced(&(self.schema)(), given)
    }

    pub(in crate::tools) const fn of<T: Tool>() -> Self {
        fn start<T: Tool>(cx: &Context, given: Fields) -> Result<BoxFuture<'_, Result<Product>>> {
            let args = read_arguments(T::NAME, given)?;
            Ok(async move { T::call(cx, args).await?.into_product() }.boxed())
        }
        Self {
            name: T::NAME,
            title: T::TITLE,
            description: T::DESCRIPTION,
            toolset: T::TOOLSET,
            schema: schema::of::<T::Args>,
            stored: T::STORED,
            pace: T::PACE,
            action: Action::Read(start::<T>),
        }
    }

    pub(in crate::tools) const fn write<T: WriteTool>() -> Self {
        fn schema<T: WriteTool>() -> Fields {
            let mut schema = schema::of::<T::Args>();
            confirm::add_controls(&mut schema);
            schema
        }
        fn propose<T: WriteTool>(cx: &Context, given: Fields) -> Result<BoxFuture<'_, Result<Box<dyn Change>>>> {
            let args = arguments::read(T::NAME, &schema::<T>(), given)?;
            Ok(async move { Ok(Box::new(T::propose(cx, args).await?) as Box<dyn Change>) }.boxed())
        }
        Self {
            name: T::NAME,
            title: T::TITLE,
            description: T::DESCRIPTION,
            toolset: T::TOOLSET,
            schema: schema::<T>,
            stored: false,
            pace: Pace::Waits,
            action: Action::Write(propose::<T>),
        }
    }

    pub fn writes(&self) -> bool {
        matches!(self.action, Action::Write(_))
    }

    /// Why this caller does not have the tool.
    fn withheld(&self, settings: &Settings, caller: &Caller) -> Option<String> {
        match self.writes() {
            _ if !settings.offers(self.toolset) => {
                Some(format!("{} leaves out '{}'", Key::Toolsets, self.toolset.name()))
            }
            true if settings.read_only => Some(format!("writes are off until {} is false", Key::ReadOnlyMode)),
            true if !caller.may_write => Some("it writes, and your token may only read".to_owned()),
            _ => None,
        }
    }
}

pub fn offered<'a>(settings: &'a Settings, caller: &'a Caller) -> impl Iterator<Item = &'static Entry> + 'a {
    ALL.iter().filter(|entry| entry.withheld(settings, caller).is_none())
}

pub fn find(name: &str) -> Option<&'static Entry> {
    ALL.iter().find(|entry| entry.name == name)
}

pub(super) fn find_offered(cx: &Context, name: &str) -> Result<&'static Entry> {
    let (settings, caller) = (&cx.settings, &cx.origin.caller);
    let why = match find(name).map(|entry| (entry, entry.withheld(settings, caller))) {
        Some((entry, None)) => return Ok(entry),
        Some((_, Some(why))) => format!(" ({why})"),
        None => String::new(),
    };
    let names: Vec<_> = offered(settings, caller).map(|entry| entry.name).collect();
    Err(ErrorKind::BadInput.because(format!(
        "There is no tool called '{}'{why}. Choose from: {}.",
        clip(name, 60),
        names.join(", ")
    )))
}
