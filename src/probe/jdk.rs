//! When does a version get another JDK than its first choice?
//!
//! A commit's own JDK is the planner's business, and depends on the commit alone. Every departure from it is here.

use std::{collections::VecDeque, rc::Rc, sync::LazyLock};

use jiff::{SignedDuration, Timestamp};
use regex::{Regex, RegexSet};

use super::{BuildError, Engine, PlannedTree, ProbeError};
use crate::{
    build::plan::{LONG_TERM_JDKS, PlanError, jdk_release_date},
    model::{Control, ErrorKind, Recipe},
};

/// Most APIs of a long-term release come out in the feature releases of the year before it.
const PREVIEW_TIME: SignedDuration = SignedDuration::from_hours(365 * 24);
/// After this time, most projects are built on a long-term release.
const ADOPTION_TIME: SignedDuration = SignedDuration::from_hours(2 * 365 * 24);

/// How javac, the JVM and JUnit say that the JDK lacks something.
static LACKS_API: LazyLock<RegexSet> = LazyLock::new(|| {
    let signs = [
        r"location: (package|class|interface|variable \w+ of type) (java|jdk)\.",
        r"package (java|jdk)\.[\w.]+ does not exist",
        r"no suitable (method|constructor) found .* (method|constructor) (<[^ ]*>)?java\.",
        r"(method|constructor) \w+ in (class|interface) java\.",
        r"class file has wrong version|UnsupportedClassVersionError",
        r"(NoSuchMethodError|NoSuchMethodException|NoSuchFieldError): ('[^ ]+ )?java\.",
        r"(NoClassDefFoundError|ClassNotFoundException): (java|jdk)[./]",
        r"Disabled on JRE version",
    ];
    RegexSet::new(signs).expect("the patterns are fixed")
});

/// How the frameworks say that a test skipped itself, as one for a new language feature does on older JDKs.
const SKIPS: [&str; 3] = ["AssumptionViolatedException", "TestAbortedException", "SkipException"];

/// How javac says that old code clashes with what a later Java has added to its API.
static CLASHES_WITH_API: LazyLock<Regex> = LazyLock::new(|| {
    let signs =
        "cannot implement|cannot override|does not override abstract|is ambiguous|name clash|incompatible types";
    Regex::new(&format!(r"({signs}).*\bjavax?\.")).expect("the pattern is fixed")
});
/// The JDK that can compile against the APIs of Java 6 and 7, neither of which can be installed.
const WITH_OLD_APIS: NewerJdk = NewerJdk { jdk: 11, is_guess: true };

/// Whether a newer JDK is tried after a failure that does not name the JDK.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guess {
    Never,
    /// For code that its authors have most likely built and run.
    Once,
}

/// A JDK to try because an older one has failed. A language level does not limit the APIs that the code may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NewerJdk {
    pub jdk: u32,
    is_guess: bool,
}

impl NewerJdk {
    /// For code of this date that failed on `jdk`: every newer long-term release of its day if the log names something
    /// that the JDK lacks, oldest first. As a guess, the one that was usual then, or the newest for a test that skipped
    /// itself.
    pub fn after_failure(jdk: u32, date: Timestamp, log: &str, guess: Guess) -> Vec<Self> {
        let newer = LONG_TERM_JDKS.into_iter().filter(|newer| *newer > jdk);
        let age = |jdk: &u32| date.duration_since(jdk_release_date(*jdk));
        if LACKS_API.is_match(log) {
            return newer.filter(|jdk| age(jdk) >= -PREVIEW_TIME).map(|jdk| Self { jdk, is_guess: false }).collect();
        }
        let least_age = if SKIPS.iter().any(|sign| log.contains(sign)) { SignedDuration::ZERO } else { ADOPTION_TIME };
        let usual = newer.filter(|jdk| guess == Guess::Once && age(jdk) >= least_age).max();
        Vec::from_iter(usual.map(|jdk| Self { jdk, is_guess: true }))
    }

    /// Whether the error says only that a JDK which was a mere guess cannot be installed.
    pub fn may_pass_over(self, error: &BuildError) -> bool {
        self.is_guess && error.is_missing_toolchain()
    }
}

impl BuildError {
    /// Whether it says only that a JDK or a build tool cannot be installed.
    pub fn is_missing_toolchain(&self) -> bool {
        matches!(self, Self::Probe(ProbeError::Plan(PlanError::Toolchain(error))) if error.kind() == ErrorKind::Environment)
    }
}

