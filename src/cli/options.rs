//! Options that several commands take.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::Args;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalOptions {
    /// The folder for regressions and jobs [default: regminer in the platform's data folder]
    #[arg(long, global = true, env = "REGMINER_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// The folder for toolchains and downloads [default: regminer in the platform's cache folder]
    #[arg(long, global = true, env = "REGMINER_CACHE", value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Take projects from the clones in this folder, not from the network
    #[arg(long, global = true, env = "REGMINER_MIRROR", value_name = "DIR")]
    pub mirror: Option<PathBuf>,
    /// Print one JSON value on stdout, and nothing else
    #[arg(long, global = true)]
    pub json: bool,
    /// Run mined code without a sandbox, with your own permissions
    #[arg(long, global = true)]
    pub no_sandbox: bool,
}

/// Parses the value of `--jobs`.
pub fn jobs(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "write a number from 1")
}

/// The number of jobs that the user has given, or else that of the cores.
pub fn jobs_or_cores(given: Option<NonZeroUsize>) -> usize {
    given.or(std::thread::available_parallelism().ok()).map_or(1, usize::from)
}
