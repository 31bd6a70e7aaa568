//! `critical`: our critical changes beside published ones, and the default algorithm beside ddmin with the build tool.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use regminer::{
    critical::{self, DEFAULT_BUDGET, Method, Subject},
    model::{Algorithm, CommitId, Control, Effect, Reduction, RegressionId, Side},
    package::Replay,
    probe::{EngineChoice, Executor},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Context,
    finds::{Find, Finds},
    support::{self, Result, median, meter::Cost},
};

const CUT_OFF: Duration = Duration::from_secs(20 * 60);

/// The size of ric's critical change beside published ones, and the time that it takes beside ddmin
#[derive(Args)]
pub struct Critical {
    /// A CSV file with the columns rfc, ric and ric_minimal_lines
    cases: PathBuf,
    /// A data folder; may be repeated
    #[arg(long, value_name = "DIR", required = true)]
    data: Vec<PathBuf>,
    /// Only a seeded sample of this many cases
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Instead of checking each result, reduce it again by ddmin over hunks with the project's build tool
    #[arg(long)]
    baseline: bool,
}

#[derive(Deserialize)]
struct Row {
    rfc: CommitId,
    ric: CommitId,
    ric_minimal_lines: u32,
}

#[derive(Serialize)]
struct Timed {
    lines: u32,
    probes: usize,
    finished: bool,
    cost: Cost,
}

#[derive(Serialize)]
struct Case {
    project: String,
    id: RegressionId,
    published_lines: u32,
    /// Or why there is no result.
    ours: std::result::Result<Timed, String>,
    /// Compiled from source and run in fresh JVMs, it reproduces, and does not without any single change.
    is_sound: Option<bool>,
    baseline: Option<Timed>,
}

impl Critical {
    pub fn run(self, context: &Context) -> Result<()> {
        let rows: Vec<Row> = csv::Reader::from_path(&self.cases)?.deserialize().collect::<csv::Result<_>>()?;
        let finds = Finds::open(&self.data)?;
        let mut found = Vec::new();
        for row in &rows {
            let ids: Vec<_> = finds.report(row.rfc)?.iter().flat_map(|report| report.regressions()).collect();
            let is_meant = |find: &&Find| find.record().ric == row.ric && ids.iter().any(|id| find.is_called(*id));
            found.extend(finds.regressions.iter().find(is_meant).map(|find| (row, find)));
        }
        println!("{} of {} rows have been mined with the published ric.\n", found.len(), rows.len());
        let mut cases = Vec::new();
        for (row, find) in context.sample(found, self.sample.unwrap_or(usize::MAX)) {
            cases.push(self.case(row, &find.replay()?, context)?);
            context.save("critical", &json!({ "rows": rows.len(), "cases": cases }))?;
        }
        summarise(&cases);
        Ok(())
    }

