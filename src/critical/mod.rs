//! Which part of a change breaks the test, or fixes it? Delta debugging.
//!
//! `rows`, `align` and `file` cut a diff into the units of a `change`. `guided` and `classic` choose which to try,
//! through `attempts`; the `oracle` tries them, between the `endpoints` that the regression's two versions give. `edited` is
//! the result as people have corrected it.

mod align;
mod attempts;
mod change;
mod classic;
mod edited;
mod endpoints;
mod expected;
mod file;
mod guided;
mod oracle;
mod rows;
mod start;
mod step_log;
mod whole;

use std::time::Duration;

pub use change::{SplitDiff, Units};
pub use edited::Edited;
use serde::{Deserialize, Serialize};

use self::{
    attempts::Attempts,
    endpoints::Endpoints,
    oracle::{Oracle, ProbeMode, TreeResult},
    step_log::StepLog,
};
use crate::{
    git,
    jvm::CompileError,
    model::{Algorithm, Cancelled, Control, Critical, Effect, ErrorKind, Event, Granularity, Reduction, Side, Verdict},
    package::Replay,
    probe::{EngineChoice, Executor, ProbeError},
};

pub const DEFAULT_BUDGET: Duration = Duration::from_secs(600);
/// After this many probes the default algorithm gives its best result so far. Few changes need a fifth of them.
const MAX_PROBES: u32 = 2000;
/// How many compile errors a check keeps.
const MAX_ERRORS: usize = 10;
/// How long confirming the best result so far may take after Ctrl-C.
const GRACE_WHEN_STOPPED: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum CriticalError {
    #[error("the change of {0} cannot be reduced: with all of it, the test gives {1}; see `regminer verify`")]
    NotReproduced(Side, Box<Verdict>),
    #[error("it cannot be checked: the test should pass at {0}, but gives {1}; see `regminer verify`")]
    NoPass(crate::model::Version, Box<Verdict>),
    #[error(
        "the change of {0} cannot be reduced: the test does the same without it, so the cause is the JDK or the migration"
    )]
    NotTheCause(Side),
    #[error(
        "{0} changes no code at {1}; name lines that its diff adds as FILE:12-15, and those it removes as FILE:old:12-15"
    )]
    NoSuchChange(Side, String),
    #[error("{0:?} may mean several files, such as {1}; give more of the path")]
    AmbiguousPath(String, String),
    #[error(transparent)]
    Probe(ProbeError),
}

impl<E: Into<ProbeError>> From<E> for CriticalError {
    fn from(error: E) -> Self {
        Self::Probe(error.into())
    }
}

impl CriticalError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NotReproduced(..) | Self::NoPass(..) => ErrorKind::Environment,
            Self::NotTheCause(_) | Self::NoSuchChange(..) | Self::AmbiguousPath(..) => ErrorKind::BadInput,
            Self::Probe(error) => error.kind(),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Method {
    pub algorithm: Algorithm,
    /// By default statements, but hunks for the published algorithms.
    pub granularity: Option<Granularity>,
    pub engine: EngineChoice,
    /// By default 2,000, but no limit for the published algorithms.
    pub max_probes: Option<u32>,
}

impl Method {
    fn granularity(&self) -> Granularity {
        let usual = if self.algorithm == Algorithm::Guided { Granularity::Statements } else { Granularity::Hunks };
        self.granularity.unwrap_or(usual)
    }

    /// Whether a search ends after this many probes. A result is known to be minimal only after a probe for each of
    /// its changes, so one with more `changes` than there are probes is given up early.
    fn gives_up(&self, probes: u32, changes: usize) -> bool {
        let most = self.max_probes.unwrap_or(if self.algorithm == Algorithm::Guided { MAX_PROBES } else { u32::MAX });
        probes >= most || probes >= most.max(MAX_PROBES) / 5 && changes > most as usize
    }
}

