//! Downloads one file from the first repository that has it.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use backon::ExponentialBuilder;
use parking_lot::Mutex;
use reqwest::{StatusCode, blocking::Client, header::RETRY_AFTER, redirect::Policy};
use sha1::{Digest, Sha1};
use tempfile::NamedTempFile;

use super::{
    GatewayError,
    layout::RepoPath,
    settings::{ArtifactKinds, MavenSettings, Repository},
    throttle::{self, Throttle},
};
use crate::model::{self, Cancelled, Control, root_cause};

const RETRIES: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 250 });
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long the plugin portal is not asked after it has failed to answer. Each attempt may take until a timeout.
const PORTAL_PAUSE: Duration = Duration::from_secs(10 * 60);

/// Where a file is asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Those of the user's settings, and Maven Central.
    Repositories,
    PluginPortal,
}

/// What came of asking the repositories for a file.
pub(super) enum Download {
    Stored,
    Absent,
    /// The plugin portal did not answer.
    Unknown,
}

/// Why one attempt failed.
enum DownloadError {
    /// Worth another attempt, after the pause that the repository asked for.
    Transient(String, Option<Duration>),
    /// Status 429, with the pause that the repository asked for.
    Throttled(Option<Duration>),
    /// Status 401 or 403, which some repositories also give for what they lack.
    Refused(String),
    Permanent(String),
    Local(GatewayError),
}

impl DownloadError {
    fn at(self, url: &str) -> GatewayError {
        let cause = match self {
            Self::Transient(cause, _) | Self::Refused(cause) | Self::Permanent(cause) => cause,
            Self::Throttled(_) => {
                format!("the repository still answered 429 after {} minutes", throttle::PATIENCE.as_secs() / 60)
            }
            Self::Local(error) => return error,
        };
        GatewayError::Network { url: url.to_owned(), cause }
    }
}

impl From<Cancelled> for DownloadError {
    fn from(cancelled: Cancelled) -> Self {
        Self::Local(cancelled.into())
    }
}

/// What one repository said of a file.
enum Reply {
    Stored,
    Absent,
    /// It refused, and nothing shows that it would serve us any file.
    Refused(GatewayError),
}

/// The repositories that the gateway downloads from.
pub(super) struct Upstreams {
    settings: MavenSettings,
    /// Holds, for each repository, the path of a file that it has served.
    notes: PathBuf,
    pub throttle: Throttle,
    portal_failed: Mutex<Option<Instant>>,
    /// Made on first use, because making one inside an async runtime panics.
    client: OnceLock<Result<Client, String>>,
}

impl Upstreams {
    pub fn new(settings: MavenSettings, notes: PathBuf) -> Self {
        Self {
            settings,
            notes,
            throttle: Throttle::default(),
            portal_failed: Mutex::default(),
            client: OnceLock::new(),
        }
    }

    /// Downloads `path` to `file` from the first repository of `origin` that has it. A file is absent only if every
    /// repository says so. A repository for which we have no credentials may refuse instead, if another one answers.
    pub fn download(
        &self,
        path: &RepoPath,
        origin: Origin,
        file: &Path,
        control: &Control,
    ) -> Result<Download, GatewayError> {
        let may_hold = |repository: &&Repository| match repository.kinds {
            ArtifactKinds::Anything => origin == Origin::Repositories,
            ArtifactKinds::Releases => origin == Origin::Repositories && !path.is_snapshot(),
            ArtifactKinds::GradlePlugins => origin == Origin::PluginPortal && !path.is_snapshot(),
        };
        let mut answer = Ok(Download::Absent);
        let mut refusal = None;
        let mut is_answered = false;
        for repository in self.settings.repositories.iter().filter(may_hold) {
            let is_optional = self.is_optional(repository);
            if is_optional && self.portal_failed.lock().is_some_and(|time| time.elapsed() < PORTAL_PAUSE) {
                return Ok(Download::Unknown);
            }
            match self.download_from(repository, path, file, control) {
                Ok(Reply::Stored) => return Ok(Download::Stored),
                Ok(Reply::Absent) => is_answered = true,
                Ok(Reply::Refused(_)) | Err(GatewayError::Network { .. }) if is_optional => {
                    if self.portal_failed.lock().replace(Instant::now()).is_none() {
                        control
                            .note("The Gradle plugin portal does not answer. Plugins that only it has are left out.");
                    }
                    return Ok(Download::Unknown);
                }
                Ok(Reply::Refused(error)) if !repository.has_credentials() => refusal = Some(error),
                // With a wrong password, every project would be taken for one that does not build.
                Ok(Reply::Refused(error)) | Err(error @ GatewayError::Network { .. }) => {
                    answer = answer.and(Err(error))
                }
                Err(error) => return Err(error),
            }
        }
        refusal.filter(|_| !is_answered).map_or(answer, Err)
    }

    /// Whether builds do without this repository if it does not answer. Many networks block the plugin portal. Where it
    /// has served a file, its silence is an outage, which must not be built into plans.
    fn is_optional(&self, repository: &Repository) -> bool {
        repository.kinds == ArtifactKinds::GradlePlugins && !self.note(repository).exists()
    }

    fn note(&self, repository: &Repository) -> PathBuf {
        self.notes.join(format!("served-{:.16}", model::Digest::of(repository.shown_url())))
    }

