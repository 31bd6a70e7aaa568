//! Installs packages from a conda channel, with no other program's help.

use std::{collections::HashMap, error::Error, fs, path::Path, time::Duration};

use parking_lot::Mutex;
use rattler::{
    install::{Installer, Reporter, Transaction},
    package_cache::PackageCache,
};
use rattler_conda_types::{
    Channel, ChannelConfig, GenericVirtualPackage, MatchSpec, ParseStrictness, PrefixRecord, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo::Solver};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

use super::ToolchainError;
use crate::model::{Control, Event, root_cause};

/// The channel, as used to get one tool.
pub(super) struct Conda<'a> {
    pub channel: &'a str,
    /// Holds the channel's index, and downloads while they are unpacked.
    pub dir: &'a Path,
    /// The tool, in the user's words.
    pub what: String,
    pub control: &'a Control,
}

impl Conda<'_> {
    pub fn versions(&self, name: &str) -> Result<Vec<String>, ToolchainError> {
        let records = self.records(self.spec(name)?, false)?;
        Ok(records.iter().map(|record| record.package_record.version.to_string()).collect())
    }

    /// The newest match without what it depends on, which for a build tool is a JDK that we choose ourselves.
    pub fn alone(&self, spec: &str) -> Result<Vec<RepoDataRecord>, ToolchainError> {
        let newest = self.records(self.spec(spec)?, false)?.into_iter().max();
        Ok(vec![newest.ok_or_else(|| self.unavailable())?])
    }

    pub fn with_dependencies(&self, spec: &str) -> Result<Vec<RepoDataRecord>, ToolchainError> {
        let spec = self.spec(spec)?;
        let records = self.records(spec.clone(), true)?;
        if records.is_empty() {
            return Err(self.unavailable());
        }
        let system = VirtualPackage::detect(&VirtualPackageOverrides::default(), None).map_err(|e| self.failed(&e))?;
        let task = SolverTask {
            specs: vec![spec],
            virtual_packages: system.into_iter().map(GenericVirtualPackage::from).collect(),
            ..SolverTask::from_iter([&records])
        };
        Ok(Solver.solve(task).map_err(|error| self.failed(&error))?.records)
    }

    /// Where the packages for a prefix are unpacked. The prefix keeps hard links to them, so nothing is stored twice.
    pub fn downloads(&self, prefix: &Path) -> std::path::PathBuf {
        self.dir.join("downloads").join(prefix.file_name().unwrap_or_default())
    }

    pub fn install(&self, records: Vec<RepoDataRecord>, prefix: &Path) -> Result<(), ToolchainError> {
        let total = records.iter().filter_map(|record| record.package_record.size).sum();
        let progress =
            DownloadProgress { what: self.what.clone(), total, done: Mutex::default(), control: self.control.clone() };
        let downloads = self.downloads(prefix);
        let installer = Installer::new()
            .with_download_client(self.client()?)
            .with_package_cache(PackageCache::new(&downloads))
            .with_execute_link_scripts(false)
            .with_reporter(progress);
        self.run(installer.install(prefix, records))?;
        self.control.emit(Event::Transfer { what: self.what.clone(), done: total, total });
        fs::remove_dir_all(&downloads).map_err(ToolchainError::cache(downloads))
    }

    pub fn unavailable(&self) -> ToolchainError {
        ToolchainError::Unavailable { what: self.what.clone() }
    }

    fn records(&self, spec: MatchSpec, recursive: bool) -> Result<Vec<RepoDataRecord>, ToolchainError> {
        let config = ChannelConfig::default_with_root_dir(std::env::current_dir().unwrap_or_default());
        let channel = Channel::from_str(self.channel, &config).map_err(|e| ToolchainError::Channel(e.to_string()))?;
        let subdirs = [Subdir::current().ok_or_else(|| self.unavailable())?, Subdir::NoArch];
        let gateway = Gateway::builder().with_client(self.client()?).with_cache_dir(self.dir.join("index")).finish();
        let found = self.run(gateway.query([channel], subdirs, [spec]).recursive(recursive).into_future())?;
        // A package for no architecture may still come in one build for Windows and one for the rest.
        let runs_here = |record: &&RepoDataRecord| !record.package_record.depends.iter().any(|need| need == "__win");
        Ok(found.iter().flat_map(|subdir| subdir.iter()).filter(runs_here).cloned().collect())
    }

    fn spec(&self, spec: &str) -> Result<MatchSpec, ToolchainError> {
        MatchSpec::from_str(spec, ParseStrictness::Lenient).map_err(|error| self.failed(&error))
    }

    fn client(&self) -> Result<reqwest::Client, ToolchainError> {
        reqwest::Client::builder()
            .user_agent(concat!("regminer/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(20))
            .read_timeout(Duration::from_secs(120))
            .build()
            .map_err(|error| self.failed(&error))
    }

    /// Blocks until the work is done or the user stops it.
    fn run<T, E: Error>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, ToolchainError> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|e| self.failed(&e))?;
        runtime.block_on(async {
            let mut work = std::pin::pin!(work);
            loop {
                self.control.check()?;
                if let Ok(result) = tokio::time::timeout(Duration::from_millis(100), &mut work).await {
                    return result.map_err(|error| self.failed(&error));
                }
            }
        })
    }

    fn failed(&self, error: &dyn Error) -> ToolchainError {
        ToolchainError::Install { what: self.what.clone(), cause: root_cause(error) }
    }
}

/// Adds the downloads of all packages up to one transfer.
struct DownloadProgress {
    what: String,
    total: u64,
    done: Mutex<HashMap<usize, u64>>,
    control: Control,
}

impl Reporter for DownloadProgress {
    fn on_download_progress(&self, download: usize, bytes: u64, _: Option<u64>) {
        let mut downloads = self.done.lock();
        let before = downloads.insert(download, bytes).unwrap_or(0);
        let done = downloads.values().sum();
        // One event a mebibyte. The last waits until the files are in place.
        if before >> 20 != bytes >> 20 && done < self.total {
            self.control.emit(Event::Transfer { what: self.what.clone(), done, total: self.total });
        }
    }

    fn on_populate_cache_start(&self, operation: usize, _: &RepoDataRecord) -> usize {
        operation
    }
    fn on_download_start(&self, operation: usize) -> usize {
        operation
    }
    fn on_validate_start(&self, operation: usize) -> usize {
        operation
    }
    fn on_unlink_start(&self, operation: usize, _: &PrefixRecord) -> usize {
        operation
    }
    fn on_link_start(&self, operation: usize, _: &RepoDataRecord) -> usize {
        operation
    }
    fn on_post_link_start(&self, _: &str, _: &str) -> usize {
        0
    }
    fn on_pre_unlink_start(&self, _: &str, _: &str) -> usize {
        0
    }
    fn on_transaction_start(&self, _: &Transaction<PrefixRecord, RepoDataRecord>) {}
    fn on_transaction_operation_start(&self, _: usize) {}
    fn on_validate_complete(&self, _: usize) {}
    fn on_download_completed(&self, _: usize) {}
    fn on_populate_cache_complete(&self, _: usize) {}
    fn on_unlink_complete(&self, _: usize) {}
    fn on_link_complete(&self, _: usize) {}
    fn on_transaction_operation_complete(&self, _: usize) {}
    fn on_transaction_complete(&self) {}
    fn on_post_link_complete(&self, _: usize, _: bool) {}
    fn on_pre_unlink_complete(&self, _: usize, _: bool) {}
}
