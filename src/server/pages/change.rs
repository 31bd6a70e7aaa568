//! One of a regression's two changes, as its page shows it: the critical lines, and then the whole diff.

use std::collections::BTreeSet;

use super::{
    code::HighlightedCode,
    diff::{self, FileDiff, Line},
    files::file_link,
};
use crate::{
    critical::Subject,
    git::Tree,
    model::{Annotation, Digest, Effect, LineChange, Lines, Reduction, RegressionId, Remark, Side, Version},
    package::Replay,
    service::{Service, ServiceError, browsing},
    store::StoredRegression,
    tags::Observation,
};

/// How much of a diff is read.
const DIFF_BYTES: u64 = 8 << 20;
/// How many excerpts are shown. Of a result that is not minimal, there may be thousands.
const MAX_EXCERPTS: usize = 100;
const MAX_EXCERPT_LINES: usize = 200;

#[derive(Default)]
pub struct ChangeView {
    pub side: Side,
    pub files: Vec<FileDiff>,
    pub excerpts: Vec<Excerpt>,
    pub reduction: Option<Reduction>,
    /// Whether annotations have changed what was recommended.
    pub is_edited: bool,
    /// Whether annotations have edited or confirmed it, so that there is something to check.
    pub is_annotated: bool,
    /// A digest of the changes as they are now.
    pub edits: String,
    /// A digest of the stored reduction.
    pub stored: String,
    /// The latest check, if it was of the changes as they are now.
    pub check: Option<Annotation>,
}

/// A change that is recommended or has been added.
pub struct Excerpt {
    pub change: LineChange,
    /// `recommended`, `confirmed`, `added` or `rejected`.
    pub state: &'static str,
    pub link: String,
    pub lines: Vec<Line>,
}

/// The files before and after a change.
struct ChangedCode<'a> {
    id: RegressionId,
    versions: [Version; 2],
    trees: [Tree; 2],
    observation: Option<&'a Observation>,
}

impl ChangedCode<'_> {
    fn highlighted(&self, paths: [&str; 2]) -> [HighlightedCode; 2] {
        [0, 1].map(|at| {
            let ran = self.observation.and_then(|it| it[self.versions[at]].files.get(paths[at])).map(|run| &run.lines);
            HighlightedCode::of(paths[at], self.trees[at].get(paths[at]), ran)
        })
    }

    /// The files of a diff, coloured and with the `changes` [marked](mark).
    fn diff(&self, text: &str, changes: [&[LineChange]; 3]) -> Vec<FileDiff> {
        let Self { id, versions, trees, .. } = self;
        let [critical, recommended, _] = changes;
        // The order of the files follows what was recommended, so that no annotation moves a file.
        let mut files = diff::parse(text, |path| recommended.iter().any(|change| change.path == path));
        for file in &mut files {
            file.is_critical = critical.iter().any(|change| change.path == file.path);
            let paths = [&*file.old_path, &*file.path];
            let links = (0..2).filter(|at| trees[*at].contains(paths[*at]));
            file.links = links.map(|at| (versions[at].name(), file_link(*id, versions[at], paths[at]))).collect();
            if !file.lines.is_empty() {
                let code = self.highlighted(paths);
                file.lines.iter_mut().for_each(|line| line.paint(&code));
                mark(file, changes);
            }
        }
        files
    }
}

impl ChangeView {
    /// The diff of a regression that has only been fetched. Its critical lines are marked, and cannot be edited.
    pub fn fetched(service: &Service, stored: &StoredRegression, side: Side) -> Result<Self, ServiceError> {
        let Some(diff) = stored.fetched.as_ref().and_then(|fetched| fetched.diffs[side]) else {
            return Ok(Self { side, ..Self::default() });
        };
        let versions = [side.base(), side.target()];
        let [old, new] = versions.map(|version| browsing::project_files(service, stored, version));
        let code = ChangedCode { id: stored.record.id, versions, trees: [old?, new?], observation: None };
        let critical = stored.record.critical[side].as_ref().map_or(&[][..], |critical| &critical.changes);
        let files = code.diff(&service.store()?.blobs().head(diff, DIFF_BYTES)?, [critical, critical, &[]]);
        Ok(Self { side, files, ..Self::default() })
    }

