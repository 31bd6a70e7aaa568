//! `recall`: what data folders hold of a list of published regressions.

use std::{collections::BTreeMap, path::PathBuf};

use clap::Args;
use regminer::{
    mine::{Mining, Options},
    model::{CandidateReport, CommitId, Control, DropReason, Event, Obstacle, RegressionId, TestFate},
    store::Store,
};
use serde::Serialize;

use crate::{
    Context,
    carry::Project,
    cases::{self, Case, Row},
    finds::{Find, Finds},
    judge::{Judge, Ruling},
    ranking::Ranking,
    support::{self, Result},
};

/// How many published regressions are found, and why the others are not
#[derive(Args)]
pub struct Recall {
    /// A CSV file with the columns repository, rfc and ric, and optionally wc, tests and sources
    cases: PathBuf,
    /// The folder that holds the clone of owner/name as name.git, name or owner/name
    #[arg(long, value_name = "DIR")]
    clones: PathBuf,
    /// A data folder; may be repeated
    #[arg(long, value_name = "DIR", required = true)]
    data: Vec<PathBuf>,
    /// Only the rows of this owner/name; may be repeated
    #[arg(long, value_name = "NAME")]
    repository: Vec<String>,
    /// Only the rows that have this among their sources
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only the rows whose fix is on the clone's default branch
    #[arg(long)]
    default_branch: bool,
    /// Only a seeded sample of this many distinct rows of each repository
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// First mine the rows that are not found yet into the first data folder, as `regminer mine --fix` does
    #[arg(long)]
    mine: bool,
    /// Settle the rows found with another ric by the project's own build tool
    #[arg(long)]
    judge: bool,
    /// Also let that tool try the rows that were missed
    #[arg(long)]
    judge_misses: bool,
}

#[derive(Serialize)]
#[serde(tag = "result", rename_all = "kebab-case")]
enum Found {
    PublishedRic {
        id: RegressionId,
    },
    OtherRic {
        id: RegressionId,
        our_ric: CommitId,
        ours: Option<Ruling>,
    },
    /// The commit is a cherry-pick or a rebased copy of an older fix.
    Copy {
        of: String,
    },
    Missed {
        cause: String,
    },
}

#[derive(Serialize)]
struct Scored {
    #[serde(flatten)]
    case: Case,
    #[serde(flatten)]
    found: Found,
    /// What the build tool says of the published wc and ric.
    published: Option<Ruling>,
}

impl Scored {
    fn counts(&self) -> bool {
        matches!(self.found, Found::PublishedRic { .. } | Found::OtherRic { ours: Some(Ruling::Confirmed), .. })
    }

    fn leaves_the_count(&self) -> bool {
        self.is_copy() || !self.counts() && matches!(self.published, Some(Ruling::Disproved(_)))
    }

    fn is_copy(&self) -> bool {
        matches!(self.found, Found::Copy { .. })
    }
}

#[derive(Serialize)]
struct Repository {
    rows: Vec<Scored>,
    ranking: Option<Ranking>,
}

