//! What the model is shown: example reports with their tests, then the report, and the opening of a test.

use serde::Serialize;

use super::BugReport;

/// A completion goes on from these words.
pub(super) const OPENING: &str = "public void test";
const TASK: &str = "You write Java tests for bug reports. Answer with one test method that fails while the bug is there \
                    and passes once it is fixed. Assert the right behaviour.";
const MAX_REPORT_CHARS: usize = 12_000;
const MAX_TRACE_LINES: usize = 30;
const MAX_CLASS_CHARS: usize = 6_000;
const MAX_ERROR_CHARS: usize = 2_000;

/// What a model is shown: examples with their answers, and the report.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Prompt {
    /// Each question with the test that answered it.
    answered: Vec<(String, String)>,
    question: String,
}

impl Prompt {
    /// The prompt for a report. `class` shows the code that the test will have around it.
    pub fn new(report: &BugReport, class: Option<&str>) -> Self {
        let examples = include_str!("examples.md").split("===\n").filter_map(|example| example.split_once("---\n"));
        let answered = examples.map(|(report, test)| (asking(report), test.trim_end().to_owned()));
        let mut text = clip(&format!("# {}\n\n{}", report.title, report.body), MAX_REPORT_CHARS);
        if let Some(trace) = &report.stack_trace {
            let trace = trace.lines().take(MAX_TRACE_LINES).collect::<Vec<_>>().join("\n");
            text += &format!("\n\n## Stack trace\n\n```\n{}\n```", clip(&trace, MAX_CLASS_CHARS));
        }
        text.extend(class.map(showing));
        Self { answered: answered.collect(), question: asking(&text) }
    }

    /// This prompt, continued with a test that did not compile in `class` and with its errors.
    pub fn repairing(&self, test: &str, errors: &str, class: &str) -> Self {
        let answered = self.answered.iter().cloned().chain([(self.question.clone(), test.to_owned())]).collect();
        let errors = clip(errors.trim_end(), MAX_ERROR_CHARS);
        let class = showing(class);
        let question = format!(
            "That test does not compile:\n\n```\n{errors}\n```{class}\n\nWrite it again, with any helper that it needs."
        );
        Self { answered, question }
    }

    pub fn messages(&self) -> serde_json::Value {
        let message = |role: &str, content: &str| serde_json::json!({ "role": role, "content": content });
        let turns = self
            .answered
            .iter()
            .flat_map(|(question, test)| [message("user", question), message("assistant", &fenced(test))]);
        [message("system", TASK)].into_iter().chain(turns).chain([message("user", &self.question)]).collect()
    }

    pub fn text(&self) -> String {
        let earlier = self.answered.iter().map(|(question, test)| format!("{question}\n\n{}\n\n", fenced(test)));
        format!("{}{}\n\n```java\n{OPENING}", earlier.collect::<String>(), self.question)
    }
}

fn asking(report: &str) -> String {
    format!("{}\n\n## Test\n\nOne test method that reproduces this bug, starting with `{OPENING}`:", report.trim_end())
}

fn showing(class: &str) -> String {
    format!("\n\n## The class that the test goes into\n\n{}", fenced(&clip(class, MAX_CLASS_CHARS)))
}

fn fenced(code: &str) -> String {
    format!("```java\n{}\n```", code.trim())
}

fn clip(text: &str, chars: usize) -> String {
    text.char_indices().nth(chars).map_or(text.to_owned(), |(end, _)| format!("{}\n[...]", &text[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reproduce::TestCandidate;

    #[test]
    fn a_completion_goes_on_from_the_opening_after_two_examples_that_are_tests() {
        let prompt = Prompt::new(&BugReport::parse(&format!("Twice squares\n{}", "é".repeat(99_000))).unwrap(), None);
        assert_eq!(prompt.answered.iter().filter(|(_, test)| TestCandidate::extract(test).is_ok()).count(), 2);
        let text = prompt.text();
        assert!(text.ends_with("```java\npublic void test") && text.contains("# Twice squares\n\né"));
        assert!(text.chars().count() < 14_000);
    }
}
