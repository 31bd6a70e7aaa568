//! From an observation to tags. Of each source, the strongest clue counts; together they give 1 − ∏(1 − weight).

use std::collections::BTreeMap;

use super::{
    Observation,
    observe::FileRun,
    rules::{self, RULES, Rule},
};
use crate::{
    critical::Change,
    git::{File, GitError, Tree},
    java,
    model::{Clue, ClueSource, Evidence, LineChange, Lines, Record, Side, TestId, Verdict, Version, Versions},
};

const ENOUGH: f64 = 0.5;
/// How much a line counts.
const CRITICAL: f64 = 0.85;
const SMALL_CHANGE: f64 = 0.65;
const LARGE_CHANGE: f64 = 0.3;
const NOT_CRITICAL: f64 = 0.2;
/// In lines.
const SMALL: u32 = 30;
/// How much, as a share of that, the line's method counts or what its class is, and what else the class does.
const NEAR: f64 = 0.6;
const FAR: f64 = 0.25;
/// And that the class ran on the test's own threads.
const DRIVEN: f64 = 0.8;
const ELSEWHERE: f64 = 0.1;
const EXCEPTION: f64 = 0.3;
const RACE: f64 = 0.9;
const HANG_WITH_THREADS: f64 = 0.45;
/// A lock that only one thread ever takes is not what went wrong.
const WITHOUT_THREADS: f64 = 0.4;

/// `files` are the project's, as committed. Strongest first.
pub fn weigh(record: &Record, observation: &Observation, files: &Versions<Tree>) -> Result<Vec<Evidence>, GitError> {
    let mut changes = Vec::new();
    for side in Side::ALL {
        let is_code = |path: &str| path.ends_with(".java") && !java::is_test_path(path);
        let change = Change::between(&files[side.base()], &files[side.target()], is_code, false)?;
        let all = change.lines(&change.all());
        let critical = record.critical[side].as_ref().filter(|critical| critical.minimal);
        let weight = match all.iter().map(|it| it.old.count + it.new.count).sum() {
            _ if critical.is_some() => NOT_CRITICAL,
            ..=SMALL => SMALL_CHANGE,
            _ if side == Side::Rfc => ENOUGH,
            _ => LARGE_CHANGE,
        };
        changes.extend(all.into_iter().map(|lines| (side, lines, weight)));
        changes.extend(critical.iter().flat_map(|it| &it.changes).map(|lines| (side, lines.clone(), CRITICAL)));
    }

    let has_threads = observation.iter().any(|(_, observed)| observed.has_threads());
    let is_driven = record.tests.iter().any(|test| is_on_several_threads(test, observation));
    let mut evidence = Vec::new();
    for rule in RULES.iter() {
        let is_concurrency = rule.tag == rules::CONCURRENCY;
        let trust = if is_concurrency && !has_threads { WITHOUT_THREADS } else { 1.0 };
        let mut scales = Scales { rule, trust, is_driven, strongest: BTreeMap::new() };
        for (side, change, weight) in &changes {
            let sides = [(side.base(), change.old), (side.target(), change.new)];
            let runs = sides.map(|(version, _)| observation[version].files.get(&change.path));
            for (own, other) in [(0, 1), (1, 0)] {
                let uses = runs[other].iter().flat_map(|run| &run.uses);
                let kept: Vec<_> =
                    uses.filter(|(line, _)| sides[other].1.numbers().contains(line)).map(|it| &*it.1).collect();
                if let Some(run) = runs[own] {
                    scales.add_change((sides[own].0, &change.path), run, (sides[own].1, &kept), *weight);
                }
            }
            if is_concurrency && observation[side.target()].files.contains_key(&change.path) {
                scales.add_modifiers(*side, change, *weight, files)?;
            }
        }
        scales.add_run(record, observation);
        evidence.extend(scales.evidence());
    }
    evidence.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    Ok(evidence)
}

fn is_on_several_threads(test: &TestId, observation: &Observation) -> bool {
    let outermost = test.class().split('$').next().unwrap_or_default();
    let ending = format!("/{}.java", outermost.replace('.', "/"));
    let mut files = observation.iter().flat_map(|(_, observed)| &observed.files);
    files.any(|(path, run)| run.is_shared && path.ends_with(&ending))
}

struct Scales<'a> {
    rule: &'a Rule,
    /// Of what the code uses.
    trust: f64,
    /// The test's own code ran on several threads, so it is no chance if the changed code did too.
    is_driven: bool,
    strongest: BTreeMap<ClueSource, (f64, Clue)>,
}

type Place<'a> = (Version, &'a str);

fn line_source(weight: f64) -> ClueSource {
    if weight == CRITICAL { ClueSource::CriticalLine } else { ClueSource::ChangedLine }
}

