//! Is a candidate a real fix? One of its tests must fail at its parent and pass at the commit itself.
//!
//! The parent comes first, and all the tests of a class together, because that is where most drop out.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use super::{
    Claim, MineError, Options, Written,
    candidates::{Candidate, Suspect},
    existing,
    lead::{self, Lead},
    potential::{Churn, potential},
    quick,
    site::{Origin, Site},
};
use crate::{
    impact::Footprint,
    jvm::{CaseStatus, Ending},
    model::{Basis, CandidateReport, DropReason, Mark, Obstacle, Phase, Record, TestFate, TestId, TestReport, Verdict},
    probe::{Breadth, Carrier, Compile, Jvm, Prepared, Refusal, Run},
};

const LIMIT_AT_PARENT: Duration = Duration::from_secs(10);
const LIMIT_AT_FIX: Duration = Duration::from_secs(60);
/// A test that starts threads is run at the parent this often, or for this long, to see how often it fails.
const RACE_RUNS: usize = 20;
const RACE_TIME: Duration = Duration::from_secs(3);
/// Even if it failed on each of those runs.
const MIN_CLEAN_RUNS_WITH_THREADS: u32 = 3;
/// How many subclasses of an abstract test class, and how many failing cases of one test, are followed.
const MAX_VARIANTS: usize = 3;
/// How many failing tests of one commit are followed.
const MAX_LEADS: usize = 24;
/// How far down a merged branch the commit that holds the fix is looked for.
const MAX_BRANCH_LENGTH: usize = 100;
const VALIDATED: (Phase, Basis) = (Phase::Validate, Basis::Probed);

pub(super) struct Validated {
    /// Of the tests that were dropped.
    pub report: CandidateReport,
    pub leads: Vec<Lead>,
}

pub(super) fn validate(
    site: &mut Site,
    candidate: &Candidate,
    churn: &Churn,
    options: &Options,
) -> Result<Validated, MineError> {
    let written = &options.written;
    let commit = site.history.commits[candidate.commit].id;
    let report = CandidateReport { commit, tests: Vec::new(), obstacle: None, potential: 0.0, quick: options.quick };
    let parent = site.history.parents[candidate.commit][0];
    let mut validator = Validator {
        site,
        candidate,
        parent,
        churn,
        claim: &options.claim,
        done: Validated { report, leads: Vec::new() },
        tried: BTreeSet::new(),
        is_quick: options.quick,
        time_running: Duration::ZERO,
    };
    if let Some(twin) = candidate.twin_of {
        let detail = format!("see {}", validator.site.history.commits[twin].id);
        validator.done.report.obstacle = Some(Obstacle { reason: DropReason::Duplicate, detail });
        return Ok(validator.done);
    }
    validator.try_all(&candidate.suspects)?;
    let points_to_some = !candidate.existing.named_after.is_empty() || !candidate.existing.using.is_empty();
    let needs_any = candidate.is_named && !matches!(written, Written::Given { .. });
    for (is_asked, all) in [(points_to_some, false), (needs_any, true)] {
        if is_asked && validator.done.leads.is_empty() {
            if options.quick && !candidate.is_named {
                validator.obstruct(DropReason::NotTriedQuickly, "no unchanged test was run".into());
                break;
            }
            match existing::suspects(validator.site, candidate, all)? {
                Ok(suspects) => validator.try_all(&suspects)?,
                Err(refusal) => validator.obstruct(DropReason::FixUnbuildable, refusal.verdict.to_string()),
            }
        }
    }
    if !validator.done.leads.iter().any(|lead| options.claim.names(&lead.test)) {
        // An older form of the test may have been tried.
        validator.tried.clear();
        validator.try_all(&candidate.later)?;
    }
    match written.suspects(validator.site, candidate, !validator.done.leads.is_empty())? {
        Ok(suspects) => suspects.iter().try_for_each(|suspect| validator.try_written(suspect))?,
        Err(obstacle) => validator.done.report.obstacle = Some(obstacle),
    }
    Ok(validator.done)
}

struct Validator<'v, 'a> {
    site: &'v mut Site<'a>,
    candidate: &'v Candidate,
    parent: usize,
    churn: &'v Churn<'v>,
    claim: &'v Claim,
    done: Validated,
    tried: BTreeSet<TestId>,
    is_quick: bool,
    time_running: Duration,
}

