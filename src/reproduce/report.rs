//! A bug report: text, Markdown, or an issue as GitHub's or Jira's API gives it.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde_json::Value;

use super::ReproduceError;

pub const MAX_REPORT_BYTES: usize = 1 << 20;

/// The title and the text of a bug report.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BugReport {
    pub title: String,
    pub body: String,
    /// One that comes beside the report.
    pub stack_trace: Option<String>,
}

impl BugReport {
    /// The text of a report or a stack trace. `-` stands for standard input.
    pub fn read_text(path: &Path) -> Result<String, ReproduceError> {
        let read = || {
            let input: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            let mut bytes = Vec::new();
            input.take(MAX_REPORT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        read().map_err(|source| ReproduceError::Read { path: path.to_owned(), source })
    }

    pub fn parse(text: &str) -> Result<Self, ReproduceError> {
        let text = plain(text)?;
        let opening: String = text.chars().filter(|c| !c.is_whitespace()).take(3).collect();
        let (title, body) = match serde_json::from_str(&text) {
            Ok(json @ (Value::Object(_) | Value::Array(_))) => of_issue(&json)?,
            // A report may well start with a piece of JSON, but then goes on in words.
            Err(error) if error.is_eof() && (opening.starts_with("{\"") || opening == "[{\"") => {
                return Err(ReproduceError::Report("is JSON that is cut short; save it again".into()));
            }
            _ => {
                let (title, body) = text.split_once('\n').unwrap_or((&text, ""));
                let is_heading = title.trim_start_matches('#').starts_with(' ');
                (title.trim_start_matches(|c| is_heading && c == '#').to_owned(), body.to_owned())
            }
        };
        let report = Self { title: plain(&title)?, body: plain(&body)?, stack_trace: None };
        if report.title.is_empty() && report.body.is_empty() {
            return Err(ReproduceError::Report("is empty; describe what goes wrong, and what should happen".into()));
        }
        Ok(report)
    }

    /// Makes a report from a commit's message, and the issue that it names.
    pub fn of_fix(message: &str, linked: Option<Self>) -> Self {
        let (title, body) = message.split_once('\n').unwrap_or((message, ""));
        match linked {
            Some(issue) => Self { body: format!("{}\n\nThe message of its fix: {message}", issue.body), ..issue },
            None => Self { title: title.trim().into(), body: body.trim().into(), stack_trace: None },
        }
    }

    pub fn with_stack_trace(self, trace: Option<&str>) -> Result<Self, ReproduceError> {
        Ok(Self { stack_trace: trace.map(plain).transpose()?.filter(|trace| !trace.is_empty()), ..self })
    }

    pub fn text(&self) -> String {
        format!("{}\n{}\n{}", self.title, self.body, self.stack_trace.as_deref().unwrap_or_default())
    }
}

fn plain(text: &str) -> Result<String, ReproduceError> {
    let refused = |cause: &str| Err(ReproduceError::Report(cause.into()));
    if text.len() > MAX_REPORT_BYTES {
        return refused("is larger than the limit of 1 MiB; leave out its logs");
    }
    if text.contains('\0') {
        return refused("is not UTF-8 text; save it as UTF-8");
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").trim().to_owned())
}

fn of_issue(json: &Value) -> Result<(String, String), ReproduceError> {
    let refused = |cause: String| Err(ReproduceError::Report(cause));
    // The answer to a search.
    let issue = match [json, &json["issues"], &json["items"]].into_iter().find_map(Value::as_array).map(Vec::as_slice) {
        Some([only]) => only,
        Some(issues) => return refused(format!("is a list of {} issues; pass one of them", issues.len())),
        None => json,
    };
    let fields = issue.get("fields").unwrap_or(issue);
    let [title, body] = [["title", "summary"], ["body", "description"]]
        .map(|names| names.iter().map(|name| &fields[name]).find(|value| !value.is_null()).map(text_of));
    if title.is_none() && body.is_none() {
        return refused("is JSON, but not an issue: it has no `title` or `body`, and no `fields.summary`".into());
    }
    Ok((title.unwrap_or_default(), body.unwrap_or_default()))
}

/// The text of a string, or of a node of the Atlassian Document Format.
fn text_of(node: &Value) -> String {
    let within = || node["content"].as_array().into_iter().flatten().map(text_of).collect::<String>();
    match node["type"].as_str() {
        None => node.as_str().unwrap_or_default().to_owned(),
        Some("text") => text_of(&node["text"]),
        Some("codeBlock") => format!("```\n{}\n```\n", within()),
        Some("paragraph" | "heading" | "hardBreak") => within() + "\n",
        Some(_) => within(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_one_report_reads_alike() {
        let text = |words: &str| json!({"type": "text", "text": words});
        let document = json!({"type": "doc", "content": [
            {"type": "paragraph", "content": [text("It "), text("gives 9.")]},
            {"type": "codeBlock", "content": [text("twice(3)")]},
        ]});
        let body = "It gives 9.\n```\ntwice(3)\n```";
        for form in [
            format!("Twice squares\n{body}"),
            format!("\u{feff}\r\n## Twice squares\r\n\r\n{}\r\n", body.replace('\n', "\r\n")),
            json!({"number": 7, "title": "Twice squares", "body": body.replace('\n', "\r\n")}).to_string(),
            json!([{"title": "Twice squares", "body": body}]).to_string(),
            json!({"key": "A-7", "fields": {"summary": "Twice squares", "description": body}}).to_string(),
            json!({"issues": [{"fields": {"summary": "Twice squares", "description": document}}]}).to_string(),
        ] {
            let report = BugReport::parse(&form).unwrap();
            assert_eq!((&*report.title, &*report.body), ("Twice squares", body), "{form}");
        }
    }

    #[test]
    fn text_that_only_looks_like_markup_stays_text() {
        for title in ["#12 is back", "[BUG] twice squares", "{\"a\": 1} is read as null"] {
            assert_eq!(BugReport::parse(title).unwrap().title, title);
        }
    }

    #[test]
    fn what_is_no_report_is_refused_with_its_cause() {
        let large = "x".repeat(MAX_REPORT_BYTES + 1);
        for (text, cause) in [
            (" \n", "is empty"),
            ("{\"message\": \"Not Found\"}", "not an issue"),
            ("{\"title\": \"Twice", "cut short"),
            ("[{\"title\": \"a\"}, {\"title\": \"b\"}]", "a list of 2 issues"),
            ("T\0w\0", "not UTF-8"),
            (&large, "1 MiB"),
        ] {
            assert!(BugReport::parse(text).unwrap_err().to_string().contains(cause), "{cause}");
        }
        assert!(BugReport::parse(&large[1..]).is_ok());
    }
}
