//! Is it a regression? What the checks found, and the doubts that follow from it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Lines, Side, TestId, Version, spelling};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Quality {
    /// It was checked, and has no doubt.
    Core,
    /// It has at least one doubt.
    Doubtful,
    /// It has not been checked, and nobody has raised a doubt.
    #[default]
    Unchecked,
}

/// A reason why a test that passes, fails and passes again may still not show a regression.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// What breaks at ric is not what rfc fixes
    OtherCause,
    /// The test passes at wc without testing the behaviour
    Vacuous,
    /// ric meant to change this behaviour
    Deliberate,
    /// The test does something else at the earlier versions
    TestDiffers,
    /// The fix is too large to isolate
    Rewrite,
    /// ric is one of several commits
    Inexact,
    /// The test also fails now and then at wc or rfc
    Unsteady,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&spelling(self))
    }
}

/// The result of checking a regression.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Checks {
    /// The revision of the checks that were made. A release with another revision checks again.
    pub revision: u32,
    /// What speaks against the regression, and what speaks for it.
    pub findings: Vec<Finding>,
}

impl Checks {
    /// Raise it whenever a check would find something else than before.
    pub const REVISION: u32 = 1;

    pub fn doubts(&self) -> Vec<Doubt> {
        let mut doubts: Vec<_> = self.findings.iter().filter_map(Finding::doubt).collect();
        doubts.sort_unstable();
        doubts.dedup();
        doubts
    }
}

/// One result of a check. It holds no text or code of the project, so a catalogue keeps it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Finding {
    /// The tests pass at buggy once ric's critical change is undone there.
    UndoingRicPasses,
    /// The test passes at ric once rfc's critical change is applied there.
    FixPassesAtRic,
    /// Neither experiment passed, but the failure is the same at ric and buggy, and ric's critical lines are still there.
    CauseLivesOn { undoing_ric: Trial, fix_at_ric: Trial },
    /// Neither experiment passed, and ric's critical lines have been rewritten. But the failure is the same, and either
    /// has a message that tells it from others, or is fixed in a method that ric broke.
    CauseIsRewritten { undoing_ric: Trial, fix_at_ric: Trial },
    /// Neither experiment passed, and the failure at buggy is not that of ric.
    FailureChanges { undoing_ric: Trial, fix_at_ric: Trial },
    /// Neither experiment passed, and ric's critical lines are gone at buggy.
    CauseIsGone { undoing_ric: Trial, fix_at_ric: Trial },
    /// The test does the same with and without this change, so a JDK or a library makes the difference.
    ChangeHasNoEffect { of: Side },
    /// As `change-has-no-effect`, but the test was migrated in different ways to the two sides of the change.
    MigrationHasEffect { of: Side },
    /// The test asserts nothing, and the code in question is new since wc, or does not run there.
    AssertsNothing,
    /// This assertion runs at rfc. At wc it does not, and no other takes its place.
    AssertionSkipped { path: String, line: u32 },
    /// This method of the test's own runs at rfc, in a class that extends one of the project's. At wc it does not run.
    OverrideSkipped { path: String, line: u32 },
    /// ric's critical change breaks this existing test in the same way, and ric changed the test.
    RicAcceptsFailure { test: TestId },
    /// ric changed this existing test for its critical change, and rfc's critical change breaks it again.
    FixReversesTest { test: TestId },
    /// The fix changed what an existing test expects, and nothing else in it.
    ExpectationChanged,
    /// The size of rfc's critical change.
    LargeFix { lines: u32 },
    /// How many commits may be ric.
    SeveralCandidates { commits: u32 },
    /// The tests failed in some runs of a version where they should pass.
    SometimesFails { version: Version, failures: u32, runs: u32 },
}

/// Why moving a critical change to another version gave no pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Trial {
    /// Its lines are not in that version.
    DoesNotApply,
    DoesNotCompile,
    StillFails,
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DoesNotApply => "is not possible, as the lines differ",
            Self::DoesNotCompile => "does not compile",
            Self::StillFails => "does not make the test pass",
        })
    }
}