impl Validator<'_, '_> {
    fn try_all(&mut self, suspects: &[Suspect]) -> Result<(), MineError> {
        let mut by_class = BTreeMap::<_, Vec<_>>::new();
        for suspect in suspects.iter().filter(|suspect| self.tried.insert(suspect.test.clone())) {
            by_class.entry((suspect.origin, &*suspect.path, suspect.test.class())).or_default().push(suspect);
        }
        let mut known: Option<Origin> = None;
        for ((commit, path, class), suspects) in by_class {
            let is_known =
                |origin: &Origin| origin.commit == commit && origin.stage.module_testing(path) == Some(&origin.module);
            let origin = match known.take().filter(is_known) {
                Some(origin) => Ok(Some(origin)),
                None => self.site.origin(commit, None, &|stage| stage.module_testing(path))?,
            };
            match &origin {
                Ok(Some(origin)) => {
                    for runner in origin.index.runners(class).iter().take(MAX_VARIANTS) {
                        let suspects: Vec<_> = suspects.iter().map(|it| it.in_class(runner)).collect();
                        self.try_class(origin, &suspects)?;
                    }
                }
                Ok(None) => suspects
                    .iter()
                    .for_each(|it| self.drop(it, DropReason::NotRunAtFix, "no module of the build has this test")),
                Err(refusal) => {
                    suspects.iter().for_each(|it| self.drop(it, DropReason::FixUnbuildable, &refusal.verdict))
                }
            }
            known = origin.ok().flatten();
        }
        Ok(())
    }

    fn try_written(&mut self, suspect: &Suspect) -> Result<(), MineError> {
        match self.site.origin_of(suspect.origin, None, &suspect.path, suspect.written.as_ref())? {
            Some(origin) => return self.try_one(&origin, suspect, Breadth::Narrow),
            None => self.drop(suspect, DropReason::ParentUnbuildable, "it built once, but not again"),
        }
        Ok(())
    }

    fn try_class(&mut self, origin: &Origin, suspects: &[Suspect]) -> Result<(), MineError> {
        let quiet = if suspects.len() > 1 && !self.has_had_enough() {
            self.pass_together(origin, suspects)?
        } else {
            BTreeSet::new()
        };
        for suspect in suspects {
            if quiet.contains(suspect.test.method()) && self.claim.runs_of_race(&suspect.test).is_none() {
                self.drop(suspect, DropReason::PassesAtParent, Verdict::Pass);
            } else if self.has_had_enough() {
                self.drop(suspect, DropReason::NotTriedQuickly, "other tests of the commit came first");
            } else if self.done.leads.len() < MAX_LEADS {
                self.try_one(origin, suspect, Breadth::Narrow)?;
            }
        }
        Ok(())
    }

    fn has_had_enough(&self) -> bool {
        self.is_quick && (self.done.leads.len() >= quick::MAX_LEADS || self.time_running > quick::TIME_FOR_CANDIDATE)
    }

    fn limit(&self, usual: Duration) -> Duration {
        if self.is_quick { quick::LIMIT } else { usual }
    }

    /// The methods that pass at the parent in one run of the class, and start no thread that could hide a race.
    fn pass_together(&mut self, origin: &Origin, suspects: &[Suspect]) -> Result<BTreeSet<String>, MineError> {
        let tests: Vec<_> = suspects.iter().map(|suspect| suspect.test.clone()).collect();
        let mut quiet = BTreeSet::new();
        let Some(mut carrier) = self.site.carrier(origin, &tests, &Breadth::Narrow)? else { return Ok(quiet) };
        let Ok((_, fitted)) = self.site.fit(&mut carrier, self.parent, origin.jdk())? else { return Ok(quiet) };
        let names = &fitted.prepared.recipe.test_names;
        let whole = self.run(&fitted.prepared, names[0].class(), Jvm::Resident, self.limit(LIMIT_AT_PARENT))?;
        let may_race = self.may_race(&carrier)?;
        let is_old = |suspect: &Suspect| suspect.mark == Some(Mark::ExistingTest);
        let candidate = self.candidate;
        let is_far = |suspect: &Suspect| {
            let named_after = &candidate.existing.named_after;
            whole.trial.ending == Ending::Hung && !named_after.iter().any(|class| suspect.test.class().contains(class))
        };
        for (suspect, name) in suspects.iter().zip(names) {
            let own = || {
                whole
                    .trial
                    .cases
                    .iter()
                    .filter(|case| case.method.as_deref().is_none_or(|method| method == name.method()))
            };
            let passed = own().any(|case| case.status == CaseStatus::Passed)
                && own().all(|case| case.status != CaseStatus::Failed);
            let is_quiet = match passed {
                true if is_old(suspect) || !may_race => true,
                true if whole.trial.ending == Ending::Finished && !starts_threads(&whole) => true,
                true => Some(self.run(&fitted.prepared, name.as_str(), Jvm::Resident, self.limit(LIMIT_AT_PARENT))?)
                    .is_some_and(|alone| alone.verdict.is_pass() && !starts_threads(&alone)),
                // A slow class of unchanged tests is not worth going through one by one.
                false => is_old(suspect) && own().next().is_none() && (!self.candidate.is_named || is_far(suspect)),
            };
            quiet.extend(is_quiet.then(|| suspect.test.method().to_owned()));
        }
        Ok(quiet)
    }

