//! The dataset server, as a worker talks to it.

use std::{fs::File, io::Seek, time::Duration};

use reqwest::{
    StatusCode,
    blocking::{Client, RequestBuilder},
    header::CONTENT_TYPE,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

use super::ClusterError;
use crate::{
    model::{CandidateReport, CommitId, root_cause},
    package::PackageError,
    service::import::MAX_UPLOAD_BYTES,
};

const COMMITS_AT_ONCE: usize = 5000;
/// The time limit for one request, which may carry a package of 1 GiB.
const TIMEOUT: Duration = Duration::from_secs(20 * 60);
const SHORT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Dataset {
    client: Client,
    url: Url,
    token: Option<String>,
}

impl Dataset {
    pub fn parse_url(text: &str) -> Result<Url, &'static str> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("write a URL such as http://dataset.example:8080")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("it must hold no password and no query; the token goes in REGMINER_TOKEN");
        }
        url.set_path(&format!("{}/", url.path().trim_end_matches('/').trim_end_matches("/api/v1")));
        Ok(url)
    }

    pub fn new(url: Url, token: Option<String>) -> Result<Self, ClusterError> {
        let client = Client::builder().timeout(TIMEOUT).connect_timeout(SHORT_TIMEOUT).build();
        Ok(Self { client: client.map_err(|error| silent(&url, &error))?, url, token })
    }

    /// Fails unless the server answers, and would take uploads.
    pub(super) fn check(&self) -> Result<(), ClusterError> {
        let session: Value = self.send(self.client.get(self.route("session")).timeout(SHORT_TIMEOUT))?;
        if session["author"].is_null() { Err(ClusterError::NoToken) } else { Ok(()) }
    }

    pub(super) fn reports(&self, commits: &[CommitId]) -> Result<Vec<CandidateReport>, ClusterError> {
        let answers = commits.chunks(COMMITS_AT_ONCE).map(|commits| self.post("reports/lookup", commits));
        Ok(answers.collect::<Result<Vec<Vec<_>>, _>>()?.concat())
    }

    pub(super) fn put_report(&self, report: &CandidateReport) -> Result<(), ClusterError> {
        self.post::<Value>("reports", report).map(drop)
    }

    pub(super) fn import(&self, package: &File) -> Result<(), ClusterError> {
        // The server would refuse before it has read the body, which looks like an outage from here.
        if package.metadata().map_err(PackageError::Scratch)?.len() > MAX_UPLOAD_BYTES {
            return Err(ClusterError::Refused("a package is larger than 1 GiB".into()));
        }
        let rewound = package.try_clone().and_then(|mut file| file.rewind().map(|()| file));
        let request = self.client.post(self.route("imports")).header(CONTENT_TYPE, "application/octet-stream");
        self.send::<Value>(request.body(rewound.map_err(PackageError::Scratch)?)).map(drop)
    }

    fn route(&self, path: &str) -> String {
        format!("{}api/v1/{path}", self.url)
    }

    fn post<T: DeserializeOwned>(&self, path: &str, body: impl Serialize) -> Result<T, ClusterError> {
        let request = self.client.post(self.route(path)).header(CONTENT_TYPE, "application/json");
        self.send(request.body(serde_json::json!(body).to_string()))
    }

    fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClusterError> {
        let request = self.token.iter().fold(request, |request, token| request.bearer_auth(token.trim()));
        let response = request.send().map_err(|error| silent(&self.url, &error))?;
        let status = response.status();
        let body = response.bytes().map_err(|error| silent(&self.url, &error))?;
        let detail = || {
            let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
            problem["detail"].as_str().map_or(status.to_string(), str::to_owned)
        };
        match status {
            StatusCode::OK => serde_json::from_slice(&body).map_err(|error| silent(&self.url, &error)),
            StatusCode::UNAUTHORIZED => Err(ClusterError::NoToken),
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => Err(ClusterError::Refused(detail())),
            _ => Err(ClusterError::Silent { url: self.url.to_string(), cause: detail() }),
        }
    }
}

fn silent(url: &Url, error: &dyn std::error::Error) -> ClusterError {
    ClusterError::Silent { url: url.to_string(), cause: root_cause(error) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_past_the_limit_is_refused_and_not_waited_with() {
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let dataset = Dataset::new(Dataset::parse_url(&format!("http://{closed}")).unwrap(), None).unwrap();
        let package = tempfile::tempfile().unwrap();
        package.set_len(MAX_UPLOAD_BYTES).unwrap();
        assert!(matches!(dataset.import(&package), Err(ClusterError::Silent { .. })));
        package.set_len(MAX_UPLOAD_BYTES + 1).unwrap();
        assert!(matches!(dataset.import(&package), Err(ClusterError::Refused(_))));
    }
}
