//! What one test did on one source tree.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail {
        signature: Signature,
    },
    /// The test did not end within its time limit.
    Hang,
    /// The JVM ended without a result, as on `System.exit`, or the test used up its heap.
    Crash {
        reason: String,
    },
    /// The test passed on some runs and showed a bug on others.
    Flaky {
        failures: u32,
        runs: u32,
        signature: Option<Signature>,
    },
    /// The project does not build.
    Unbuildable {
        reason: String,
    },
    /// The project builds, but the test cannot be made to compile against it.
    Unfit {
        reason: String,
    },
    /// The framework skipped the test, or no test matched its name.
    NotRun {
        reason: String,
    },
}

/// How a test failed, in a form that is the same from run to run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Signature {
    /// The class of what was thrown.
    pub exception: String,
    /// Its message, with addresses, ports and scratch paths masked.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The innermost method of the project or its tests on the stack, as `pkg.Class.method`.
    pub frame: Option<String>,
    /// The chain of its causes, outermost first, and then the exceptions that ended other threads of the test.
    #[serde(default, skip_serializing_if = "<[Cause]>::is_empty")]
    #[schema(value_type = Vec<Cause>)]
    pub causes: Box<[Cause]>,
}

/// An exception that lies behind a failure. Its fields are those of a signature.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Cause {
    pub exception: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    pub frame: Option<String>,
    /// Whether it ended another thread, or is a cause of an exception that did.
    pub in_other_thread: bool,
}

impl Cause {
    /// Whether both are the same exception from the same method, whatever their messages.
    pub fn has_origin_of(&self, other: &Self) -> bool {
        self.exception == other.exception && self.frame == other.frame && self.in_other_thread == other.in_other_thread
    }
}

impl Verdict {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail { .. } => "fail",
            Self::Hang => "hang",
            Self::Crash { .. } => "crash",
            Self::Flaky { .. } => "flaky",
            Self::Unbuildable { .. } => "unbuildable",
            Self::Unfit { .. } => "unfit",
            Self::NotRun { .. } => "not-run",
        }
    }

    pub fn is_pass(&self) -> bool {
        *self == Self::Pass
    }

    /// Whether the test ran and did not pass. A verdict that is neither this nor a pass says
    /// nothing about the bug.
    pub fn shows_bug(&self) -> bool {
        matches!(self, Self::Fail { .. } | Self::Hang | Self::Crash { .. } | Self::Flaky { .. })
    }

    pub fn signature(&self) -> Option<&Signature> {
        match self {
            Self::Fail { signature } => Some(signature),
            Self::Flaky { signature, .. } => signature.as_ref(),
            _ => None,
        }
    }

    /// Whether this one run failed in the same kind of way as `recorded`: with the same exception, by hanging, or by
    /// a crash.
    pub fn fails_like(&self, recorded: &Verdict) -> bool {
        match (self, recorded) {
            (Self::Hang | Self::Crash { .. }, Self::Flaky { signature: None, .. }) => true,
            (Self::Hang, Self::Hang) | (Self::Crash { .. }, Self::Crash { .. }) => true,
            _ => self.signature().zip(recorded.signature()).is_some_and(|(a, b)| a.exception == b.exception),
        }
    }

    /// What tells one failure from another. The message of a race has other numbers in it each time, and other
    /// threads may die of it or not.
    pub fn way(&self, with_message: bool) -> Option<Signature> {
        let signature = self.signature()?.clone();
        Some(if with_message {
            signature
        } else {
            Signature { message: String::new(), causes: Box::default(), ..signature }
        })
    }

    /// The verdict without the causes of its failure, unless `recorded` has some. Older records hold none.
    pub fn as_detailed_as(&self, recorded: &Verdict) -> Verdict {
        let mut verdict = self.clone();
        if let Self::Fail { signature } | Self::Flaky { signature: Some(signature), .. } = &mut verdict
            && recorded.signature().is_none_or(|recorded| recorded.causes.is_empty())
        {
            signature.causes = Box::default();
        }
        verdict
    }

    /// The verdict of several runs of one test on one tree. Of several kinds of failure, it names the most frequent.
    pub fn of_runs(runs: &[Verdict]) -> Verdict {
        if let Some(silent) = runs.iter().find(|run| !run.is_pass() && !run.shows_bug()) {
            return silent.clone();
        }
        let mut kinds: Vec<(&Verdict, usize)> = Vec::new();
        for run in runs.iter().filter(|run| run.shows_bug()) {
            match kinds.iter_mut().find(|(first, _)| run.fails_like(first)) {
                Some((_, count)) => *count += 1,
                None => kinds.push((run, 1)),
            }
        }
        let failures: usize = kinds.iter().map(|(_, count)| count).sum();
        match kinds.iter().min_by_key(|(_, count)| std::cmp::Reverse(*count)) {
            None if runs.is_empty() => Self::NotRun { reason: "no run was made".into() },
            None => Self::Pass,
            Some((usual, _)) if failures == runs.len() => (*usual).clone(),
            Some((usual, _)) => Self::Flaky {
                failures: failures as u32,
                runs: runs.len() as u32,
                signature: usual.signature().cloned(),
            },
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Self::Pass | Self::Hang => Ok(()),
            Self::Fail { signature } => write!(f, " ({signature})"),
            Self::Flaky { failures: 1, runs, .. } => write!(f, " (1 failure in {runs} runs)"),
            Self::Flaky { failures, runs, .. } => write!(f, " ({failures} failures in {runs} runs)"),
            Self::Crash { reason }
            | Self::Unbuildable { reason }
            | Self::Unfit { reason }
            | Self::NotRun { reason } => write!(f, " ({reason})"),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.exception)?;
        self.message.lines().next().map_or(Ok(()), |line| write!(f, ": {line}"))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.in_other_thread { "In another thread:" } else { "Caused by:" }, self.exception)?;
        self.message.lines().next().map_or(Ok(()), |line| write!(f, ": {line}"))?;
        self.frame.as_ref().map_or(Ok(()), |frame| write!(f, " at {frame}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_disagree_are_flaky_and_a_skipped_run_is_never_a_pass() {
        use Verdict::{Flaky, Hang, NotRun, Pass};
        assert_eq!(Verdict::of_runs(&[Pass, Pass]), Pass);
        assert_eq!(Verdict::of_runs(&[Hang, Hang]), Hang);
        assert_eq!(Verdict::of_runs(&[Pass, Hang, Pass]), Flaky { failures: 1, runs: 3, signature: None });
        assert_eq!(Verdict::of_runs(&[Verdict::Crash { reason: String::new() }, Hang, Hang]), Hang);
        let skipped = NotRun { reason: "ignored".into() };
        assert_eq!(Verdict::of_runs(&[Pass, skipped.clone()]), skipped);
    }
}
