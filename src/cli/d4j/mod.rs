//! `regminer d4j`, which is also what the binary does when it is called `defects4j`.

mod bugs;
mod folder;
mod steps;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};

use super::{Answer, CliError, Context};
use crate::service::d4j::{self, BugScope};

/// Defects4J's command line; a link to regminer named defects4j does the same
#[derive(Args)]
#[command(after_help = "Example:\n  regminer d4j checkout -p Larder -v 10001b -w bug\n\n\
    As in Defects4J, `test` exits with 0 when tests fail, and every error with 1.")]
pub struct D4jArgs {
    #[command(subcommand)]
    command: D4jCommand,
    /// Use only the bugs of this snapshot
    #[arg(long, global = true, env = "REGMINER_SNAPSHOT", value_name = "NAME")]
    snapshot: Option<String>,
    /// Use only the bugs of this folder, which `export --format defects4j` wrote
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
}

#[derive(Subcommand)]
enum D4jCommand {
    /// List the projects
    #[command(after_help = "Example:\n  regminer d4j pids")]
    Pids,
    Bids(bugs::BidsArgs),
    Info(bugs::InfoArgs),
    Query(bugs::BugQueryArgs),
    Checkout(bugs::BugCheckoutArgs),
    Compile(folder::CompileArgs),
    Test(folder::TestArgs),
    Coverage(folder::CoverageArgs),
    Export(folder::PropertyExportArgs),
}

impl D4jArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let snapshot = self.snapshot.as_deref().filter(|name| !name.is_empty());
        let scope = BugScope { snapshot, home: self.home.as_deref() };
        match self.command {
            D4jCommand::Pids => {
                let ids = d4j::project_ids(&context.service, scope)?;
                context.print(&ids, || ids.join("\n"))
            }
            D4jCommand::Bids(command) => command.run(context, scope),
            D4jCommand::Info(command) => command.run(context, scope),
            D4jCommand::Query(command) => return command.run(context, scope),
            D4jCommand::Checkout(command) => command.run(context, scope),
            D4jCommand::Compile(command) => command.run(context),
            D4jCommand::Test(command) => command.run(context),
            D4jCommand::Coverage(command) => command.run(context),
            D4jCommand::Export(command) => command.run(context),
        }?;
        Ok(Answer::Yes)
    }
}

/// The program's arguments, with `defects4j` read as `regminer d4j`.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments.first().is_some_and(|program| Path::new(program).ends_with("defects4j")) {
        arguments.splice(..1, ["regminer".into(), "d4j".into()]);
    }
    arguments
}

/// Whether arguments that do not parse were meant for `d4j`, whose exit codes are Defects4J's.
pub fn is_meant(regminer: clap::Command, arguments: &[OsString]) -> bool {
    let matches = regminer.ignore_errors(true).try_get_matches_from(arguments);
    arguments.get(1).is_some_and(|first| first == "d4j") || matches.is_ok_and(|it| it.subcommand_name() == Some("d4j"))
}