    fn try_one(&mut self, origin: &Origin, suspect: &Suspect, breadth: Breadth) -> Result<(), MineError> {
        let Some(mut carrier) = self.site.carrier(origin, std::slice::from_ref(&suspect.test), &breadth)? else {
            return Ok(());
        };
        let at_parent = self.site.fit(&mut carrier, self.parent, origin.jdk())?;
        let (mut before, claimed_runs) = (Vec::new(), self.claim.runs_of_race(&suspect.test));
        if let Ok((_, fitted)) = &at_parent {
            before = match claimed_runs {
                Some(runs) => self.run_until_failure(&fitted.prepared, runs.saturating_mul(Record::CHANCES_OF_RACE))?,
                None => self.run_for_rate(&fitted.prepared, self.may_race(&carrier)?)?,
            };
            if before.iter().all(|run| run.verdict.is_pass()) {
                self.drop(suspect, DropReason::PassesAtParent, Verdict::Pass);
                return Ok(());
            }
        }
        carrier.start_over();
        let at_fix = match self.site.fit(&mut carrier, self.candidate.commit, origin.jdk())? {
            Ok((_, fitted)) => fitted.prepared,
            Err(_) if matches!(breadth, Breadth::Narrow) => {
                return self.try_one(origin, suspect, Breadth::Wide(Vec::new()));
            }
            Err(refusal) => {
                self.refuse(suspect, &refusal, DropReason::FixUnbuildable, DropReason::UnfitAtFix);
                return Ok(());
            }
        };
        let at_parent = match at_parent {
            Ok((_, fitted)) => fitted.prepared,
            Err(refusal) => {
                self.refuse(suspect, &refusal, DropReason::ParentUnbuildable, DropReason::UnfitAtParent);
                return Ok(());
            }
        };

        let mut jvm = Jvm::Resident;
        // An old test that is slow on both sides is a benchmark, and has nothing to do with the commit.
        let limit = if suspect.mark == Some(Mark::ExistingTest) { LIMIT_AT_PARENT } else { LIMIT_AT_FIX };
        let limit = self.limit(limit);
        let mut after = self.run_own(&at_fix, jvm, limit)?;
        let cases = failing_cases(&before, &after);
        if !cases.is_empty() && suspect.test.case().is_none() {
            return cases.iter().try_for_each(|case| self.try_one(origin, &suspect.with_case(case), breadth.clone()));
        }
        if !after.verdict.is_pass() && after.verdict != Verdict::Hang {
            jvm = Jvm::Fresh;
            after = self.run_own(&at_fix, jvm, limit)?;
        }
        if !after.verdict.is_pass() {
            return self.look_into_failure(origin, suspect, &breadth, &at_fix, &after.verdict);
        }

        let mut footprint = Footprint::default();
        footprint.add(after.trial.touched.as_ref());
        let mut lead = Lead {
            test: suspect.test.clone(),
            path: suspect.path.clone(),
            written: suspect.written.clone(),
            origin: origin.commit,
            rfc: self.candidate.commit,
            jdk: origin.jdk(),
            breadth,
            touched: (!footprint.is_open).then(|| footprint.files.clone()),
            jvm,
            took: Duration::from_millis(after.trial.millis),
            clean_runs: 1,
            mark: suspect.mark,
            claimed: self.claim.edge(&suspect.test, self.site.history),
            points: Vec::new(),
        };
        let was_cut_short = before[0].verdict == Verdict::Hang && lead.limit() > self.limit(LIMIT_AT_PARENT);
        if claimed_runs.is_none() && (jvm == Jvm::Fresh || was_cut_short) {
            before = vec![self.run_own(&at_parent, jvm, lead.limit())?];
        }
        let verdict = Verdict::of_runs(&before.iter().map(|run| run.verdict.clone()).collect::<Vec<_>>());
        if !verdict.shows_bug() {
            self.drop(
                suspect,
                if verdict.is_pass() { DropReason::PassesAtParent } else { DropReason::UnfitAtParent },
                verdict,
            );
            return Ok(());
        }
        if let Some(runs) = claimed_runs {
            (lead.jvm, lead.clean_runs) = (Jvm::Fresh, runs);
        } else if footprint.starts_threads || before.len() > 1 {
            let failures = before.iter().filter(|run| run.verdict.shows_bug()).count();
            lead.clean_runs = lead::runs_needed(failures as u32, before.len() as u32).max(MIN_CLEAN_RUNS_WITH_THREADS);
        }
        for _ in 1..lead.clean_runs {
            if !self.run_own(&at_fix, jvm, lead.limit())?.verdict.is_pass() {
                self.drop(suspect, DropReason::FailsAtFix, "it fails on some runs");
                return Ok(());
            }
        }
        lead.note(self.site, self.candidate.commit, VALIDATED, Verdict::Pass, &after.log());
        let log = before.iter().find(|run| run.verdict.shows_bug()).map(Run::log).unwrap_or_default();
        lead.note(self.site, self.parent, VALIDATED, verdict, &log);
        self.follow_into_branch(&mut lead, &mut carrier)?;

        let changes =
            self.churn.count(&footprint, &at_fix.tests.upstream, lead.rfc, &self.site.bench.engine.classes.sources)?;
        self.done.report.potential = self.done.report.potential.max(potential(changes, self.candidate.message_score));
        self.done.leads.push(lead);
        Ok(())
    }

