//! What a JVM reports of one run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Recording;
use crate::sandbox::{Exit, Folder, MachineFault, Timer};

/// A test that is refused a thread while it has fewer than this is far from our own limit.
const FEW_THREADS: u32 = 1000;

/// The result of running one class, method or case.
#[derive(Debug, Default, Deserialize)]
pub struct RunReport {
    pub cases: Vec<Case>,
    #[serde(rename = "hung", deserialize_with = "Ending::of_hung")]
    pub ending: Ending,
    /// The test's own time, without what it lost to a busy machine.
    pub millis: u64,
    /// The same time, plus the start of its JVM if it needed one.
    #[serde(skip)]
    pub total_time: Duration,
    /// How many threads the test had at its end.
    #[serde(default)]
    pub live_threads: u32,
    #[serde(default)]
    pub output: String,
    /// Stack traces, reasons for skipping, and the thread dump of a hang.
    pub traces: String,
    /// The stack traces of the exceptions that ended other threads of the test.
    #[serde(default)]
    pub uncaught: Vec<String>,
    /// What our agent recorded, if it was asked to and the JVM lived to report it.
    pub recording: Option<Recording>,
    /// How long a schedule delayed all threads together. None unless threads came to its sites.
    pub delayed_millis: Option<u32>,
    /// JaCoCo's execution data in hexadecimal, if branch coverage was asked for.
    pub jacoco_data: Option<String>,
    /// Whether the JVM cannot run another test.
    #[serde(default)]
    pub needs_new_jvm: bool,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    #[default]
    Finished,
    Hung,
    Died(Exit),
}

impl Ending {
    fn of_hung<'de, D: serde::Deserializer<'de>>(hung: D) -> Result<Self, D::Error> {
        Ok(if bool::deserialize(hung)? { Self::Hung } else { Self::Finished })
    }
}

/// The result of one test method, or of one case of a parameterised method.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Case {
    pub status: CaseStatus,
    /// The test method, or None for the class as a whole.
    pub method: Option<String>,
    pub case: Option<String>,
    /// Whether it is skipped because the framework cannot run the class at all.
    #[serde(default)]
    pub is_refusal: bool,
    #[serde(default)]
    pub millis: u64,
    #[serde(default)]
    pub exception: String,
    #[serde(default)]
    pub message: String,
    /// The stack trace, as Java prints it.
    #[serde(default)]
    pub trace: String,
    /// The stack frames as `pkg.Class.method`, innermost first.
    #[serde(default)]
    pub frames: Vec<String>,
}

impl Case {
    /// Whether the test framework ended the test for taking too long.
    pub fn is_framework_timeout(&self) -> bool {
        match self.exception.as_str() {
            "org.junit.runners.model.TestTimedOutException" | "org.testng.internal.thread.ThreadTimeoutException" => {
                true
            }
            // JUnit before 4.12.
            "java.lang.Exception" => self.message.starts_with("test timed out after"),
            _ => false,
        }
    }

    /// Whether it failed because something took too long, by anyone's limit.
    pub fn is_timeout(&self) -> bool {
        self.is_framework_timeout()
            || self.exception.contains("Timeout")
            || ["execution timed out after", "execution exceeded timeout"].iter().any(|it| self.message.contains(it))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CaseStatus {
    Passed,
    Failed,
    Skipped,
}

impl RunReport {
    pub fn failures(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|case| case.status == CaseStatus::Failed)
    }

    /// The fault of the machine that may be why the test did not pass.
    pub(super) fn fault(&self, timer: &Timer) -> Option<MachineFault> {
        let lacks_thread = |case: &Case| {
            case.exception == "java.lang.OutOfMemoryError"
                && case.frames.first().is_some_and(|frame| frame == "java.lang.Thread.start0")
        };
        if self.live_threads < FEW_THREADS && self.failures().any(lacks_thread) {
            return Some(MachineFault::OutOfMemory);
        }
        (timer.was_paused() || timer.was_starved() && self.failures().any(Case::is_timeout))
            .then_some(MachineFault::Starved)
    }

    /// Removes the work folder's path from all text. Each run has another, which must not make two failures differ.
    pub fn forget_folder(&mut self, folder: &Folder) {
        let scratch = folder.path().parent().unwrap_or(folder.path()).display().to_string();
        let cases = self.cases.iter_mut().flat_map(|case| [&mut case.message, &mut case.trace]);
        for text in cases.chain(&mut self.uncaught).chain([&mut self.output, &mut self.traces]) {
            *text = text.replace(&scratch, "");
        }
    }
}
