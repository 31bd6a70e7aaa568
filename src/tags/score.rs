//! From an observation to tags. Of each source, the strongest clue counts; together they give 1 − ∏(1 − weight).

use std::collections::BTreeMap;

use super::{
    Observation,
    concurrency::{self, count_modifier},
    io_kinds::{self, WeighedChange},
    observe::FileRun,
    rules::{self, RULES, TagRule},
};
use crate::{
    critical::SplitDiff,
    git::{GitError, Tree},
    java,
    model::{Clue, ClueSource, Evidence, LineChange, Lines, Record, Side, TestId, Verdict, Version, Versions},
};

/// The strength from which a regression has a tag.
const THRESHOLD: f64 = 0.5;
/// The most that one clue counts.
const MAX_WEIGHT: f64 = 0.9;

// The weight of a changed line.
const CRITICAL: f64 = 0.85;
const SMALL_CHANGE: f64 = 0.65;
const LARGE_FIX: f64 = 0.5;
const LARGE_CHANGE: f64 = 0.3;
const NOT_CRITICAL: f64 = 0.2;
/// The most lines of a small change.
const SMALL_CHANGE_LINES: u32 = 30;

// Shares of that weight.
/// The share for what the rest of the line's method uses, and for what its class extends.
const SAME_METHOD: f64 = 0.6;
/// The share for what the other methods of its class use.
const SAME_CLASS: f64 = 0.25;
/// The share for a class that ran on several threads, if the test's own class did too.
const ON_THREADS_OF_TEST: f64 = 0.8;

// The weights of clues that do not come from the change.
const OTHER_CODE: f64 = 0.1;
const EXCEPTION: f64 = 0.3;
const RACE: f64 = 0.9;
const HANG_WITH_THREADS: f64 = 0.45;
/// The factor for clues of concurrency in a run without threads. A lock that only one thread takes is not the bug.
const WITHOUT_THREADS: f64 = 0.4;

/// The evidence for each tag that the regression has, strongest first. `files` are the project's, as committed.
pub fn score(record: &Record, observation: &Observation, files: &Versions<Tree>) -> Result<Vec<Evidence>, GitError> {
    let mut changes = Vec::new();
    for side in Side::ALL {
        let is_code = |path: &str| path.ends_with(".java") && !java::is_test_path(path);
        let change = SplitDiff::between(&files[side.base()], &files[side.target()], is_code, false)?;
        let all = change.lines(&change.all());
        let critical = record.critical[side].as_ref().filter(|critical| critical.minimal);
        let weight = match all.iter().map(|it| it.old.count + it.new.count).sum() {
            _ if critical.is_some() => NOT_CRITICAL,
            ..=SMALL_CHANGE_LINES => SMALL_CHANGE,
            _ if side == Side::Rfc => LARGE_FIX,
            _ => LARGE_CHANGE,
        };
        changes.extend(all.into_iter().map(|lines| (side, lines, weight)));
        changes.extend(critical.iter().flat_map(|it| &it.changes).map(|lines| (side, lines.clone(), CRITICAL)));
    }

    let has_threads = observation.iter().any(|(_, observed)| observed.has_threads());
    let is_test_concurrent = record.tests.iter().any(|test| is_on_several_threads(test, observation));
    let mut evidence = Vec::new();
    for rule in RULES.iter() {
        let is_concurrency = rule.tag == rules::CONCURRENCY;
        let use_factor = if is_concurrency && !has_threads { WITHOUT_THREADS } else { 1.0 };
        let mut scorer = TagScorer { rule, use_factor, is_test_concurrent, strongest: BTreeMap::new() };
        for (side, change, weight) in &changes {
            let ends = [(side.base(), change.old), (side.target(), change.new)].map(|(version, lines)| ChangedLines {
                location: (version, &change.path),
                lines,
                run: observation[version].files.get(&change.path),
            });
            scorer.add_change(&ends[0], &ends[1], *weight);
            scorer.add_change(&ends[1], &ends[0], *weight);
            if is_concurrency && observation[side.target()].files.contains_key(&change.path) {
                scorer.add_modifiers(*side, change, *weight, files)?;
            }
        }
        scorer.add_run(record, observation);
        evidence.extend(scorer.evidence());
    }
    let telling = changes.iter().filter(|(_, _, weight)| *weight >= THRESHOLD);
    let telling =
        telling.map(|&(side, ref lines, weight)| WeighedChange { side, lines, weight, source: line_source(weight) });
    let telling = Vec::from_iter(telling);
    io_kinds::refine(&mut evidence, &telling, observation, files)?;
    concurrency::refine(&mut evidence, record, &telling, observation, files)?;
    evidence.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    Ok(evidence)
}

fn is_on_several_threads(test: &TestId, observation: &Observation) -> bool {
    let outermost = test.class().split('$').next().unwrap_or_default();
    let ending = format!("/{}.java", outermost.replace('.', "/"));
    let mut files = observation.iter().flat_map(|(_, observed)| &observed.files);
    files.any(|(path, run)| run.is_shared && path.ends_with(&ending))
}

/// Collects the clues for one tag.
struct TagScorer<'a> {
    rule: &'a TagRule,
    /// The factor for all that the code uses.
    use_factor: f64,
    /// Whether the test's own code ran on several threads, so that it is no chance if the changed code did too.
    is_test_concurrent: bool,
    /// The strongest clue of each source, with its weight.
    strongest: BTreeMap<ClueSource, (f64, Clue)>,
}

