//! The default algorithm. It starts from what the test ran, and takes away ever smaller groups of units. Where the
//! rest does not compile, the errors tell what has to stay after all, or has to go too.

use super::{Units, attempts::Attempts, change::SplitDiff, whole::Whole};
use crate::{
    model::{Effect, Granularity},
    probe::ProbeError,
};

/// How often an attempt that does not compile is completed and tried again.
const MAX_COMPLETIONS: usize = 12;
const LEVELS: [Granularity; 4] =
    [Granularity::Files, Granularity::Declarations, Granularity::Hunks, Granularity::Statements];

/// How a set of units that does not compile is made whole.
#[derive(Clone, Copy, PartialEq)]
enum Completion {
    /// Put back what the rest needs.
    Keep,
    /// Take away what needs the units that are gone.
    Drop,
}

/// `starts` are guesses at the units that matter, the boldest first.
///
/// If the result tears any of `open`, the search is repeated with that kept whole.
pub(super) fn reduce(
    attempts: &mut Attempts,
    starts: &[Units],
    finest: Granularity,
    mut open: Vec<Whole>,
) -> Result<(), ProbeError> {
    let change = attempts.change;
    let mut search = GuidedSearch::new(change, finest, open.extract_if(.., |it| it.is_fragile()).collect());
    search.run(attempts, starts)?;
    while open.iter().any(|it| it.is_torn(&attempts.best, change)) {
        let earlier = std::mem::replace(&mut attempts.best, change.all());
        open.extract_if(.., |it| it.is_torn(&earlier, change)).for_each(|it| search.keep_whole(it));
        let starts = [std::slice::from_ref(&earlier), starts].concat();
        search.run(attempts, &starts).inspect_err(|_| attempts.best = earlier)?;
    }
    Ok(())
}

pub(super) struct GuidedSearch<'a> {
    change: &'a SplitDiff,
    finest: Granularity,
    /// The groups that are never split.
    atoms: Vec<Units>,
    /// For each unit, those without which it is never applied.
    requires: Vec<Vec<usize>>,
}

impl<'a> GuidedSearch<'a> {
    pub fn new(change: &'a SplitDiff, finest: Granularity, whole: Vec<Whole>) -> Self {
        let requires = change.units.iter().map(|unit| unit.requires.clone()).collect();
        let mut search = Self { change, finest, atoms: change.groups(&change.all(), finest), requires };
        whole.into_iter().for_each(|it| search.keep_whole(it));
        search
    }

    fn keep_whole(&mut self, whole: Whole) {
        whole.leading.iter().for_each(|unit| self.requires[*unit].extend(&whole.following));
    }

    fn run(&self, attempts: &mut Attempts, starts: &[Units]) -> Result<(), ProbeError> {
        for start in starts {
            if self.attempt(attempts, start.clone(), Completion::Keep)? {
                break;
            }
        }
        for level in LEVELS.into_iter().filter(|level| *level <= self.finest) {
            self.halve(attempts, level)?;
        }
        self.polish(attempts)
    }

    /// The single changes of a result: its smallest groups, and each stretch of lines that is listed as one change.
    pub fn singles(&self, kept: &Units) -> Vec<Units> {
        let mut singles = self.change.groups(kept, self.finest);
        if self.finest == Granularity::Statements {
            let stretches = self.change.changes(kept).into_iter().map(|(_, units)| units);
            singles.extend(stretches.filter(|units| units.len() > 1));
        }
        singles
    }

    /// Without `gone`, and without what requires it.
    pub fn without(&self, kept: &Units, gone: &Units) -> Units {
        let mut kept = kept - gone;
        loop {
            let is_orphan = |unit: &usize| self.requires[*unit].iter().any(|required| !kept.contains(required));
            let orphans: Units = kept.iter().copied().filter(is_orphan).collect();
            if orphans.is_empty() {
                return kept;
            }
            kept = &kept - &orphans;
        }
    }

    /// Tries to do without each half of the groups, then each quarter, and at last each one.
    fn halve(&self, attempts: &mut Attempts, level: Granularity) -> Result<(), ProbeError> {
        let mut size = usize::MAX;
        while size > 1 {
            let groups = self.change.groups(&attempts.best, level);
            size = size.min(groups.len()).div_ceil(2).max(1);
            // Uses come after what they use, as a rule, and so go first.
            for chunk in groups.rchunks(size) {
                let gone: Units = chunk.iter().flatten().copied().filter(|unit| attempts.best.contains(unit)).collect();
                if !gone.is_empty() && !self.attempt(attempts, &attempts.best - &gone, Completion::Keep)? && size == 1 {
                    self.attempt(attempts, &attempts.best - &gone, Completion::Drop)?;
                }
            }
        }
        Ok(())
    }

