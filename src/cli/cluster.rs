//! `regminer worker`, and `regminer mine --cluster`

use std::{collections::HashSet, num::NonZeroUsize, time::Duration};

use clap::Args;
use serde_json::json;
use url::Url;

use super::{Answer, CliError, Context, model::SecretUrlParser, options::jobs, text::funnel_text};
use crate::{
    cluster::{self, Assignment, Dataset, Worker},
    mine::{Options, limits},
    model::{Event, Funnel, spelling},
    service::{
        Service, ServiceError,
        lists::BadRow,
        project_spec::{self, ProjectSpec},
        project_state::{Project, ProjectState},
        target::Target,
    },
};

/// Mine what `mine --cluster` has queued, and send the results to a dataset server
///
/// Temporal's own variables, such as TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS, apply.
#[derive(Args)]
#[command(after_help = "Example:\n  REGMINER_TOKEN=... regminer worker --cluster head:7233 --server http://head:8080")]
pub struct WorkerArgs {
    /// Temporal's host and port
    #[arg(long, value_name = "ADDR", env = "TEMPORAL_ADDRESS", default_value = "localhost:7233")]
    cluster: String,
    /// Where `regminer serve` runs. Its token is read from REGMINER_TOKEN
    #[arg(long, value_name = "URL", env = "REGMINER_SERVER", default_value = "http://127.0.0.1:8080",
        value_parser = SecretUrlParser(Dataset::parse_url))]
    server: Url,
    /// How many probes run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
}

impl WorkerArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let control = &context.control;
        let cluster = cluster::connect(&self.cluster)?;
        let dataset = Dataset::new(self.server, std::env::var("REGMINER_TOKEN").ok())?;
        let jobs = self.jobs.map_or(Options::default().jobs, usize::from);
        let worker = Worker { service: Service::new(context.settings_for_requests()), dataset, jobs };
        worker.check()?;
        control.note(format!("Waiting for work from {}.", self.cluster));
        cluster.work(worker, control)?;
        Ok(Answer::Yes)
    }
}

#[derive(Args)]
#[command(next_help_heading = "On many machines")]
pub struct DispatchArgs {
    /// Queue the repositories on this Temporal server (host:port) for workers to mine. Ctrl-C stops only the waiting
    #[arg(long, value_name = "ADDR",
        conflicts_with_all = ["jobs", "total_budget", "synthesize", "endpoint"])]
    pub cluster: Option<String>,
    /// Queue the repositories, and do not wait for them
    #[arg(long, requires = "cluster")]
    detach: bool,
    /// How often a repository is tried; a worker that is stopped or dies counts too
    #[arg(long, value_name = "N", default_value_t = 10, requires = "cluster",
        value_parser = clap::value_parser!(u32).range(1..=1000))]
    attempts: u32,
    /// How long a worker may be silent before its repository goes to another
    #[arg(long, value_name = "TIME", default_value = "1m", requires = "cluster", value_parser = patience)]
    patience: Duration,
}

impl DispatchArgs {
    /// Queues the targets. One that is bad, and any of the list's `bad_rows`, keeps no other from being queued.
    pub fn run(
        self,
        targets: Vec<Target>,
        bad_rows: Vec<BadRow>,
        critical: bool,
        context: &Context,
    ) -> Result<Answer, CliError> {
        let Context { service, control, .. } = context;
        let mut specs = Vec::new();
        let mut errors: Vec<ServiceError> = bad_rows.into_iter().map(|row| row.error.into()).collect();
        for target in &targets {
            match project_spec::check(service, ProjectSpec::of(target)) {
                Ok(spec) => specs.push(spec),
                Err(error) if targets.len() == 1 => return Err(error.into()),
                Err(error) => {
                    control.note(format!("Warning: {} is not queued: {error}", target.shown_source()));
                    errors.push(error);
                }
            }
        }
        let mut seen = HashSet::new();
        specs.retain(|spec| seen.insert(spec.id()));
        let cluster = cluster::connect(&self.cluster.unwrap_or_default())?;
        let total = specs.len() as u64;
        let mut ids = Vec::new();
        for spec in specs {
            control.check()?;
            ids.push(cluster.start(&Assignment {
                spec,
                critical,
                attempts: self.attempts,
                patience: self.patience,
            })?);
            control.emit(Event::Transfer { what: "Queueing".into(), done: ids.len() as u64, total });
        }
        if self.detach {
            context.print(&json!({ "started": ids }), || ids.join("\n"))?;
            return CliError::of_sources(errors).map_or(Ok(Answer::Yes), Err);
        }
        control.note(format!("Queued: {total}. Waiting for `regminer worker`s to mine them."));
        let runs = cluster::follow(&*cluster, ids, control)
            .inspect_err(|_| control.note("The runs continue. Repeat the command to wait for them again."))?;
        let mut funnel = Funnel::default();
        runs.iter().filter_map(|run| run.progress.as_ref()).for_each(|progress| funnel.add(&progress.funnel));
        let text = || format!("{}{}", runs.iter().map(line).collect::<String>(), funnel_text(&funnel));
        context.print(&json!({ "runs": runs, "funnel": funnel }), text)?;
        let has_all = runs.iter().filter(|run| run.state != ProjectState::Failed).count() as u64 == total;
        CliError::of_sources(errors).map_or(Ok(has_all.into()), Err)
    }
}

fn line(run: &Project) -> String {
    let found = run.progress.iter().map(|progress| format!("  {} regressions", progress.funnel.regressions));
    let about: String = found.chain(run.message.iter().map(|message| format!("  {message}"))).collect();
    format!("{:<7}  {}{about}\n", spelling(&run.state), run.spec.source)
}

fn patience(text: &str) -> Result<Duration, &'static str> {
    let time = limits::budget(text)?;
    (5..=86_400).contains(&time.as_secs()).then_some(time).ok_or("give from 5s to 24h")
}
