//! The two HTTP servers, and the handle that a test steers them with.

mod coalesce;
mod control;
mod faults;
mod snowflake;
mod traffic;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use axum::http::{HeaderMap, header};
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};

pub use self::faults::{Fault, FaultKind};
pub use self::snowflake::Statement;
use self::snowflake::{Execution, TrustedKey};
use self::traffic::Gauge;
pub use self::traffic::{Request, Service};
use crate::World;

pub(crate) const ACCOUNT: &str = "SANDBOX";
pub(crate) const READER_WAREHOUSE: &str = "READER_WH";

/// A failed assertion inside `Sandbox::change` should not take the servers down with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn bearer_token(headers: &HeaderMap) -> &str {
    header_text(headers, header::AUTHORIZATION.as_str()).strip_prefix("Bearer ").unwrap_or_default()
}

struct Controls {
    coalesce_token: String,
    snowflake_token: String,
    trusted_keys: Vec<TrustedKey>,
    latency: Duration,
    statement_duration: Duration,
    run_duration: Duration,
    partition_rows: usize,
    faults: Vec<Fault>,
    picker: Option<FaultPicker>,
}

type FaultPicker = Box<dyn FnMut(&Request) -> Option<FaultKind> + Send>;

fn new_token(service: &str) -> String {
    format!("sandbox-{service}-{}", uuid::Uuid::new_v4().simple())
}

struct Shared {
    coalesce_url: String,
    snowflake_url: String,
    world: Mutex<World>,
    controls: Mutex<Controls>,
    requests: Mutex<Vec<Request>>,
    tally: Mutex<traffic::Tally>,
    executions: Mutex<Vec<Execution>>,
    /// Told whenever a statement gets its outcome.
    settled: Notify,
    /// By `Service`.
    in_flight: [Gauge; 2],
}

impl Shared {
    fn settings(&self) -> Vec<(String, String)> {
        let controls = lock(&self.controls);
        let settings = [
            ("COALESCE_BASE_URL", self.coalesce_url.as_str()),
            ("COALESCE_ACCESS_TOKEN", &controls.coalesce_token),
            ("SNOWFLAKE_ACCOUNT_URL", &self.snowflake_url),
            ("SNOWFLAKE_TOKEN", &controls.snowflake_token),
            ("SNOWFLAKE_READER_WAREHOUSE", READER_WAREHOUSE),
            ("PLUMBLINE_DEFAULT_ENVIRONMENT", "PROD"),
        ];
        settings.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
    }

    fn rotate_tokens(&self) {
        let mut controls = lock(&self.controls);
        (controls.coalesce_token, controls.snowflake_token) = (new_token("coalesce"), new_token("snowflake"));
    }

    fn peak_concurrency(&self, service: Service) -> usize {
        self.in_flight[service as usize].peak()
    }

    fn statements(&self) -> Vec<Statement> {
        lock(&self.executions).iter().map(|execution| execution.statement.clone()).collect()
    }
}

/// A port of 0 is any free one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ports {
    pub coalesce: u16,
    pub snowflake: u16,
}

/// A running sandbox. It stops when dropped.
pub struct Sandbox {
    shared: Arc<Shared>,
    _stop_on_drop: watch::Sender<()>,
}

impl Sandbox {
    pub async fn start(world: World) -> anyhow::Result<Self> {
        Self::start_on(world, Ports::default()).await
    }

