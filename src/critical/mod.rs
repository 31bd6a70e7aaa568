//! Which part of a change breaks the test, or fixes it? Delta debugging.
//!
//! `rows`, `align` and `file` cut a diff into the units of a `change`. `guided` and `classic` choose which to try,
//! through `trials`; the `oracle` tries them, in the `setting` that the regression's two versions give. `edited` is
//! the result as people have corrected it.

mod align;
mod change;
mod classic;
mod edited;
mod file;
mod guided;
mod oracle;
mod rows;
mod setting;
mod start;
mod trials;

use std::time::Duration;

pub use change::{Change, Units};
pub use edited::Edited;
use serde::{Deserialize, Serialize};

use self::{
    oracle::{Means, Oracle, Sighting},
    setting::Setting,
    trials::Trials,
};
use crate::{
    git,
    model::{Algorithm, Control, Critical, Effect, ErrorKind, Event, Granularity, Reduction, Side, Step, Verdict},
    package::Replay,
    probe::{EngineChoice, Executor, ProbeError},
};

pub const DEFAULT_BUDGET: Duration = Duration::from_secs(600);
/// How long confirming the best result so far may take after Ctrl-C.
const GRACE_WHEN_STOPPED: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum CriticalError {
    #[error("the change of {0} cannot be reduced: with all of it, the test gives {1}; `regminer verify` tells more")]
    NotReproduced(Side, Box<Verdict>),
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
            Self::NotReproduced(..) => ErrorKind::Environment,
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
}

impl Method {
    fn granularity(&self) -> Granularity {
        let usual = if self.algorithm == Algorithm::Guided { Granularity::Statements } else { Granularity::Hunks };
        self.granularity.unwrap_or(usual)
    }
}

/// How far a search has come.
struct Progress {
    change: Change,
    is_verbatim: bool,
    /// The fewest units that were seen to reproduce.
    best: Units,
    steps: Vec<Step>,
}

impl Progress {
    fn new(change: Change, is_verbatim: bool) -> Self {
        Self { best: change.all(), change, is_verbatim, steps: Vec::new() }
    }
}

/// One of a regression's two changes.
pub struct Subject<'a> {
    replay: &'a Replay,
    side: Side,
    setting: Setting<'a>,
}

impl<'a> Subject<'a> {
    pub fn new(replay: &'a Replay, side: Side) -> Self {
        Self { replay, side, setting: Setting::new(replay, side) }
    }

    /// Unless `is_verbatim`, without comments, formatting, and files that nothing reads.
    pub fn change(&self, is_verbatim: bool) -> Result<Change, CriticalError> {
        let (setting, [old, new]) = (&self.setting, self.setting.ends.each_ref().map(|end| &end.files));
        let matters = |path: &str| if is_verbatim { setting.is_open(path) } else { setting.is_used(path) };
        Ok(Change::between(old, new, matters, is_verbatim)?)
    }

