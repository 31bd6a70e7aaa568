//! Messages as a page shows them.

use std::{fmt::Display, sync::LazyLock};

use askama::filters::{Escaper, Html, Safe};
use regex::Regex;

static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new("`([^`\n]+)`").expect("it is a valid pattern"));

/// A message as a sentence, with code in place of backticks. It may start with a path or a name, so its case is kept:
/// a template puts words of its own in front of it.
pub fn prose(message: impl Display) -> Safe<String> {
    let message = message.to_string();
    let mut text = String::new();
    Html.write_escaped_str(&mut text, message.trim_end()).expect("a string takes any text");
    if !text.ends_with(['.', '…', '!', '?', ':']) {
        text.push('.');
    }
    Safe(CODE.replace_all(&text, "<code>$1</code>").into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_case_backticks_become_code_and_markup_stays_text() {
        assert_eq!(prose("demo/<b> is odd; run `a <c>`").0, "demo/&#60;b&#62; is odd; run <code>a &#60;c&#62;</code>.");
        assert_eq!(prose("one ` alone.").0, "one ` alone.");
    }
}