impl Recall {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut lists = BTreeMap::<_, Vec<_>>::new();
        for row in cases::read(&self.cases)? {
            let is_named = self.repository.is_empty() || self.repository.contains(&row.repository);
            if is_named && self.source.as_ref().is_none_or(|source| row.sources.contains(source)) {
                lists.entry(row.repository.clone()).or_default().push(row);
            }
        }
        if lists.is_empty() {
            return Err(format!("no row of {} passes the filters", self.cases.display()).into());
        }
        let mut judge = (self.judge || self.judge_misses).then(|| Judge::new(context)).transpose()?;
        let mut repositories = BTreeMap::new();
        for (name, rows) in lists {
            let project = self.project(&name, &rows)?;
            let cases = self.cases(&project, rows, context)?;
            if self.mine {
                self.mine(&project, &cases, context)?;
            }
            let finds = Finds::open(&self.data)?;
            let rows = cases.into_iter().map(|case| self.score(case, &project, &finds, judge.as_mut()));
            let rows = rows.map(|scored| scored.inspect(describe)).collect::<Result<_>>()?;
            let reports = project.history.commits.iter().filter_map(|commit| finds.report(commit.id).transpose());
            repositories.insert(name, Repository { rows, ranking: Ranking::of(&reports.collect::<Result<Vec<_>>>()?) });
        }
        summarise(&repositories);
        context.save("recall", &repositories)
    }

    fn project(&self, repository: &str, rows: &[Row]) -> Result<Project> {
        let name = regminer::git::split(repository).1;
        let places = [&format!("{name}.git"), name, repository].map(|place| self.clones.join(place));
        let missing = || format!("{} has no clone of {repository}", self.clones.display());
        let named: Vec<_> = rows.iter().flat_map(|row| [row.wc, Some(row.ric), Some(row.rfc)]).flatten().collect();
        Project::open(places.iter().find(|place| place.is_dir()).ok_or_else(missing)?, &named)
    }

    fn cases(&self, project: &Project, mut rows: Vec<Row>, context: &Context) -> Result<Vec<Case>> {
        let history = &project.history;
        let on_default = history.ancestors([history.index_of(project.repo.head()?).ok_or("HEAD is on no branch")?]);
        let is_on_default = |row: &Row| history.index_of(row.rfc).is_some_and(|commit| on_default.contains(commit));
        let is_merge = |row: &Row| history.index_of(row.rfc).is_some_and(|commit| history.parents(commit).len() > 1);
        rows.retain(|row| !self.default_branch || is_on_default(row));
        rows.sort_by_key(|row| (!is_on_default(row), is_merge(row), row.rfc));
        Ok(context.sample(cases::distinct(rows, history), self.sample.unwrap_or(usize::MAX)))
    }

    fn mine(&self, project: &Project, cases: &[Case], context: &Context) -> Result<()> {
        let (store, finds) = (Store::open(&self.data[0])?, Finds::open(&self.data)?);
        let mut fixes = Vec::new();
        for case in cases.iter().filter(|case| project.history.index_of(case.row.rfc).is_some()) {
            fixes.extend(best_find(case, &finds)?.is_none().then(|| case.row.rfc.to_string()));
        }
        // No fixes would mean all of them.
        if !fixes.is_empty() {
            eprintln!("Mining {} fixes of {}", fixes.len(), project.repo.project);
            let control = Control::new(|event| {
                if let Event::Found { id } = event {
                    eprintln!("Found {id}");
                }
            });
            let mining = Mining::new(project.repo.clone(), Options { fixes, ..Options::default() })?;
            mining.run(&support::engine(&context.cache)?, &store, &control)?;
        }
        Ok(())
    }

    fn score(&self, case: Case, project: &Project, finds: &Finds, judge: Option<&mut Judge>) -> Result<Scored> {
        let row = &case.row;
        let wc = row.wc.or_else(|| project.repo.resolve(&format!("{}^", row.ric)).ok());
        let commits = [wc.unwrap_or(row.ric), row.ric, row.rfc];
        let (found, published) = match best_find(&case, finds)? {
            Some(find) if find.record().ric == row.ric => (Found::PublishedRic { id: find.record().id }, None),
            Some(find) => {
                let (record, mut ours, mut published) = (find.record(), None, None);
                if let Some(judge) = judge {
                    let tests = if row.tests.is_empty() { &record.tests } else { &row.tests };
                    ours = Some(judge.regression(&find.replay()?)?);
                    if ours != Some(Ruling::Confirmed) {
                        published = Some(judge.claim(project, commits, tests)?);
                    }
                }
                (Found::OtherRic { id: record.id, our_ric: record.ric, ours }, published)
            }
            None => {
                let cause = match finds.report(row.rfc)? {
                    Some(CandidateReport {
                        obstacle: Some(Obstacle { reason: DropReason::Duplicate, detail }),
                        ..
                    }) => {
                        return Ok(Scored { case, found: Found::Copy { of: detail }, published: None });
                    }
                    Some(report) => cause(&report, row),
                    None if project.history.index_of(row.rfc).is_none() => "the clone lacks the commit".into(),
                    None => "the commit was no candidate, or was not reached".into(),
                };
                let judge = judge.filter(|_| self.judge_misses);
                (Found::Missed { cause }, judge.map(|judge| judge.claim(project, commits, &row.tests)).transpose()?)
            }
        };
        Ok(Scored { case, found, published })
    }
}

