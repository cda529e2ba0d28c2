//! What a confirmation token stands for. The store holds only digests that are keyed by the token.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Fields;
use crate::{
    context::Context,
    error::{Error, ErrorKind, Result},
    store::{ResultId, hex_key},
};

pub const LIFETIME: Duration = Duration::from_secs(15 * 60);

#[derive(Serialize, Deserialize)]
struct Record {
    caller: String,
    tool: String,
    arguments: String,
    change: String,
    expires_at: Timestamp,
    /// The preview, when only the user's own answer to it confirms the change.
    question: Option<Fields>,
}

pub struct Ticket {
    pub token: String,
    record: Record,
}

fn digest(token: &str, mut value: Value) -> String {
    value.sort_all_objects();
    hex_key(&[token, &value.to_string()])
}

pub fn refused(why: &str) -> Error {
    ErrorKind::BadInput.because(format!(
        "{why} Nothing was written. Call again without confirmation_token for a new preview, and show it to the user."
    ))
}

impl Ticket {
    fn path(token: &str) -> String {
        format!("confirmations/{}", hex_key(&[token]))
    }

    pub async fn issue(
        cx: &Context,
        tool: &str,
        arguments: Fields,
        change: Value,
        question: Option<Fields>,
    ) -> Result<Self> {
        let token = format!("confirm-{}", uuid::Uuid::new_v4().simple());
        let record = Record {
            caller: cx.origin.caller.name.clone(),
            tool: tool.to_owned(),
            arguments: digest(&token, arguments.into()),
            change: digest(&token, change),
            expires_at: Timestamp::now() + LIFETIME,
            question,
        };
        cx.store()?.create(&Self::path(&token), &record).await?;
        Ok(Self { token, record })
    }

    /// Another caller's token is told from a wrong one by nothing.
    pub async fn find(cx: &Context, tool: &str, token: &str) -> Result<Self> {
        let record: Option<Record> = cx.store()?.read(&Self::path(token)).await?;
        match record.filter(|record| record.caller == cx.origin.caller.name && record.tool == tool) {
            Some(record) => Ok(Self { token: token.to_owned(), record }),
            None => Err(refused(&format!("This is not a confirmation_token that {tool} gave you."))),
        }
    }

    pub fn is_expired(&self) -> bool {
        self.record.expires_at <= Timestamp::now()
    }

    pub async fn revoke(mut self, cx: &Context) -> Result<()> {
        self.record.expires_at = Timestamp::UNIX_EPOCH;
        cx.store()?.overwrite(&Self::path(&self.token), &self.record).await
    }

    pub fn question(&self) -> Option<&Fields> {
        self.record.question.as_ref()
    }

    pub fn was_for_arguments(&self, arguments: &Fields) -> bool {
        self.record.arguments == digest(&self.token, arguments.clone().into())
    }

    pub fn is_for_change(&self, change: Value) -> bool {
        self.record.change == digest(&self.token, change)
    }

    /// The write's job is created under this id, and only once: that is what uses the token up.
    pub fn result_id(&self) -> ResultId {
        Self::result_id_of(&self.token)
    }

    pub fn result_id_of(token: &str) -> ResultId {
        ResultId::derived(&[b"write", token.as_bytes()])
    }
}
