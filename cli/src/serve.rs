//! The MCP server in one process.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context as _;
use axum::{Router, extract::Request, serve::ListenerExt};
use rmcp::ServiceExt;
use shared::{
    config::{Key, SettingsSource, Values},
    context::Services,
    logging,
    mcp::{Endpoint, Role, Server},
};
use tokio::net::TcpListener;

use crate::terminal::stop_signal;

async fn start(environment: Values) -> anyhow::Result<Arc<Services>> {
    logging::init();
    let services = shared::worker::services(environment);
    services.settings.current().await?.warn_of_faults();
    let swept = services.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(60)).await;
            swept.sweep_store().await;
        }
    });
    Ok(services)
}

pub async fn stdio(environment: Values) -> anyhow::Result<()> {
    let services = start(environment).await?;
    let session = async {
        anyhow::Ok(Server::new(services.clone()).serve(rmcp::transport::stdio()).await?.waiting().await.map(drop)?)
    };
    let ended = tokio::select! {
        ended = session => ended,
        () = stop_signal() => Ok(()),
    };
    services.shut_down().await;
    ended
}

pub async fn http(mut environment: Values, address: SocketAddr) -> anyhow::Result<()> {
    let listener = bind(address).await?;
    let settings = SettingsSource::new(environment.clone()).current().await?;
    if settings.callers.is_empty() && settings.oauth.is_none() {
        let token = made_up_token();
        let key = if settings.read_only { Key::ReadTokens } else { Key::WriteTokens };
        eprintln!("{key} is not set, so callers must send this bearer token: {token}");
        environment.set(key, token);
    }
    listen(environment, listener).await
}

pub fn made_up_token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

pub async fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("Cannot listen on {address}. Choose another port with --port"))
}

pub async fn listen(environment: Values, listener: TcpListener) -> anyhow::Result<()> {
    let (services, address) = (start(environment).await?, listener.local_addr()?);
    let endpoint = Arc::new(Endpoint::new(services.clone(), Role::Streamed, address.ip().is_loopback()));
    let app = Router::new().fallback(async move |request: Request| endpoint.handle(request, None).await);
    eprintln!("Listening on http://{address}/mcp");
    // Without this, each small SSE frame would wait on the acknowledgement of the one before.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::select! {
        served = axum::serve(listener, app) => served?,
        () = stop_signal() => {}
    }
    services.shut_down().await;
    Ok(())
}
