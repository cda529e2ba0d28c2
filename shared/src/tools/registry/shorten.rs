//! Copies of values with their long texts and lists cut, and a note of each cut.

use std::fmt::{Display, Write};

use serde::Serialize;
use serde_json::Value;

use super::Fields;

#[derive(Serialize)]
pub struct Cut {
    /// A JSON pointer into the result.
    pub path: String,
    pub shown: usize,
    pub total: usize,
}

pub struct Shortener {
    /// The most characters of a text. A list keeps a fraction as many items.
    limit: usize,
    path: String,
    pub cuts: Vec<Cut>,
}

impl Shortener {
    pub fn to(limit: usize) -> Self {
        Self { limit, path: String::new(), cuts: Vec::new() }
    }

    pub fn fields(&mut self, fields: &Fields) -> Fields {
        let step = |name: &str| format!("/{}", name.replace('~', "~0").replace('/', "~1"));
        fields.iter().map(|(name, value)| (name.clone(), self.at(step(name), value))).collect()
    }

    /// `step` leads to `value` from whatever holds it.
    pub fn at(&mut self, step: impl Display, value: &Value) -> Value {
        let parent = self.path.len();
        write!(self.path, "{step}").ok();
        let copy = match value {
            Value::String(text) if let Some((end, _)) = text.char_indices().nth(self.limit) => {
                self.note(self.limit, text.chars().count());
                format!("{}…", &text[..end]).into()
            }
            Value::Array(items) => {
                let shown = items.len().min(self.limit.div_ceil(8));
                if shown < items.len() {
                    self.note(shown, items.len());
                }
                items[..shown].iter().enumerate().map(|(at, item)| self.at(format_args!("/{at}"), item)).collect()
            }
            Value::Object(fields) => self.fields(fields).into(),
            _ => value.clone(),
        };
        self.path.truncate(parent);
        copy
    }

    fn note(&mut self, shown: usize, total: usize) {
        self.cuts.push(Cut { path: self.path.clone(), shown, total });
    }
}
