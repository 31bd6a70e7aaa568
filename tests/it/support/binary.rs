//! Runs the `regminer` binary as a user would.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use serde_json::Value;
use tempfile::TempDir;

/// The cache that all tests share, so that toolchains and dependencies are downloaded once.
pub fn cache() -> PathBuf {
    static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
        let fallback = || Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        let cache = env::var_os("REGMINER_CACHE").map_or_else(fallback, PathBuf::from);
        fs::create_dir_all(&cache).unwrap();
        cache
    });
    CACHE.clone()
}

/// An installation with a data folder of its own, which is deleted with it.
pub struct Regminer {
    dir: TempDir,
}

impl Regminer {
    pub fn new() -> Self {
        Self { dir: tempfile::tempdir().unwrap() }
    }

    /// The data folder. It does not exist until a command makes it.
    pub fn data(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    /// A path in the folder where commands run, for files that they read or write.
    pub fn path(&self, name: &str) -> String {
        self.dir.path().join(name).to_str().unwrap().to_owned()
    }

    /// For a test that sets variables, or lets the command run in the background.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_regminer"));
        command.args(args).current_dir(self.dir.path()).stdin(Stdio::null());
        command.env("REGMINER_DATA", self.data()).env("REGMINER_CACHE", cache());
        // Checks cost more than mining does, so only their own tests ask for them.
        command.env("REGMINER_NO_CHECK", "1");
        command.envs(
            ["NO_PROXY", "no_proxy"]
                .map(|name| (name, format!("localhost,127.0.0.1,{}", env::var(name).unwrap_or_default()))),
        );
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// Runs a command after a line of shell that sets its limits.
    pub fn run_after(&self, setup: &str, args: &[&str]) -> Run {
        let inner = self.command(args);
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!(r#"{setup} && exec "$@""#), "bash"]).arg(inner.get_program()).args(args);
        shell.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Run::of(shell.current_dir(self.dir.path()))
    }

    /// What a command that must succeed prints with `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[&["--json"], args].concat()).exits(0).json()
    }

    /// How many regressions a query finds.
    #[track_caller]
    pub fn total(&self, query: &str) -> u64 {
        self.json(&["search", query])["total"].as_u64().unwrap()
    }

    /// The records that a query finds, with their annotations.
    #[track_caller]
    pub fn dump(&self, query: &str) -> Vec<Value> {
        let lines = self.run(&["dump", query]).exits(0).stdout;
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Run {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stderr holds these words.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "stderr lacks {words:?}:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not one JSON value ({error}):\n{}", self.stdout),
        }
    }
}
