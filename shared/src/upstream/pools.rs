//! Connections, and the cap on each kind of request.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::future::OptionFuture;
use reqwest::{Client, Request, Response, redirect::Policy};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::root_cause;
use crate::error::{Error, ErrorKind, Result};

/// How long a reply that has begun keeps its turn while its body is read.
const TURN_FOR_BODY: Duration = Duration::from_secs(5);
const USER_AGENT: &str = concat!("plumbline/", env!("CARGO_PKG_VERSION"));

/// A kind of request. Each has its own cap and queue in a process, so that a slow kind holds up no other.
#[derive(Debug, Clone, Copy)]
pub enum Lane {
    /// Any read of Coalesce that has no lane of its own.
    Read,
    RunResults,
    /// Pages of nodes in full, which can take minutes each.
    NodeListing,
    /// A change in Coalesce, a run's cancel too.
    Write,
    Submit,
    /// A statement's rows, and the polls of one that has only just started.
    Rows,
    Poll,
    Cancel,
}

impl Lane {
    const ALL: [Self; 8] = [
        Self::Read,
        Self::RunResults,
        Self::NodeListing,
        Self::Write,
        Self::Submit,
        Self::Rows,
        Self::Poll,
        Self::Cancel,
    ];

    pub fn width(self) -> usize {
        match self {
            Self::Read => 32,
            Self::RunResults | Self::Submit | Self::Rows => 16,
            Self::NodeListing | Self::Write | Self::Poll | Self::Cancel => 8,
        }
    }
}

/// Connection pools, built on first use because loading the system's certificates is most of a start.
pub struct Pools {
    tls: OnceLock<Result<Client>>,
    loopback: OnceLock<Result<Client>>,
    lanes: [Arc<Semaphore>; Lane::ALL.len()],
}

impl Default for Pools {
    fn default() -> Self {
        let lanes = Lane::ALL.map(|lane| Arc::new(Semaphore::new(lane.width())));
        Self { tls: OnceLock::new(), loopback: OnceLock::new(), lanes }
    }
}

impl Pools {
    /// The service, with each request waiting for its turn in `lane`.
    pub fn lane(&self, service: &'static str, lane: Lane) -> Service {
        Service { name: service, turns: Some(self.lanes[lane as usize].clone()) }
    }

    /// For a request that must not be interrupted once it has its turn.
    pub async fn turn(&self, lane: Lane) -> Result<SemaphorePermit<'_>> {
        self.lanes[lane as usize].acquire().await.map_err(Error::internal)
    }

    pub fn client_for(&self, url: &Url) -> Result<&Client> {
        // Settings allow plain HTTP for loopback only.
        let plain = url.scheme() == "http";
        let pool = if plain { &self.loopback } else { &self.tls };
        let client = pool.get_or_init(|| {
            let builder = Client::builder()
                .user_agent(USER_AGENT)
                .redirect(Policy::none())
                .connect_timeout(Duration::from_secs(8));
            if plain { builder.no_proxy().tls_certs_only([]) } else { builder }.build().map_err(|error| {
                ErrorKind::Unavailable.because(format!(
                    "HTTPS cannot be set up ({}). Install the system's CA certificates.",
                    root_cause(&error)
                ))
            })
        });
        client.as_ref().map_err(Error::clone)
    }
}

/// Where a request goes. A bare name has no cap.
#[derive(Clone)]
pub struct Service {
    pub(super) name: &'static str,
    turns: Option<Arc<Semaphore>>,
}

impl From<&'static str> for Service {
    fn from(name: &'static str) -> Self {
        Self { name, turns: None }
    }
}

impl Service {
    /// The turn ends when the handle is dropped. A task holds it, and not for ever, because a caller may set this
    /// future aside and wait for another of the same lane.
    pub(super) async fn execute(
        &self,
        client: Client,
        request: Request,
    ) -> Result<(reqwest::Result<Response>, AbortOnDropHandle<()>)> {
        let (turns, (deliver, response)) = (self.turns.clone(), oneshot::channel());
        let turn = AbortOnDropHandle::new(tokio::spawn(async move {
            let _turn = OptionFuture::from(turns.map(Semaphore::acquire_owned)).await;
            deliver.send(client.execute(request).await).ok();
            tokio::time::sleep(TURN_FOR_BODY).await;
        }));
        Ok((response.await.map_err(Error::internal)?, turn))
    }
}
