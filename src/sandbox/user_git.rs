//! Runs the user's own `git`, which alone knows their credential helpers, SSH keys and URL rewrites. It is no mined
//! code, and runs outside the sandbox.

use std::{path::Path, process::Command, time::Duration};

use super::{
    SandboxError,
    memory::MemoryPool,
    process::{Finished, Process},
    quota::Quota,
};
use crate::model::Control;

const TIME_LIMIT: Duration = Duration::from_secs(60 * 60);
/// A transfer ends when it stalls for a minute, and nothing is left running after it.
const SETTINGS: [&str; 4] = ["http.lowSpeedLimit=1", "http.lowSpeedTime=60", "gc.auto=0", "maintenance.auto=false"];
/// Nobody may be there to answer a question, whether from Git, SSH or Git Credential Manager.
const NO_PROMPTS: [(&str, &str); 3] =
    [("GIT_TERMINAL_PROMPT", "0"), ("SSH_ASKPASS_REQUIRE", "force"), ("GCM_INTERACTIVE", "never")];

/// Runs a Git command in a bare repository, with the user's environment.
pub fn run_user_git(repository: &Path, args: &[&str], control: &Control) -> Result<Finished, SandboxError> {
    let mut git = Command::new("git");
    git.arg("--git-dir").arg(repository).args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    git.args(args).envs(NO_PROMPTS);
    let lease = MemoryPool::shared().ok_or(SandboxError::BadBudget)?.admit(control)?;
    let process = Process::start(git, Quota::new(Vec::new()), lease).map_err(SandboxError::io("start git"))?;
    process.finish(TIME_LIMIT, control, |_| {})
}