    /// Makes the result 1-minimal. A guess at what is needed may be wrong, so each change is first taken away alone.
    fn polish(&self, attempts: &mut Attempts) -> Result<(), ProbeError> {
        let mut before = usize::MAX;
        while attempts.best.len() < std::mem::replace(&mut before, attempts.best.len()) {
            for gone in self.singles(&attempts.best).iter().rev() {
                let rest = match self.finest {
                    Granularity::Statements => self.without(&attempts.best, gone),
                    _ => &attempts.best - gone,
                };
                if rest != attempts.best && attempts.attempt(&rest)?.effect == Effect::DoesNotCompile {
                    self.attempt(attempts, rest, Completion::Drop)?;
                }
            }
        }
        Ok(())
    }

    /// Whether `kept`, once completed, is smaller than the best and reproduces.
    fn attempt(&self, attempts: &mut Attempts, mut kept: Units, completion: Completion) -> Result<bool, ProbeError> {
        let best = attempts.best.clone();
        for _ in 0..MAX_COMPLETIONS {
            kept = self.closed(kept, &best, completion);
            if kept.len() == best.len() {
                break;
            }
            let judgement = attempts.attempt(&kept)?;
            let pool = if completion == Completion::Keep { &best - &kept } else { kept.clone() };
            let suspects = self.change.suspects(&judgement.errors, &kept, &pool);
            if suspects.is_empty() {
                return Ok(judgement.effect == Effect::Reproduces);
            }
            kept = &kept ^ &suspects;
        }
        Ok(false)
    }

