//! The one way to Maven repositories. It alone holds the user's credentials and writes the download cache.
//!
//! Only the repositories of the user's own settings are contacted, never those that a mined build names.

mod error;
mod layout;
mod serve;
mod settings;
#[cfg(test)]
mod tests;
mod throttle;
mod upstream;

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub use error::GatewayError;
use layout::RepoPath;
pub use serve::GatewayServer;
use settings::MavenSettings;
use upstream::{Download, Origin, Upstreams};

use super::version::nearest;
use crate::model::{Control, Digest, Repair};

/// How long metadata, snapshots and the absence of a file are believed.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A file in the download cache.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fetched {
    pub file: PathBuf,
    /// Set if `file` belongs to another version than the one asked for.
    pub replaced: Option<Repair>,
}

/// A cache in front of the user's Maven repositories.
#[derive(Clone)]
pub struct Gateway {
    files: PathBuf,
    misses: PathBuf,
    repositories: Digest,
    upstreams: Arc<Upstreams>,
}

impl Gateway {
    /// A gateway to the repositories of `REGMINER_MAVEN_SETTINGS` or `~/.m2/settings.xml`, else to Maven Central.
    pub fn new(cache: &Path) -> Result<Self, GatewayError> {
        let named = env::var_os("REGMINER_MAVEN_SETTINGS").filter(|path| !path.is_empty()).map(PathBuf::from);
        let usual = || dirs::home_dir().map(|home| home.join(".m2/settings.xml")).filter(|path| path.exists());
        Self::with_settings(cache, named.or_else(usual).as_deref())
    }

    pub fn with_settings(cache: &Path, settings: Option<&Path>) -> Result<Self, GatewayError> {
        Self::of(cache, MavenSettings::load(settings)?)
    }

    fn of(cache: &Path, settings: MavenSettings) -> Result<Self, GatewayError> {
        let cache = std::path::absolute(cache).map_err(GatewayError::cache(cache))?;
        // What some repositories lack, others may have: a change of settings forgets the misses.
        let repositories = settings.digest();
        let misses = cache.join("maven-misses").join(format!("{repositories:.16}"));
        let upstreams = Arc::new(Upstreams::new(settings, misses.clone()));
        Ok(Self { files: cache.join("maven"), misses, repositories, upstreams })
    }

    /// A digest of the repositories that are asked. Whatever was concluded from a missing file holds only for them.
    pub fn repositories(&self) -> Digest {
        self.repositories
    }

    /// A clock that runs, from now on, while a download waits for a repository that limits our rate.
    pub fn throttled_time(&self) -> impl Fn() -> Duration + Send + use<> {
        let upstreams = self.upstreams.clone();
        let before = upstreams.throttle.waited();
        move || upstreams.throttle.waited().saturating_sub(before)
    }

    /// The file at a path of the Maven layout, such as `junit/junit/4.12/junit-4.12.jar`, or `None` if no
    /// repository has it. A vanished snapshot is answered with the nearest release.
    pub fn fetch(&self, maven_path: &str, control: &Control) -> Result<Option<Fetched>, GatewayError> {
        let path = RepoPath::parse(maven_path)?;
        if let Some(file) = self.exact(&path, Origin::Repositories, control)? {
            return Ok(Some(Fetched { file, replaced: None }));
        }
        let Some(wanted) = path.artifact().filter(|wanted| wanted.is_replaceable()) else { return Ok(None) };
        let Some(used) = self.nearest_release(&wanted.group, wanted.name, wanted.version, control)? else {
            return Ok(None);
        };
        let file = self.exact(&wanted.at_version(&used)?, Origin::Repositories, control)?;
        let artifact = format!("{}:{}", wanted.group, wanted.name);
        let replaced = Some(Repair::NearestRelease { artifact, wanted: wanted.version.to_owned(), used });
        Ok(file.map(|file| Fetched { file, replaced }))
    }

    /// As [`Self::fetch`], for a file of a Gradle plugin or of its libraries. The plugin portal is asked last.
    fn fetch_for_plugin(&self, maven_path: &str, control: &Control) -> Result<Option<PathBuf>, GatewayError> {
        match self.fetch(maven_path, control)? {
            Some(fetched) => Ok(Some(fetched.file)),
            None => self.exact(&RepoPath::parse(maven_path)?, Origin::PluginPortal, control),
        }
    }

    /// The released version that best stands in for `version`, which is itself if it was released.
    pub fn nearest_release(
        &self,
        group: &str,
        artifact: &str,
        version: &str,
        control: &Control,
    ) -> Result<Option<String>, GatewayError> {
        let Some(file) = self.exact(&RepoPath::metadata(group, artifact)?, Origin::Repositories, control)? else {
            return Ok(None);
        };
        let bytes = fs::read(&file).map_err(GatewayError::cache(&file))?;
        let text = String::from_utf8_lossy(&bytes);
        let Ok(metadata) = roxmltree::Document::parse(&text) else { return Ok(None) };
        let lists = metadata.descendants().filter(|node| node.has_tag_name("versions"));
        let versions = lists.flat_map(|list| list.children()).filter(|node| node.has_tag_name("version"));
        Ok(nearest(version, versions.filter_map(|node| node.text()).map(str::trim)).map(str::to_owned))
    }

    /// Serves the Maven layout over HTTP, on a Unix socket that anyone who sees it may use: libraries from `/`, and
    /// Gradle's plugins from `/.plugins/`.
    pub fn serve(&self, socket: &Path, control: &Control) -> Result<GatewayServer, GatewayError> {
        GatewayServer::start(self.clone(), socket, control)
            .map_err(|source| GatewayError::Serve { socket: socket.into(), source })
    }

    fn exact(&self, path: &RepoPath, origin: Origin, control: &Control) -> Result<Option<PathBuf>, GatewayError> {
        control.check()?;
        let file = self.files.join(path.as_str());
        let miss = self.misses.join(match origin {
            Origin::Repositories => Digest::of(path.as_str()).to_string(),
            Origin::PluginPortal => Digest::of(format!("portal {}", path.as_str())).to_string(),
        });
        let cached = file.is_file().then(|| file.clone());
        if (cached.is_some() && (!path.changes() || is_fresh(&file))) || is_fresh(&miss) {
            return Ok(cached);
        }
        match self.upstreams.download(path, origin, &file, control) {
            Ok(Download::Stored) => Ok(Some(file)),
            Ok(Download::Absent) => {
                fs::create_dir_all(&self.misses)
                    .and_then(|()| fs::write(&miss, path.as_str()))
                    .map_err(GatewayError::cache(miss))?;
                Ok(cached)
            }
            Ok(Download::Unknown) => Ok(cached),
            // Offline, yesterday's answer is better than none.
            Err(GatewayError::Network { .. }) if cached.is_some() || miss.exists() => Ok(cached),
            Err(error) => Err(error),
        }
    }
}

/// Whether a file was written less than a day ago.
pub(super) fn is_fresh(file: &Path) -> bool {
    let modified = fs::metadata(file).and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| modified.elapsed().unwrap_or_default() < DAY)
}
