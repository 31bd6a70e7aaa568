//! How likely is a commit to fix a regression? This is told from its diff and its message, before any test is run.

use std::sync::LazyLock;

use regex::Regex;

/// From 0 to 1: how much a commit message sounds like the fix of something that used to work.
pub(super) fn message_score(message: &str) -> f64 {
    static HINTS: LazyLock<[(Regex, f64); 2]> = LazyLock::new(|| {
        let words = |words: &str| Regex::new(&format!(r"\b({words})")).expect("the patterns are fixed");
        [
            (words("regress|revert|broke|no longer|used to|restor|introduced|backward|again\\b"), 1.0),
            (words("fix|bug|issue|npe|exception|error|crash|fail|wrong|incorrect|race\\b|deadlock|hang\\b|leak"), 0.5),
        ]
    });
    let message = message.to_lowercase();
    HINTS.iter().find(|(words, _)| words.is_match(&message)).map_or(0.0, |(_, score)| *score)
}

/// What is known of a candidate before any test is run.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Features {
    pub message_score: f64,
    /// Whether it has a test that names nothing which it adds, and so may compile at its parent.
    pub tests_old_code: bool,
    /// Whether it changes the body of a method.
    pub changes_body: bool,
    /// How many production files it changes, and how many declarations it adds, removes or changes in them.
    pub files: usize,
    pub declarations: usize,
}

impl Features {
    /// The chance that it fixes a regression, by a logistic regression on what mining has found in whole histories.
    pub fn potential(self) -> f64 {
        let flag = |holds: bool| f64::from(u8::from(holds));
        let size = |count: usize| (count as f64).ln_1p();
        let log_odds =
            -5.6 + 3.1 * flag(self.tests_old_code) + 2.0 * self.message_score + 0.8 * flag(self.changes_body)
                - 0.45 * size(self.files)
                - 0.25 * size(self.declarations);
        1.0 / (1.0 + (-log_odds).exp())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_fix_with_a_telling_message_and_a_test_of_old_code_comes_first() {
        let scores = ["Add a prefix option", "Fix NPE in the lexer", "Fix a regression from 1.2"].map(message_score);
        assert_eq!(scores, [0.0, 0.5, 1.0]);
        let small =
            Features { message_score: 0.5, tests_old_code: true, changes_body: true, files: 1, declarations: 0 };
        let others = [
            Features { message_score: 0.0, ..small },
            Features { tests_old_code: false, ..small },
            Features { files: 20, declarations: 50, ..small },
        ];
        assert!(others.iter().all(|other| 0.0 < other.potential() && other.potential() < small.potential() / 2.0));
    }
}