    /// The test does not pass at the fix. Was that our cutting it down, or does it need a sibling?
    fn look_into_failure(
        &mut self,
        origin: &Origin,
        suspect: &Suspect,
        breadth: &Breadth,
        cut: &Prepared,
        verdict: &Verdict,
    ) -> Result<(), MineError> {
        let mut reason = match verdict {
            Verdict::Hang if self.is_quick => DropReason::NotTriedQuickly,
            _ if verdict.shows_bug() => DropReason::FailsAtFix,
            _ => DropReason::NotRunAtFix,
        };
        if matches!(verdict, Verdict::Fail { .. })
            && origin.commit == self.candidate.commit
            && suspect.mark != Some(Mark::ExistingTest)
        {
            let test_files = origin.index.files.iter().map(|file| file.path.to_string()).collect();
            let recipe = crate::model::Recipe { test_files, ..cut.recipe.clone() };
            if let Ok(whole) = self.site.bench.prepare(
                &origin.base,
                &Default::default(),
                recipe,
                Compile::Cached,
                self.site.control,
            )? {
                let alone = self.run_own(&whole, Jvm::Resident, self.limit(LIMIT_AT_FIX))?;
                if !alone.verdict.is_pass() {
                    let class = self.run(&whole, suspect.test.class(), Jvm::Resident, self.limit(LIMIT_AT_FIX))?;
                    let mut own = class
                        .trial
                        .cases
                        .iter()
                        .filter(|case| case.method.as_deref() == Some(suspect.test.method()))
                        .peekable();
                    if own.peek().is_some() && own.all(|case| case.status == CaseStatus::Passed) {
                        reason = DropReason::OrderDependent;
                    }
                } else if !matches!(breadth, Breadth::Wide(classes) if !classes.is_empty()) {
                    let loaded = alone.trial.touched.map(|touched| touched.classes).unwrap_or_default();
                    let mut classes: Vec<_> =
                        loaded.into_iter().filter(|class| origin.index.file_of(class).is_some()).collect();
                    classes.push(suspect.test.class().to_owned());
                    return self.try_one(origin, suspect, Breadth::Wide(classes));
                }
            }
        }
        self.drop(suspect, reason, verdict);
        Ok(())
    }

    /// If the candidate is a merge that only brings the fix, moves rfc to the commit on the branch that made it.
    fn follow_into_branch(&mut self, lead: &mut Lead, carrier: &mut Carrier) -> Result<(), MineError> {
        let history = self.site.history;
        while let [mainline, branch, ..] = history.parents[lead.rfc][..] {
            let before_branch = history.ancestors(mainline);
            let commits = std::iter::successors(Some(branch), |&commit| {
                history.parents[commit].first().copied().filter(|_| !before_branch[commit])
            });
            let (mut oldest_pass, mut holder) = (None, None);
            for commit in commits.take(MAX_BRANCH_LENGTH) {
                let Ok((_, fitted)) = self.site.fit(carrier, commit, lead.jdk)? else { break };
                let run = self.run_own(&fitted.prepared, lead.jvm, lead.limit())?;
                lead.note(self.site, commit, VALIDATED, run.verdict.clone(), &run.log());
                if !run.verdict.is_pass() {
                    holder = oldest_pass.filter(|_| run.verdict.shows_bug());
                    break;
                }
                oldest_pass = Some(commit);
            }
            let Some(holder) = holder else { break };
            lead.rfc = holder;
        }
        Ok(())
    }

