//! Records in a folder or on S3, each with a format version and an expiry.

mod backend;
mod claim;
pub mod loose_json;
mod result_id;
mod results;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::StreamExt;
use jiff::Timestamp;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, path::Path};
pub use result_id::{ResultId, fingerprint, hex, hex_key};
pub use results::{Finished, Outcome, fields_of};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    config::{Key, StoreLocation},
    error::{Error, ErrorKind, Result},
    upstream::root_cause,
};

const FORMAT_VERSION: u32 = 1;
/// Everything in a folder store is below this, which only its owner can open.
const ROOT: &str = "records";
/// Bodies past this size are compressed. Smaller ones stay readable.
const PLAIN_BYTES: usize = 64 << 10;

/// A record's first line. The body follows it, as JSON or packed by postcard, and perhaps LZ4-compressed.
#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    expires_at: Timestamp,
    #[serde(default)]
    lz4: bool,
    /// Tells a writer's own record from a rival's with the same body.
    #[serde(default)]
    writer: u64,
    /// A packed body's checksum. Unlike JSON, it would seldom show damage by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    packed: Option<u32>,
}

impl Header {
    fn is_expired(&self) -> bool {
        self.expires_at <= Timestamp::now()
    }
}

fn split(record: &[u8]) -> Option<(Header, &[u8])> {
    let (header, body) = record.split_at(record.iter().position(|byte| *byte == b'\n')? + 1);
    Some((serde_json::from_slice(header).ok()?, body))
}

/// S3 removes expired objects late, so the expiry is checked here.
fn decode<T: DeserializeOwned>(path: &str, record: &[u8]) -> Result<Option<T>> {
    let damaged =
        || ErrorKind::BadReply.because(format!("The stored record {path} is damaged. Repeat the call that made it."));
    let (header, body) = split(record).ok_or_else(damaged)?;
    if header.version > FORMAT_VERSION {
        return Err(ErrorKind::BadReply
            .because(format!("The stored record {path} is from a newer Plumbline. Upgrade this one.")));
    }
    if header.is_expired() {
        return Ok(None);
    }
    // The size is allocated before anything is unpacked, and LZ4 cannot shrink by more than 255 to 1.
    if header.lz4 && lz4_flex::block::uncompressed_size(body).is_ok_and(|(size, _)| size / 255 > body.len()) {
        return Err(damaged());
    }
    if header.packed.is_some_and(|checksum| checksum != crc32fast::hash(body)) {
        return Err(damaged());
    }
    let expanded = header.lz4.then(|| lz4_flex::decompress_size_prepended(body)).transpose().map_err(|_| damaged())?;
    let body = expanded.as_deref().unwrap_or(body);
    let read = match header.packed {
        Some(_) => postcard::from_bytes(body).ok(),
        None => std::str::from_utf8(body).ok().and_then(|text| serde_json::from_str(text).ok()),
    };
    read.map(Some).ok_or_else(damaged)
}

#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    pub retention: Duration,
    is_folder: bool,
}

impl Store {
    pub fn open(location: Option<&StoreLocation>, retention: Duration) -> Result<Self> {
        let location = location
            .ok_or_else(|| ErrorKind::NotConfigured.because(format!("There is no data folder. Set {}.", Key::Store)))?;
        Ok(Self {
            objects: backend::open(location)?,
            retention,
            is_folder: matches!(location, StoreLocation::Folder(_)),
        })
    }

    /// A store on any backend that has create-if-absent.
    pub fn on(objects: Arc<dyn ObjectStore>, retention: Duration) -> Self {
        Self { objects, retention, is_folder: false }
    }

    /// Writes a record that can never change. False when another writer got there first.
    pub async fn create(&self, path: &str, body: &impl Serialize) -> Result<bool> {
        let record = self.encode(body)?;
        // object_store does not repeat a conditional write whose connection broke.
        match self.create_once(path, &record).await {
            Err(_) => self.create_once(path, &record).await,
            settled => settled,
        }
    }

