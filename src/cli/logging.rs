//! The flag `-v`, and logging to stderr beside the progress bars.

use std::{env, sync::Arc};

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::{error::CliError, progress::ProgressDisplay};
use crate::logging::{self, StderrFilter};

const VERBOSE: &str = "verbose";

/// Adds `-v` to a command and those below it. It cannot be global, as it names a version in Defects4J's commands.
pub fn with_flag(command: Command) -> Command {
    if command.get_name() == "d4j" {
        return command;
    }
    let flag = Arg::new(VERBOSE).short('v').long(VERBOSE).action(ArgAction::Count);
    let flag =
        flag.help("Log to stderr; -vv logs more. REGMINER_LOG gives finer control").help_heading("Global options");
    command.arg(flag).mut_subcommands(with_flag)
}

/// How often `-v` was given.
pub fn verbosity(matches: &ArgMatches) -> u8 {
    let here = matches.try_get_one::<u8>(VERBOSE).ok().flatten().copied().unwrap_or(0);
    here.saturating_add(matches.subcommand().map_or(0, |(_, below)| verbosity(below)))
}

pub fn start(verbosity: u8, progress: Arc<ProgressDisplay>) -> Result<(), CliError> {
    let variable = env::var_os("REGMINER_LOG").unwrap_or_default();
    let filter = StderrFilter::new(verbosity, &variable.to_string_lossy()).map_err(CliError::Log)?;
    logging::install(filter, move |event| progress.line(event));
    Ok(())
}