    /// Some projects start a thread for every call, so that alone is no reason to suspect a race in a test that
    /// passes. The fix or the test has to deal with threads too.
    fn may_race(&self, carrier: &Carrier) -> Result<bool, MineError> {
        let sources = &self.site.bench.engine.classes.sources;
        let mut tests = carrier.written.iter().map(|(_, file)| sources.get(file));
        Ok(tests.try_fold(self.candidate.is_concurrent, |found, source| source.map(|it| found || it.is_concurrent))?)
    }

    /// One run at the parent, or for a test that starts threads, enough to tell how often it fails.
    fn run_for_rate(&mut self, prepared: &Prepared, may_race: bool) -> Result<Vec<Run>, MineError> {
        let (start, limit) = (Instant::now(), self.limit(LIMIT_AT_PARENT));
        let mut runs = vec![self.run_own(prepared, Jvm::Resident, limit)?];
        let is_repeated = starts_threads(&runs[0]) && (may_race || !runs[0].verdict.is_pass());
        while is_repeated && runs.len() < RACE_RUNS && start.elapsed() < RACE_TIME {
            if runs.len() == 5 && runs.iter().all(|run| !run.verdict.is_pass()) {
                break;
            }
            runs.push(self.run_own(prepared, Jvm::Resident, limit)?);
        }
        Ok(runs)
    }

    /// In fresh JVMs, where a catalogue's rates were measured. Many a race hardly shows in a warm one.
    fn run_until_failure(&mut self, prepared: &Prepared, most: u32) -> Result<Vec<Run>, MineError> {
        let mut runs: Vec<Run> = Vec::new();
        while runs.len() < most as usize && runs.last().is_none_or(|run| run.verdict.is_pass()) {
            runs.push(self.run_own(prepared, Jvm::Fresh, LIMIT_AT_PARENT)?);
        }
        Ok(runs)
    }

    fn run_own(&mut self, prepared: &Prepared, jvm: Jvm, limit: Duration) -> Result<Run, MineError> {
        self.run(prepared, prepared.recipe.test_names[0].as_str(), jvm, limit)
    }

    fn run(&mut self, prepared: &Prepared, test: &str, jvm: Jvm, limit: Duration) -> Result<Run, MineError> {
        self.site.count_probe();
        let run = self.site.bench.run(prepared, &[test], jvm, limit, self.site.control)?.remove(0);
        self.time_running += Duration::from_millis(run.trial.millis);
        Ok(run)
    }

    fn refuse(&mut self, suspect: &Suspect, refusal: &Refusal, if_unbuildable: DropReason, if_unfit: DropReason) {
        self.drop(suspect, if refusal.is_unbuildable() { if_unbuildable } else { if_unfit }, &refusal.verdict);
    }

    fn drop(&mut self, suspect: &Suspect, reason: DropReason, detail: impl ToString) {
        if suspect.mark == Some(Mark::ExistingTest) {
            // There may be thousands, and none of them was said to have anything to do with the commit.
            return match reason {
                DropReason::FixUnbuildable | DropReason::ParentUnbuildable => self.obstruct(reason, detail.to_string()),
                DropReason::NotTriedQuickly => {
                    self.done.report.obstacle = Some(Obstacle { reason, detail: detail.to_string() })
                }
                _ => self
                    .obstruct(DropReason::NoTest, "no unchanged test that was run goes from failing to passing".into()),
            };
        }
        let fate = TestFate::Dropped { reason, detail: detail.to_string() };
        self.done.report.tests.push(TestReport { test: suspect.test.clone(), fate });
    }

    fn obstruct(&mut self, reason: DropReason, detail: String) {
        self.done.report.obstacle.get_or_insert(Obstacle { reason, detail });
    }
}

fn starts_threads(run: &Run) -> bool {
    run.trial.touched.as_ref().is_some_and(|touched| touched.threads)
}

/// The cases of a parameterised test that the fix mends. Each is followed by itself, since the others may
/// fail at older commits for reasons of their own.
fn failing_cases(before: &[Run], after: &Run) -> Vec<String> {
    let with = |run: &Run, status| -> Vec<String> {
        run.trial.cases.iter().filter(|case| case.status == status).filter_map(|case| case.case.clone()).collect()
    };
    let passing = with(after, CaseStatus::Passed);
    let failing =
        before.iter().find(|run| run.verdict.shows_bug()).map(|run| with(run, CaseStatus::Failed)).unwrap_or_default();
    failing.into_iter().filter(|case| passing.contains(case)).take(MAX_VARIANTS).collect()
}
