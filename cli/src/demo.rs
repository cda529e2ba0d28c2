//! The real tools against the sandbox.

use std::net::Ipv4Addr;

use sandbox::{Sandbox, World};
use shared::{
    config::{Key, Values},
    tools::registry::Fields,
};

use crate::{
    call, digest, serve,
    terminal::{Output, show},
};

pub async fn run(serve_on: Option<u16>, allows_writes: bool, shows_digest: bool, output: Output) -> anyhow::Result<()> {
    let (sandbox, store) = (Sandbox::start(World::demo()?).await?, tempfile::tempdir()?);
    // Nothing comes from the environment, so the demo can never reach a real account.
    let mut settings: Values = sandbox.settings().into_iter().collect();
    settings.set(Key::Store, store.path().to_string_lossy());
    eprintln!("This is a demo: Coalesce and Snowflake are stand-ins on 127.0.0.1.\n");
    // The address is needed first, so that what is printed links to its page.
    let mut listener = None;
    if let Some(port) = serve_on {
        let address = listener.insert(serve::bind((Ipv4Addr::LOCALHOST, port).into()).await?).local_addr()?;
        settings.set(Key::PublicUrl, format!("http://{address}"));
    }
    let page = if shows_digest {
        digest::run(settings.clone(), digest::Options::preview(), output).await?;
        None
    } else {
        let services = shared::worker::services(settings.clone());
        call::printed(&services, "investigate_failure", Fields::new(), output).await?.fields.remove("page_url")
    };
    let Some(listener) = listener else { return Ok(()) };

    let (url, token) = (format!("http://{}/mcp", listener.local_addr()?), serve::made_up_token());
    let page = page.as_ref().and_then(|url| url.as_str()).unwrap_or("any of the /results/ links above");
    let sandbox_settings: Vec<_> = sandbox.settings().iter().map(|(name, value)| format!("  {name}={value}")).collect();
    show(&format!(
        "\nConnect an agent, then ask it why the last run failed.\n\n\
         Claude Code:\n  claude mcp add --transport http plumbline {url} --header \"Authorization: Bearer {token}\"\n\n\
         Cursor (.cursor/mcp.json) or Cortex Code (~/.snowflake/cortex/mcp.json):\n  \
         {{\"mcpServers\": {{\"plumbline\": {{\"type\": \"http\", \"url\": \"{url}\", \"headers\": {{\"Authorization\": \"Bearer {token}\"}}}}}}}}\n\n\
         To point another Plumbline at this sandbox:\n{}\n\n\
         To read the diagnosis in a browser:\n  Open {page}\n  Sign in with {token}\n",
        sandbox_settings.join("\n")
    ))?;
    settings.set(if allows_writes { Key::WriteTokens } else { Key::ReadTokens }, token);
    if allows_writes {
        settings.set(Key::ReadOnlyMode, "false");
        settings.set(Key::PipelineUser, "LOADER");
        settings.set(Key::PipelinePassword, serve::made_up_token());
        show(
            "Writes are on. Ask the agent to fix the node in the workspace Development, run it and check the change.\n",
        )?;
    }
    serve::listen(settings, listener).await
}
