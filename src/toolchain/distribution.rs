//! Downloads Gradle's own distributions. The address in a project's wrapper is never used, only its version.

use std::{
    error::Error,
    fs,
    io::{Read, Write},
    path::Path,
    sync::LazyLock,
    time::Duration,
};

use regex::Regex;
use reqwest::blocking::{Client, Response};
use sha2::{Digest, Sha256};

use super::{ToolchainError, version::numbers};
use crate::model::{Control, Event, root_cause};

pub(super) const OFFICIAL_SITE: &str = "https://services.gradle.org/distributions";
/// The oldest Gradle that our init scripts run on.
const OLDEST: [u64; 2] = [5, 3];

/// One version of Gradle on a site.
pub(super) struct Distribution<'a> {
    version: &'a str,
    url: String,
}

impl<'a> Distribution<'a> {
    /// None if no site is to be used, or this is no version that we can work with.
    pub fn new(site: &str, version: &'a str) -> Option<Self> {
        static RELEASE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^[0-9]{1,3}(\.[0-9]{1,3}){1,2}$").expect("the pattern is fixed"));
        let is_usable = !site.is_empty() && RELEASE.is_match(version) && numbers(version)[..] >= OLDEST[..];
        is_usable.then(|| Self { version, url: format!("{}/gradle-{version}-bin.zip", site.trim_end_matches('/')) })
    }

    /// The SHA-256 of the archive. It is the first thing that is asked for, and so tells whether the site answers.
    pub fn checksum(&self) -> Result<String, ToolchainError> {
        let mut text = String::new();
        self.get(".sha256")?.take(64).read_to_string(&mut text).map_err(|error| self.failed(&error))?;
        let is_sum = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_sum.then_some(text).ok_or_else(|| self.failure("its checksum is not one".into()))
    }

    pub fn install(&self, checksum: &str, prefix: &Path, control: &Control) -> Result<(), ToolchainError> {
        let mut archive = fs::create_dir_all(prefix)
            .and_then(|()| tempfile::tempfile_in(prefix))
            .map_err(ToolchainError::cache(prefix))?;
        let mut body = self.get("")?;
        let total = body.content_length().unwrap_or(0);
        let mut sha256 = Sha256::new();
        let mut done = 0;
        loop {
            control.check()?;
            let mut chunk = Vec::new();
            if body.by_ref().take(1 << 20).read_to_end(&mut chunk).map_err(|error| self.failed(&error))? == 0 {
                break;
            }
            sha256.update(&chunk);
            archive.write_all(&chunk).map_err(ToolchainError::cache(prefix))?;
            done += chunk.len() as u64;
            control.emit(Event::Transfer { what: self.name(), done, total: total.max(done) });
        }
        if !hex::encode(sha256.finalize()).eq_ignore_ascii_case(checksum) {
            return Err(self.failure("its content does not match its SHA-256 checksum".into()));
        }
        zip::ZipArchive::new(archive).and_then(|mut zip| zip.extract(prefix)).map_err(|error| self.failed(&error))
    }

    pub fn name(&self) -> String {
        format!("Gradle {}", self.version)
    }

    fn get(&self, ending: &str) -> Result<Response, ToolchainError> {
        let client = Client::builder()
            .user_agent(concat!("regminer/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(15))
            .timeout(Duration::from_secs(120))
            .build();
        let response = client.and_then(|client| client.get(format!("{}{ending}", self.url)).send()?.error_for_status());
        response.map_err(|error| self.failed(&error.without_url()))
    }

    fn failed(&self, error: &dyn Error) -> ToolchainError {
        self.failure(root_cause(error))
    }

    fn failure(&self, cause: String) -> ToolchainError {
        ToolchainError::Distribution { what: self.name(), cause }
    }
}
