//! The default algorithm. It starts from what the test ran, and takes away ever smaller groups of units. Where the
//! rest does not compile, the errors tell what has to stay after all, or has to go too.

use super::{Units, change::Change, trials::Trials};
use crate::{
    model::{Effect, Granularity},
    probe::ProbeError,
};

/// How often one attempt is mended and compiled again.
const MAX_MENDS: usize = 12;
const LEVELS: [Granularity; 4] =
    [Granularity::Files, Granularity::Declarations, Granularity::Hunks, Granularity::Statements];

#[derive(Clone, Copy, PartialEq)]
enum Mend {
    /// Put back what the rest needs.
    Keep,
    /// Take away what needs the units that are gone.
    Drop,
}

/// `starts` are guesses at the units that matter, the boldest first.
pub(super) fn reduce(trials: &mut Trials, starts: &[Units], finest: Granularity) -> Result<(), ProbeError> {
    let change = trials.change;
    let search = Search { change, finest, atoms: change.groups(&change.all(), finest) };
    for start in starts {
        if search.attempt(trials, start.clone(), Mend::Keep)? {
            break;
        }
    }
    for level in LEVELS.into_iter().filter(|level| *level <= finest) {
        search.halve(trials, level)?;
    }
    search.polish(trials)
}

/// The single changes of a result: its smallest groups, and each stretch of lines that is listed as one change.
pub(super) fn singles(change: &Change, kept: &Units, finest: Granularity) -> Vec<Units> {
    let mut singles = change.groups(kept, finest);
    if finest == Granularity::Statements {
        singles.extend(change.changes(kept).into_iter().map(|(_, units)| units).filter(|units| units.len() > 1));
    }
    singles
}

/// Without `gone`, and without what lies within it.
pub(super) fn without(change: &Change, kept: &Units, gone: &Units) -> Units {
    let mut kept = kept - gone;
    loop {
        let is_orphan = |unit: &usize| change.units[*unit].requires.iter().any(|required| !kept.contains(required));
        let orphans: Units = kept.iter().copied().filter(is_orphan).collect();
        if orphans.is_empty() {
            return kept;
        }
        kept = &kept - &orphans;
    }
}

struct Search<'a> {
    change: &'a Change,
    finest: Granularity,
    /// The groups that are never split.
    atoms: Vec<Units>,
}