/// A version, and the path of a file in it. The path is empty for a clue that has no file.
type ClueLocation<'a> = (Version, &'a str);

/// The lines of a change, before it or after it.
struct ChangedLines<'a> {
    location: ClueLocation<'a>,
    lines: Lines,
    /// What ran of their file, if anything.
    run: Option<&'a FileRun>,
}

impl ChangedLines<'_> {
    fn uses(&self, what: &str) -> bool {
        let mut uses = self.run.iter().flat_map(|run| &run.uses);
        uses.any(|(line, used)| used == what && self.lines.numbers().contains(line))
    }
}

fn line_source(weight: f64) -> ClueSource {
    if weight == CRITICAL { ClueSource::CriticalLine } else { ClueSource::ChangedLine }
}

impl TagScorer<'_> {
    fn add(&mut self, source: ClueSource, weight: f64, what: &str, (version, path): ClueLocation, line: Option<u32>) {
        if weight > self.strongest.get(&source).map_or(0.0, |(most, _)| *most) {
            let path = Some(path.to_owned()).filter(|path| !path.is_empty());
            self.strongest
                .insert(source, (weight.min(MAX_WEIGHT), Clue { source, what: what.to_owned(), version, path, line }));
        }
    }

    fn add_use(&mut self, source: ClueSource, weight: f64, what: &str, location: ClueLocation, line: Option<u32>) {
        self.add(source, weight * self.use_factor * self.rule.weight(what), what, location, line);
    }

    /// Adds the clues from one end of a change. What the `other` end uses too is not what changed, and counts less.
    fn add_change(&mut self, own: &ChangedLines, other: &ChangedLines, weight: f64) {
        let &ChangedLines { location, lines, run: Some(run) } = own else { return };
        // A method's heading comes before its first line of code.
        let first = lines.start;
        let last = lines.numbers().end.max(lines.start + 1);
        let methods = run.methods.iter().filter(|(start, end)| *start <= last && first <= *end);
        let method = methods.min_by_key(|(start, end)| end - start).map(|(start, end)| *start..=*end);
        // Only a critical change is known to matter where it did not run, as a declaration does.
        if method.is_none() && weight != CRITICAL {
            return;
        }
        let near = weight * SAME_METHOD * self.rule.spread.min(1.0);
        let far = weight * SAME_CLASS * self.rule.spread;
        for (line, what) in &run.uses {
            let (source, weight) = match method.as_ref().is_some_and(|method| method.contains(line)) {
                _ if lines.numbers().contains(line) => {
                    (line_source(weight), if other.uses(what) { near } else { weight })
                }
                true => (ClueSource::ChangedMethod, near),
                false => (ClueSource::ChangedClass, far),
            };
            self.add_use(source, weight, what, location, Some(*line));
        }
        run.supertypes.iter().for_each(|what| self.add_use(ClueSource::ChangedClass, near, what, location, None));
        if run.is_shared && self.rule.tag == rules::CONCURRENCY {
            let weight = if self.is_test_concurrent { weight * ON_THREADS_OF_TEST } else { near * SAME_METHOD };
            self.add(ClueSource::ChangedClass, weight, "several threads", location, None);
        }
    }

    /// Adds a `synchronized` or `volatile` that the change adds or removes. A modifier is on no line that runs.
    fn add_modifiers(
        &mut self,
        side: Side,
        change: &LineChange,
        weight: f64,
        files: &Versions<Tree>,
    ) -> Result<(), GitError> {
        for word in [rules::SYNCHRONIZED, rules::VOLATILE] {
            let count = |version: Version, lines| count_modifier(word, files[version].get(&change.path), lines);
            let old = count(side.base(), change.old)?;
            let new = count(side.target(), change.new)?;
            let (version, lines) = if old > new { (side.base(), change.old) } else { (side.target(), change.new) };
            if old != new {
                self.add(
                    line_source(weight),
                    weight * self.use_factor,
                    word,
                    (version, &change.path),
                    Some(lines.start),
                );
            }
        }
        Ok(())
    }

    /// Adds the clues from how the test fails, and from all the code that it runs.
    fn add_run(&mut self, record: &Record, observation: &Observation) {
        for version in [Version::Buggy, Version::Ric] {
            let observed = &observation[version];
            let verdict = &record.verdicts[version];
            let location = (version, "");
            for (path, run) in &observed.files {
                for (line, what) in &run.uses {
                    self.add_use(ClueSource::Run, OTHER_CODE * self.rule.spread, what, (version, path), Some(*line));
                }
            }
            if let Some(signature) = verdict.signature() {
                self.add_use(ClueSource::Failure, EXCEPTION, &signature.exception, location, None);
            }
            if self.rule.tag == rules::CONCURRENCY && observed.has_threads() {
                match verdict {
                    _ if record.is_race() => self.add(ClueSource::Failure, RACE, "a race", location, None),
                    Verdict::Hang => {
                        self.add(ClueSource::Failure, HANG_WITH_THREADS, "a hang among threads", location, None)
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
        (strength >= THRESHOLD).then(|| Evidence {
            tag: self.rule.tag.to_owned(),
            strength: (strength * 100.0).round() / 100.0,
            clues: clues.into_iter().map(|(_, clue)| clue).collect(),
        })
    }
}
