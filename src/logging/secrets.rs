//! Keeps keys, tokens and passwords out of logs: by their value where we know it, and else by their form.

use std::{cmp::Reverse, env, sync::LazyLock};

use parking_lot::RwLock;
use regex::Regex;

const MASK: &str = "***";
/// A shorter value is a placeholder, and masking it would garble ordinary words.
const MIN_SECRET_CHARS: usize = 4;
/// The endings of the names of environment variables that hold secrets.
const VARIABLE_ENDINGS: [&str; 4] = ["_KEY", "TOKEN", "SECRET", "PASSWORD"];

/// Longest first, as one secret may be part of another.
static SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// What follows the first group is masked: the login in a URL, a secret parameter, a header, or a token of ours.
static FORMS: LazyLock<[(Regex, String); 4]> = LazyLock::new(|| {
    [
        (r#"(://)[^/\s"']+@"#, "@"),
        (r#"([?&](?i-u:[a-z_-]*(?:key|token|secret|password|signature))=)[^&\s"']+"#, ""),
        (r"(\bBearer |[Aa]uthorization: Basic )[A-Za-z0-9._~+/=-]{8,}", ""),
        (r"(regminer_)[0-9a-f]{64}", ""),
    ]
    .map(|(pattern, end)| (Regex::new(pattern).expect("the pattern is fixed"), format!("${{1}}{MASK}{end}")))
});

/// From now on, this value is masked in every log.
pub fn add_secret(secret: &str) {
    let secret = secret.trim();
    if secret.chars().count() >= MIN_SECRET_CHARS {
        let mut secrets = SECRETS.write();
        // A field of an event is written with quotes and backslashes escaped.
        let quoted = format!("{secret:?}");
        secrets.extend([secret, &quoted[1..quoted.len() - 1]].map(String::from));
        secrets.sort_by_key(|secret| (Reverse(secret.len()), secret.clone()));
        secrets.dedup();
    }
}

pub(super) fn add_from_environment() {
    for (name, value) in env::vars_os() {
        if VARIABLE_ENDINGS.iter().any(|ending| name.to_string_lossy().ends_with(ending)) {
            add_secret(&value.to_string_lossy());
        }
    }
}

/// The text with `***` in place of each secret.
pub fn mask_secrets(text: &str) -> String {
    let text = SECRETS.read().iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
    FORMS.iter().fold(text, |text, (form, masked)| form.replace_all(&text, masked).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_by_value_and_by_form() {
        ["open\"sesame", "open\"sesame-too", "no"].into_iter().for_each(add_secret);
        let token = format!("regminer_{}", "3f".repeat(32));
        for (text, masked) in [
            (r#"open"sesame-too, "open\"sesame", no"#, r#"***, "***", no"#),
            ("https://me:p@ss@host.test/a@b", "https://***@host.test/a@b"),
            ("https://host.test/1?page=2&Private_Token=abc&x=1", "https://host.test/1?page=2&Private_Token=***&x=1"),
            ("Authorization: Bearer abcdefgh.ijk", "Authorization: Bearer ***"),
            (&token, "regminer_***"),
            ("regminer_jobs https://host.test/ me@host.test", "regminer_jobs https://host.test/ me@host.test"),
        ] {
            assert_eq!(mask_secrets(text), masked);
        }
    }
}
