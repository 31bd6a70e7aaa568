//! How is a test to be run?

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Launch;

/// How to run a test. Any kind of JVM goes with any kind of coverage.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunSpec {
    pub jvm: JvmKind,
    pub coverage: CoverageKind,
    /// The time after which a test counts as hung.
    pub limit: Duration,
    /// In a resident JVM, it also counts as hung once it has computed for this long without loading a class.
    pub spin_limit: Option<Duration>,
    /// Arguments for the JVM. They follow the recipe's own.
    pub jvm_args: Vec<String>,
}

/// How a run is isolated from the runs before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum JvmKind {
    /// A new class loader in a JVM that keeps running.
    Resident,
    /// A new JVM.
    Fresh,
}

/// Which of the code that runs is reported. All kinds but `None` and `Branches` give a [`super::Recording`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CoverageKind {
    None,
    Methods,
    /// Methods and lines, and the classes whose lines ran on several threads.
    Lines,
    /// Methods and lines, for each test of a class.
    ByTest,
    /// Methods alone, for each test of a class. Loops then run at full speed.
    MethodsByTest,
    /// Methods, and a [`super::ThreadReport`]: the sites that each thread came to, and who is stuck at the end.
    Sites,
    /// JaCoCo's execution data for these classes and those within them. Our own agent has no probes for branches.
    Branches(Vec<String>),
}

impl RunSpec {
    /// A run with the coverage that costs almost nothing in this kind of JVM.
    pub fn new(jvm: JvmKind, limit: Duration) -> Self {
        let coverage = match jvm {
            JvmKind::Resident => CoverageKind::Methods,
            JvmKind::Fresh => CoverageKind::None,
        };
        Self { jvm, coverage, limit, spin_limit: None, jvm_args: Vec::new() }
    }

    /// A run in a resident JVM that reports methods. This is the cheapest run.
    pub fn resident(limit: Duration) -> Self {
        Self::new(JvmKind::Resident, limit)
    }

    /// A run in a new JVM, with nothing of ours between the test and its class path. Confirmation and replay use it.
    pub fn fresh(limit: Duration) -> Self {
        Self::new(JvmKind::Fresh, limit)
    }

    /// This spec, in a fresh JVM if the launch needs one. The methods that run are then not worth recording.
    pub fn suited_to(&self, launch: &Launch) -> Self {
        let mut spec = self.clone();
        if launch.needs_fresh_jvm() {
            spec.jvm = JvmKind::Fresh;
            if spec.coverage == CoverageKind::Methods {
                spec.coverage = CoverageKind::None;
            }
        }
        spec
    }

    pub fn with_coverage(self, coverage: CoverageKind) -> Self {
        Self { coverage, ..self }
    }
}

impl CoverageKind {
    /// Whether our own agent measures it.
    pub(super) fn needs_agent(&self) -> bool {
        matches!(self, Self::Methods | Self::Lines | Self::ByTest | Self::MethodsByTest | Self::Sites)
    }

    /// Its name in `Coverage.java`.
    pub(super) fn java_name(&self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Methods => "METHODS",
            Self::Lines => "LINES",
            Self::ByTest => "BY_TEST",
            Self::MethodsByTest => "METHODS_BY_TEST",
            Self::Sites => "SITES",
            Self::Branches(_) => "BRANCHES",
        }
    }
}
