//! From what a test framework reported to a verdict.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use crate::{
    jvm::{Case, CaseStatus, Ending, RunReport},
    model::{Cause, Signature, Verdict},
};

const MAX_MESSAGE_CHARS: usize = 1000;
const MAX_CAUSES: usize = 8;
const STACK_OVERFLOW: &str = "java.lang.StackOverflowError";

/// What differs between two runs that fail alike.
static MASKS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let masks = [
        (r"\$\$Lambda[$/][0-9a-fx/]+", "$$$$Lambda"),
        (r"([\w;])@[0-9a-f]{5,8}\b", "$1@<address>"),
        (r"\b0x[0-9a-f]{8,16}\b", "<address>"),
        (r"(localhost|127\.0\.0\.1):\d{5}\b", "$1:<port>"),
        (r"/tmp/[\w.\-]+", "/tmp/<name>"),
    ];
    masks.into_iter().map(|(pattern, mask)| (Regex::new(pattern).expect("the patterns are fixed"), mask)).collect()
});

/// `is_ours` tells the classes of the project and its tests from those of libraries.
pub fn verdict(report: &RunReport, is_ours: impl Fn(&str) -> bool) -> Verdict {
    let first = |status| report.cases.iter().find(|case| case.status == status);
    match (report.ending, first(CaseStatus::Failed)) {
        (Ending::Died(exit), _) => Verdict::Crash { reason: format!("the JVM ended with {exit} before the test did") },
        (Ending::Hung, _) => Verdict::Hang,
        (_, Some(case)) if case.exception == "java.lang.OutOfMemoryError" => {
            Verdict::Crash { reason: "out of memory".into() }
        }
        (_, Some(case)) => Verdict::Fail { signature: signature(case, &report.uncaught, is_ours) },
        _ if first(CaseStatus::Passed).is_some() => Verdict::Pass,
        _ => Verdict::NotRun {
            reason: first(CaseStatus::Skipped).map_or("no test matched".into(), |case| normalise(&case.message)),
        },
    }
}

fn signature(case: &Case, uncaught: &[String], is_ours: impl Fn(&str) -> bool) -> Signature {
    let is_our_frame = |frame: &str| frame.rsplit_once('.').is_some_and(|(class, _)| is_ours(class));
    let mut signature =
        Signature { exception: case.exception.clone(), message: normalise(&case.message), ..Signature::default() };
    if ends_anywhere(case) {
        return signature;
    }
    signature.frame = case.frames.iter().find(|frame| is_our_frame(frame)).cloned();
    // Threads die in any order, and any number of them may die of one bug.
    let of_threads: BTreeSet<_> = uncaught.iter().flat_map(|trace| chain(trace, is_our_frame)).collect();
    let of_threads = of_threads.into_iter().map(|cause| Cause { in_other_thread: true, ..cause });
    signature.causes = chain(&case.trace, is_our_frame).skip(1).chain(of_threads).take(MAX_CAUSES).collect();
    signature
}

/// The exception of a stack trace as Java prints it, and then its causes. Of a message, only the first line is taken.
fn chain(trace: &str, is_ours: impl Fn(&str) -> bool) -> impl Iterator<Item = Cause> {
    trace.split("\nCaused by: ").map(move |part| {
        let heading = part.lines().next().unwrap_or_default();
        let (exception, message) = heading.split_once(": ").unwrap_or((heading, ""));
        // A frame may start with the names of its class loader and its module.
        let mut frames =
            part.lines().filter_map(|line| line.strip_prefix("\tat ")?.split('(').next()?.rsplit('/').next());
        let frame = frames.find(|frame| is_ours(frame)).filter(|_| exception != STACK_OVERFLOW);
        Cause {
            exception: normalise(exception),
            message: normalise(message),
            frame: frame.map(str::to_owned),
            in_other_thread: false,
        }
    })
}

/// Where the stack or a framework's time limit happens to run out differs from run to run, and says nothing about the bug.
fn ends_anywhere(case: &Case) -> bool {
    case.exception == STACK_OVERFLOW || case.is_framework_timeout()
}

fn normalise(message: &str) -> String {
    let message: String = message.trim().chars().take(MAX_MESSAGE_CHARS).collect();
    MASKS.iter().fold(message, |message, (pattern, mask)| pattern.replace_all(&message, *mask).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_ports_and_scratch_names_are_masked_and_values_are_not() {
        assert_eq!(
            normalise("expected <12345> but got a.B@1b6d3586 from localhost:40123 in /tmp/junit123/x"),
            "expected <12345> but got a.B@<address> from localhost:<port> in /tmp/<name>/x"
        );
    }

    #[test]
    fn a_failure_has_no_frame_if_it_could_have_come_anywhere() {
        let frame = |exception: &str, message: &str| {
            let case = serde_json::json!({
                "status": "failed", "exception": exception, "message": message, "frames": ["a.B.spin"]
            });
            signature(&serde_json::from_value(case).unwrap(), &[], |_| true).frame
        };
        assert_eq!(frame("java.lang.StackOverflowError", ""), None);
        assert_eq!(frame("org.junit.runners.model.TestTimedOutException", "test timed out after 3 seconds"), None);
        assert_eq!(frame("java.lang.Exception", "test timed out after 3000 milliseconds"), None);
        assert_eq!(frame("org.testng.internal.thread.ThreadTimeoutException", ""), None);
        assert_eq!(frame("java.lang.Exception", "no such key").as_deref(), Some("a.B.spin"));
        assert_eq!(frame("java.util.concurrent.TimeoutException", "").as_deref(), Some("a.B.spin"));
    }

    #[test]
    fn a_signature_has_the_causes_and_each_death_of_another_thread_once() {
        let trace = "a.Wrapper: late\n\tat a.B.run(B.java:1)\n\tSuppressed: a.Other\n\tCaused by: a.Hidden\n\
            Caused by: a.Root: no\nkey\n\tat java.base/java.util.Map.get(Map.java:2)\n\tat app//a.B.get(B.java:3)\n";
        let case = serde_json::json!({ "status": "failed", "exception": "a.Wrapper", "trace": trace });
        let uncaught = [4, 5].map(|line| format!("a.Dead\n\tat a.B.work(B.java:{line})\n"));
        let causes = signature(&serde_json::from_value(case).unwrap(), &uncaught, |class| class == "a.B").causes;
        assert_eq!(
            Vec::from_iter(causes.iter().map(ToString::to_string)),
            ["Caused by: a.Root: no at a.B.get", "In another thread: a.Dead at a.B.work"]
        );
    }

    #[test]
    fn a_run_without_results_is_never_a_pass() {
        assert_eq!(verdict(&RunReport::default(), |_| true), Verdict::NotRun { reason: "no test matched".into() });
    }
}
