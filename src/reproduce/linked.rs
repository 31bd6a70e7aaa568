//! The report behind a fix: its message, and the issue that this names.

use std::{env, path::PathBuf, sync::LazyLock, time::Duration};

use regex::Regex;
use url::Url;

use super::{
    BugReport, ReproduceError,
    request::{self, Credentials, RequestError},
};
use crate::model::{Cancelled, Control};

const TOKEN_VARIABLE: &str = "REGMINER_TRACKER_TOKEN";
const TIMEOUT: Duration = Duration::from_secs(30);
/// How many of the issues that one message names are looked for.
const MAX_ISSUES: usize = 3;

/// Where the issues of a project are.
#[derive(Debug, Clone)]
pub enum Tracker {
    /// Of files such as `12.json` and `IO-12.md`.
    Folder(PathBuf),
    /// With `{id}` in it.
    Url(String),
}

impl Tracker {
    pub fn parse(text: &str) -> Result<Self, ReproduceError> {
        let is_web = Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        match PathBuf::from(text) {
            dir if dir.is_dir() => Ok(Self::Folder(dir)),
            _ if is_web && text.contains("{id}") => Ok(Self::Url(text.into())),
            _ => Err(ReproduceError::Tracker(text.into())),
        }
    }

    /// The first issue that the message names and the tracker has. One that cannot be had is noted, and done without.
    pub fn linked(&self, message: &str, control: &Control) -> Result<Option<BugReport>, Cancelled> {
        for id in issues_in(message).take(MAX_ISSUES) {
            match self.issue(id, control) {
                Ok(None) => {}
                Ok(report) => return Ok(report),
                Err(cause) => {
                    control.check()?;
                    control.note(format!("Continuing without the issue {id}: {cause}."));
                }
            }
        }
        Ok(None)
    }

    /// The issue with this id. `None` if a folder has no file for it.
    fn issue(&self, id: &str, control: &Control) -> Result<Option<BugReport>, IssueError> {
        let text = match self {
            Self::Folder(dir) => {
                let mut paths = ["json", "md", "txt"].into_iter().map(|ending| dir.join(format!("{id}.{ending}")));
                let Some(path) = paths.find(|path| path.is_file()) else { return Ok(None) };
                BugReport::read_text(&path)?
            }
            Self::Url(pattern) => download(&Url::parse(&pattern.replace("{id}", id))?, control)?,
        };
        Ok(Some(BugReport::parse(&text)?))
    }
}

/// Why an issue cannot be had.
#[derive(Debug, thiserror::Error)]
enum IssueError {
    #[error("the tracker does not have it, or needs {TOKEN_VARIABLE}")]
    NotFound,
    #[error("the tracker gave a web page; name the URL of its API")]
    WebPage,
    #[error("the tracker answered {0}; a token goes in {TOKEN_VARIABLE}, for Jira Cloud as EMAIL:TOKEN")]
    Status(reqwest::StatusCode),
    #[error(transparent)]
    Url(#[from] url::ParseError),
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Unreadable(#[from] ReproduceError),
}

fn download(url: &Url, control: &Control) -> Result<String, IssueError> {
    let token = env::var(TOKEN_VARIABLE).ok().filter(|token| !token.trim().is_empty());
    // A bearer token cannot hold a colon.
    let credentials =
        token.as_deref().map(|it| if it.contains(':') { Credentials::Basic(it) } else { Credentials::Bearer(it) });
    let response = request::send(url, None, credentials, TIMEOUT, control)?;
    match response.status {
        reqwest::StatusCode::NOT_FOUND => Err(IssueError::NotFound),
        _ if is_page(&response.body) => Err(IssueError::WebPage),
        status if status.is_success() => Ok(response.body),
        status => Err(IssueError::Status(status)),
    }
}

fn is_page(body: &str) -> bool {
    let start = body.trim_start().chars().take(9).collect::<String>().to_lowercase();
    start == "<!doctype" || start.starts_with("<html")
}

/// The ids of the issues that a message names: `12` of `#12`, `GH-12` and `.../issues/12`; all of Jira's `IO-12`.
fn issues_in(message: &str) -> impl Iterator<Item = &str> {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:\B#|\b(?:GH|gh)-|/issues/|\b[Ii]ssue #?)([0-9]{1,9})\b|\b([A-Z][A-Z0-9]{1,19}-[0-9]{1,9})\b")
            .expect("the pattern is fixed")
    });
    let ids = MENTION.captures_iter(message).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    ids.filter(|id| !["UTF-", "SHA-", "ISO-", "RFC-", "CVE-", "JDK-"].iter().any(|standard| id.starts_with(standard)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn issues_are_named_in_the_ways_of_github_and_jira() {
        let message =
            "[IO-12] Fix UTF-8 #3, GH-4 and issue 5\n\nSee https://example.org/a/b/issues/6 and other/repo#7.";
        assert_eq!(super::issues_in(message).collect::<Vec<_>>(), ["IO-12", "3", "4", "5", "6"]);
    }
}
