//! Reads a pasted Java stack trace.

use std::collections::BTreeSet;

/// Frames of the JDK, test frameworks and build tools are in every trace, and tell none apart.
const COMMON_FRAMES: [&str; 8] =
    ["java.", "javax.", "jdk.", "sun.", "junit.", "org.junit.", "org.testng.", "org.apache.maven.surefire."];

/// The exceptions, classes and methods of a stack trace, or `None` if the text is no trace.
/// No regression holds them all, so a trace asks for any of them, and the best match holds the most.
pub(super) fn clues(text: &str) -> Option<BTreeSet<String>> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut clues = BTreeSet::new();
    let mut has_frame = false;
    for (at, word) in words.iter().enumerate() {
        // A one-line input box drops the line ends, which can glue "at" to what came before.
        let after_at = at > 0 && words[at - 1].ends_with("at");
        let call = word.split_once('(').filter(|(_, place)| {
            after_at && [".java", ".kt", ".groovy", ".scala", "Native", "Unknown"].iter().any(|end| place.contains(end))
        });
        if let Some((class, method)) = call.and_then(|(name, _)| name.rsplit('/').next()?.rsplit_once('.')) {
            has_frame = true;
            if !COMMON_FRAMES.iter().any(|package| class.starts_with(package)) {
                let class = class.rsplit('.').next()?.split('$').next()?;
                clues.extend([class.to_owned(), format!("{class}.{method}")]);
            }
        } else if let Some((_, name)) = word.trim_end_matches(':').rsplit_once('.')
            && ["Exception", "Error", "Failure"].iter().any(|end| name.ends_with(end))
        {
            clues.insert(name.to_owned());
        }
    }
    has_frame.then_some(clues)
}
