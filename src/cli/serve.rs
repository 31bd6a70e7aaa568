//! `regminer serve`

use clap::Args;
use serde_json::json;

use super::{Answer, CliError, Context};
use crate::{
    server::{Access, Server},
    service::{
        jobs::{Capacity, JobRequest, Jobs, UpdateIndex},
        mining::MineSample,
    },
};

/// Serve the web app and the API
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer serve --demo\n  regminer serve --listen 0.0.0.0:8080")]
pub struct Serve {
    /// The address and port; port 0 takes any free one. Beyond loopback, changes need a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Ask for tokens on loopback too, and take any host name, as is needed behind a proxy
    #[arg(long)]
    public: bool,
    /// Compute critical changes only on request, and not in the background for whatever lacks them
    #[arg(long)]
    no_analysis: bool,
    /// Also mine the built-in sample, so that there is something to look at
    #[arg(long)]
    demo: bool,
}

impl Serve {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        // First, so that a busy port leaves the store untouched.
        let server = Server::bind(&self.listen)?;
        let mut server = if self.public { server.public() } else { server };
        server.analyses = !self.no_analysis;
        let jobs = Jobs::start(&context.service, Capacity::default())?;
        // With a queue full of resumed jobs, the first search does this itself.
        jobs.submit(&JobRequest::Index(UpdateIndex {})).ok();
        if self.demo {
            jobs.submit(&JobRequest::MineSample(MineSample {}))?;
        }
        let url = server.url();
        context.print(&json!({ "url": url }), || format!("Serving on {url}"))?;
        if server.access() == Access::Public {
            context
                .control
                .note("Anyone who reaches it may read. To run or change, they need `regminer token create`.");
        }
        server.run(context.service.clone(), jobs, &context.control)?;
        Ok(Answer::Yes)
    }
}
