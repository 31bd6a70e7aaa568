//! What else is tried for a test that does not work where it was written: more of the module's test sources, or a
//! newer JDK.

use super::prober::{Build, Prober, TestSource};
use crate::{
    git::CommitIndex,
    probe::{
        Breadth, ProbeError, Run,
        jdk::{Guess, NewerJdk},
    },
};

/// The test with what it lacked, going by a run of it among all the test sources. None if it has all of them already.
pub(super) fn widened(source: &TestSource, uncut: &impl Build, run: Run) -> Option<TestSource> {
    let breadth = match (&source.breadth, run.report.recording) {
        (Breadth::Whole, _) => return None,
        (Breadth::Wide(classes), _) if !classes.is_empty() => Breadth::Whole,
        (_, None) => Breadth::Whole,
        (_, Some(recording)) => {
            let loaded = recording.classes.into_iter().filter(|class| uncut.is_test_class(class));
            Breadth::Wide(loaded.chain([source.test().class().to_owned()]).collect())
        }
    };
    Some(TestSource { breadth, ..source.clone() })
}

/// The test on the oldest newer JDK that builds it at `commit`, and on which it `works`. `log` is that of its failure.
pub(super) fn on_newer_jdk<P: Prober>(
    prober: &mut P,
    source: &TestSource,
    commit: CommitIndex,
    log: &str,
    mut works: impl FnMut(&mut P, &P::Build) -> Result<bool, ProbeError>,
) -> Result<Option<TestSource>, ProbeError> {
    // A project may have thousands of unchanged tests that fail for want of a network.
    let guess = if source.candidate.is_unchanged() { Guess::Never } else { Guess::Once };
    for newer in NewerJdk::after_failure(source.jdk, prober.date_of(source, commit), log, guess) {
        let source = TestSource { jdk: newer.jdk, ..source.clone() };
        match prober.migrator(&[&source]).and_then(|mut migrator| prober.build(&mut migrator, commit)) {
            Ok(build) if works(prober, &build)? => return Ok(Some(source)),
            Err(error) if !newer.may_pass_over(&error) => drop(error.into_failure()?),
            Ok(_) | Err(_) => {}
        }
    }
    Ok(None)
}
