//! `regminer snapshot`

use std::path::PathBuf;

use clap::Args;

use super::{Answer, CliError, Context};
use crate::{
    model::ErrorKind,
    package::Destination,
    service::snapshots::{self, SnapshotSummary},
};

/// Freeze a named set of regressions under a digest; with no name, list the snapshots
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer snapshot paper-2026 'date:<2026 -mark:revert' -o paper-2026.jsonl\n  \
    regminer dump snapshot:paper-2026 --format csv")]
pub struct SnapshotArgs {
    /// Letters, digits, dots, dashes and underscores
    name: Option<String>,
    /// A query as for `search`; if omitted, all regressions, or the existing snapshot is shown
    query: Vec<String>,
    /// Also write it to a file, for `import` on another machine
    #[arg(short, long, value_name = "FILE", requires = "name")]
    output: Option<PathBuf>,
}

impl SnapshotArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let service = &context.service;
        let Some(name) = self.name else {
            let all = snapshots::list(service)?;
            context.print(&all, || all.iter().map(describe).collect())?;
            return Ok(Answer::Yes);
        };
        let file = self.output.as_deref().map(Destination::new).transpose()?;
        let snapshot = SnapshotSummary::from(match snapshots::get(service, &name) {
            Ok(known) if self.query.is_empty() => known,
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => {
                let frozen = snapshots::freeze(service, &name, &self.query.join(" "), &context.control)?;
                let members = if self.query.is_empty() { "all regressions" } else { "the matches" };
                context.control.note(format!("Froze {members} as {}.", frozen.snapshot));
                frozen
            }
        });
        if file.is_some() {
            context.deliver_from(file, snapshots::file(service, &name)?.content)?;
        }
        context.print(&snapshot, || describe(&snapshot))?;
        Ok(Answer::Yes)
    }
}

pub fn describe(SnapshotSummary { name, digest, count }: &SnapshotSummary) -> String {
    format!("snapshot:{name}  {count} regression{}  sha256 {digest}\n", if *count == 1 { "" } else { "s" })
}
