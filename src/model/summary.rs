//! The sentence that is a regression's title: written by someone, or else made from its facts.

use super::{Change, Mark, Record, SummaryBy, Verdict};

impl Record {
    /// Makes the summary again from the facts, unless someone has written one.
    pub fn summarise(&mut self) {
        if self.summary_by == SummaryBy::Facts || self.summary.trim().is_empty() {
            self.summary = from_facts(self);
            self.summary_by = SummaryBy::Facts;
        }
    }

    /// Takes the summary of another record of the same bug, if someone has written that.
    pub fn take_written_summary(&mut self, other: &Self) {
        if other.summary_by != SummaryBy::Facts && !other.summary.trim().is_empty() {
            self.summary.clone_from(&other.summary);
            self.summary_by = other.summary_by;
        }
    }

    /// As [`Self::take_written_summary`], but its own written summary stays.
    pub fn keep_written_summary_of(&mut self, other: &Self) {
        if self.summary_by == SummaryBy::Facts {
            self.take_written_summary(other);
        }
    }
}

/// It holds names only. A message of a commit or of a failure is the project's text, which a catalogue must not carry.
fn from_facts(record: &Record) -> String {
    let test = record.tests.first().map(|test| format!("{}.{}", last_name(test.class()), test.method()));
    let fix = place(&record.fixing, &record.inducing);
    let Some(failure) = failure(record) else {
        let of = test.map(|test| format!(" of {test}")).unwrap_or_default();
        let within = fix.map(|fix| format!(", in {fix}")).unwrap_or_default();
        return format!("Commit {} is listed as a fix{of}{within}, and has not been verified.", record.rfc.short());
    };
    let breakage = place(&record.inducing, &record.fixing);
    let after = breakage.as_ref().map(|place| format!(" after a change to {place}")).unwrap_or_default();
    let until = match fix {
        Some(_) if fix == breakage => ", until a fix there".into(),
        Some(fix) => format!(", until a fix in {fix}"),
        None => String::new(),
    };
    format!("{} {failure}{after}{until}.", test.unwrap_or("A test".into()))
}

/// What the test does at buggy. None if it has not been seen to fail.
fn failure(record: &Record) -> Option<String> {
    let verdict = &record.verdicts.buggy;
    let is_assertion = |name: &str| name.contains("Assertion") || name.contains("ComparisonFailure");
    let what = match (verdict.signature().map(|signature| last_name(&signature.exception)), verdict) {
        (Some(name), _) if is_assertion(name) => "fails an assertion".into(),
        (Some("TestTimedOutException" | "ThreadTimeoutException"), _) => "times out".into(),
        (Some(name), _) => format!("throws {name}"),
        (None, Verdict::Hang) => "hangs".into(),
        (None, Verdict::Crash { .. }) => "crashes the JVM".into(),
        (None, Verdict::Flaky { .. }) => "hangs or crashes".into(),
        (None, _) => return None,
    };
    Some(if record.marks.contains(&Mark::Flaky) { format!("sometimes {what}") } else { what })
}

/// Where a change matters, as well as that is known: its critical methods, or those that the other change has too, or
/// those of the same classes, or all. Without methods, it is its files.
fn place(change: &Change, other: &Change) -> Option<String> {
    let class = |method: &str| method.split('.').next().map(str::to_owned);
    let is_shared = |method: &&String| other.methods.contains(method);
    let is_near = |method: &&String| other.methods.iter().any(|theirs| class(theirs) == class(method));
    let choices: [Vec<&String>; 4] = [
        change.critical_methods.iter().collect(),
        change.methods.iter().filter(is_shared).collect(),
        change.methods.iter().filter(is_near).collect(),
        change.methods.iter().collect(),
    ];
    if let Some(methods) = choices.iter().find(|methods| !methods.is_empty()) {
        let spoken =
            |method: &&String| method.replace(".<init>", "'s constructor").replace(".<clinit>", "'s initialiser");
        return enumerate(&Vec::from_iter(methods.iter().map(spoken)), "methods");
    }
    let is_test = |path: &&String| path.split('/').any(|name| name == "test" || name.ends_with("Test.java"));
    let mut files: Vec<_> = change.paths.iter().filter(|path| !is_test(path)).collect();
    if files.iter().any(|path| path.ends_with(".java")) {
        files.retain(|path| path.ends_with(".java"));
    }
    if files.iter().any(|path| other.paths.contains(path)) {
        files.retain(|path| other.paths.contains(path));
    }
    enumerate(&Vec::from_iter(files.iter().filter_map(|path| path.rsplit('/').next().map(str::to_owned))), "files")
}

fn enumerate(names: &[String], things: &str) -> Option<String> {
    match names {
        [] => None,
        [one] => Some(one.clone()),
        [one, two] => Some(format!("{one} and {two}")),
        [one, ..] => Some(format!("{one} and other {things}")),
    }
}

fn last_name(class: &str) -> &str {
    class.rsplit(['.', '$']).next().unwrap_or(class)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        dataset::catalogue::listed,
        model::{CommitId, Signature, TestId},
    };

    #[test]
    fn the_sentence_follows_what_is_known_until_someone_writes_one() {
        let tests = vec![TestId::new("a.PoolTest", "closes")];
        let mut record = listed("a/b".into(), String::new(), CommitId([0xab; 20]), None, tests);
        let mut after = |change: &dyn Fn(&mut Record)| {
            change(&mut record);
            record.summarise();
            record.summary.clone()
        };
        let names = |text: &str| Vec::from_iter(text.split(' ').map(String::from));
        assert_eq!(
            after(&|_| {}),
            "Commit ababababab is listed as a fix of PoolTest.closes, and has not been verified."
        );
        assert_eq!(after(&|it| it.verdicts.buggy = Verdict::Hang), "PoolTest.closes hangs.");
        let paths = |it: &mut Record| {
            it.inducing.paths = names("CHANGES src/Pool.java src/Timer.java");
            it.fixing.paths = names("src/Pool.java src/test/PoolTest.java");
        };
        assert_eq!(after(&paths), "PoolTest.closes hangs after a change to Pool.java, until a fix there.");
        let methods = |it: &mut Record| {
            it.inducing.methods = names("Timer.start Pool.<init> Pool.evict Pool.open");
            it.fixing.methods = names("Pool.close");
            let exception = "java.lang.NullPointerException".into();
            it.verdicts.buggy =
                Verdict::Fail { signature: Signature { exception, message: "secret".into(), ..Signature::default() } };
        };
        assert_eq!(
            after(&methods),
            "PoolTest.closes throws NullPointerException after a change to Pool's constructor and other methods, until a \
             fix in Pool.close."
        );
        assert!(
            after(&|it| it.inducing.critical_methods = names("Timer.start")).contains("change to Timer.start, until")
        );
        assert_eq!(after(&|it| (it.summary, it.summary_by) = ("It leaks.".into(), SummaryBy::Model)), "It leaks.");
    }
}
