//! The fields that the registry puts around a tool's own: the status, the result's id and its page.

use serde::Serialize;
use serde_json::Value;

use super::{Answer, Fields, markdown};
use crate::{config::Key, error::Error, store::ResultId};

/// What an answer says about itself.
pub enum Envelope {
    Plain,
    Stored(Link),
    Unstored(Error),
    /// With the step that the job is on.
    Running(Link, String),
}

/// A result, and its page if the server's address is known.
pub struct Link {
    pub id: ResultId,
    pub page_url: Option<String>,
}

impl Link {
    /// A report's Markdown is stored with relative links, since the address can change or differ between callers.
    pub fn add_host(&self, body: &mut Fields) {
        let relative = format!("]({}", self.id.link());
        let Some(Value::String(markdown)) = body.get_mut("markdown") else { return };
        match &self.page_url {
            Some(url) => *markdown = markdown.replace(&relative, &format!("]({url}")),
            None => {
                let why = format!("The links have no host. Set {} to where the pages are served.", Key::PublicUrl);
                body.insert("warning".to_owned(), why.into());
            }
        }
    }
}

impl Envelope {
    pub fn fields(&self) -> Fields {
        let complete = ("status", "complete".to_owned());
        let mut fields = match self {
            Self::Plain => vec![complete],
            Self::Stored(Link { id, .. }) => vec![complete, ("result_id", id.to_string()), ("cite", id.cite())],
            Self::Unstored(error) => {
                vec![complete, ("not_stored", format!("This answer cannot be cited or fetched. {error}"))]
            }
            Self::Running(Link { id, .. }, step) => vec![
                ("status", "running".to_owned()),
                ("result_id", id.to_string()),
                ("progress", if step.is_empty() { "Started".to_owned() } else { step.clone() }),
                (
                    "next",
                    format!(
                        "This is not the final answer. Call fetch_result(result_id={id}) until status is complete; do not repeat the original call."
                    ),
                ),
            ],
        };
        if let Self::Stored(link) | Self::Running(link, _) = self {
            fields.extend(link.page_url.clone().map(|url| ("page_url", url)));
        }
        super::fields(fields)
    }

    /// The answer in both forms. If one is over `cap`, its size.
    pub fn wrap(&self, body: Fields, cap: usize) -> Result<Answer, usize> {
        let mut fields = self.fields();
        fields.retain(|name, _| name != "cite" || super::is_citable(&body));
        fields.extend(body);
        let within_cap = |size| if size <= cap { Ok(()) } else { Err(size) };
        within_cap(size_within(&fields, usize::MAX).unwrap_or(usize::MAX))?;
        let text = markdown::render(&fields);
        within_cap(text.len())?;
        let running = if let Self::Running(link, _) = self { Some(link.id.clone()) } else { None };
        Ok(Answer { text, fields, running, question: None })
    }

    /// The same for a body of any size, of which no more than `cap` is looked at.
    pub fn whole(&self, body: &Fields, cap: usize) -> Option<Answer> {
        size_within(body, cap)?;
        self.wrap(body.clone(), cap).ok()
    }
}

/// The length of `value` as JSON, or `None` as soon as that passes `cap`.
pub fn size_within(value: &impl Serialize, cap: usize) -> Option<usize> {
    struct Room(usize);

    impl std::io::Write for Room {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(std::io::ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let mut room = Room(cap);
    serde_json::to_writer(&mut room, value).ok().map(|()| cap - room.0)
}
