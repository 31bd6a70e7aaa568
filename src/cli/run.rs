//! `regminer run`

use clap::Args;

use super::{Answer, CliError, Context};
use crate::{
    model::spelling,
    probe::{EngineChoice, UserOptions},
    service::{
        regressions,
        runs::{self, At, EngineOptions, Replayed, Times},
    },
};

/// Rerun a regression's tests, and compare them with its record
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer run 3fa9\n  regminer run 3fa9 --at ric --times 20\n  \
    regminer run 3fa9 --engine build-tool\n  regminer run 3fa9 --at buggy --agent tracer.jar --keep runs\n\n\
    Exits with 1 if a version does not behave as recorded.")]
pub struct RunArgs {
    /// The regression's id, or a unique prefix of it
    id: String,
    /// The version to run
    #[arg(long, value_enum, ignore_case = true, default_value_t, value_name = "VERSION")]
    at: At,
    /// Run each version exactly this often [default: once, or as often as a race needs]
    #[arg(long, value_name = "N")]
    times: Option<Times>,
    #[command(flatten)]
    options: EngineOptions,
    #[command(flatten)]
    user: UserOptions,
}

impl RunArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let id = regressions::resolve(&context.service, &self.id)?;
        if self.options.engine != EngineChoice::Auto && self.user.concerns_jvm() {
            return Err(CliError::Usage("the build tool starts its own JVM; leave out --engine to use your own tools"));
        }
        note_ignored_agents(context);
        let replayed =
            runs::run(&context.service, id, self.at, self.times, self.options, &self.user, &context.control)?;
        let at = (self.at != At::All).then(|| format!(" --at {}", spelling(&self.at)));
        let times = self.times.map(|times| format!(" --times {}", times.get()));
        let EngineOptions { engine, build } = self.options;
        let engine = (engine != EngineChoice::Auto)
            .then(|| format!(" --engine {} --build {}", spelling(&engine), spelling(&build)));
        let options: String = at.into_iter().chain(times).chain(engine).chain(self.user.words()).collect();
        report(context, &replayed, &format!("regminer run {}{options}", replayed.record.id))
    }
}

/// Tells a user who has put an agent in the environment, of which test JVMs see nothing.
pub fn note_ignored_agents(context: &Context) {
    for name in ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] {
        if std::env::var(name).is_ok_and(|value| value.contains("-javaagent") || value.contains("-agent")) {
            context.control.note(format!("The agent in {name} is not passed on; name it with --agent or --jvm-arg."));
        }
    }
}

/// Prints each version's verdict, and then the `command` that gives them again.
pub fn report(context: &Context, replayed: &Replayed, command: &str) -> Result<Answer, CliError> {
    let Replayed { record, outcomes } = replayed;
    let is_as_recorded = outcomes.are_as_recorded();
    context.print(outcomes, || {
        let mut text = String::new();
        for (&version, outcome) in &outcomes.0 {
            text += &format!("{version:<7}{}  {}\n", record.commit(version).short(), outcome.verdict);
            let remark = match (outcome.as_recorded, outcome.signature_differs) {
                (false, _) if outcome.inconclusive => "the race stayed hidden; recorded",
                (false, _) => "differs from the record",
                (true, true) => "the signature differs from the record",
                (true, false) => continue,
            };
            text += &format!("{:19}{remark}: {}\n", "", record.verdicts[version]);
        }
        let summary = match outcomes.discrepancy(record) {
            Some(_) => "does not behave as recorded",
            None if is_as_recorded => "behaves as recorded",
            None => "is inconclusive, as its race did not show",
        };
        format!("{text}\n{} {summary}.\nTo reproduce this: {command}", record.id)
    })?;
    Ok(is_as_recorded.into())
}
