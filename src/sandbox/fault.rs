//! Faults of the machine. They say nothing about the code that was running, so they are errors and never verdicts.

use std::{fmt::Display, time::Duration};

use backon::{BlockingRetryable, ConstantBuilder};

use super::Exit;

/// How often work is tried before a fault is reported.
const ATTEMPTS: usize = 3;
const PAUSE: Duration = Duration::from_millis(200);
/// SIGHUP, SIGINT, SIGKILL and SIGTERM. A program that fails by itself gets none of them.
const SIGNALS_FROM_OUTSIDE: [i32; 4] = [1, 2, 9, 15];
/// What a JVM prints as it ends because the system refuses it memory.
const OUT_OF_MEMORY: [&str; 2] = ["insufficient memory for the Java Runtime", "Could not reserve enough space"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum MachineFault {
    #[error("a process was killed from outside (signal {0}), as happens when the machine runs out of memory")]
    Killed(i32),
    #[error("a process was stopped, or got too little CPU time")]
    Starved,
    #[error("the machine refused memory or threads to a JVM")]
    OutOfMemory,
    #[error("the disk that holds the cache is full")]
    DiskFull,
    #[error("the result of a JVM was mixed up with other output")]
    GarbledReply,
}

impl MachineFault {
    /// The fault that ended a program, if one did. `log` is the end of its output.
    pub fn of_exit(exit: Exit, log: &str) -> Option<Self> {
        let signal = match exit {
            Exit::Code(0) | Exit::TimedOut | Exit::WroteTooMuch { .. } => return None,
            // bubblewrap and the JVM report a signal as a shell does.
            Exit::Code(code) => code - 128,
            Exit::Signal(signal) => signal,
        };
        if SIGNALS_FROM_OUTSIDE.contains(&signal) {
            return Some(Self::Killed(signal));
        }
        OUT_OF_MEMORY.iter().any(|words| log.contains(words)).then_some(Self::OutOfMemory)
    }
}

/// An error that may be a fault of the machine.
pub trait MaybeFault: Display {
    fn fault(&self) -> Option<MachineFault>;
}

/// Starts `work` again after a fault of the machine. A fault that recurs is returned.
pub fn retry_faults<T, E: MaybeFault>(work: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    work.retry(ConstantBuilder::new().with_delay(PAUSE).with_max_times(ATTEMPTS - 1))
        .when(|error| error.fault().is_some())
        .notify(|error, _| tracing::warn!(%error, "trying again after a fault of the machine"))
        .call()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_signals_from_outside_and_refused_memory_are_faults() {
        let fault = |exit| MachineFault::of_exit(exit, "");
        assert_eq!(fault(Exit::Code(137)), Some(MachineFault::Killed(9)));
        assert_eq!(fault(Exit::Signal(15)), Some(MachineFault::Killed(15)));
        for own in [Exit::Code(0), Exit::Code(1), Exit::Code(9), Exit::Code(134), Exit::Signal(11), Exit::TimedOut] {
            assert_eq!(fault(own), None, "{own}");
        }
        let log = "# There is insufficient memory for the Java Runtime Environment to continue.";
        assert_eq!(MachineFault::of_exit(Exit::Code(1), log), Some(MachineFault::OutOfMemory));
    }
}
