//! A command that runs in the background.

use std::{fs, process::Child};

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
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let mut command = self.command(&[&["--json"], args].concat());
        let child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Started { child, stdout, stderr }
    }
}

impl Started {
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
