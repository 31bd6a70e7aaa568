//! The command line. A command is a file with its arguments and a `run` method, and a line here.

mod annotate;
mod backup;
mod bisect;
mod check;
mod checkout;
mod cluster;
mod completions;
mod context;
mod critical;
mod d4j;
mod doctor;
mod dump;
mod error;
mod explain;
mod export;
mod fetch;
mod grade;
mod import;
mod logging;
mod mine;
mod model;
mod options;
mod pack;
mod progress;
mod publish;
mod reproduce;
mod run;
mod search;
mod serve;
mod show;
mod snapshot;
mod suite;
mod text;
mod token;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use context::Context;
use error::{Answer, CliError};

macro_rules! commands {
    ($($name:ident($arguments:ty),)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($name($arguments),)*
        }

        impl Command {
            fn run(self, context: &Context) -> Result<Answer, CliError> {
                if self.gives_tags() {
                    crate::service::tagging::follow_rules(&context.service, &context.control)?;
                }
                match self {
                    $(Self::$name(command) => command.run(context),)*
                }
            }
        }
    };
}

// In the order of `--help`.
commands! {
    Serve(serve::ServeArgs),
    Mine(mine::MineArgs),
    Worker(cluster::WorkerArgs),
    Explain(explain::ExplainArgs),
    Bisect(bisect::BisectArgs),
    Search(search::SearchArgs),
    Show(show::ShowArgs),
    Fetch(fetch::FetchArgs),
    Run(run::RunArgs),
    Check(check::CheckArgs),
    Critical(critical::CriticalArgs),
    Pack(pack::PackArgs),
    Import(import::ImportArgs),
    Verify(verify::VerifyArgs),
    Checkout(checkout::CheckoutArgs),
    Grade(grade::GradeArgs),
    Tests(suite::TestsArgs),
    Reproduce(reproduce::ReproduceArgs),
    D4j(d4j::D4jArgs),
    Dump(dump::DumpArgs),
    Export(export::ExportArgs),
    Publish(publish::PublishArgs),
    Annotate(annotate::AnnotateArgs),
    Snapshot(snapshot::SnapshotArgs),
    Token(token::TokenArgs),
    Doctor(doctor::DoctorArgs),
    Backup(backup::BackupArgs),
    Restore(backup::RestoreArgs),
    Completions(completions::CompletionsArgs),
}

impl Command {
    /// Whether it prints, exports or filters by stored tags. A server brings them up to date in the background.
    fn gives_tags(&self) -> bool {
        use Command::{Annotate, Check, Critical, Dump, Export, Pack, Publish, Search, Show, Snapshot};
        matches!(self, Search(_) | Show(_) | Check(_) | Critical(_) | Pack(_) | Dump(_) | Annotate(_) | Snapshot(_))
            || matches!(self, Export(_) | Publish(_))
    }
}

/// Mines replicable regressions from the Git histories of Java projects
#[derive(Parser)]
#[command(name = "regminer", version, max_term_width = 120)]
#[command(after_help = "Example:\n  regminer serve\n\n\
    Exit codes: 0 done; 1 the answer is no; 2 bad usage or input; 3 the environment failed; 130 interrupted.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: options::GlobalOptions,
}

/// The whole command line.
fn definition() -> clap::Command {
    logging::with_flag(Cli::command())
}

pub fn main() -> ExitCode {
    let arguments = d4j::arguments();
    let matches = definition().try_get_matches_from(&arguments);
    let verbosity = matches.as_ref().map_or(0, logging::verbosity);
    let Cli { command, options } = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && d4j::is_meant(definition(), &arguments) => {
            error.print().ok();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    let is_d4j = matches!(command, Command::D4j(_));
    // The context goes first, and takes its progress bars with it.
    match Context::new(options, verbosity).and_then(|context| command.run(&context)) {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) => match error.report() {
            code if is_d4j && code != error::INTERRUPTED => ExitCode::FAILURE,
            code => code.into(),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_help_has_an_example() {
        definition().debug_assert();
        let mut commands = vec![definition()];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.contains("Example") && help.contains("regminer "), "{} has no example", command.get_name());
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
