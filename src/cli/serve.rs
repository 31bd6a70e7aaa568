//! `regminer serve`

use clap::Args;
use serde_json::json;

use super::{Answer, CliError, Context, model::ModelOptions};
use crate::{
    server::{Access, Server},
    service::{
        Service, ServiceSettings, import,
        job_request::{JobRequest, UpdateIndex},
        jobs::{Capacity, Jobs},
        project_spec::ProjectSpec,
        projects,
        sources::SAMPLE,
    },
};

/// Serve the web app and the API
#[derive(Args)]
#[command(
    after_help = "Examples:\n  regminer serve --demo\n  regminer serve --listen 0.0.0.0:8080 --allow-host github.com"
)]
pub struct ServeArgs {
    /// The address and port; port 0 takes any free one. On any address but loopback, changes need a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Require tokens on loopback too, and accept any host name. Use this behind a proxy
    #[arg(long)]
    public: bool,
    /// A host from which a public server may clone over https; may be repeated
    #[arg(long, value_name = "HOST", value_parser = host)]
    allow_host: Vec<String>,
    /// Compute critical changes only on request, and not in the background for whatever lacks them
    #[arg(long)]
    no_analysis: bool,
    /// Also load the catalogue and mine the built-in sample, so that there is something to look at
    #[arg(long)]
    demo: bool,
    /// Show and stop the runs of this Temporal on the dashboard
    #[arg(long, value_name = "ADDR")]
    cluster: Option<String>,
    #[command(flatten)]
    model: ModelOptions,
}

impl ServeArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        // First, so that a busy port leaves the store untouched.
        let server = Server::bind(&self.listen)?;
        let mut server = if self.public { server.public() } else { server };
        server.analyses = !self.no_analysis;
        server.cluster = self.cluster.as_deref().map(crate::cluster::connect).transpose()?;
        let allowed_hosts = (server.access() == Access::Public).then_some(self.allow_host);
        let model = self.model.model();
        let service = Service::new(ServiceSettings { allowed_hosts, model, ..context.settings_for_requests() });
        if self.demo {
            import::import_shipped(&service, &context.control)?;
        }
        let jobs = Jobs::start(&service, Capacity::default())?;
        // With a queue full of resumed jobs, the first search does this itself.
        jobs.submit(&JobRequest::Index(UpdateIndex {})).ok();
        if self.demo {
            projects::add(&service, &jobs, ProjectSpec { source: SAMPLE.into(), ..ProjectSpec::default() })?;
        }
        let url = server.url();
        context.print(&json!({ "url": url }), || format!("Serving on {url}"))?;
        if server.access() == Access::Public {
            context
                .control
                .note("Anyone who can reach it may read. Runs and changes need a token from `regminer token create`.");
        }
        server.run(service, jobs, &context.control)?;
        Ok(Answer::Yes)
    }
}

fn host(text: &str) -> Result<String, &'static str> {
    let url = url::Url::parse(&format!("https://{}", text.trim().trim_start_matches("https://"))).ok();
    let url = url.filter(|url| url.path() == "/" && url.username().is_empty() && !url.authority().contains('*'));
    url.map(|url| url.authority().to_owned()).ok_or("name one host, such as github.com")
}