/// How far a search has come.
struct SearchState {
    change: SplitDiff,
    is_verbatim: bool,
    /// The fewest units that were seen to reproduce.
    best: Units,
    log: StepLog,
}

impl SearchState {
    fn new(change: SplitDiff, is_verbatim: bool) -> Self {
        Self { best: change.all(), change, is_verbatim, log: StepLog::default() }
    }
}

/// One of a regression's two changes.
pub struct Subject<'a> {
    replay: &'a Replay,
    side: Side,
    endpoints: Endpoints<'a>,
}

impl<'a> Subject<'a> {
    pub fn new(replay: &'a Replay, side: Side) -> Self {
        Self { replay, side, endpoints: Endpoints::new(replay, side) }
    }

    /// Unless `is_verbatim`, without comments, formatting, and files that nothing reads.
    pub fn change(&self, is_verbatim: bool) -> Result<SplitDiff, CriticalError> {
        let endpoints = &self.endpoints;
        let [old, new] = self.endpoints.ends.each_ref().map(|end| &end.files);
        let matters = |path: &str| if is_verbatim { endpoints.is_open(path) } else { endpoints.is_used(path) };
        Ok(SplitDiff::between(old, new, matters, is_verbatim)?)
    }

    /// Once `budget` or the probes are spent, or `control` is cancelled, gives the best result so far, which is not marked as minimal.
    /// Whatever is given has been confirmed.
    pub fn reduce(
        &self,
        method: Method,
        budget: Duration,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<Reduction, CriticalError> {
        self.endpoints.provide_jars(&executor.engine)?;
        let control = &control.without_console();
        let searching = control.with_budget(budget);
        let ways: &[_] = match method.engine {
            EngineChoice::Auto => &[
                (false, ProbeMode::Quick),
                (false, ProbeMode::Fresh),
                (true, ProbeMode::Quick),
                (true, ProbeMode::Fresh),
            ],
            EngineChoice::BuildTool => &[(false, ProbeMode::BuildTool), (true, ProbeMode::BuildTool)],
        };
        let mut obstacle = CriticalError::NotTheCause(self.side);
        for &(is_verbatim, mode) in ways {
            let mut progress = SearchState::new(self.change(is_verbatim)?, is_verbatim);
            let mut oracle = Oracle::new(&self.endpoints, &self.replay.record, self.side, mode, executor);
            let searched = self.search(method, &mut progress, &mut oracle, &searching);
            match searched.and_then(|()| self.confirm(&progress, &mut oracle, control)) {
                Ok(()) => return self.reduction(method, progress, true),
                Err(error) if error.kind() == ErrorKind::Cancelled => {
                    let progress = self.best_confirmed(progress, &mut oracle, control)?;
                    return self.reduction(method, progress, false);
                }
                Err(CriticalError::Probe(error)) => return Err(error.into()),
                Err(error) => obstacle = error,
            }
        }
        Err(obstacle)
    }

    /// Shortcuts only propose: the result is compiled from source, and run in fresh JVMs.
    fn confirm(&self, progress: &SearchState, oracle: &mut Oracle, control: &Control) -> Result<(), CriticalError> {
        // The build tool takes no shortcut.
        if oracle.mode == ProbeMode::BuildTool && progress.best != progress.change.all() {
            return Ok(());
        }
        if oracle.mode != ProbeMode::BuildTool {
            oracle.mode = ProbeMode::Thorough;
        }
        let seen = oracle.try_tree(&progress.change.apply(&progress.best), false, control)?;
        match seen.judgement.effect {
            Effect::Reproduces => Ok(()),
            _ => Err(CriticalError::NotReproduced(self.side, seen.verdict.into())),
        }
    }

    /// The result of a search that was cut short, if it can be confirmed. Else the whole change, which was confirmed
    /// with the regression.
    fn best_confirmed(
        &self,
        progress: SearchState,
        oracle: &mut Oracle,
        control: &Control,
    ) -> Result<SearchState, CriticalError> {
        let grace = Control::silent().with_budget(GRACE_WHEN_STOPPED);
        match self.confirm(&progress, oracle, if control.check().is_ok() { control } else { &grace }) {
            Ok(()) => Ok(progress),
            Err(CriticalError::Probe(error)) if error.kind() != ErrorKind::Cancelled => Err(error.into()),
            Err(_) => {
                let mut whole = SearchState::new(self.change(true)?, true);
                whole.log.probes = progress.log.probes;
                Ok(whole)
            }
        }
    }

    fn reduction(&self, method: Method, progress: SearchState, minimal: bool) -> Result<Reduction, CriticalError> {
        let SearchState { change, is_verbatim, best, log } = progress;
        let [old, new] =
            self.endpoints.ends.each_ref().map(|end| end.files.filter(|it| !crate::java::is_test_path(it)));
        let reduced = change.apply(&best);
        let lines = git::changed_lines(change.base(), &reduced)?;
        Ok(Reduction {
            of: self.side,
            base: self.replay.record.commit(self.side.base()),
            critical: Critical { changes: change.lines(&best), lines, minimal },
            patch: git::text_diff(change.base(), &reduced)?,
            algorithm: method.algorithm,
            granularity: method.granularity(),
            verbatim: is_verbatim,
            whole_lines: git::changed_lines(&old, &new)?,
            units: change.outline().into_iter().filter_map(|lines| lines.into_iter().next()).collect(),
            steps: log.steps,
            probes: Some(log.probes),
            revision: Reduction::REVISION,
        })
    }

    fn search(
        &self,
        method: Method,
        progress: &mut SearchState,
        oracle: &mut Oracle,
        control: &Control,
    ) -> Result<(), CriticalError> {
        let SearchState { change, best, log, .. } = progress;
        let change = &*change;
        let mut note = |kept: &Units, effect| {
            let number = log.probes;
            if let Some(step) = log.add(kept, effect).cloned() {
                control.emit(Event::Reducing { of: self.side, units: change.units.len() as u32, number, step });
            }
        };
        let [before, after] = self.ends(change, oracle, control)?;
        note(&Units::new(), before.judgement.effect);
        note(&change.all(), after.judgement.effect);
        let recipe = self.replay.recipe(self.side.target());
        let starts = before
            .ran
            .zip(after.ran)
            .map(|runs| start::guesses(change, &runs.into(), recipe, |it| self.endpoints.is_build_input(it)));

        let starts = starts.unwrap_or_default();
        let groups = change.groups(&change.all(), method.granularity());
        let (mut probes, mut fewest) = (2, groups.len());
        let mut judge = |kept: &Units| {
            if method.gives_up(probes, fewest) {
                return Err(Cancelled.into());
            }
            probes += 1;
            let judgement = oracle.try_tree(&change.apply(kept), false, control)?.judgement;
            if judgement.effect == Effect::Reproduces {
                fewest = fewest.min(change.groups(kept, method.granularity()).len());
            }
            note(kept, judgement.effect);
            Ok(judgement)
        };
        let mut attempts = Attempts::new(change, &mut judge);
        let mut test =
            |items: &[usize]| attempts.reproduces(&items.iter().flat_map(|item| groups[*item].clone()).collect());
        let searched = match method.algorithm {
            Algorithm::Ddmin => classic::ddmin(groups.len(), &mut test).map(drop),
            Algorithm::Probdd => classic::probdd(groups.len(), &mut test).map(drop),
            Algorithm::Guided => {
                let ran = starts.first().cloned().unwrap_or_else(|| change.all());
                guided::reduce(&mut attempts, &starts, method.granularity(), wholes(change, self.side, method, &ran))
            }
        };
        *best = attempts.best;
        Ok(searched?)
    }

    /// Tries none of the change, and all of it. The side that passes goes first, as it tells how long to wait.
    fn ends(
        &self,
        change: &SplitDiff,
        oracle: &mut Oracle,
        control: &Control,
    ) -> Result<[TreeResult; 2], CriticalError> {
        let early = (self.side == Side::Ric).then(|| oracle.try_tree(change.base(), true, control)).transpose()?;
        let after = oracle.calibrate(&change.apply(&change.all()), control)?;
        if after.judgement.effect != Effect::Reproduces {
            return Err(CriticalError::NotReproduced(self.side, after.verdict.into()));
        }
        let before = early.map_or_else(|| oracle.try_tree(change.base(), true, control), Ok)?;
        if before.judgement.effect == Effect::Reproduces {
            return Err(CriticalError::NotTheCause(self.side));
        }
        Ok([before, after])
    }

    /// What the test does with each of these sets of units: compiled from source, and in fresh JVMs.
    pub fn check(
        &self,
        change: &SplitDiff,
        sets: &[Units],
        executor: &mut Executor,
        control: &Control,
    ) -> Result<Vec<CheckedUnits>, CriticalError> {
        self.endpoints.provide_jars(&executor.engine)?;
        let mut oracle = Oracle::new(&self.endpoints, &self.replay.record, self.side, ProbeMode::Thorough, executor);
        oracle.calibrate(&change.apply(&change.all()), &control.without_console())?;
        let check = |units| {
            let tree = change.apply(units);
            let TreeResult { judgement, verdict, .. } = oracle.try_tree(&tree, false, control)?;
            let errors = judgement.errors.iter().take(MAX_ERRORS).map(|error| with_code(error, &tree)).collect();
            Ok(CheckedUnits { effect: judgement.effect, verdict, errors })
        };
        sets.iter().map(check).collect()
    }
}

/// What the test did with some units of a change.
pub struct CheckedUnits {
    pub effect: Effect,
    pub verdict: Verdict,
    /// The first compile errors.
    pub errors: Vec<String>,
}

/// An error above the line that it is about, as a file with only a part of the change is nowhere to be read.
fn with_code(error: &CompileError, tree: &git::Tree) -> String {
    // A test is compiled as it was migrated, with other line numbers.
    let path = error.path.as_deref().filter(|path| !crate::java::is_test_path(path));
    let code = path.and_then(|path| tree.line(path, error.line as u32));
    format!("{:.500}{}", error.to_string(), code.map(|code| format!("\n    {:.300}", code.trim())).unwrap_or_default())
}

/// What a search may have to keep whole. A hollow method that makes a test pass is a fix like any other.
fn wholes(change: &SplitDiff, side: Side, method: Method, ran: &Units) -> Vec<whole::Whole> {
    match (method.granularity(), side) {
        (Granularity::Statements, Side::Ric) => [whole::replacements(change), whole::methods(change, ran)].concat(),
        (Granularity::Statements, Side::Rfc) => whole::replacements(change),
        _ => Vec::new(),
    }
}

/// The sets that are smaller than a result by a single change. None of them reproduces if it is minimal.
pub fn one_less(change: &SplitDiff, side: Side, kept: &Units) -> Vec<Units> {
    let mut whole = wholes(change, side, Method::default(), kept);
    whole.retain(|it| it.following.is_subset(kept) && it.binds(kept, change));
    let search = guided::GuidedSearch::new(change, Granularity::Statements, whole);
    search.singles(kept).iter().map(|gone| search.without(kept, gone)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_is_too_large_to_be_shown_minimal_is_given_up_early() {
        let usual = Method::default();
        assert!(usual.gives_up(2000, 1) && usual.gives_up(400, 2001));
        assert!(!usual.gives_up(1999, 2000) && !usual.gives_up(399, 9000));
        assert!(!Method { max_probes: Some(10_000), ..usual }.gives_up(5000, 9000));
        assert!(!Method { algorithm: Algorithm::Ddmin, ..usual }.gives_up(5000, 9000));
    }
}
