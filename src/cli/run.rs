//! `regminer run`

use clap::Args;

use super::{Answer, CliError, Context};
use crate::{
    model::spelling,
    probe::EngineChoice,
    service::{
        regressions,
        runs::{self, At, EngineOptions, Replayed, Times},
    },
};

/// Rerun a regression's tests, and compare them with its record
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer run 3fa9\n  regminer run 3fa9 --at ric --times 20\n  \
    regminer run 3fa9 --engine build-tool\n\n\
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
}

impl RunArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let id = regressions::resolve(&context.service, &self.id)?;
        let replayed = runs::run(&context.service, id, self.at, self.times, self.options, &context.control)?;
        let at = (self.at != At::All).then(|| format!(" --at {}", spelling(&self.at)));
        let times = self.times.map(|times| format!(" --times {}", times.get()));
        let EngineOptions { engine, build } = self.options;
        let engine = (engine != EngineChoice::Auto)
            .then(|| format!(" --engine {} --build {}", spelling(&engine), spelling(&build)));
        let options: String = at.into_iter().chain(times).chain(engine).collect();
        report(context, &replayed, &format!("regminer run {}{options}", replayed.record.id))
    }
}

/// Prints each version's verdict, and then the `command` that gives them again.
pub fn report(context: &Context, replayed: &Replayed, command: &str) -> Result<Answer, CliError> {
    let Replayed { record, outcomes } = replayed;
    let is_as_recorded = outcomes.discrepancy(record).is_none();
    context.print(outcomes, || {
        let mut text = String::new();
        for (&version, outcome) in &outcomes.0 {
            text += &format!("{version:<7}{}  {}\n", record.commit(version).short(), outcome.verdict);
            let remark = match (outcome.as_recorded, outcome.signature_differs) {
                (false, _) => "differs from the record",
                (true, true) => "the signature differs from the record",
                (true, false) => continue,
            };
            text += &format!("{:19}{remark}: {}\n", "", record.verdicts[version]);
        }
        let summary = if is_as_recorded { "behaves as recorded" } else { "does not behave as recorded" };
        format!("{text}\n{} {summary}.\nTo reproduce this: {command}", record.id)
    })?;
    Ok(is_as_recorded.into())
}