    /// Once `budget` is spent or `control` is cancelled, gives the best result so far, which is not marked as minimal.
    /// Whatever is given has been confirmed.
    pub fn reduce(
        &self,
        method: Method,
        budget: Duration,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<Reduction, CriticalError> {
        self.setting.provide_jars(&executor.engine)?;
        let control = &control.without_console();
        let searching = control.with_budget(budget);
        let ways: &[_] = match method.engine {
            EngineChoice::Auto => {
                &[(false, Means::Quick), (false, Means::Fresh), (true, Means::Quick), (true, Means::Fresh)]
            }
            EngineChoice::BuildTool => &[(false, Means::BuildTool), (true, Means::BuildTool)],
        };
        let mut obstacle = CriticalError::NotTheCause(self.side);
        for &(is_verbatim, means) in ways {
            let mut progress = Progress::new(self.change(is_verbatim)?, is_verbatim);
            let mut oracle = Oracle::new(&self.setting, &self.replay.record, self.side, means, executor);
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
    fn confirm(&self, progress: &Progress, oracle: &mut Oracle, control: &Control) -> Result<(), CriticalError> {
        // The build tool takes no shortcut.
        if oracle.means == Means::BuildTool && progress.best != progress.change.all() {
            return Ok(());
        }
        if oracle.means != Means::BuildTool {
            oracle.means = Means::Thorough;
        }
        let seen = oracle.try_tree(&progress.change.apply(&progress.best), false, control)?;
        match seen.finding.effect {
            Effect::Reproduces => Ok(()),
            _ => Err(CriticalError::NotReproduced(self.side, seen.verdict.into())),
        }
    }

    /// The result of a search that was cut short, if it can be confirmed. Else the whole change, which was confirmed
    /// with the regression.
    fn best_confirmed(
        &self,
        progress: Progress,
        oracle: &mut Oracle,
        control: &Control,
    ) -> Result<Progress, CriticalError> {
        let grace = Control::silent().with_budget(GRACE_WHEN_STOPPED);
        match self.confirm(&progress, oracle, if control.check().is_ok() { control } else { &grace }) {
            Ok(()) => Ok(progress),
            Err(CriticalError::Probe(error)) if error.kind() != ErrorKind::Cancelled => Err(error.into()),
            Err(_) => Ok(Progress::new(self.change(true)?, true)),
        }
    }

    fn reduction(&self, method: Method, progress: Progress, minimal: bool) -> Result<Reduction, CriticalError> {
        let Progress { change, is_verbatim, best, steps } = progress;
        let [old, new] = self.setting.ends.each_ref().map(|end| end.files.filter(|it| !crate::java::is_test_path(it)));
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
            steps,
        })
    }

    fn search(
        &self,
        method: Method,
        progress: &mut Progress,
        oracle: &mut Oracle,
        control: &Control,
    ) -> Result<(), CriticalError> {
        let Progress { change, best, steps, .. } = progress;
        let change = &*change;
        let mut note = |kept: &Units, effect| {
            let step = trials::step(kept, effect);
            let units = change.units.len() as u32;
            control.emit(Event::Reducing { of: self.side, units, number: steps.len() as u32, step: step.clone() });
            steps.push(step);
        };
        let [before, after] = self.ends(change, oracle, control)?;
        note(&Units::new(), before.finding.effect);
        note(&change.all(), after.finding.effect);
        let recipe = self.replay.recipe(self.side.target());
        let starts = before
            .ran
            .zip(after.ran)
            .map(|runs| start::guesses(change, &runs.into(), recipe, |it| self.setting.is_build_input(it)));

        let mut judge = |kept: &Units| {
            let finding = oracle.try_tree(&change.apply(kept), false, control)?.finding;
            note(kept, finding.effect);
            Ok(finding)
        };
        let mut trials = Trials::new(change, &mut judge);
        let groups = change.groups(&change.all(), method.granularity());
        let mut test =
            |items: &[usize]| trials.reproduces(&items.iter().flat_map(|item| groups[*item].clone()).collect());
        let searched = match method.algorithm {
            Algorithm::Ddmin => classic::ddmin(groups.len(), &mut test).map(drop),
            Algorithm::Probdd => classic::probdd(groups.len(), &mut test).map(drop),
            Algorithm::Guided => guided::reduce(&mut trials, &starts.unwrap_or_default(), method.granularity()),
        };
        *best = trials.best;
        Ok(searched?)
    }

    /// Tries none of the change, and all of it. The side that passes goes first, as it tells how long to wait.
    fn ends(&self, change: &Change, oracle: &mut Oracle, control: &Control) -> Result<[Sighting; 2], CriticalError> {
        let early = (self.side == Side::Ric).then(|| oracle.try_tree(change.base(), true, control)).transpose()?;
        let after = oracle.calibrate(&change.apply(&change.all()), control)?;
        if after.finding.effect != Effect::Reproduces {
            return Err(CriticalError::NotReproduced(self.side, after.verdict.into()));
        }
        let before = early.map_or_else(|| oracle.try_tree(change.base(), true, control), Ok)?;
        if before.finding.effect == Effect::Reproduces {
            return Err(CriticalError::NotTheCause(self.side));
        }
        Ok([before, after])
    }

    /// What the test does with each of these sets of units: compiled from source, and in fresh JVMs.
    pub fn check(
        &self,
        change: &Change,
        sets: &[Units],
        executor: &mut Executor,
        control: &Control,
    ) -> Result<Vec<(Effect, Verdict)>, CriticalError> {
        self.setting.provide_jars(&executor.engine)?;
        let mut oracle = Oracle::new(&self.setting, &self.replay.record, self.side, Means::Thorough, executor);
        oracle.calibrate(&change.apply(&change.all()), &control.without_console())?;
        let seen = sets.iter().map(|units| oracle.try_tree(&change.apply(units), false, control));
        Ok(seen.map(|seen| seen.map(|seen| (seen.finding.effect, seen.verdict))).collect::<Result<_, _>>()?)
    }
}

/// The sets that are smaller than a result by a single change. None of them reproduces if it is minimal.
pub fn one_less(change: &Change, kept: &Units) -> Vec<Units> {
    let singles = guided::singles(change, kept, Granularity::Statements);
    singles.iter().map(|gone| guided::without(change, kept, gone)).collect()
}
