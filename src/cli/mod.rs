//! The command line. A command is a file with its arguments and a `run` method, and a line here.

mod annotate;
mod backup;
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
mod grade;
mod import;
mod mine;
mod model;
mod pack;
mod progress;
mod reproduce;
mod run;
mod search;
mod serve;
mod show;
mod snapshot;
mod suite;
mod token;
mod verify;

use std::{path::PathBuf, process::ExitCode};

use clap::{Args, CommandFactory, Parser, Subcommand};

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
                match self {
                    $(Self::$name(command) => command.run(context),)*
                }
            }
        }
    };
}

// In the order of `--help`.
commands! {
    Serve(serve::Serve),
    Mine(mine::Mine),
    Worker(cluster::Worker),
    Explain(explain::Explain),
    Search(search::Search),
    Show(show::Show),
    Run(run::Run),
    Critical(critical::Critical),
    Pack(pack::Pack),
    Import(import::Import),
    Verify(verify::Verify),
    Checkout(checkout::Checkout),
    Grade(grade::Grade),
    Tests(suite::Tests),
    Reproduce(reproduce::Reproduce),
    D4j(d4j::D4j),
    Dump(dump::Dump),
    Annotate(annotate::Annotate),
    Snapshot(snapshot::Snapshot),
    Token(token::Token),
    Doctor(doctor::Doctor),
    Backup(backup::Backup),
    Restore(backup::Restore),
    Completions(completions::Completions),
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
    options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Options {
    /// The folder for regressions and jobs [default: regminer in the platform's data folder]
    #[arg(long, global = true, env = "REGMINER_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The folder for toolchains and downloads [default: regminer in the platform's cache folder]
    #[arg(long, global = true, env = "REGMINER_CACHE", value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Take projects from the clones in this folder, not from the network
    #[arg(long, global = true, env = "REGMINER_MIRROR", value_name = "DIR")]
    mirror: Option<PathBuf>,
    /// Print one JSON value on stdout, and nothing else
    #[arg(long, global = true)]
    json: bool,
    /// Run mined code unconfined, with your rights
    #[arg(long, global = true)]
    no_sandbox: bool,
}

pub fn main() -> ExitCode {
    let arguments = d4j::arguments();
    let Cli { command, options } = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && d4j::is_meant(Cli::command(), &arguments) => {
            error.print().ok();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    let is_d4j = matches!(command, Command::D4j(_));
    // The context goes first, and takes its progress bars with it.
    match Context::new(options).and_then(|context| command.run(&context)) {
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
        Cli::command().debug_assert();
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.contains("Example") && help.contains("regminer "), "{} has no example", command.get_name());
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
