//! From what a test framework reported to a verdict.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    jvm::{Case, CaseStatus, Ending, RunReport},
    model::{Signature, Verdict},
};

const MAX_MESSAGE_CHARS: usize = 1000;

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
        (_, Some(case)) => Verdict::Fail { signature: signature(case, is_ours) },
        _ if first(CaseStatus::Passed).is_some() => Verdict::Pass,
        _ => Verdict::NotRun {
            reason: first(CaseStatus::Skipped).map_or("no test matched".into(), |case| normalise(&case.message)),
        },
    }
}

fn signature(case: &Case, is_ours: impl Fn(&str) -> bool) -> Signature {
    let frame = case.frames.iter().find(|frame| frame.rsplit_once('.').is_some_and(|(class, _)| is_ours(class)));
    let frame = frame.filter(|_| !ends_anywhere(case));
    Signature { exception: case.exception.clone(), message: normalise(&case.message), frame: frame.cloned() }
}

/// Where the stack or a framework's time limit happens to run out differs from run to run, and says nothing about the bug.
fn ends_anywhere(case: &Case) -> bool {
    case.exception == "java.lang.StackOverflowError" || case.is_framework_timeout()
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
            signature(&serde_json::from_value(case).unwrap(), |_| true).frame
        };
        assert_eq!(frame("java.lang.StackOverflowError", ""), None);
        assert_eq!(frame("org.junit.runners.model.TestTimedOutException", "test timed out after 3 seconds"), None);
        assert_eq!(frame("java.lang.Exception", "test timed out after 3000 milliseconds"), None);
        assert_eq!(frame("org.testng.internal.thread.ThreadTimeoutException", ""), None);
        assert_eq!(frame("java.lang.Exception", "no such key").as_deref(), Some("a.B.spin"));
        assert_eq!(frame("java.util.concurrent.TimeoutException", "").as_deref(), Some("a.B.spin"));
    }

    #[test]
    fn a_run_without_results_is_never_a_pass() {
        assert_eq!(verdict(&RunReport::default(), |_| true), Verdict::NotRun { reason: "no test matched".into() });
    }
}
