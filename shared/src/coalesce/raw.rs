//! Lists whose items keep every field that Coalesce sent.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Coalesce, Id, NodeHome, Pager, Route, pager::Listed};

#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct RawItem {
    pub id: Id,
    pub fields: Map<String, Value>,
}

impl TryFrom<Map<String, Value>> for RawItem {
    type Error = &'static str;

    fn try_from(fields: Map<String, Value>) -> Result<Self, Self::Error> {
        let id = fields.get("id").and_then(|id| Id::deserialize(id).ok()).ok_or("missing field `id`")?;
        Ok(Self { id, fields })
    }
}

impl Listed for RawItem {
    fn list_id(&self) -> String {
        self.id.0.clone()
    }
}

impl Coalesce {
    pub fn raw_nodes(&self, home: &NodeHome, cursor: Option<String>) -> Pager<RawItem> {
        Pager::new(self, home.route(None).with("detail", true), 100).starting_from(cursor)
    }

    pub fn raw_runs(&self, filter: &super::RunFilter) -> Pager<RawItem> {
        Pager::new(self, filter.route(), 500)
    }

    pub fn raw_users(&self) -> Pager<RawItem> {
        Pager::new(self, Route::api(&["users"]), 100)
    }
}
