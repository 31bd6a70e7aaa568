//! `regminer tests evaluate`

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::Args;

use super::{Answer, CliError, Context, jobs_or_cores};
use crate::{
    dataset::Document,
    mine::limits,
    model::spelling,
    package::Destination,
    service::evaluation::{self, EvaluationOptions},
    suite::{Evaluation, Level, Proposal},
};

/// Score every selection, reduction and order on regressions, with wc to ric as the change
///
/// Each regression's suite is run at wc, once; later calls reuse that run.
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer tests evaluate status:verified --csv scores.csv --plot scores.svg\n  \
    regminer tests evaluate project:jsoup --limit 10 --order mine.csv")]
pub struct EvaluateArgs {
    /// A query as for `search` [default: all regressions]
    query: Vec<String>,
    /// Take only the first N matches
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Also score this order: a CSV file with the columns id and test. May be repeated
    #[arg(long, value_name = "FILE")]
    order: Vec<PathBuf>,
    /// Also score this subset, written in the same way. May be repeated
    #[arg(long, value_name = "FILE")]
    subset: Vec<PathBuf>,
    /// Write a row for each regression and technique
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Draw the scores as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// The unit of coverage
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    level: Level,
    /// The random seed for adaptive-random
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The time limit for each exact reduction
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = limits::budget)]
    time_limit: Duration,
    /// How many test classes run at once [default: the number of cores]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl EvaluateArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let files = self.order.iter().map(|path| (path, true)).chain(self.subset.iter().map(|path| (path, false)));
        let proposals = files.map(|(path, is_order)| Proposal::read(&Document::read(path)?, is_order));
        let options = EvaluationOptions {
            query: self.query.join(" "),
            limit: self.limit.map_or(usize::MAX, usize::from),
            level: self.level,
            seed: self.seed,
            solver_limit: self.time_limit,
            jobs: jobs_or_cores(self.jobs),
            proposals: proposals.collect::<Result<_, _>>()?,
        };
        let [csv, plot] = [&self.csv, &self.plot].map(|path| path.as_deref().map(Destination::new).transpose());
        let csv = csv?;
        let plot = plot?;
        let evaluation = evaluation::evaluate(&context.service, &options, &context.control)?;
        for proposal in
            options.proposals.iter().filter(|it| evaluation.techniques.iter().all(|row| row.technique != it.name))
        {
            context.control.note(format!("{} names no test of these regressions.", proposal.name));
        }
        if let Some(file) = csv {
            file.finish(&evaluation.csv().map_err(|error| CliError::Io("write the scores", error))?)?;
        }
        plot.map(|file| file.finish(evaluation.svg().as_bytes())).transpose()?;
        context.print(&evaluation, || table(&evaluation))?;
        Ok(Answer::Yes)
    }
}

fn table(evaluation: &Evaluation) -> String {
    let width = evaluation.techniques.iter().map(|row| row.technique.chars().count()).max().unwrap_or(0);
    let line = |[task, name, count, share, missed, apfd]: [String; 6]| {
        format!("{task:10}  {name:width$}  {count:>11}  {share:>6}  {missed:>6}  {apfd:>5}").trim_end().to_owned()
            + "\n"
    };
    let rows = evaluation.techniques.iter().map(|row| {
        [
            spelling(&row.task),
            row.technique.clone(),
            row.regressions.to_string(),
            row.share.map(|share| format!("{:.1}%", share * 100.0)).unwrap_or_default(),
            row.missed.map(|missed| missed.to_string()).unwrap_or_default(),
            row.apfd.map(|apfd| format!("{apfd:.3}")).unwrap_or_default(),
        ]
    });
    let heading = ["Task", "Technique", "Regressions", "Share", "Missed", "APFD"].map(String::from);
    [heading].into_iter().chain(rows).map(line).collect()
}
