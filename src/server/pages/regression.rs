//! The page of one regression.

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    response::Html,
};
use clap::ValueEnum;
use serde::Deserialize;

use super::{
    change::ChangeView,
    code::{self, HighlightedCode, Span},
    diff::{self, FileDiff},
    search::{filter_link, lifetime},
};
use crate::{
    model::{
        AnalysisStage, Annotation, CommitSummary, Curation, Doubt, Evidence, Finding, MaybeUnknown, Quality, Record,
        RegressionId, Side, ThreadNote, Verdict, Version, spelling,
    },
    package::Replay,
    server::{App, Problem, problem::render, prose::prose},
    service::{
        Service, ServiceError,
        analysis_progress::{self, AnalysisProgress},
        regressions, replay, tagging,
    },
    store::StoredRegression,
};

const RELATED: usize = 5;
const MIGRATION_BYTES: u64 = 512 << 10;
const MAX_COMMITS: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RegressionPageQuery {
    view: View,
}

#[derive(Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum View {
    #[default]
    Unified,
    Split,
}

#[derive(Template)]
#[template(path = "regression.html")]
struct RegressionPage {
    record: Record,
    curation: Curation,
    obstacles: crate::model::Sides<String>,
    /// What the server does about it in the background.
    analysis: Option<AnalysisProgress>,
    /// Whether its diffs and files are there, if only fetched.
    has_files: bool,
    is_split: bool,
    /// Whether its files are here, so that its package can be downloaded at once.
    is_stored: bool,
    contents: PageContents,
    /// Why the diffs are not shown.
    no_contents: Option<String>,
    /// The commits between ric and rfc, if it has a timeline.
    between: Option<Vec<CommitSummary>>,
    same_ric: Vec<Record>,
    similar: Vec<Record>,
}

/// What a regression that is only catalogued lacks.
#[derive(Default)]
struct PageContents {
    changes: Vec<ChangeView>,
    migration: Vec<FileDiff>,
    /// The file of the first test, cut down to it.
    test: Option<(String, HighlightedCode)>,
    /// For each note on what the threads do, its line of buggy.
    thread_lines: Vec<Vec<Span>>,
}

/// A doubt that the checks or an annotation raised.
struct DoubtView<'a> {
    doubt: Doubt,
    /// False if it has been dismissed.
    stands: bool,
    findings: Vec<&'a Finding>,
}

impl RegressionPage {
    fn findings(&self, doubt: Option<Doubt>) -> Vec<&Finding> {
        self.record.checks.iter().flat_map(|checks| &checks.findings).filter(|it| it.doubt() == doubt).collect()
    }

    fn findings_in_favour(&self) -> Vec<&Finding> {
        self.findings(None)
    }

    fn doubts(&self) -> Vec<DoubtView<'_>> {
        let view = |&doubt| DoubtView {
            doubt,
            stands: self.record.doubts.contains(&doubt),
            findings: self.findings(Some(doubt)),
        };
        Doubt::value_variants().iter().map(view).filter(|view| view.stands || !view.findings.is_empty()).collect()
    }

    fn has_analysis_failed(&self) -> bool {
        self.analysis == Some(AnalysisProgress::Failed)
    }

    /// What the background analysis does about one of its stages, if it has yet to finish that.
    fn background(&self, wanted: AnalysisStage) -> Option<String> {
        Some(match self.analysis? {
            AnalysisProgress::Due | AnalysisProgress::Failed => return None,
            AnalysisProgress::Running { stage, .. } if stage > wanted => return None,
            AnalysisProgress::Running { stage, .. } if stage < wanted => {
                "The background analysis is at this regression, and comes to this soon".into()
            }
            AnalysisProgress::Running { probes: 0, .. } => "Running in the background".into(),
            AnalysisProgress::Running { probes, .. } => format!("Running in the background, at probe {probes}"),
            AnalysisProgress::Waiting { total: 0, .. } => "Waiting for the background analysis".into(),
            AnalysisProgress::Waiting { done, total } => {
                format!("Waiting for the background analysis, which has finished {done} of {total}")
            }
        })
    }

    fn filter_link(&self, name: &str, value: &str) -> String {
        filter_link(name, value)
    }

    fn role(version: &Version) -> &'static str {
        match version {
            Version::Wc => "Last working",
            Version::Ric => "Breaks it",
            Version::Buggy => "Before the fix",
            Version::Rfc => "Fixes it",
        }
    }

    fn failures(&self) -> Vec<(&'static str, &Verdict)> {
        let ric = &self.record.verdicts.ric;
        let buggy = &self.record.verdicts.buggy;
        if ric == buggy { vec![("At ric and buggy", ric)] } else { vec![("At ric", ric), ("At buggy", buggy)] }
    }

    /// The link to the repository. Only a web address becomes one, as a record may come from anyone.
    fn repository(&self) -> Option<String> {
        let address = url::Url::parse(self.record.repository.as_ref()?).ok()?;
        matches!(address.scheme(), "https" | "http").then(|| address.into())
    }

    fn evidence(&self, tag: &str) -> Option<&Evidence> {
        self.record.evidence.iter().find(|evidence| evidence.tag == tag)
    }

    fn disputed(&self) -> Vec<&Evidence> {
        self.record.evidence.iter().filter(|evidence| !self.record.tags.contains(&evidence.tag)).collect()
    }

    fn annotations(&self) -> Vec<&Annotation> {
        self.curation.annotations.iter().collect()
    }

    fn commands(&self) -> [String; 4] {
        let id = self.record.id;
        [
            format!("regminer run {id}"),
            format!("regminer critical {id}"),
            format!("regminer checkout {id} --at buggy -w bug"),
            format!("regminer pack {id} -o bug.tar.zst"),
        ]
    }
}