impl Finding {
    /// The doubt that it raises. None if it speaks for the regression.
    pub fn doubt(&self) -> Option<Doubt> {
        Some(match self {
            Self::UndoingRicPasses
            | Self::FixPassesAtRic
            | Self::CauseLivesOn { .. }
            | Self::CauseIsRewritten { .. } => return None,
            Self::FailureChanges { .. } | Self::CauseIsGone { .. } | Self::ChangeHasNoEffect { .. } => {
                Doubt::OtherCause
            }
            Self::AssertsNothing | Self::AssertionSkipped { .. } => Doubt::Vacuous,
            Self::OverrideSkipped { .. } | Self::MigrationHasEffect { .. } => Doubt::TestDiffers,
            Self::RicAcceptsFailure { .. } | Self::FixReversesTest { .. } | Self::ExpectationChanged => {
                Doubt::Deliberate
            }
            Self::LargeFix { .. } => Doubt::Rewrite,
            Self::SeveralCandidates { .. } => Doubt::Inexact,
            Self::SometimesFails { .. } => Doubt::Unsteady,
        })
    }
}

/// As whole sentences.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with_trials = |fact: &str, undoing: &Trial, fixing: &Trial| {
            format!("{fact} Undoing ric's critical change at buggy {undoing}. Applying rfc's at ric {fixing}.")
        };
        let place = |path: &str, line: &u32| format!("{}:{line}", path.rsplit('/').next().unwrap_or(path));
        f.write_str(&match self {
            Self::UndoingRicPasses => "With ric's critical change undone at buggy, the test passes.".into(),
            Self::FixPassesAtRic => "With rfc's critical change applied at ric, the test passes.".into(),
            Self::CauseLivesOn { undoing_ric, fix_at_ric } => with_trials(
                "The test fails alike at ric and buggy, and ric's critical lines are still there at buggy.",
                undoing_ric,
                fix_at_ric,
            ),
            Self::CauseIsRewritten { undoing_ric, fix_at_ric } => with_trials(
                "ric's critical lines have been rewritten, but the test fails alike at ric and buggy, with the same \
                 values or by the same method.",
                undoing_ric,
                fix_at_ric,
            ),
            Self::FailureChanges { undoing_ric, fix_at_ric } => {
                with_trials("The test fails in different ways at ric and buggy.", undoing_ric, fix_at_ric)
            }
            Self::CauseIsGone { undoing_ric, fix_at_ric } => {
                with_trials("ric's critical lines are gone at buggy.", undoing_ric, fix_at_ric)
            }
            Self::ChangeHasNoEffect { of } => {
                format!("The test does the same with and without the change of {of}, under one JDK and one class path.")
            }
            Self::MigrationHasEffect { of } => {
                format!("The test does the same with and without the change of {of}, once it is migrated in one way.")
            }
            Self::AssertsNothing => {
                "The test asserts nothing, and the code in question is new since wc, or does not run there.".into()
            }
            Self::AssertionSkipped { path, line } => {
                format!("The assertion at {} runs at rfc, but not at wc.", place(path, line))
            }
            Self::OverrideSkipped { path, line } => {
                format!("The project calls the test's method at {} at rfc, but not at wc.", place(path, line))
            }
            Self::RicAcceptsFailure { test } => {
                format!("ric's critical change makes {test} fail in the same way, and ric changed that test.")
            }
            Self::FixReversesTest { test } => {
                format!("ric changed {test} to suit its critical change, and rfc's critical change breaks it again.")
            }
            Self::ExpectationChanged => "The fix only changed what an existing test expects.".into(),
            Self::LargeFix { lines } => format!("The fix could not be reduced below {lines} lines."),
            Self::SeveralCandidates { commits } => {
                format!("Any of {commits} commits may be ric, as the test cannot run at all of them.")
            }
            Self::SometimesFails { version, failures, runs } => {
                format!("The test failed in {failures} of {runs} runs at {version}.")
            }
        })
    }
}

/// Lines that are at fault, in the files of buggy.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct FaultyLines {
    /// `ric` for lines of its critical change that are still there, `rfc` for those that its critical change replaces.
    pub of: Side,
    pub path: String,
    #[serde(flatten)]
    pub lines: Lines,
    /// Whether the fault is code that is missing. The line is then the first with code after the gap.
    pub is_omission: bool,
}

impl fmt::Display for FaultyLines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.lines.start)?;
        if self.lines.count > 1 {
            write!(f, "-{}", self.lines.numbers().end - 1)?;
        }
        Ok(())
    }
}

impl FaultyLines {
    /// Why they are held to be at fault.
    pub fn reason(&self) -> &'static str {
        match (self.of, self.is_omission) {
            (Side::Ric, false) => "ric wrote this",
            (Side::Ric, true) => "ric removed code before this line",
            (Side::Rfc, false) => "rfc changes this",
            (Side::Rfc, true) => "rfc adds code before this line",
        }
    }
}
