//! `regminer annotate`

use clap::{ArgGroup, Args};

use super::{Answer, CliError, Context};
use crate::model::{Annotation, Remark};

/// Withdraw a false regression, or undo that; with no option, list its annotations
#[derive(Args)]
#[command(group(ArgGroup::new("remark")))]
#[command(after_help = "Examples:\n  regminer annotate 3fa9 --withdraw 'the test depends on the date'\n  \
    regminer annotate 3fa9 --reinstate")]
pub struct Annotate {
    /// The regression's id, or a unique start of it
    id: String,
    /// Take it out of search, dump, pack and d4j, even if it is mined again
    #[arg(long, group = "remark", value_name = "REASON", allow_hyphen_values = true)]
    withdraw: Option<String>,
    /// Undo a withdrawal
    #[arg(long, group = "remark")]
    reinstate: bool,
    /// Whom the annotation is from [default: $USER]
    #[arg(long, env = "REGMINER_AUTHOR", value_name = "NAME")]
    author: Option<String>,
}

impl Annotate {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let remark =
            self.withdraw.map(|reason| Remark::Withdraw { reason }).or(self.reinstate.then_some(Remark::Reinstate));
        let author = self.author.or(std::env::var("USER").ok().filter(|user| !user.is_empty()));
        let entry = match remark {
            Some(remark) => context.service.annotate(&self.id, author.as_deref().unwrap_or("local"), remark)?,
            None => context.service.regression(&self.id)?.entry(),
        };
        context.print(&entry, || match entry.annotations.len() {
            0 => format!("{} has no annotations.", entry.record.id),
            _ => entry.annotations.iter().map(describe).collect(),
        })?;
        Ok(Answer::Yes)
    }
}

fn describe(Annotation { time, author, remark }: &Annotation) -> String {
    let remark = match remark {
        Remark::Withdraw { reason } => format!("withdrew it: {reason}"),
        Remark::Reinstate => "reinstated it".into(),
    };
    format!("{}  {author} {remark}\n", time.strftime("%F %R"))
}