pub async fn page(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(address): Query<RegressionPageQuery>,
) -> Result<Html<String>, Problem> {
    let page = app.call(move |App { service, jobs, analyses, .. }| {
        let id = regressions::resolve(service, &id)?;
        // First, so that a page which lacks the last result is still taken for unfinished, and asked for again.
        let analysis = if *analyses { analysis_progress::of(service, jobs, id)? } else { None };
        Ok(render(&RegressionPage { analysis, ..gather(service, id, address.view)? }))
    });
    page.await?
}

fn gather(service: &Service, id: RegressionId, view: View) -> Result<RegressionPage, ServiceError> {
    let stored = regressions::get(service, id)?;
    let Record { id, ric, .. } = stored.record;
    let related = |query: String| {
        Ok::<_, ServiceError>(
            regressions::matching(service, &query, RELATED)?.into_iter().map(|found| found.record).collect(),
        )
    };
    let contents = match stored.bundle {
        Some(_) => contents(service, &stored),
        None => {
            let changes = Side::ALL.into_iter().map(|side| ChangeView::fetched(service, &stored, side));
            changes.collect::<Result<_, _>>().map(|changes| PageContents { changes, ..PageContents::default() })
        }
    };
    let no_contents = contents.as_ref().err().map(|error| format!("The diff cannot be shown: {error}."));
    let bare = || Side::ALL.map(|side| ChangeView { side, ..ChangeView::default() }).into();
    Ok(RegressionPage {
        same_ric: related(format!("ric:{ric} -id:{id}"))?,
        similar: related(format!("similar:{id} -ric:{ric}"))?,
        between: service.store()?.timeline(&stored).ok().flatten().map(|timeline| timeline.between),
        contents: contents.unwrap_or_else(|_| PageContents { changes: bare(), ..PageContents::default() }),
        is_stored: stored.bundle.is_some(),
        has_files: stored.has_files(),
        is_split: view == View::Split,
        record: stored.record,
        curation: stored.curation,
        obstacles: stored.analysis.obstacles,
        analysis: None,
        no_contents,
    })
}

fn thread_lines(replay: &Replay) -> Vec<Vec<Span>> {
    let notes = replay.record.thread_notes().into_iter();
    let files = replay.tree(Version::Buggy);
    let line = |note: ThreadNote| code::colour(note.path, files.line(note.path, note.line)?.trim().as_bytes()).pop();
    notes.map(|note| line(note).unwrap_or_default()).collect()
}

fn contents(service: &Service, stored: &StoredRegression) -> Result<PageContents, ServiceError> {
    let replay = replay::load_stored(service, stored.record.id)?;
    let observation = tagging::observation(service, stored)?;
    let changes =
        Side::ALL.into_iter().map(|side| ChangeView::new(service, stored, &replay, observation.as_ref(), side));
    let recipe = replay.recipe(Version::Buggy);
    let migrated = replay.migrated(Version::Buggy);
    let class = recipe.test_names.first().and_then(|test| test.class().split('$').next()).unwrap_or_default();
    let test = recipe.test_files.iter().find(|path| path.ends_with(&format!("{}.java", class.replace('.', "/"))));
    let code = |path: &String| {
        let ran = observation.as_ref().and_then(|it| it.buggy.files.get(path)).map(|run| &run.lines);
        (path.clone(), HighlightedCode::of(path, migrated.get(path), ran))
    };
    let migration = service.store()?.blobs().head(replay.bundle.versions.wc.migration_diff, MIGRATION_BYTES)?;
    Ok(PageContents {
        changes: changes.collect::<Result<_, _>>()?,
        migration: diff::parse(&migration, |_| false),
        test: test.map(code),
        thread_lines: thread_lines(&replay),
    })
}