    async fn create_once(&self, path: &str, record: &Bytes) -> Result<bool> {
        let put = async |mode: PutMode| self.objects.put_opts(&path.into(), record.clone().into(), mode.into()).await;
        let Err(error) = put(PutMode::Create).await else { return Ok(true) };
        match self.bytes(path).await {
            // It reads as absent, and S3 may keep it for days yet. Rivals for such a place can both win.
            Ok(Some(found)) if split(&found).is_some_and(|(header, _)| header.is_expired()) => {
                put(PutMode::Overwrite).await.map(|_| true).map_err(|error| unusable("written", &error))
            }
            // A conflict or a lost reply may be this very write, retried.
            Ok(Some(found)) => Ok(found == record),
            _ => Err(unusable("written", &error)),
        }
    }

    /// Only for progress and caches.
    pub async fn overwrite(&self, path: &str, body: &impl Serialize) -> Result<()> {
        self.put(path, self.encode(body)?).await
    }

    /// For a large cache, which then reads several times faster. Any change to the body's type needs another path.
    pub async fn overwrite_packed(&self, path: &str, body: &impl Serialize) -> Result<()> {
        self.put(path, self.record(postcard::to_stdvec(body).map_err(Error::internal)?, true)?).await
    }

    async fn put(&self, path: &str, record: Bytes) -> Result<()> {
        self.objects.put(&path.into(), record.into()).await.map(drop).map_err(|error| unusable("written", &error))
    }

    pub async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let Some(record) = self.bytes(path).await? else { return Ok(None) };
        decode(path, &record)
    }

    /// For large records. Several are then unpacked at once, and hold up no other call.
    pub async fn read_aside<T: DeserializeOwned + Send + 'static>(&self, path: String) -> Result<Option<T>> {
        let Some(record) = self.bytes(&path).await? else { return Ok(None) };
        tokio::task::spawn_blocking(move || decode(&path, &record)).await.map_err(Error::internal)?
    }

    /// For a record that nothing cites. One that cannot be removed expires.
    pub async fn remove(&self, path: &str) {
        self.objects.delete(&path.into()).await.ok();
    }

    /// Deletes expired records from a folder, once a day at most. On S3 a lifecycle rule does it.
    pub async fn sweep(&self) {
        let (now, marker) = (Timestamp::now().as_second(), Path::from("swept"));
        if !self.is_folder
            || self.objects.head(&marker).await.is_ok_and(|swept| now - swept.last_modified.timestamp() < 86_400)
        {
            return;
        }
        self.objects.put(&marker, "".into()).await.ok();
        let mut objects = self.objects.list(None);
        while let Some(Ok(object)) = objects.next().await {
            // A record's own expiry decides: it may have been written under a longer retention.
            let is_old = now - object.last_modified.timestamp() > self.retention.as_secs() as i64;
            if is_old && matches!(self.read::<serde::de::IgnoredAny>(object.location.as_ref()).await, Ok(None)) {
                self.objects.delete(&object.location).await.ok();
            }
        }
    }

    fn encode(&self, body: &impl Serialize) -> Result<Bytes> {
        self.record(serde_json::to_vec(body).map_err(Error::internal)?, false)
    }

    fn record(&self, body: Vec<u8>, is_packed: bool) -> Result<Bytes> {
        let lz4 = body.len() > PLAIN_BYTES;
        let body = if lz4 { lz4_flex::compress_prepend_size(&body) } else { body };
        let header = Header {
            version: FORMAT_VERSION,
            expires_at: Timestamp::now().checked_add(self.retention).map_err(Error::internal)?,
            lz4,
            writer: uuid::Uuid::new_v4().as_u64_pair().1,
            packed: is_packed.then(|| crc32fast::hash(&body)),
        };
        Ok([&serde_json::to_vec(&header).map_err(Error::internal)?[..], b"\n", &body].concat().into())
    }

    async fn bytes(&self, path: &str) -> Result<Option<Bytes>> {
        match async { self.objects.get(&path.into()).await?.bytes().await }.await {
            Ok(bytes) => Ok(Some(bytes)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(unusable("read", &error)),
        }
    }
}

fn unusable(how: &str, error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = crate::text::clip(&root_cause(error), 200);
    ErrorKind::Unavailable
        .because(format!("The store cannot be {how} ({cause}). Ask the operator to check {}.", Key::Store))
}
