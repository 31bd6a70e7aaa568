//! `regminer checkout`

use std::path::PathBuf;

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::{Answer, CliError, Context};
use crate::{
    model::Version,
    service::{checkouts, regressions},
    workspace::{CheckoutTarget, Replace},
};

/// Put a version and its tests in a folder, as a Git repository of one commit
#[derive(Args)]
#[command(after_help = "Example:\n  regminer checkout 3fa9 --at buggy -w bug")]
pub struct CheckoutArgs {
    /// The regression's id, or a unique prefix of it
    id: String,
    /// The version
    #[arg(long, value_name = "VERSION", default_value = "buggy", ignore_case = true, value_parser = versions())]
    at: Version,
    /// A new or empty folder, or an earlier checkout without changes
    #[arg(short, long, value_name = "DIR")]
    work_dir: PathBuf,
    /// Replace an earlier checkout even if that deletes your edits, new files and commits
    #[arg(long)]
    force: bool,
    /// Leave out the schedule of a race, which names a line near the fault. Its test may then pass by luck
    #[arg(long)]
    no_schedule: bool,
}

fn versions() -> impl TypedValueParser<Value = Version> {
    PossibleValuesParser::new(Version::ALL.map(Version::name))
        .map(|name| Version::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(&name)).unwrap_or(Version::Buggy))
}

impl CheckoutArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let replace = if self.force { Replace::Any } else { Replace::Unchanged };
        let target = CheckoutTarget { dir: &self.work_dir, replace };
        let id = regressions::resolve(&context.service, &self.id)?;
        let done = checkouts::create(&context.service, id, self.at, target, !self.no_schedule, &context.control)?;
        context.print(&done, || {
            let dir = done.dir.display().to_string();
            let tests: String = done.tests.iter().map(|test| format!("  {test}\n")).collect();
            let next = format!("regminer d4j test -w {}", shlex::try_quote(&dir).unwrap_or_default());
            format!(
                "{dir} holds {} of {}, for JDK {}. Its tests:\n{tests}To run all tests: {next}",
                done.version, done.id, done.jdk
            )
        })?;
        Ok(Answer::Yes)
    }
}
