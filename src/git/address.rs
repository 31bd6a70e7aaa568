//! The URLs of repositories, as people write them.

use url::Url;

/// Also takes `git@host:owner/name`.
pub(super) fn as_written(text: &str) -> Option<Url> {
    let scp = || {
        let (user, rest) = text.split_once('@').filter(|_| !text.contains("://"))?;
        rest.split_once(':').map(|(host, path)| format!("ssh://{user}@{host}/{}", path.trim_start_matches('/')))
    };
    Url::parse(scp().as_deref().unwrap_or(text)).ok()
}

/// SSH is read as HTTPS, which needs no key for a public repository.
pub(super) fn parse_url(text: &str) -> Option<Url> {
    let url = as_written(text)?;
    match url.scheme() {
        "ssh" => Url::parse(&format!("https://{}{}", url.host_str()?, url.path())).ok(),
        "https" | "http" | "git" | "file" => Some(url),
        _ => None,
    }
}

/// The user of SSH is no secret, but that of HTTPS may be a token.
pub(super) fn has_credentials(url: &Url) -> bool {
    url.password().is_some() || url.query().is_some() || url.scheme() != "ssh" && !url.username().is_empty()
}

pub(super) fn without_credentials(url: &Url) -> String {
    let mut url = url.clone();
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.set_query(None);
    url.into()
}

/// The `owner/name` that a remote's URL tells, and the URL in a form that may be shared.
pub(super) fn identify(remote: &str) -> Option<(String, String)> {
    let url = parse_url(remote).filter(|url| url.scheme() != "file")?;
    let mut names = url.path().trim_end_matches('/').trim_end_matches(".git").rsplit('/');
    let name = names.next()?;
    let owner = names.next().filter(|owner| !owner.is_empty())?;
    Some((format!("{owner}/{name}"), without_credentials(&url)))
}
