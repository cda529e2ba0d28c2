//! A store in memory, one of whose requests goes wrong.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::{TryStreamExt, stream::BoxStream};
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, memory::InMemory, path::Path,
};

use super::aim::{Aim, SLOW, StoreFault};
use crate::leaks::record_text;

#[derive(Debug)]
pub struct FaultyStore {
    pub records: InMemory,
    pub aim: Arc<Mutex<Aim>>,
}

fn broken() -> object_store::Error {
    object_store::Error::Generic { store: "S3", source: "connection reset, or 503 SlowDown".into() }
}

impl FaultyStore {
    async fn before(&self, method: &str, path: &Path) -> Result<Option<StoreFault>> {
        let fault = self.aim.lock().unwrap().at_store(format!("{method} {path}"));
        match fault {
            Some(StoreFault::Refused) => return Err(broken()),
            Some(StoreFault::Slow) => tokio::time::sleep(SLOW).await,
            _ => tokio::task::yield_now().await,
        }
        Ok(fault)
    }

    /// The text of each record that was written since the store was forked from `origin`.
    pub async fn written_since(&self, origin: &InMemory) -> Vec<String> {
        let mut contents = Vec::new();
        for object in self.records.list(None).try_collect::<Vec<_>>().await.unwrap() {
            if origin.head(&object.location).await.ok().as_ref() != Some(&object) {
                let bytes = self.records.get(&object.location).await.unwrap().bytes().await.unwrap();
                contents.push(record_text(&bytes));
            }
        }
        contents
    }
}

#[async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let fault = self.before("PUT", path).await?;
        let done = self.records.put_opts(path, payload, options).await;
        if matches!(fault, None | Some(StoreFault::Slow)) { done } else { Err(broken()) }
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let body = match self.before("GET", path).await? {
            Some(StoreFault::ReplyLost) => return Err(broken()),
            Some(StoreFault::CutOff) => {
                let whole = self.records.get(path).await?.bytes().await?;
                whole[..whole.len() * 9 / 10].to_vec()
            }
            Some(StoreFault::Bytes(bytes)) => bytes.to_vec(),
            Some(StoreFault::Body(body)) => {
                format!("{{\"version\":1,\"expires_at\":\"2999-01-01T00:00:00Z\"}}\n{body}").into()
            }
            _ => return self.records.get_opts(path, options).await,
        };
        let other = InMemory::new();
        other.put(path, body.into()).await?;
        other.get(path).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.records.put_multipart_opts(path, options).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.records.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.records.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.records.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.records.copy_opts(from, to, options).await
    }
}

impl std::fmt::Display for FaultyStore {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a faulty store")
    }
}
