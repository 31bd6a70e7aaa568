//! Downloads one file from the first repository that has it.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::OnceLock,
    time::Duration,
};

use backon::ExponentialBuilder;
use reqwest::{StatusCode, blocking::Client, header::RETRY_AFTER, redirect::Policy};
use sha1::{Digest, Sha1};
use tempfile::NamedTempFile;

use super::{
    GatewayError,
    layout::RepoPath,
    settings::{Holds, Repository, Settings},
};
use crate::model::{Cancelled, Control, root_cause};

const RETRIES: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 250 });
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) enum Answer {
    Stored,
    Absent,
    /// Only the plugin portal might have had it, and that did not answer.
    Unknown,
}

/// Why one attempt failed.
enum Failure {
    /// Worth another attempt, after the pause that the repository asked for.
    Passing(String, Option<Duration>),
    Lasting(String),
    Local(GatewayError),
}

impl From<Cancelled> for Failure {
    fn from(cancelled: Cancelled) -> Self {
        Self::Local(cancelled.into())
    }
}

/// The repositories that the gateway downloads from.
pub(super) struct Upstreams {
    settings: Settings,
    /// Made on first use, because making one inside an async runtime panics.
    client: OnceLock<Result<Client, String>>,
}

impl Upstreams {
    pub fn new(settings: Settings) -> Self {
        Self { settings, client: OnceLock::new() }
    }

    /// A file is absent only if every repository says so.
    pub fn download(&self, path: &RepoPath, file: &Path, control: &Control) -> Result<Answer, GatewayError> {
        let may_hold = |repository: &&Repository| match repository.holds {
            Holds::Anything => true,
            Holds::Releases => !path.is_snapshot(),
            Holds::PluginMarkers => path.is_plugin_marker() && !path.is_snapshot(),
        };
        let mut answer = Ok(Answer::Absent);
        for repository in self.settings.repositories.iter().filter(may_hold) {
            match self.download_from(repository, path, file, control) {
                Ok(true) => return Ok(Answer::Stored),
                Ok(false) => {}
                Err(GatewayError::Network { .. }) if repository.holds == Holds::PluginMarkers => {
                    answer = answer.and(Ok(Answer::Unknown));
                }
                Err(error @ GatewayError::Network { .. }) => answer = answer.and(Err(error)),
                Err(error) => return Err(error),
            }
        }
        answer
    }

    /// Whether the repository has the file, which is then stored.
    fn download_from(
        &self,
        from: &Repository,
        path: &RepoPath,
        file: &Path,
        control: &Control,
    ) -> Result<bool, GatewayError> {
        let retries = if from.holds == Holds::PluginMarkers { 0 } else { RETRIES };
        let url = from.shown_url() + path.as_str();
        let found = control.retry(
            ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(retries),
            || self.attempt(from, path, file, control),
            |failure| matches!(failure, Failure::Passing(..)),
            |failure, delay| match failure {
                Failure::Passing(_, Some(asked)) => LONGEST_PAUSE.min(*asked),
                _ => delay,
            },
        );
        match found {
            Ok(found) => {
                tracing::debug!(url, found, "download");
                Ok(found)
            }
            Err(Failure::Passing(cause, _) | Failure::Lasting(cause)) => Err(GatewayError::Network { url, cause }),
            Err(Failure::Local(error)) => Err(error),
        }
    }

    fn attempt(&self, from: &Repository, path: &RepoPath, file: &Path, control: &Control) -> Result<bool, Failure> {
        let Some(mut body) = self.open(from, path.as_str())? else { return Ok(false) };
        let unwritable = |source| Failure::Local(GatewayError::Cache { path: file.to_owned(), source });
        let folder = file.parent().unwrap_or(file);
        let mut download =
            fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder)).map_err(unwritable)?;
        let (mut sha1, mut buffer) = (Sha1::new(), vec![0; 1 << 16]);
        loop {
            control.check()?;
            let count = body.read(&mut buffer).map_err(|error| passing(&error))?;
            if count == 0 {
                break;
            }
            sha1.update(&buffer[..count]);
            download.write_all(&buffer[..count]).map_err(unwritable)?;
        }
        // A file that changes may do so between the two requests, and caches on the way age them apart.
        if !path.changes() && self.checksum(from, path)?.is_some_and(|sum| sum != hex::encode(sha1.finalize())) {
            return Err(Failure::Passing("its content does not match its SHA-1 checksum".to_owned(), None));
        }
        download.as_file().set_permissions(Permissions::from_mode(0o644)).map_err(unwritable)?;
        download.persist(file).map_err(|error| unwritable(error.error))?;
        Ok(true)
    }

    fn checksum(&self, from: &Repository, path: &RepoPath) -> Result<Option<String>, Failure> {
        let body = match self.open(from, &format!("{}.sha1", path.as_str())) {
            Ok(Some(body)) => body,
            Ok(None) | Err(Failure::Lasting(_)) => return Ok(None),
            Err(failure) => return Err(failure),
        };
        let mut bytes = Vec::new();
        body.take(4096).read_to_end(&mut bytes).map_err(|error| passing(&error))?;
        // Old checksum files also name the file, before or after the sum.
        let is_sum = |word: &&str| word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        Ok(String::from_utf8_lossy(&bytes).split_whitespace().find(is_sum).map(str::to_lowercase))
    }

    fn open(&self, from: &Repository, path: &str) -> Result<Option<Box<dyn Read>>, Failure> {
        if let (Ok(folder), "file") = (from.url.to_file_path(), from.url.scheme()) {
            return match File::open(folder.join(path)) {
                Ok(file) => Ok(Some(Box::new(file))),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(Failure::Lasting(error.to_string())),
            };
        }
        let client = self.client.get_or_init(|| self.connect()).as_ref().map_err(|e| Failure::Lasting(e.clone()))?;
        let mut request = client.get(format!("{}{path}", from.url));
        if let Some((user, password)) = &from.login {
            request = request.basic_auth(user, Some(password));
        }
        for (name, value) in &from.headers {
            request = request.header(name, value);
        }
        let response = request.send().map_err(|error| passing(&error))?;
        let status = response.status();
        let cause = format!("the repository answered {status}");
        match status {
            StatusCode::OK => Ok(Some(Box::new(response))),
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            _ if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() => {
                let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                Err(Failure::Passing(cause, seconds.map(Duration::from_secs)))
            }
            _ => Err(Failure::Lasting(cause)),
        }
    }

    fn connect(&self) -> Result<Client, String> {
        let mut builder = Client::builder()
            .user_agent(concat!("regminer/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::limited(5))
            .connect_timeout(Duration::from_secs(15))
            .timeout(Duration::from_secs(60));
        if let Some(proxy) = self.settings.proxy.clone() {
            builder = builder.proxy(reqwest::Proxy::custom(move |url| proxy.carries(url).then(|| proxy.url.clone())));
        }
        builder.build().map_err(|error| root_cause(&error))
    }
}

fn passing(error: &dyn std::error::Error) -> Failure {
    Failure::Passing(root_cause(error), None)
}