    pub async fn start_on(world: World, ports: Ports) -> anyhow::Result<Self> {
        let (coalesce, snowflake) = (listen(ports.coalesce).await?, listen(ports.snowflake).await?);
        let shared = Arc::new(Shared {
            coalesce_url: format!("http://{}", coalesce.local_addr()?),
            snowflake_url: format!("http://{}", snowflake.local_addr()?),
            world: Mutex::new(world),
            controls: Mutex::new(Controls {
                coalesce_token: new_token("coalesce"),
                snowflake_token: new_token("snowflake"),
                trusted_keys: Vec::new(),
                latency: Duration::ZERO,
                statement_duration: Duration::ZERO,
                run_duration: Duration::ZERO,
                partition_rows: 1000,
                faults: Vec::new(),
                picker: None,
            }),
            requests: Mutex::default(),
            tally: Mutex::default(),
            executions: Mutex::default(),
            settled: Notify::new(),
            in_flight: Default::default(),
        });
        let observed = |service| middleware::from_fn_with_state((shared.clone(), service), traffic::observe);
        let coalesce_routes = coalesce::routes(&shared).layer(observed(Service::Coalesce)).merge(control::routes());
        let snowflake_routes = snowflake::routes(&shared).layer(observed(Service::Snowflake));

        let (stop_on_drop, stopped) = watch::channel(());
        serve(coalesce, coalesce_routes.with_state(shared.clone()), stopped.clone());
        serve(snowflake, snowflake_routes.with_state(shared.clone()), stopped);
        Ok(Self { shared, _stop_on_drop: stop_on_drop })
    }

    pub fn coalesce_url(&self) -> String {
        self.shared.coalesce_url.clone()
    }

    pub fn snowflake_url(&self) -> String {
        self.shared.snowflake_url.clone()
    }

    /// The settings that point Plumbline at this sandbox.
    pub fn settings(&self) -> Vec<(String, String)> {
        self.shared.settings()
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        change(&mut lock(&self.shared.world))
    }

    /// Every request to either service so far, refused ones included, in the order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.requests).clone()
    }

    /// Every statement that the warehouse has run. A resend that it recognised is not another.
    pub fn statements(&self) -> Vec<Statement> {
        self.shared.statements()
    }

    /// The most requests that the service has had under way at one time.
    pub fn peak_concurrency(&self, service: Service) -> usize {
        self.shared.peak_concurrency(service)
    }

    /// Replaces both tokens, and returns the new settings.
    pub fn rotate_tokens(&self) -> Vec<(String, String)> {
        self.shared.rotate_tokens();
        self.settings()
    }

    /// Accepts JWTs of this user that are signed with this RSA key, given as DER or PEM.
    pub fn trust_key(&self, account: &str, user: &str, public_key: impl AsRef<[u8]>) -> anyhow::Result<()> {
        let key = TrustedKey::new(account, user, public_key.as_ref())?;
        lock(&self.shared.controls).trusted_keys.push(key);
        Ok(())
    }

    /// Delays every reply of both services.
    pub fn set_latency(&self, latency: Duration) {
        lock(&self.shared.controls).latency = latency;
    }

    /// How long each new statement counts as running.
    pub fn set_statement_duration(&self, duration: Duration) {
        lock(&self.shared.controls).statement_duration = duration;
    }

    /// How long each new run stays unfinished before its SQL is executed.
    pub fn set_run_duration(&self, duration: Duration) {
        lock(&self.shared.controls).run_duration = duration;
    }

    pub fn set_partition_rows(&self, rows: usize) {
        lock(&self.shared.controls).partition_rows = rows.max(1);
    }

    pub fn add_fault(&self, fault: Fault) {
        lock(&self.shared.controls).faults.push(fault);
    }

    /// Asks `picker` about each request that no added fault strikes.
    pub fn pick_faults(&self, picker: impl FnMut(&Request) -> Option<FaultKind> + Send + 'static) {
        lock(&self.shared.controls).picker = Some(Box::new(picker));
    }

    pub fn clear_faults(&self) {
        lock(&self.shared.controls).faults.clear();
    }
}

async fn listen(port: u16) -> anyhow::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.with_context(|| format!("cannot listen on 127.0.0.1:{port}"))
}

fn serve(listener: TcpListener, routes: Router, mut stopped: watch::Receiver<()>) {
    // Nagle's algorithm would add its own delay to the latencies that benchmarks measure.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let stop = async move { stopped.changed().await.unwrap_or(()) };
    tokio::spawn(axum::serve(listener, routes).with_graceful_shutdown(stop).into_future());
}
