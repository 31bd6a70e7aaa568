//! `regminer import`

use std::path::PathBuf;

use clap::Args;

use super::{Answer, CliError, Context, snapshot};
use crate::{model::Digest, service::import};

/// Add packages, catalogues, dumps, lists of fixes and published datasets to the store: all of them, or none
///
/// Of a published dataset or another regminer server, the records are added now, and each package on its first use.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  regminer import --catalogue\n  regminer import bug.tar.zst\n  regminer import packages/*.tar.zst\n  \
    regminer import regressions.jsonl fixes.csv\n  regminer import https://example.org/datasets/core/"
)]
pub struct ImportArgs {
    /// A file, the folder of a published dataset, or the URL of either or of a regminer server
    #[arg(required_unless_present = "catalogue", value_name = "FILE|DIR|URL")]
    files: Vec<PathBuf>,
    /// Add the catalogue that comes with regminer
    #[arg(long, conflicts_with_all = ["files", "digest"])]
    catalogue: bool,
    /// Refuse anything but the snapshot or the published dataset with this SHA-256
    #[arg(long, value_name = "SHA256")]
    digest: Option<Digest>,
}

impl ImportArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let imported = match self.catalogue {
            true => import::import_shipped(&context.service, &context.control)?,
            false => import::import(&context.service, &self.files, self.digest, &context.control)?,
        };
        context.print(&imported, || {
            let counts = [imported.added.len(), imported.updated.len(), imported.kept.len()];
            let first = imported.first_with_package.iter().chain(&imported.added).chain(&imported.updated).next();
            let next = first.map(|id| format!("\nTo replay one: regminer run {id}")).unwrap_or_default();
            let snapshots: String = imported.snapshots.iter().map(snapshot::describe).collect();
            format!(
                "{snapshots}Regressions: {} added, {} updated, {} kept as they were.{next}",
                counts[0], counts[1], counts[2]
            )
        })?;
        Ok(Answer::Yes)
    }
}
