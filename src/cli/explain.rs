//! `regminer explain`

use std::fmt::Write;

use clap::Args;

use super::{Answer, CliError, Context};
use crate::{
    model::TestFate,
    service::mining::{self, Explanation},
};

/// Explain why a commit gave a regression, or why it did not
///
/// A commit that has not been mined yet is mined first.
#[derive(Args)]
#[command(after_help = "Example:\n  regminer explain ../my-project 1a2b3c4")]
pub struct ExplainArgs {
    /// A path, a Git URL, or owner/name on GitHub
    source: String,
    /// The fix
    commit: String,
}

impl ExplainArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let explanation = mining::explain(&context.service, &self.source, &self.commit, &context.control)?;
        context.print(&explanation, || self.text(&explanation))?;
        Ok(Answer::Yes)
    }

    fn text(&self, Explanation { report, build_log }: &Explanation) -> String {
        let commit = report.commit.short();
        let mut text = match report.drop_reason() {
            None => format!("{commit} fixes a regression.\n"),
            Some(reason) => format!("{commit} gave no regression: {}.\n", reason.describe()),
        };
        for obstacle in report.obstacle.iter().filter(|obstacle| Some(obstacle.reason) == report.drop_reason()) {
            let _ = writeln!(text, "  {}", obstacle.detail);
        }
        for test in &report.tests {
            let _ = match &test.fate {
                TestFate::Regression { id, ric } => {
                    writeln!(text, "\n{}\n  fails from {}; see `regminer show {id}`", test.test, ric.short())
                }
                TestFate::Dropped { reason, detail } => {
                    writeln!(text, "\n{}\n  {}\n  {detail}", test.test, reason.describe())
                }
            };
        }
        if let Some(log) = build_log {
            let _ = write!(text, "\nThe log of the failed build:\n{log}");
        }
        let source = shlex::try_quote(&self.source).unwrap_or_default();
        let _ = writeln!(text, "\nTo mine it again: regminer mine {source} --fix {commit} --again");
        text
    }
}
