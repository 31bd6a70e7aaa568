//! `regminer critical`

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use clap::Args;
use serde_json::json;

use super::{Answer, CliError, Context};
use crate::{
    critical::{DEFAULT_BUDGET, Method},
    model::{Algorithm, Granularity, LineChange, Reduction, Side},
    package::Destination,
    probe::EngineChoice,
    service::{
        analysis,
        critical_changes::{self, CriticalRequest},
        regressions,
    },
};

/// Reduce the inducing commit (ric) to the lines that break the test, or the fix (rfc) to those that fix it
///
/// The patch goes to stdout. After Ctrl-C, or when the budget runs out, it is the best result so far.
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer critical 3fa9\n  regminer critical 3fa9 --of rfc -o fix.patch\n  \
    regminer critical 3fa9 --algorithm ddmin --json\n  regminer critical --all project:my-project")]
pub struct CriticalArgs {
    /// The regression's id, or a unique prefix of it; with --all, a query
    #[arg(required_unless_present = "all")]
    id: Option<String>,
    /// Which change to reduce
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    of: Side,
    /// How to search
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    algorithm: Algorithm,
    /// What counts as a single change [default: statements, but hunks for ddmin and probdd]
    #[arg(long, value_enum, ignore_case = true)]
    granularity: Option<Granularity>,
    /// What runs the tests
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    engine: EngineChoice,
    /// Spend at most this long on a change [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = crate::mine::limits::budget)]
    budget: Option<Duration>,
    /// Make at most this many probes [default: 2000, but no limit for ddmin and probdd]
    #[arg(long, value_name = "N", conflicts_with_all = ["edited", "all"])]
    max_probes: Option<u32>,
    /// Search even if a minimal result is stored
    #[arg(long)]
    again: bool,
    /// Print the changes as edited by annotations, without searching
    #[arg(long, conflicts_with_all = ["algorithm", "granularity", "engine", "budget", "again"])]
    edited: bool,
    /// Write the patch to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Compute both changes of every verified regression that lacks them, and check it
    #[arg(long, conflicts_with_all = ["of", "algorithm", "granularity", "engine", "again", "edited", "output"])]
    all: bool,
}

impl CriticalArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let Context { service, control, .. } = context;
        let Self { of, algorithm, granularity, engine, max_probes, again, .. } = self;
        let text = self.id.unwrap_or_default();
        let budget = self.budget.unwrap_or(DEFAULT_BUDGET);
        if self.all {
            let analysed = analysis::analyse_all(service, &text, budget, control)?;
            context.print(&json!({ "analysed": analysed }), || format!("Regressions analysed: {}.", analysed.len()))?;
            return Ok(Answer::Yes);
        }
        let regression = regressions::resolve(service, &text)?;
        let file = self.output.as_deref().map(Destination::new).transpose()?;
        let (value, patch, summary) = if self.edited {
            let edited = critical_changes::edited(service, regression, of, control)?;
            (json!(edited), edited.patch, format!("The critical change of {of}, as edited:\n{}", list(&edited.changes)))
        } else {
            let method = Method { algorithm, granularity, engine, max_probes };
            let reduction =
                critical_changes::reduce(service, &CriticalRequest { regression, of, method, budget, again }, control)?;
            (json!(reduction), reduction.patch.clone(), describe(&reduction))
        };
        if !context.json {
            control.note(summary);
        }
        // A patch has to keep its bytes, but not on a terminal.
        let is_printed = context.json || file.is_none() && io::stdout().is_terminal();
        if file.is_some() || !is_printed {
            context.deliver(file, patch.as_bytes())?;
        }
        if is_printed {
            context.print(&value, || patch)?;
        }
        Ok(Answer::Yes)
    }
}

fn describe(reduction: &Reduction) -> String {
    let Reduction { of, base, critical, whole_lines, .. } = reduction;
    let does = if *of == Side::Ric { "break" } else { "fix" };
    let ending = if critical.minimal {
        "No single change can be removed"
    } else {
        "The search was cut short, so a smaller result may exist"
    };
    format!(
        "{} of the {whole_lines} changed lines of {of} {does} the test, applied to {} ({}). {ending}. Probes: {}.\n{}",
        critical.lines,
        of.base(),
        base.short(),
        reduction.probe_count(),
        list(&critical.changes)
    )
}

fn list(changes: &[LineChange]) -> String {
    changes.iter().map(|change| format!("  {change}\n")).collect()
}
