//! `plumbline digest`.

use clap::Args;
use shared::{
    config::{Channel, Key, Values},
    digest::{self, Delivery, Mode},
};

use crate::terminal::{Output, show};

#[derive(Args, Default)]
pub struct Options {
    /// Print what would be sent. Nothing is sent, and the next digest has the same news.
    #[arg(long)]
    dry_run: bool,
    /// Send a sample to each destination.
    #[arg(long, conflicts_with = "dry_run")]
    test: bool,
    /// Only new incidents and recoveries, as the frequent schedule sends.
    #[arg(long)]
    changes: bool,
    /// Cover this environment, in place of PLUMBLINE_DIGEST_ENVIRONMENTS. It can be repeated.
    #[arg(long, short)]
    environment: Vec<String>,
    /// Cover this job, in place of PLUMBLINE_DIGEST_JOBS. It can be repeated.
    #[arg(long, short)]
    job: Vec<String>,
}

impl Options {
    pub fn preview() -> Self {
        Self { dry_run: true, ..Self::default() }
    }
}

pub async fn run(mut settings: Values, options: Options, output: Output) -> anyhow::Result<()> {
    for (key, names) in [(Key::DigestEnvironments, &options.environment), (Key::DigestJobs, &options.job)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
    {
        settings.set(key, names.join(","));
    }
    let services = shared::worker::services(settings);
    let this = digest::Options {
        mode: if options.changes { Mode::Changes } else { Mode::Full },
        now: jiff::Timestamp::now(),
        time_left: None,
    };
    if options.dry_run {
        let news = digest::preview(&services, &this).await?;
        show(&digest::render(if output.json { Channel::Webhook } else { Channel::Email }, &news))?;
        anyhow::ensure!(
            news.could_check_coalesce,
            "Could not check Coalesce. `plumbline call list_environments` says why."
        );
        return Ok(());
    }
    let report =
        if options.test { digest::send_sample(&services, &this).await? } else { digest::run(&services, &this).await? };
    for (name, delivery) in &report.deliveries {
        match delivery {
            Delivery::Accepted => show(&format!("{name}: accepted."))?,
            Delivery::NothingToSend => show(&format!("{name}: nothing to send."))?,
            Delivery::Busy => show(&format!("{name}: another digest is under way, and will send it."))?,
            Delivery::Failed(_) => {}
        }
    }
    services.sweep_store().await;
    Ok(report.verdict()?)
}