    fn download_from(
        &self,
        from: &Repository,
        path: &RepoPath,
        file: &Path,
        control: &Control,
    ) -> Result<Reply, GatewayError> {
        let url = from.shown_url() + path.as_str();
        let note = self.note(from);
        let refusal = match self.with_retries(from, control, || self.attempt(from, path, file, control)) {
            Ok(found) => {
                tracing::debug!(url, found, "download");
                if found {
                    // Without the note, a refusal is merely taken more seriously.
                    fs::create_dir_all(&self.notes).and_then(|()| fs::write(note, path.as_str())).ok();
                }
                return Ok(if found { Reply::Stored } else { Reply::Absent });
            }
            Err(refusal @ DownloadError::Refused(_)) => refusal.at(&url),
            Err(error) => return Err(error.at(&url)),
        };
        tracing::debug!(url, "download refused");
        let served = fs::read_to_string(note).ok().and_then(|path| RepoPath::parse(&path).ok());
        // If it still serves what it served before, it has nothing against us, and lacks the file.
        match served.map(|served| self.with_retries(from, control, || self.open(from, served.as_str()))) {
            Some(Ok(Some(_))) => Ok(Reply::Absent),
            None | Some(Ok(None) | Err(DownloadError::Refused(_))) => Ok(Reply::Refused(refusal)),
            Some(Err(error)) => Err(error.at(&url)),
        }
    }

    /// Repeats a request a few times after a transient failure, and for minutes while the repository limits our rate.
    fn with_retries<T>(
        &self,
        from: &Repository,
        control: &Control,
        request: impl Fn() -> Result<T, DownloadError>,
    ) -> Result<T, DownloadError> {
        let retries = if self.is_optional(from) { 0 } else { RETRIES };
        let mut waited = Duration::ZERO;
        loop {
            let result = control.retry(
                ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(retries),
                &request,
                |failure| matches!(failure, DownloadError::Transient(..)),
                |failure, delay| match failure {
                    DownloadError::Transient(_, Some(asked)) => LONGEST_PAUSE.min(*asked),
                    _ => delay,
                },
            );
            let Err(DownloadError::Throttled(asked)) = result else { return result };
            let Some(pause) = throttle::next_pause(waited, asked) else { return result };
            self.throttle.pause(&from.shown_url(), pause, control)?;
            waited += pause;
        }
    }

    fn attempt(
        &self,
        from: &Repository,
        path: &RepoPath,
        file: &Path,
        control: &Control,
    ) -> Result<bool, DownloadError> {
        // A build asks for hundreds of small files in turn, so the time of a second request would double its own.
        let (body, checksum) = thread::scope(|scope| {
            // A file that changes may do so between the two requests, and caches on the way age them apart.
            let checksum = (!path.changes()).then(|| scope.spawn(|| self.checksum(from, path)));
            (self.open(from, path.as_str()), checksum.map(|it| it.join().expect("a download does not panic")))
        });
        let Some(mut body) = body? else { return Ok(false) };
        let checksum = checksum.transpose()?.flatten();
        let unwritable = |source| DownloadError::Local(GatewayError::Cache { path: file.to_owned(), source });
        let folder = file.parent().unwrap_or(file);
        let mut download =
            fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder)).map_err(unwritable)?;
        let mut sha1 = Sha1::new();
        let mut buffer = vec![0; 1 << 16];
        loop {
            control.check()?;
            let count = body.read(&mut buffer).map_err(|error| transient(&error))?;
            if count == 0 {
                break;
            }
            sha1.update(&buffer[..count]);
            download.write_all(&buffer[..count]).map_err(unwritable)?;
        }
        if checksum.is_some_and(|sum| sum != hex::encode(sha1.finalize())) {
            return Err(DownloadError::Transient("its content does not match its SHA-1 checksum".to_owned(), None));
        }
        download.as_file().set_permissions(Permissions::from_mode(0o644)).map_err(unwritable)?;
        download.persist(file).map_err(|error| unwritable(error.error))?;
        Ok(true)
    }

    fn checksum(&self, from: &Repository, path: &RepoPath) -> Result<Option<String>, DownloadError> {
        let body = match self.open(from, &format!("{}.sha1", path.as_str())) {
            Ok(Some(body)) => body,
            Ok(None) | Err(DownloadError::Refused(_) | DownloadError::Permanent(_)) => return Ok(None),
            Err(failure) => return Err(failure),
        };
        let mut bytes = Vec::new();
        body.take(4096).read_to_end(&mut bytes).map_err(|error| transient(&error))?;
        // Old checksum files also name the file, before or after the sum.
        let is_sum = |word: &&str| word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        Ok(String::from_utf8_lossy(&bytes).split_whitespace().find(is_sum).map(str::to_lowercase))
    }

    fn open(&self, from: &Repository, path: &str) -> Result<Option<Box<dyn Read>>, DownloadError> {
        if let (Ok(folder), "file") = (from.url.to_file_path(), from.url.scheme()) {
            return match File::open(folder.join(path)) {
                Ok(file) => Ok(Some(Box::new(file))),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                Err(error) => Err(DownloadError::Permanent(error.to_string())),
            };
        }
        let client =
            self.client.get_or_init(|| self.connect()).as_ref().map_err(|e| DownloadError::Permanent(e.clone()))?;
        let mut request = client.get(format!("{}{path}", from.url));
        if let Some((user, password)) = &from.login {
            request = request.basic_auth(user, Some(password));
        }
        for (name, value) in &from.headers {
            request = request.header(name, value);
        }
        let response = request.send().map_err(|error| transient(&error))?;
        let status = response.status();
        let cause = format!("the repository answered {status}");
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| throttle::retry_after(value.to_str().ok()?));
        match status {
            StatusCode::OK => Ok(Some(Box::new(response))),
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(DownloadError::Refused(cause)),
            StatusCode::TOO_MANY_REQUESTS => Err(DownloadError::Throttled(asked)),
            _ if status.is_server_error() => Err(DownloadError::Transient(cause, asked)),
            _ => Err(DownloadError::Permanent(cause)),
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

fn transient(error: &dyn std::error::Error) -> DownloadError {
    DownloadError::Transient(root_cause(error), None)
}
