//! Hands out the machine's tools, and installs into the cache those it lacks.

use std::{
    collections::HashSet,
    env,
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use walkdir::WalkDir;

use super::{
    InstalledTool, Jdk, ToolchainError,
    conda::Conda,
    distribution::{Distribution, OFFICIAL_SITE},
    gateway::is_fresh,
    machine::{self, children},
    version::{nearest, numbers},
};
use crate::model::{Control, Digest};

/// The file that marks a finished installation. A prefix without it was interrupted.
const COMPLETE: &str = ".complete";

/// Finds JDKs and build tools on the machine, or installs them into the cache.
#[derive(Debug, Clone)]
pub struct Toolchains {
    dir: PathBuf,
    channel: String,
    /// Where Gradle's own distributions come from. Empty if from nowhere.
    gradle_site: String,
    machine_jdks: Arc<OnceLock<Vec<Jdk>>>,
    machine_maven: Arc<OnceLock<Option<InstalledTool>>>,
}

impl Toolchains {
    pub fn new(cache: &Path) -> Self {
        let channel = env::var("REGMINER_CONDA_CHANNEL").ok().filter(|channel| !channel.is_empty());
        Self {
            // Conda writes the prefix into the files it installs, so it must not be relative.
            dir: std::path::absolute(cache).unwrap_or_else(|_| cache.to_owned()).join("toolchains"),
            channel: channel.unwrap_or_else(|| "conda-forge".to_owned()),
            gradle_site: env::var("REGMINER_GRADLE_DISTRIBUTIONS").unwrap_or_else(|_| OFFICIAL_SITE.to_owned()),
            machine_jdks: Arc::default(),
            machine_maven: Arc::default(),
        }
    }

    /// Every JDK that needs no download: the machine's, the user's default first, then those in the cache.
    pub fn installed_jdks(&self) -> Vec<Jdk> {
        let cached = self.installed("jdk-").filter_map(|prefix| find_in(&prefix, Jdk::at));
        let mut homes = HashSet::new();
        self.machine_jdks().iter().cloned().chain(cached).filter(|jdk| homes.insert(jdk.home.clone())).collect()
    }

    pub fn jdk(&self, major: u32, control: &Control) -> Result<Jdk, ToolchainError> {
        if let Some(jdk) = self.machine_jdks().iter().find(|jdk| jdk.major == major) {
            return Ok(jdk.clone());
        }
        let conda = self.conda(format!("JDK {major}"), control);
        self.ensure(&format!("jdk-{major}"), &conda, Jdk::at, |prefix| {
            conda.install(conda.with_dependencies(&format!("openjdk {major}.*"))?, prefix)
        })
    }

    pub fn maven(&self, control: &Control) -> Result<InstalledTool, ToolchainError> {
        match self.machine_maven.get_or_init(machine::maven) {
            Some(maven) => Ok(maven.clone()),
            None => self.cached_maven(control),
        }
    }

    /// The wanted version of Gradle, from the conda channel or else from Gradle's own site. If neither has it, the
    /// channel's nearest.
    pub fn gradle(&self, wanted: &str, control: &Control) -> Result<InstalledTool, ToolchainError> {
        let prefix = self.dir.join(distribution_name(wanted));
        if Distribution::new(OFFICIAL_SITE, wanted).is_some() && prefix.join(COMPLETE).exists() {
            let damaged = || ToolchainError::Damaged { what: format!("Gradle {wanted}"), prefix: prefix.clone() };
            return find_in(&prefix, InstalledTool::gradle_at).ok_or_else(damaged);
        }
        let nearest = self.nearest_gradle(wanted, control);
        if !nearest.as_ref().is_ok_and(|nearest| numbers(nearest) == numbers(wanted))
            && let Some(gradle) = self.gradle_distribution(wanted, control)?
        {
            return Ok(gradle);
        }
        let version = nearest?;
        let conda = self.conda(format!("Gradle {version}"), control);
        self.ensure(&format!("gradle-{version}"), &conda, InstalledTool::gradle_at, |prefix| {
            conda.install(conda.alone(&format!("gradle =={version}"))?, prefix)
        })
    }

    /// A program from a package that needs no other.
    pub fn program(&self, package: &str, name: &str, control: &Control) -> Result<PathBuf, ToolchainError> {
        let conda = self.conda(package.to_owned(), control);
        let recognise = |prefix: &Path| Some(prefix.join("bin")).filter(|bin| bin.is_dir());
        Ok(self.ensure(package, &conda, recognise, |prefix| conda.install(conda.alone(package)?, prefix))?.join(name))
    }

    fn cached_maven(&self, control: &Control) -> Result<InstalledTool, ToolchainError> {
        let conda = self.conda("Maven 3.9".to_owned(), control);
        self.ensure("maven-3.9", &conda, InstalledTool::maven_at, |prefix| {
            conda.install(conda.alone("maven 3.9.*")?, prefix)
        })
    }

    /// The channel's version that is nearest to the wanted one. The choice is remembered, so that it does not drift
    /// with the channel and needs no network next time.
    fn nearest_gradle(&self, wanted: &str, control: &Control) -> Result<String, ToolchainError> {
        let wanted = Vec::from_iter(numbers(wanted).iter().take(3).map(u64::to_string)).join(".");
        let choice = self.dir.join(format!("choice-gradle-{wanted}"));
        if let Some(version) = fs::read_to_string(&choice).ok().filter(|version| !version.is_empty()) {
            return Ok(version);
        }
        let conda = self.conda("Gradle".to_owned(), control);
        let versions = conda.versions("gradle")?;
        let version = nearest(&wanted, versions.iter().map(String::as_str)).ok_or_else(|| conda.unavailable())?;
        self.remember(&choice, version)?;
        Ok(version.to_owned())
    }

    /// None if the site does not answer for this version. It is then not asked again for a day.
    fn gradle_distribution(&self, version: &str, control: &Control) -> Result<Option<InstalledTool>, ToolchainError> {
        let miss = self.dir.join(format!("miss-gradle-{:.16}", Digest::of_json(&(&self.gradle_site, version))));
        let Some(distribution) = Distribution::new(&self.gradle_site, version).filter(|_| !is_fresh(&miss)) else {
            return Ok(None);
        };
        let checksum = match distribution.checksum() {
            Ok(checksum) => checksum,
            Err(error) => {
                control.note(format!("Using another version of Gradle, as regminer {error}."));
                return self.remember(&miss, version).map(|()| None);
            }
        };
        let conda = self.conda(distribution.name(), control);
        let fill = |prefix: &Path| distribution.install(&checksum, prefix, control);
        self.ensure(&distribution_name(version), &conda, InstalledTool::gradle_at, fill).map(Some)
    }

    fn remember(&self, file: &Path, text: &str) -> Result<(), ToolchainError> {
        fs::create_dir_all(&self.dir).and_then(|()| fs::write(file, text)).map_err(ToolchainError::cache(file))
    }

    fn machine_jdks(&self) -> &[Jdk] {
        self.machine_jdks.get_or_init(|| machine::jdk_homes().iter().filter_map(|home| Jdk::at(home)).collect())
    }

    fn installed(&self, kind: &'static str) -> impl Iterator<Item = PathBuf> {
        let named =
            move |prefix: &PathBuf| prefix.file_name().is_some_and(|name| name.to_string_lossy().starts_with(kind));
        children(&self.dir).into_iter().filter(named).filter(|prefix| prefix.join(COMPLETE).exists())
    }

    fn conda<'a>(&'a self, what: String, control: &'a Control) -> Conda<'a> {
        Conda { channel: &self.channel, dir: &self.dir, what, control }
    }

    /// The tool in the prefix `name`, which one thread of one process fills if it is not complete.
    fn ensure<T>(
        &self,
        name: &str,
        conda: &Conda,
        recognise: fn(&Path) -> Option<T>,
        fill: impl FnOnce(&Path) -> Result<(), ToolchainError>,
    ) -> Result<T, ToolchainError> {
        let prefix = self.dir.join(name);
        let complete = prefix.join(COMPLETE);
        if !complete.exists() {
            // The lock file is made before anything is installed, so what is there without it is not ours to delete.
            let taken = [prefix.clone(), conda.downloads(&prefix)].into_iter().find(|path| path.exists());
            if let Some(path) = taken.filter(|_| !self.lock_file(name).exists()) {
                return Err(ToolchainError::Foreign(path));
            }
            let _lock = self.lock(name, conda.control)?;
            if !complete.exists() {
                conda.control.note(format!("Installing {} into {}.", conda.what, prefix.display()));
                if prefix.exists() {
                    fs::remove_dir_all(&prefix).map_err(ToolchainError::cache(&prefix))?;
                }
                fill(&prefix)?;
                share(&prefix).and_then(|()| fs::write(&complete, "")).map_err(ToolchainError::cache(&prefix))?;
            }
        }
        find_in(&prefix, recognise).ok_or_else(|| ToolchainError::Damaged { what: conda.what.clone(), prefix })
    }

    fn lock_file(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{name}.lock"))
    }

    fn lock(&self, name: &str, control: &Control) -> Result<File, ToolchainError> {
        let path = self.lock_file(name);
        let file = fs::create_dir_all(&self.dir)
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .map_err(ToolchainError::cache(&path))?;
        control.wait_for(|| file.try_lock())?.map_err(ToolchainError::cache(path))?;
        Ok(file)
    }
}

fn distribution_name(version: &str) -> String {
    format!("gradle-{version}-bin")
}

/// Finds a tool's home in a prefix. Packages differ in where they put it: the prefix itself, `lib/jvm`, `opt/maven` and
/// so on.
fn find_in<T>(prefix: &Path, recognise: fn(&Path) -> Option<T>) -> Option<T> {
    WalkDir::new(prefix)
        .max_depth(2)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .find_map(|entry| recognise(entry.path()))
}

/// Lets everyone read and run what the owner can, whatever the umask: the sandbox runs as another user.
fn share(prefix: &Path) -> io::Result<()> {
    for entry in WalkDir::new(prefix) {
        let entry = entry?;
        if !entry.path_is_symlink() {
            let owner = fs::metadata(entry.path())?.permissions().mode() & 0o700;
            let others = owner & 0o500;
            fs::set_permissions(entry.path(), Permissions::from_mode(owner | others >> 3 | others >> 6))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
