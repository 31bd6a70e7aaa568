//! A command that runs in the background.

use std::{
    fs,
    process::{Child, Command},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{Regminer, Run};

/// Dropping it is `kill -9`.
pub struct Started {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Regminer {
    /// Starts a command with `--json`.
    pub fn start(&self, args: &[&str]) -> Started {
        Started::of(&mut self.command(&[&["--json"], args].concat()))
    }
}

impl Started {
    pub fn of(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Self { child, stdout, stderr }
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has written so far.
    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    pub fn end_by(self, signal: Signal) -> Run {
        kill_process(self.id(), signal).unwrap();
        self.finish()
    }

    pub fn finish(mut self) -> Run {
        Run { code: self.child.wait().unwrap().code(), stdout: text(&self.stdout), stderr: self.stderr() }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