    pub fn new(
        service: &Service,
        stored: &StoredRegression,
        replay: &Replay,
        observation: Option<&Observation>,
        side: Side,
    ) -> Result<Self, ServiceError> {
        let store = service.store()?;
        let record = &stored.record;
        let versions = [side.base(), side.target()];
        let reduction = store.reduction(stored, side)?;
        let change = Subject::new(replay, side).change(reduction.as_ref().is_some_and(|it| it.verbatim))?;
        let edited = change.edited(record, &stored.curation, side)?;
        let all = change.lines(&change.all());
        let recommended = change.units_of(record.critical[side].as_ref().map_or(&[], |critical| &critical.changes));
        let code =
            ChangedCode { id: record.id, versions, trees: versions.map(|version| replay.files(version)), observation };
        let text = store.blobs().head(replay.bundle.diff(side), DIFF_BYTES)?;
        let files = code.diff(&text, [&edited.changes, &change.lines(&recommended), &all]);

        let said: Vec<_> = stored.curation.on_change(record, side).collect();
        let confirmed = said.iter().filter_map(|annotation| match &annotation.remark {
            Remark::ConfirmChange(it) => Some(it.change.clone()),
            _ => None,
        });
        let confirmed = change.units_of(&Vec::from_iter(confirmed));
        let kept = &recommended & &edited.units;
        let states = [
            ("confirmed", &kept & &confirmed),
            ("recommended", &kept - &confirmed),
            ("added", &edited.units - &recommended),
            ("rejected", &recommended - &edited.units),
        ];
        let changes = states.iter().flat_map(|(state, units)| change.lines(units).into_iter().map(|it| (it, *state)));
        let mut changes: Vec<_> = changes.collect::<BTreeSet<_>>().into_iter().take(MAX_EXCERPTS).collect();
        let mut excerpts = Vec::new();
        for changes in changes.chunk_by_mut(|a, b| a.0.path == b.0.path) {
            let path = changes[0].0.path.clone();
            let old_path = files.iter().find(|file| file.path == path).map_or(&path, |file| &file.old_path);
            let code = code.highlighted([old_path, &path]);
            excerpts.extend(changes.iter().map(|(change, state)| {
                let (at, lines, path) =
                    if change.new.count > 0 { (1, change.new, &path) } else { (0, change.old, old_path) };
                let link = format!("{}#L{}", file_link(record.id, versions[at], path), lines.start);
                Excerpt { change: change.clone(), state, link, lines: lines_of(change, &code) }
            }));
        }
        let is_current = |annotation: &&&Annotation| matches!(&annotation.remark, Remark::Check { changes, .. } if *changes == edited.changes);
        let check = said.iter().rfind(is_current).map(|annotation| (*annotation).clone());
        Ok(Self {
            side,
            files,
            excerpts,
            reduction,
            is_edited: recommended != edited.units,
            is_annotated: edited.is_annotated,
            edits: format!("{:.16}", Digest::of_json(&edited.changes)),
            stored: stored.analysis.reductions[side].map(|digest| format!("{digest:.16}")).unwrap_or_default(),
            check,
        })
    }

    /// The CSS class of the latest check's result, and its compile errors.
    pub fn check_result(&self) -> (&'static str, &[String]) {
        match self.check.as_ref().map(|check| &check.remark) {
            Some(Remark::Check { effect: Effect::Reproduces, .. }) => ("good", &[]),
            Some(Remark::Check { errors, .. }) => ("bad", errors),
            _ => ("", &[]),
        }
    }
}

fn lines_of(change: &LineChange, code: &[HighlightedCode; 2]) -> Vec<Line> {
    let removed = change.old.numbers().map(|old| Line { class: "removed", old: Some(old), ..Line::default() });
    let added = change.new.numbers().map(|new| Line { class: "added", new: Some(new), ..Line::default() });
    let mut lines: Vec<_> = removed.take(MAX_EXCERPT_LINES).chain(added.take(MAX_EXCERPT_LINES)).collect();
    lines.iter_mut().for_each(|line| line.paint(code));
    lines
}

/// Marks the critical lines, and the runs that get a button. It is given the lines that are critical now, those that
/// were recommended, and all that can be critical, which comments and tests cannot.
fn mark(file: &mut FileDiff, changes: [&[LineChange]; 3]) {
    let [critical, recommended, all] =
        changes.map(|changes| Vec::from_iter(changes.iter().filter(|it| it.path == file.path)));
    let stretch = |lines: &[Line]| {
        let [old, new] = [|line: &Line| line.old, |line: &Line| line.new].map(|number| Lines {
            start: lines.iter().find_map(number).unwrap_or(0),
            count: lines.iter().filter_map(number).count() as u32,
        });
        LineChange { path: file.path.clone(), old, new }
    };
    for line in file.lines.iter_mut().filter(|line| line.is_change()) {
        let own = stretch(std::slice::from_ref(line));
        line.is_critical = critical.iter().any(|change| change.touches(&own));
        line.is_recommended = recommended.iter().any(|change| change.touches(&own));
    }
    // An edit does not join a run to its neighbour, so the same button undoes it and nothing else.
    let state = |line: &Line| (line.is_critical, line.is_recommended);
    for lines in file.lines.chunk_by_mut(|a, b| a.is_change() && b.is_change() && state(a) == state(b)) {
        let own = lines[0].is_change().then(|| stretch(lines));
        lines[0].stretch = own.filter(|own| all.iter().any(|change| change.touches(own)));
    }
}