    /// With all of `best` that its units need, or without the units that lack any of it.
    fn closed(&self, mut kept: Units, best: &Units, completion: Completion) -> Units {
        loop {
            let mut moved = Units::new();
            for atom in self.atoms.iter().filter(|atom| !atom.is_disjoint(&kept)) {
                let needs =
                    atom.iter().flat_map(|unit| self.requires[*unit].iter().chain(&self.change.units[*unit].needs));
                let mut lacking = needs.chain(atom).filter(|unit| best.contains(unit) && !kept.contains(unit));
                match completion {
                    Completion::Keep => moved.extend(lacking),
                    Completion::Drop if lacking.next().is_some() => moved.extend(atom & &kept),
                    Completion::Drop => {}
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
            attempts::Judgement,
            change::tests::{change, text},
            whole::{methods, replacements},
        },
        jvm::CompileError,
    };

    /// A stand-in for javac and a test: `tidy` takes as many arguments as it declares, and `bug` breaks the test.
    fn judgement(source: &str) -> Judgement {
        let takes_two = source.contains("void tidy(int a, int b)");
        let is_wrong = |line: &str| line.starts_with("tidy(") && line.contains(',') != takes_two;
        let errors = source.lines().zip(1..).filter(|(text, _)| is_wrong(text)).map(|(_, line)| CompileError {
            path: Some("A.java".into()),
            line,
            code: String::new(),
            message: "method tidy cannot be applied to given types".into(),
        });
        match Vec::from_iter(errors) {
            errors if !errors.is_empty() => Judgement { effect: Effect::DoesNotCompile, errors: Arc::new(errors) },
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
        let mut judge = |kept: &Units| Ok(judgement(&text(&change, kept.clone(), "A.java").unwrap()));
        let mut attempts = Attempts::new(&change, &mut judge);
        reduce(&mut attempts, &[], Granularity::Statements, replacements(&change)).unwrap();
        assert_eq!(text(&change, attempts.best, "A.java").unwrap(), class("1", "int a", "bug();\n"));
    }

    #[test]
    fn a_removal_is_blamed_with_its_replacement_and_not_at_all_if_that_is_sound() {
        let class = |body: &str| format!("class A {{\nvoid f() {{\n{}\n}}\n}}\n", body.replace('|', "\n"));
        let reduced = |new: &str| {
            let change = change(&[("A.java", &class("open();|stay();"))], &[("A.java", &class(new))]);
            let mut judge = |kept: &Units| {
                let source = text(&change, kept.clone(), "A.java").unwrap();
                let is_open = (source.contains("open()") || source.contains("= true")) && !source.contains("shut()");
                Ok(if is_open { Effect::NoEffect } else { Effect::Reproduces }.into())
            };
            let mut attempts = Attempts::new(&change, &mut judge);
            let removal = change.all().into_iter().filter(|unit| change.lines(&[*unit].into())[0].new.count == 0);
            reduce(&mut attempts, &[removal.collect()], Granularity::Statements, replacements(&change)).unwrap();
            text(&change, attempts.best, "A.java").unwrap()
        };
        let faulty = "int x = 1;|this.door = x > 1;|stay();";
        assert_eq!(reduced(&format!("{faulty}|log();")), class(faulty));
        assert_eq!(reduced("int x = 1;|this.door = true;|stay();|shut();"), class("open();|stay();|shut();"));
    }

    #[test]
    fn a_removal_is_blamed_with_the_statement_that_takes_over_from_it() {
        let class = |body: &str| format!("class A {{\nList f() {{\n{}\n}}\n}}\n", body.replace('|', "\n"));
        let reduced = |old: &str, new: &str| {
            let change = change(&[("A.java", &class(old))], &[("A.java", &class(new))]);
            let mut judge = |kept: &Units| {
                let is_filled = text(&change, kept.clone(), "A.java").unwrap().contains("fill()");
                Ok(if is_filled { Effect::NoEffect } else { Effect::Reproduces }.into())
            };
            let mut attempts = Attempts::new(&change, &mut judge);
            reduce(&mut attempts, &[], Granularity::Statements, replacements(&change)).unwrap();
            text(&change, attempts.best, "A.java").unwrap()
        };
        let moved = "all = on ? some : null;|one();|two();";
        assert_eq!(reduced("one();|two();|all = fill();", &format!("log();|stay();|{moved}")), class(moved));
        assert_eq!(reduced("fill();|return all;", "return all(1);"), class("return all(1);"));
        assert_eq!(reduced("fill();|one();|two(1);", "one();|two(2);"), class("one();|two(1);"));
    }

    #[test]
    fn a_new_method_keeps_the_statements_that_ran_unless_it_only_adds_an_effect() {
        let class =
            |body: &str, added: &str| format!("class A {{\nint f() {{\n{body}\n}}\n{added}}}\n").replace('|', "\n");
        // The test fails once g is called, whatever is left of it. It never comes to `rare`.
        let reduced = |body: &str, added: &str| {
            let change = change(&[("A.java", &class("old();", ""))], &[("A.java", &class(body, added))]);
            let source = |kept: &Units| text(&change, kept.clone(), "A.java").unwrap();
            let mut judge = |kept: &Units| {
                let fails = source(kept).contains("g();") && source(kept).contains("g() {");
                Ok(if fails { Effect::Reproduces } else { Effect::NoEffect }.into())
            };
            let ran = change.all().into_iter().filter(|unit| !source(&[*unit].into()).contains("rare")).collect();
            let mut attempts = Attempts::new(&change, &mut judge);
            reduce(&mut attempts, &[], Granularity::Statements, methods(&change, &ran)).unwrap();
            source(&attempts.best)
        };
        let function = |rest: &str| format!("int g() {{|int x = 1;|{rest}return x;|}}|");
        assert_eq!(reduced("old();|g();", &function("rare();|")), class("old();|g();", &function("")));
        let procedure = "void g() {|one();|two();|}|";
        assert_eq!(reduced("g();", procedure), class("g();", procedure));
        assert_eq!(reduced("old();|g();", procedure), class("old();|g();", "void g() {|}|"));
    }

    #[test]
    fn a_method_of_which_little_stays_is_not_mixed_from_old_and_new() {
        let class = |body: &str| format!("class A {{\nvoid f() {{\n{}\n}}\n}}\n", body.replace('|', "\n"));
        let reduced = |rest: &str| {
            let [old, new] =
                ["a(1);|b(1);|c(1);|d(1);", "a(2);|b(2);|c(2);|d(2);"].map(|it| class(&format!("{it}{rest}")));
            let change = change(&[("A.java", &old)], &[("A.java", &new)]);
            let mut judge =
                |kept: &Units| Ok(if kept.contains(&1) { Effect::Reproduces } else { Effect::NoEffect }.into());
            let mut attempts = Attempts::new(&change, &mut judge);
            reduce(&mut attempts, &[], Granularity::Statements, methods(&change, &[0, 1, 2].into())).unwrap();
            attempts.best
        };
        assert_eq!(reduced("|stay();"), [0, 1, 2].into());
        assert_eq!(reduced(&"|stay();".repeat(4)), [1].into());
    }

    #[test]
    fn a_search_that_is_stopped_keeps_the_best_so_far() {
        let class = |body: &str| format!("class A {{\nvoid f() {{\n{body}}}\n}}\n");
        let change = change(&[("A.java", &class(""))], &[("A.java", &class("bug();\na();\nb();\nc();\n"))]);
        let mut probes = 0..1;
        let mut judge = |kept: &Units| {
            probes.next().ok_or(crate::model::Cancelled)?;
            Ok(judgement(&text(&change, kept.clone(), "A.java").unwrap()))
        };
        let mut attempts = Attempts::new(&change, &mut judge);
        assert!(reduce(&mut attempts, &[], Granularity::Statements, Vec::new()).is_err());
        assert_eq!(attempts.best, [0, 1].into());
    }
}
