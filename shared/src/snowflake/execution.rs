//! One statement's life: submit, poll, read the partitions, or cancel.

use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    Column, LONGEST_STATEMENT, MAX_RESULT_BYTES, Namespace, Rows, Snowflake, cell,
    failure::{failure, parse, timed_out, unreadable},
    partition::{PartitionReader, Room},
    request::{Call, TIMEOUT_MARGIN},
    wire::{LaterPartition, ResultSet, Status},
};
use crate::{
    error::{ErrorKind, Result},
    jobs::Earlier,
    sql::statement::Statement,
    upstream::{Lane, Reply},
};

const FIRST_POLL: Duration = Duration::from_millis(25);
/// Until the pause has grown to this, after about a second, a statement counts as quick.
const QUICK_POLL: Duration = Duration::from_millis(400);
const SLOWEST_POLL: Duration = Duration::from_secs(1);

pub struct Execution {
    pub client: Snowflake,
    pub namespace: Namespace,
    pub statement: Statement,
    pub max_rows: usize,
    pub abandoned: CancellationToken,
}

impl Execution {
    pub async fn run(self) -> Result<Rows> {
        let (journal, abandoned) =
            (&self.client.journal, || ErrorKind::Cancelled.because("The statement was cancelled."));
        // A statement that is given up while it waits here is never sent.
        let turn = self.abandoned.run_until_cancelled(self.client.pools.turn(Lane::Submit)).await;
        let turn = turn.filter(|_| !self.abandoned.is_cancelled()).ok_or_else(abandoned)??;
        let request_id = journal.request_id(&format!(
            "{:?}",
            (self.statement.sql(), self.statement.values(), &self.namespace, self.max_rows)
        ));
        let mut first = PartitionReader::new(Room { rows: self.max_rows, bytes: MAX_RESULT_BYTES });
        let handle = match journal.about_to_send(&request_id) {
            Earlier::Handle(handle) => {
                drop(turn);
                handle
            }
            earlier => {
                // Submitting is never interrupted: without the handle there would be nothing to cancel or take over.
                let call =
                    Call::Submit { execution: &self, request_id: &request_id, again: earlier == Earlier::MaybeSent };
                let submitted = self.client.send(call).await?;
                drop(turn);
                let handle = parse::<Status>(&submitted)
                    .map(|status| status.statement_handle.filter(|handle| is_handle(handle)));
                if let Ok(Some(handle)) = &handle {
                    journal.sent(&request_id, handle);
                }
                if submitted.status != StatusCode::ACCEPTED {
                    journal.ended(&request_id);
                    return self.read_rows(first, submitted, None).await;
                }
                handle?.ok_or_else(|| unreadable("no statement handle"))?
            }
        };
        let polled = self.abandoned.run_until_cancelled(self.poll(&mut first, &handle)).await;
        match polled.unwrap_or_else(|| Err(abandoned())) {
            Ok(finished) => {
                journal.ended(&request_id);
                self.read_rows(first, finished, Some(&handle)).await
            }
            Err(error) => {
                if journal.owns_statements() {
                    self.client.cancel(&handle).await;
                    journal.ended(&request_id);
                }
                Err(error)
            }
        }
    }

    /// The reply that ends the statement, well or badly. An error means that it may still be running.
    async fn poll(&self, first: &mut PartitionReader<ResultSet>, handle: &str) -> Result<Reply> {
        let (mut pause, give_up) = (FIRST_POLL, Instant::now() + LONGEST_STATEMENT + TIMEOUT_MARGIN);
        while Instant::now() < give_up {
            let reply = self.client.send_to(first, Call::Poll { handle, is_slow: pause >= QUICK_POLL }).await?;
            match reply.status.as_u16() {
                // On a status request, 429 can also mean "still running".
                202 | 429 => tokio::time::sleep(pause.max(reply.retry_after.unwrap_or_default())).await,
                200 if reply.not_json().is_none() => return Ok(reply),
                408 | 422 => return Ok(reply),
                _ => return Err(failure(&reply)),
            }
            pause = (pause * 3 / 2).min(SLOWEST_POLL);
        }
        Err(timed_out())
    }

    async fn read_rows(&self, first: PartitionReader<ResultSet>, reply: Reply, handle: Option<&str>) -> Result<Rows> {
        if reply.status != StatusCode::OK {
            return Err(failure(&reply));
        }
        let (ResultSet { result_set_meta_data: metadata, statement_handle, data }, mut partition) =
            first.finish(reply)?;
        if data.is_none() && metadata.num_rows.is_none() {
            return Err(unreadable("neither rows nor a count of them"));
        }
        if metadata.row_type.len() < self.statement.least_columns() {
            return Err(unreadable("fewer columns than were asked for"));
        }
        let handle = handle.unwrap_or(&statement_handle);
        let columns: Vec<_> = metadata
            .row_type
            .iter()
            .map(|column| Column { name: column.name.clone(), data_type: cell::type_name(column) })
            .collect();
        let mut result = Rows { columns, rows: Vec::new(), truncated: false, query_id: handle.to_owned() };
        let mut later = 1..metadata.partition_info.map_or(1, |partitions| partitions.len());
        loop {
            for cells in partition.rows {
                if cells.len() != result.columns.len() {
                    return Err(unreadable("a row that does not match its columns"));
                }
                let typed = result.columns.iter().zip(cells);
                result.rows.push(typed.map(|(column, cell)| cell::decode(&column.data_type, cell)).collect());
            }
            if partition.is_cut {
                return Ok(Rows { truncated: true, ..result });
            }
            let Some(index) = later.next().filter(|_| is_handle(handle) && !self.abandoned.is_cancelled()) else {
                break;
            };
            let mut reader = PartitionReader::<LaterPartition>::new(partition.room_left);
            let reply = self.client.send_to(&mut reader, Call::Partition { handle, index }).await?;
            if reply.status != StatusCode::OK {
                return Err(failure(&reply));
            }
            partition = reader.finish(reply)?.1;
        }
        match metadata.num_rows {
            Some(promised) if promised > result.rows.len() => {
                Err(unreadable(&format!("{} of the {promised} rows that it announced", result.rows.len())))
            }
            _ => Ok(result),
        }
    }
}

fn is_handle(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
