//! Does a test tell the same story as the report?

use super::{BugReport, TestCandidate};
use crate::{
    java,
    model::{Signature, Verdict},
};

const HANGS: [&str; 6] = ["hang", "hangs", "deadlock", "forever", "endless", "infinite"];

/// Whether the report tells of the exception that was thrown, or of the value that an assertion saw.
pub fn of_failure(verdict: &Verdict, report: &BugReport) -> bool {
    let text = report.text();
    match verdict.signature() {
        Some(signature) if is_assertion(signature) => observed(&signature.message).is_some_and(|value| {
            // JUnit 4 shortens a text with dots, and puts brackets around the part that differs.
            let shortened = value.replace(['[', ']'], "");
            let mut parts = shortened.split("...").filter(|part| !part.trim().is_empty()).peekable();
            has_word(&text, value)
                || parts.peek().is_some()
                    && parts.all(|part| has_word(&text, part) || part.len() > 8 && text.contains(part))
        }),
        Some(signature) => tells_of(&text, java::simple_name(&signature.exception)),
        None => *verdict == Verdict::Hang && HANGS.iter().any(|word| has_word(&text.to_lowercase(), word)),
    }
}

/// Whether the test catches an exception that the report tells of.
pub fn of_code(candidate: &TestCandidate, report: &BugReport) -> bool {
    let tokens = candidate.tokens();
    let text = report.text();
    let mut caught =
        tokens.split(|token| token == "catch").skip(1).flat_map(|rest| rest.iter().take_while(|it| *it != ")"));
    caught.any(|name| name.starts_with(char::is_uppercase) && tells_of(&text, name))
}

fn is_assertion(signature: &Signature) -> bool {
    ["Assertion", "Comparison"].iter().any(|word| signature.exception.contains(word))
}

/// Whether the report names the exception as something that happens, and not as something declared or wished for.
fn tells_of(report: &str, exception: &str) -> bool {
    let is_aside = |line: &str| [") throws ", "should throw", "catch (", "import "].iter().any(|it| line.contains(it));
    let is_short = exception == "NullPointerException" && has_word(report, "NPE");
    !matches!(exception, "Exception" | "Throwable" | "Error")
        && (is_short || report.lines().any(|line| has_word(line, exception) && !is_aside(line)))
}

/// What an assertion of JUnit, TestNG, Hamcrest or AssertJ says that it got.
fn observed(message: &str) -> Option<&str> {
    let value = ["but was:", "but found ", "but: was ", "but was "]
        .iter()
        .find_map(|it| Some(message.rsplit_once(it)?.1))?
        .trim();
    let inner =
        ["<>", "[]", "\"\""].iter().find_map(|marks| value.strip_prefix(&marks[..1])?.strip_suffix(&marks[1..]));
    Some(inner.unwrap_or(value)).filter(|value| !value.trim().is_empty())
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees(report: &str, exception: &str, message: &str) -> bool {
        let signature = Signature { exception: exception.into(), message: message.into(), ..Signature::default() };
        of_failure(&Verdict::Fail { signature }, &BugReport::parse(report).unwrap())
    }

    #[test]
    fn a_value_agrees_if_the_report_has_what_was_observed_and_not_merely_what_was_expected() {
        let with = |message| agrees("twice(3) gives 9 or \"a,b\", and not 6.", "java.lang.AssertionError", message);
        for message in ["expected:<6> but was:<9>", "expected: <6> but was: <9>", "expected [6] but found [9]"] {
            assert!(with(message), "{message}");
        }
        assert!(with("expected:<a[;]b> but was:<a[,]b>"));
        assert!(!with("expected:<6> but was:<99>") && !with("expected:<6> but was:<>") && !with(""));
    }

    #[test]
    fn an_exception_agrees_if_it_happens_and_not_if_it_is_wished_for() {
        assert!(agrees("Reading fails\njava.io.EOFException\n\tat a.B.c", "java.io.EOFException", ""));
        assert!(!agrees("It should throw EOFException", "java.io.EOFException", ""));
        assert!(
            !agrees("An Exception", "java.lang.Exception", "")
                && !agrees("UncheckedIOException", "java.io.IOException", "")
        );
        let catching =
            TestCandidate::extract("void testA() { try { a(); } catch (EOFException e) { fail(); } }").unwrap();
        assert!(of_code(&catching, &BugReport::parse("EOFException in a").unwrap()));
        assert!(!of_code(&catching, &BugReport::parse("IOException in a").unwrap()));
    }
}