impl Scales<'_> {
    fn add(&mut self, source: ClueSource, weight: f64, what: &str, (version, path): Place, line: Option<u32>) {
        if weight > self.strongest.get(&source).map_or(0.0, |(most, _)| *most) {
            let path = Some(path.to_owned()).filter(|path| !path.is_empty());
            self.strongest
                .insert(source, (weight.min(RACE), Clue { source, what: what.to_owned(), version, path, line }));
        }
    }

    fn add_use(&mut self, source: ClueSource, weight: f64, what: &str, place: Place, line: Option<u32>) {
        self.add(source, weight * self.trust * self.rule.weight(what), what, place, line);
    }

    /// `kept` is what the lines use on the other side of the change, and so is not what changed.
    fn add_change(&mut self, place: Place, run: &FileRun, (lines, kept): (Lines, &[&str]), weight: f64) {
        // A method's heading comes before its first line of code.
        let (first, last) = (lines.start, lines.numbers().end.max(lines.start + 1));
        let methods = run.methods.iter().filter(|(start, end)| *start <= last && first <= *end);
        let method = methods.min_by_key(|(start, end)| end - start).map(|(start, end)| *start..=*end);
        // Only a critical change is known to matter where it did not run, as a declaration does.
        if method.is_none() && weight != CRITICAL {
            return;
        }
        let (near, far) = (weight * NEAR * self.rule.spread.min(1.0), weight * FAR * self.rule.spread);
        for (line, what) in &run.uses {
            let (source, weight) = match method.as_ref().is_some_and(|method| method.contains(line)) {
                _ if lines.numbers().contains(line) => {
                    (line_source(weight), if kept.contains(&&**what) { near } else { weight })
                }
                true => (ClueSource::ChangedMethod, near),
                false => (ClueSource::ChangedClass, far),
            };
            self.add_use(source, weight, what, place, Some(*line));
        }
        run.supertypes.iter().for_each(|what| self.add_use(ClueSource::ChangedClass, near, what, place, None));
        if run.is_shared && self.rule.tag == rules::CONCURRENCY {
            let weight = if self.is_driven { weight * DRIVEN } else { near * NEAR };
            self.add(ClueSource::ChangedClass, weight, "several threads", place, None);
        }
    }

    /// A modifier that comes or goes is on no line of code.
    fn add_modifiers(
        &mut self,
        side: Side,
        change: &LineChange,
        weight: f64,
        files: &Versions<Tree>,
    ) -> Result<(), GitError> {
        for word in [rules::SYNCHRONIZED, rules::VOLATILE] {
            let count = |version: Version, lines: Lines| -> Result<usize, GitError> {
                let bytes = files[version].get(&change.path).map(File::read).transpose()?.unwrap_or_default();
                let text = String::from_utf8_lossy(&bytes);
                let own = text.lines().zip(1..).filter(|(_, number)| lines.numbers().contains(number));
                Ok(own
                    .flat_map(|(line, _)| line.split("//").take(1))
                    .flat_map(str::split_whitespace)
                    .filter(|it| *it == word)
                    .count())
            };
            let (old, new) = (count(side.base(), change.old)?, count(side.target(), change.new)?);
            let (version, lines) = if old > new { (side.base(), change.old) } else { (side.target(), change.new) };
            if old != new {
                self.add(line_source(weight), weight * self.trust, word, (version, &change.path), Some(lines.start));
            }
        }
        Ok(())
    }

    fn add_run(&mut self, record: &Record, observation: &Observation) {
        for version in [Version::Buggy, Version::Ric] {
            let (observed, verdict, place) = (&observation[version], &record.verdicts[version], (version, ""));
            for (path, run) in &observed.files {
                for (line, what) in &run.uses {
                    self.add_use(ClueSource::Run, ELSEWHERE * self.rule.spread, what, (version, path), Some(*line));
                }
            }
            if let Some(signature) = verdict.signature() {
                self.add_use(ClueSource::Failure, EXCEPTION, &signature.exception, place, None);
            }
            if self.rule.tag == rules::CONCURRENCY && observed.has_threads() {
                match verdict {
                    _ if record.runs_needed > 1 => self.add(ClueSource::Failure, RACE, "a race", place, None),
                    Verdict::Hang => {
                        self.add(ClueSource::Failure, HANG_WITH_THREADS, "a hang among threads", place, None)
                    }
                    _ => {}
                }
            }
        }
    }

    fn evidence(self) -> Option<Evidence> {
        let mut clues: Vec<_> = self.strongest.into_values().collect();
        clues.sort_by(|a, b| b.0.total_cmp(&a.0));
        let strength = 1.0 - clues.iter().map(|(weight, _)| 1.0 - weight).product::<f64>();
        (strength >= ENOUGH).then(|| Evidence {
            tag: self.rule.tag.to_owned(),
            strength: (strength * 100.0).round() / 100.0,
            clues: clues.into_iter().map(|(_, clue)| clue).collect(),
        })
    }
}
