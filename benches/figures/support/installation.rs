//! A `regminer` binary with a data folder and a cache of its own.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{DOWNLOADS, Result, cache_with};
use crate::Context;

pub struct Installation {
    binary: PathBuf,
    cache: TempDir,
}

impl Installation {
    /// It has the downloads, but no plans and no classes. Without a `binary`, it is the one built with the benchmarks.
    pub fn cold(binary: Option<&Path>, context: &Context) -> Result<Self> {
        Self::sharing(&DOWNLOADS, binary, context)
    }

    /// Of the usual cache, it has only these folders.
    pub fn sharing(folders: &[&str], binary: Option<&Path>, context: &Context) -> Result<Self> {
        let binary = binary.unwrap_or(Path::new(env!("CARGO_BIN_EXE_regminer"))).to_owned();
        Ok(Self { binary, cache: cache_with(folders, context)? })
    }

    pub fn cache(&self) -> &Path {
        self.cache.path()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .env("REGMINER_CACHE", self.cache.path())
            .env("REGMINER_DATA", self.cache.path().join("data"))
            .env("REGMINER_NO_CHECK", "1")
            .args(args);
        command
    }

    /// What a command prints with `--json`.
    pub fn json(command: &mut Command) -> Result<Value> {
        let output = command.output()?;
        let failure =
            |_| format!("{command:?} ended with {}: {}", output.status, String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout).map_err(failure)?)
    }
}