/// Builds a tree on the first of these JDKs that works:
///
/// 1. `preferred`, which tests bring from another commit, so that a change of JDK is not taken for a change of the code;
/// 2. the tree's own;
/// 3. the oldest for its language level, if its own is newer only for the sake of a library;
/// 4. one that hides Java 8's API, if older sources clash with that;
/// 5. a [`NewerJdk`], if javac has rejected the sources. It is guessed only if no JDK is preferred.
///
/// `plan` plans the tree for a JDK, or else for its own. Tests from another commit that do not compile are no reason to
/// go on. If no JDK works, the first failure is given.
pub fn build_on_first_that_works<C, T>(
    context: &mut C,
    preferred: Option<u32>,
    plan: impl Fn(&mut C, Option<u32>) -> Result<Rc<PlannedTree>, BuildError>,
    mut build: impl FnMut(&mut C, Rc<PlannedTree>) -> Result<T, BuildError>,
) -> Result<T, BuildError> {
    let mut requests: VecDeque<_> = preferred.map(Some).into_iter().chain([None]).collect();
    let mut newer = VecDeque::<NewerJdk>::new();
    let mut tried = Vec::new();
    let mut first_failure = None;
    loop {
        let (request, fallback) = match requests.pop_front() {
            Some(request) => (request, None),
            None => match newer.pop_front() {
                Some(fallback) => (Some(fallback.jdk), Some(fallback)),
                None => break,
            },
        };
        let planned = plan(context, request);
        let about = planned.as_ref().ok().map(|planned| (planned.plan.clone(), planned.date));
        if let Ok(PlannedTree { plan, .. }) = planned.as_deref() {
            if request.is_none() {
                requests.extend(plan.older_jdk().map(Some));
            }
            if tried.contains(&plan.jdk) {
                continue;
            }
            tried.push(plan.jdk);
        }
        match planned.and_then(|planned| build(context, planned)) {
            Err(BuildError::Failed(failure)) if failure.is_unbuildable() || preferred.is_none() => {
                if let Some((plan, date)) = about.filter(|_| first_failure.is_none() && !failure.errors.is_empty()) {
                    let guess = if preferred.is_none() { Guess::Once } else { Guess::Never };
                    let is_old = plan.modules.iter().any(|module| module.main.level < 8);
                    newer.extend((is_old && CLASHES_WITH_API.is_match(&failure.log())).then_some(WITH_OLD_APIS));
                    newer.extend(NewerJdk::after_failure(plan.jdk, date, &failure.log(), guess));
                }
                first_failure.get_or_insert(failure);
            }
            Err(error) if fallback.is_some_and(|fallback| fallback.may_pass_over(&error)) => {}
            built => return built,
        }
    }
    Err(first_failure.expect("the first request is always tried").into())
}

/// The JDKs to try for the whole suite of a recorded version, in order. The recorded one has only run the regression's
/// tests, and the others may use libraries that it cannot load.
pub fn for_whole_suite(recipe: &Recipe, engine: &Engine) -> Vec<u32> {
    let mut jdks = vec![engine.planner.jdk_for_libraries(recipe), recipe.jdk];
    jdks.dedup();
    jdks
}

/// The JDK to replay with: the recorded one or, where that can be neither found nor installed, the nearest later one
/// that is installed. The answer depends on the machine, so it is only for results that name their JDK.
pub fn for_replay(recorded: u32, engine: &Engine, control: &Control) -> Result<u32, ProbeError> {
    let error = match engine.jvms.jdk(recorded, control) {
        Ok(_) => return Ok(recorded),
        Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error.into()),
        Err(error) => error,
    };
    let installed = engine.jvms.installed_jdks().into_iter().map(|jdk| jdk.major);
    let Some(other) = installed.filter(|major| *major > recorded).min() else { return Err(error.into()) };
    control.note(format!("Using JDK {other} for the recorded JDK {recorded}, so verdicts may differ: {error}"));
    Ok(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn newer(jdk: u32, day: &str, log: &str, guess: Guess) -> Vec<u32> {
        let date = format!("{day}T00:00:00Z").parse().unwrap();
        NewerJdk::after_failure(jdk, date, log, guess).into_iter().map(|it| it.jdk).collect()
    }

    #[test]
    fn a_failure_that_names_the_jdk_gets_each_newer_one_of_its_day() {
        for log in [
            "A.java:3: cannot find symbol symbol: method of(int) location: interface java.util.List",
            "A.java:3: cannot find symbol symbol: method isBlank() location: variable s of type java.lang.String",
            "A.java:1: package java.net.http does not exist",
            "fail (java.lang.NoSuchMethodError: java.nio.ByteBuffer.flip()Ljava/nio/ByteBuffer;)",
            "Caused by: java.lang.NoSuchMethodError: 'java.util.List java.util.stream.Stream.toList()'",
        ] {
            assert_eq!(newer(8, "2021-06-01", log, Guess::Never), [11, 17], "{log}");
            assert_eq!(newer(11, "2024-06-01", log, Guess::Never), [17, 21], "{log}");
            assert!(newer(8, "2016-01-01", log, Guess::Once).is_empty(), "{log}");
        }
    }

    #[test]
    fn any_other_failure_gets_at_most_the_usual_one() {
        let log = "A.java:3: cannot find symbol symbol: method of(java.lang.String) location: class a.B";
        assert_eq!(newer(8, "2024-06-01", log, Guess::Once), [17]);
        assert!(newer(8, "2024-06-01", log, Guess::Never).is_empty());
        assert!(newer(17, "2024-06-01", log, Guess::Once).is_empty());
        assert!(newer(8, "2019-06-01", log, Guess::Once).is_empty());
        assert_eq!(
            newer(8, "2019-06-01", "not-run (org.junit.AssumptionViolatedException: got: 0)", Guess::Once),
            [11]
        );
    }
}