    /// Each reduction starts its own JVMs, and has no classes of the project.
    fn case(&self, row: &Row, replay: &Replay, context: &Context) -> Result<Case> {
        let (subject, record) = (Subject::new(replay, Side::Ric), &replay.record);
        let cache = support::cache_with(&["toolchains", "maven", "maven-misses", "jars", "workers", "plans"], context)?;
        let engine = support::engine(cache.path())?;
        let reduce = |method, budget| -> Result<(Reduction, Timed)> {
            let control = Control::silent();
            let (reduction, cost) =
                Cost::of(|| Ok(subject.reduce(method, budget, &mut Executor::new(&engine)?, &control)?))?;
            let (lines, finished) = (reduction.critical.lines, reduction.critical.minimal);
            Ok((reduction.clone(), Timed { lines, probes: reduction.probe_count() as usize, finished, cost }))
        };
        let (project, id, published_lines) = (record.project.clone(), record.id, row.ric_minimal_lines);
        let mut case = Case { project, id, published_lines, ours: Err(String::new()), is_sound: None, baseline: None };
        match reduce(Method::default(), DEFAULT_BUDGET) {
            Err(error) => case.ours = Err(error.to_string()),
            Ok((_, timed)) if self.baseline => {
                let ddmin =
                    Method { algorithm: Algorithm::Ddmin, engine: EngineChoice::BuildTool, ..Method::default() };
                case.ours = Ok(timed);
                case.baseline =
                    reduce(ddmin, CUT_OFF).inspect_err(|error| eprintln!("{id}: {error}")).ok().map(|it| it.1);
            }
            Ok((reduction, timed)) => {
                let change = subject.change(reduction.verbatim)?;
                let kept = change.units_of(&reduction.critical.changes);
                let sets = [vec![kept.clone()], critical::one_less(&change, Side::Ric, &kept)].concat();
                let effects = subject.check(&change, &sets, &mut Executor::new(&engine)?, &Control::silent())?;
                let is_sound =
                    effects.iter().enumerate().all(|(at, it)| (it.effect == Effect::Reproduces) == (at == 0));
                (case.ours, case.is_sound) = (Ok(timed), Some(is_sound));
            }
        }
        Ok(case)
    }
}

fn summarise(cases: &[Case]) {
    let cells = |timed: Option<&Timed>| match timed {
        Some(it) => {
            let lines = format!("{}{}", it.lines, if it.finished { "" } else { " (cut off)" });
            [lines, it.probes.to_string(), format!("{:.1}", it.cost.wall_seconds)]
        }
        None => ["-", "-", "-"].map(String::from),
    };
    let lines = cases.iter().map(|case| {
        let ([lines, probes, seconds], [theirs, their_probes, their_seconds]) =
            (cells(case.ours.as_ref().ok()), cells(case.baseline.as_ref()));
        let (name, sound) =
            (format!("{} {}", case.project, case.id), case.is_sound.map_or("-".into(), |it| it.to_string()));
        [name, case.published_lines.to_string(), lines, probes, seconds, sound, theirs, their_probes, their_seconds]
    });
    support::print_table(
        ["Case", "published", "lines", "probes", "wall s", "sound", "ddmin", "probes", "wall s"],
        lines,
    );
    for (id, error) in cases.iter().filter_map(|case| Some((case.id, case.ours.as_ref().err()?))) {
        println!("{id}: {error:.300}");
    }

    let ours = || cases.iter().filter_map(|case| Some((case, case.ours.as_ref().ok()?)));
    let (all, finished) = (cases.len(), ours().filter(|(_, it)| it.finished).count());
    let no_larger = ours().filter(|(case, it)| it.lines <= case.published_lines).count();
    println!(
        "Of {all}, {finished} finish within the budget, and {no_larger} have no more lines than the published one."
    );
    let published = median(cases.iter().map(|case| case.published_lines.into()).collect());
    let (lines, seconds): (Vec<_>, Vec<_>) = ours().map(|(_, it)| (f64::from(it.lines), it.cost.wall_seconds)).unzip();
    println!("Medians: {} lines beside the published {published}, in {:.1} s.", median(lines), median(seconds));
    let pairs = ours().filter_map(|(case, it)| Some((it.cost, case.baseline.as_ref()?.cost)));
    match pairs.unzip::<_, _, Vec<_>, Vec<_>>() {
        (ours, _) if ours.is_empty() => {
            println!("Checked afresh, {} are sound.", cases.iter().filter(|case| case.is_sound == Some(true)).count())
        }
        (ours, theirs) => {
            let (count, [ours, theirs]) = (ours.len(), [ours, theirs].map(|costs| costs.into_iter().sum::<Cost>()));
            let (wall, cpu) = (theirs.wall_seconds / ours.wall_seconds, theirs.cpu_seconds / ours.cpu_seconds);
            println!(
                "Over {count} cases, ddmin with the build tool takes {wall:.1} times our time, and {cpu:.1} times our CPU."
            );
        }
    }
}
