//! `regminer show`

use clap::Args;

use super::{Answer, CliError, Context};
use crate::{
    git::{self, Tree},
    model::{Finding, Record, Side, SummaryBy, Timeline, Version, spelling},
    service::{regressions, replay},
};

/// Print a regression's record
#[derive(Args)]
#[command(after_help = "Examples:\n  regminer show 3fa9\n  regminer show 3fa9 --timeline --json")]
pub struct ShowArgs {
    /// The regression's id, or a unique prefix of it
    id: String,
    /// Print the probes that found it instead
    #[arg(long)]
    timeline: bool,
}

impl ShowArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let stored = regressions::find(&context.service, &self.id)?;
        if self.timeline {
            let timeline = regressions::timeline(&context.service, stored.record.id)?;
            context.print(&timeline, || probes(&timeline))?;
        } else {
            let replay = || replay::load_stored(&context.service, stored.record.id).ok();
            let code = || replay().map(|replay| replay.tree(Version::Buggy));
            context
                .print(&stored.entry(), || describe(&stored.record, stored.curation.withdrawal(), code().as_ref()))?;
        }
        Ok(Answer::Yes)
    }
}

/// `code` is buggy, if the store has it.
fn describe(record: &Record, withdrawal: Option<&str>, code: Option<&Tree>) -> String {
    let mut text = format!("{}  {}\n\n", record.id, record.title());
    let mut rows = |name: &str, values: Vec<String>| {
        for (at, value) in values.iter().filter(|value| !value.is_empty()).enumerate() {
            text += &format!("{:<12}{value}\n", if at == 0 { name } else { "" });
        }
    };
    rows("summary", Vec::from_iter((record.summary_by == SummaryBy::Model).then(|| "written by a model".into())));
    rows("project", vec![record.project.clone()]);
    rows("module", vec![record.module.clone()]);
    rows("status", [spelling(&record.status)].into_iter().chain(record.status_reason.clone()).collect());
    rows("quality", vec![spelling(&record.quality)]);
    rows("doubts", vec![strings(&record.doubts).join(", ")]);
    rows("checks", record.checks.iter().flat_map(|checks| &checks.findings).map(|it| finding(it, record)).collect());
    rows("withdrawn", strings(withdrawal.as_slice()));
    rows("tests", strings(&record.tests));
    for version in Version::ALL {
        let [commit, date, jdk] = record.shown(version);
        let verdict = &record.verdicts[version];
        rows(version.name(), vec![format!("{commit}  {date}  JDK {jdk}  {verdict}")]);
        rows("", verdict.signature().map_or(Vec::new(), |signature| strings(&signature.causes)));
    }
    rows("failure", Vec::from_iter(record.failure_since.map(|it| format!("as at buggy since {}", it.short()))));
    rows("lived", Vec::from_iter(record.days_lived().map(|days| format!("{days} days"))));
    if !record.ric_exact {
        rows("ric may be", record.ric_candidates.iter().map(|commit| commit.short()).collect());
    }
    for (name, change) in [("broken by", &record.inducing), ("fixed by", &record.fixing)] {
        rows(name, change.subject().map(str::to_owned).into_iter().chain(change.paths.clone()).collect());
        rows("", vec![change.methods.join(", ")]);
    }
    if let Some(reproduction) = &record.reproduction {
        rows("reproduced", [spelling(&reproduction.kind)].into_iter().chain(reproduction.describe()).collect());
        let notes = record.thread_notes().into_iter().flat_map(|note| {
            let code =
                code.and_then(|files| files.line(note.path, note.line)).map(|code| format!("    {}", code.trim()));
            [format!("{} ({}:{})", note.text, git::split(note.path).1, note.line), code.unwrap_or_default()]
        });
        rows("threads", notes.collect());
    }
    let no_tags = if record.is_examined() { "none" } else { "not examined" };
    rows("tags", vec![if record.tags.is_empty() { no_tags.into() } else { record.tags.join(", ") }]);
    let clues = record
        .evidence
        .iter()
        .flat_map(|it| it.clues.iter().map(move |clue| format!("{} {:.2}: {clue}", it.tag, it.strength)));
    rows("evidence", clues.collect());
    for (name, side) in [("breaks it", Side::Ric), ("fixes it", Side::Rfc)] {
        rows(name, record.critical[side].as_ref().map_or(Vec::new(), |critical| strings(&critical.changes)));
        rows("", vec![record.change(side).critical_methods.join(", ")]);
    }
    rows("at buggy", record.faulty_lines.iter().map(|lines| format!("{lines} ({})", lines.reason())).collect());
    rows("marks", vec![record.marks.iter().map(spelling).collect::<Vec<_>>().join(", ")]);
    rows("repairs", strings(&record.repairs));
    rows("migrations", strings(&record.migrations));
    text + &format!("\nTo rerun it: regminer run {}", record.id)
}

fn finding(finding: &Finding, record: &Record) -> String {
    match finding.doubt() {
        None => finding.to_string(),
        Some(doubt) if record.doubts.contains(&doubt) => format!("{doubt}: {finding}"),
        Some(doubt) => format!("{doubt}, dismissed: {finding}"),
    }
}

fn strings(values: &[impl ToString]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}

fn probes(timeline: &Timeline) -> String {
    let lines = timeline.points.iter().map(|point| {
        let commit = point.commit.short();
        let date = point.date.strftime("%F");
        let verdict = point.outcome.name();
        let phase = spelling(&point.phase);
        let basis = spelling(&point.basis);
        format!("{commit}  {date}  {phase:<8}  {basis:<8}  {verdict:<11}  {}\n", point.subject)
    });
    format!("{}\n{}", timeline.test, lines.collect::<String>())
}