/// A regression with the row's fix, or of the same ric and test under a merged or cherry-picked twin of that fix.
fn best_find<'a>(case: &Case, finds: &'a Finds) -> Result<Option<&'a Find>> {
    let mut ids = Vec::new();
    for row in case.rows() {
        ids.extend(finds.report(row.rfc)?.iter().flat_map(CandidateReport::regressions));
    }
    let likeness = |find: &Find| {
        let record = find.record();
        (record.ric == case.row.ric, record.tests.iter().any(|test| case.row.tests.contains(test)))
    };
    let is_of_fix = |find: &Find| ids.iter().any(|id| find.is_called(*id));
    let matching = finds.regressions.iter().filter(|find| is_of_fix(find) || likeness(find) == (true, true));
    Ok(matching.max_by_key(|find| likeness(find)))
}

/// What became of the published test or, if that was never tried, of the one that got furthest.
fn cause(report: &CandidateReport, row: &Row) -> String {
    let dropped = report.tests.iter().filter_map(|test| match &test.fate {
        TestFate::Dropped { reason, detail } => Some((row.tests.contains(&test.test), *reason, detail)),
        TestFate::Regression { .. } => None,
    });
    let obstacle = report.obstacle.iter().map(|obstacle| (false, obstacle.reason, &obstacle.detail));
    match dropped.chain(obstacle).max() {
        Some((_, reason, detail)) => format!("{}: {detail}", reason.describe()),
        None => "no test belongs to the commit".into(),
    }
}

fn describe(scored: &Scored) {
    let Case { row, duplicates } = &scored.case;
    let name = format!("{} {}", row.repository, row.rfc.short());
    match &scored.found {
        Found::PublishedRic { .. } => {}
        Found::OtherRic { our_ric, ours, .. } => {
            println!("other ric  {name}: {} for the published {}", our_ric.short(), row.ric.short());
            ours.iter().for_each(|ruling| println!("           ours is {ruling}"));
        }
        Found::Copy { of } => println!("duplicate  {name} is a copy of an older fix; {of}"),
        Found::Missed { cause } => println!("missed     {name}: {:.300}", cause.replace(char::is_control, " ")),
    }
    scored.published.iter().for_each(|ruling| println!("           the published one is {ruling}"));
    duplicates.iter().for_each(|twin| println!("duplicate  {name} is repeated by {}", twin.rfc.short()));
}

fn summarise(repositories: &BTreeMap<String, Repository>) {
    let line = |name: &str, rows: Vec<&Scored>| {
        let count = |wanted: fn(&Scored) -> bool| rows.iter().filter(|row| wanted(row)).count();
        let (counted, copies, left) = (count(Scored::counts), count(Scored::is_copy), count(Scored::leaves_the_count));
        let (of, disproved) = (rows.len() - left, left - copies);
        [
            name.to_owned(),
            (copies + rows.iter().map(|row| row.case.duplicates.len()).sum::<usize>()).to_string(),
            (rows.len() - copies).to_string(),
            count(|row| matches!(row.found, Found::PublishedRic { .. })).to_string(),
            count(|row| matches!(row.found, Found::OtherRic { .. })).to_string(),
            count(|row| matches!(row.found, Found::OtherRic { .. }) && row.counts()).to_string(),
            count(|row| matches!(row.found, Found::Missed { .. })).to_string(),
            disproved.to_string(),
            format!("{counted}/{of} {:3.0}%", 100.0 * counted as f64 / of.max(1) as f64),
        ]
    };
    let each = repositories.iter().map(|(name, repository)| line(name, repository.rows.iter().collect()));
    let all = line("All", repositories.values().flat_map(|repository| &repository.rows).collect());
    println!();
    support::print_table(
        ["Repository", "duplicates", "rows", "same ric", "other ric", "confirmed", "missed", "disproved", "recall"],
        each.chain([all]),
    );
    let rankings = repositories.iter().filter_map(|(name, repository)| {
        let Ranking { real_fixes, regressions, auc, in_top_quarter } = repository.ranking.as_ref()?;
        let share = format!("{:.0}%", 100.0 * in_top_quarter);
        Some([name.clone(), real_fixes.to_string(), regressions.to_string(), format!("{auc:.2}"), share])
    });
    support::print_table(["Potential", "real fixes", "regressions", "AUC", "in the top quarter"], rankings);
}