impl Search<'_> {
    /// Tries to do without each half of the groups, then each quarter, and at last each one.
    fn halve(&self, trials: &mut Trials, level: Granularity) -> Result<(), ProbeError> {
        let mut size = usize::MAX;
        while size > 1 {
            let groups = self.change.groups(&trials.best, level);
            size = size.min(groups.len()).div_ceil(2).max(1);
            // Uses come after what they use, as a rule, and so go first.
            for chunk in groups.rchunks(size) {
                let gone: Units = chunk.iter().flatten().copied().filter(|unit| trials.best.contains(unit)).collect();
                if !gone.is_empty() && !self.attempt(trials, &trials.best - &gone, Mend::Keep)? && size == 1 {
                    self.attempt(trials, &trials.best - &gone, Mend::Drop)?;
                }
            }
        }
        Ok(())
    }

    /// Makes the result 1-minimal. A guess at what is needed may be wrong, so each change is first taken away alone.
    fn polish(&self, trials: &mut Trials) -> Result<(), ProbeError> {
        let mut before = usize::MAX;
        while trials.best.len() < std::mem::replace(&mut before, trials.best.len()) {
            for gone in singles(self.change, &trials.best, self.finest).iter().rev() {
                let rest = match self.finest {
                    Granularity::Statements => without(self.change, &trials.best, gone),
                    _ => &trials.best - gone,
                };
                if rest != trials.best && trials.attempt(&rest)?.effect == Effect::DoesNotCompile {
                    self.attempt(trials, rest, Mend::Drop)?;
                }
            }
        }
        Ok(())
    }

    /// Whether `kept`, once mended, is smaller than the best and reproduces.
    fn attempt(&self, trials: &mut Trials, mut kept: Units, mend: Mend) -> Result<bool, ProbeError> {
        let best = trials.best.clone();
        for _ in 0..MAX_MENDS {
            kept = self.closed(kept, &best, mend);
            if kept.len() == best.len() {
                break;
            }
            let finding = trials.attempt(&kept)?;
            let pool = if mend == Mend::Keep { &best - &kept } else { kept.clone() };
            let suspects = finding.errors.iter().flat_map(|error| self.change.suspects(error, &kept, &pool));
            let suspects: Units = suspects.collect();
            if suspects.is_empty() {
                return Ok(finding.effect == Effect::Reproduces);
            }
            kept = &kept ^ &suspects;
        }
        Ok(false)
    }

    /// With all of `best` that its units need, or without the units that lack any of it.
    fn closed(&self, mut kept: Units, best: &Units, mend: Mend) -> Units {
        loop {
            let mut moved = Units::new();
            for atom in self.atoms.iter().filter(|atom| !atom.is_disjoint(&kept)) {
                let needs = atom
                    .iter()
                    .map(|unit| &self.change.units[*unit])
                    .flat_map(|it| it.requires.iter().chain(&it.needs));
                let mut lacking = needs.chain(atom).filter(|unit| best.contains(unit) && !kept.contains(unit));
                match mend {
                    Mend::Keep => moved.extend(lacking),
                    Mend::Drop if lacking.next().is_some() => moved.extend(atom & &kept),
                    Mend::Drop => {}
                }
            }
            if moved.is_empty() {
                return kept;
            }
            kept = &kept ^ &moved;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        critical::{
            change::tests::{change, text},
            trials::Finding,
        },
        jvm::CompileError,
    };

    /// A stand-in for javac and a test: `tidy` takes as many arguments as it declares, and `bug` breaks the test.
    fn finding(source: &str) -> Finding {
        let takes_two = source.contains("void tidy(int a, int b)");
        let is_wrong = |line: &str| line.starts_with("tidy(") && line.contains(',') != takes_two;
        let errors = source.lines().zip(1..).filter(|(text, _)| is_wrong(text)).map(|(_, line)| CompileError {
            path: Some("A.java".into()),
            line,
            code: String::new(),
            message: "method tidy cannot be applied to given types".into(),
        });
        match Vec::from_iter(errors) {
            errors if !errors.is_empty() => Finding { effect: Effect::DoesNotCompile, errors: Arc::new(errors) },
            _ if source.contains("bug();") => Effect::Reproduces.into(),
            _ => Effect::NoEffect.into(),
        }
    }

    #[test]
    fn changes_that_compile_only_together_go_together() {
        let class = |calls: &str, parameters: &str, last: &str| {
            let methods = ["f", "g"].map(|name| format!("void {name}() {{\ntidy({calls});\n}}\n"));
            format!("class A {{\n{}void tidy({parameters}) {{\n{last}}}\n{}}}\n", methods[0], methods[1])
        };
        let change =
            change(&[("A.java", &class("1", "int a", ""))], &[("A.java", &class("1, 2", "int a, int b", "bug();\n"))]);
        let mut judge = |kept: &Units| Ok(finding(&text(&change, kept.clone(), "A.java").unwrap()));
        let mut trials = Trials::new(&change, &mut judge);
        reduce(&mut trials, &[], Granularity::Statements).unwrap();
        assert_eq!(text(&change, trials.best, "A.java").unwrap(), class("1", "int a", "bug();\n"));
    }

    #[test]
    fn a_search_that_is_stopped_keeps_the_best_so_far() {
        let class = |body: &str| format!("class A {{\nvoid f() {{\n{body}}}\n}}\n");
        let change = change(&[("A.java", &class(""))], &[("A.java", &class("bug();\na();\nb();\nc();\n"))]);
        let mut probes = 0..1;
        let mut judge = |kept: &Units| {
            probes.next().ok_or(crate::model::Cancelled)?;
            Ok(finding(&text(&change, kept.clone(), "A.java").unwrap()))
        };
        let mut trials = Trials::new(&change, &mut judge);
        assert!(reduce(&mut trials, &[], Granularity::Statements).is_err());
        assert_eq!(trials.best, [0, 1].into());
    }
}
