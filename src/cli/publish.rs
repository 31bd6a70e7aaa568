//! `regminer publish`

use std::path::PathBuf;

use clap::Args;
use indicatif::DecimalBytes;

use super::{Answer, CliError, Context};
use crate::{
    dataset::publication::Card,
    service::publish::{self, PackageLayout, Published},
};

/// Write a dataset as static files, for Zenodo, Hugging Face or any file host
///
/// The folder gets a catalogue, packages, a Parquet table, checksums, a dataset card and a citation file. An earlier
/// edition in it is extended, and keeps its bug numbers.
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer publish quality:core -o dataset/ --title 'Core regressions'\n  \
    regminer publish tag:concurrency -o races/ --packages archives")]
pub struct PublishArgs {
    /// A query as for `search` [default: all regressions]
    query: Vec<String>,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// How packages are stored
    #[arg(long, value_enum, ignore_case = true, default_value_t, value_name = "LAYOUT")]
    packages: PackageLayout,
    #[command(flatten)]
    card: Card,
}

impl PublishArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let Context { service, control, .. } = context;
        let published =
            publish::publish(service, &self.query.join(" "), &self.output, self.packages, &self.card, control)?;
        let Published { path, count, packages, bytes, digest } = &published;
        context.print(&published, || {
            format!(
                "Published to {path}, in {}. Regressions: {count}. With a package: {packages}.\n\
                 Others load it with: regminer import FOLDER_OR_URL --digest {digest}",
                DecimalBytes(*bytes)
            )
        })?;
        if packages < count && self.packages != PackageLayout::None {
            control.note(
                "A catalogued regression gets a package only once it is verified here, as `regminer check` does.",
            );
        }
        Ok(Answer::Yes)
    }
}
