//! The fields of the index that a query can name.

/// The fields that words are looked up in, in the order that a snippet prefers them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TextField {
    Message,
    Test,
    Failure,
    Path,
    Tag,
    Project,
    Comment,
    Diff,
}

impl TextField {
    pub const ALL: [Self; 8] =
        [Self::Message, Self::Test, Self::Failure, Self::Path, Self::Tag, Self::Project, Self::Comment, Self::Diff];

    pub fn name(self) -> &'static str {
        ["message", "test", "failure", "path", "tag", "project", "comment", "diff"][self as usize]
    }

    pub fn weight(self) -> f32 {
        match self {
            Self::Tag => 3.0,
            Self::Message | Self::Test | Self::Comment => 2.0,
            Self::Failure | Self::Path | Self::Project => 1.5,
            Self::Diff => 0.5,
        }
    }
}

/// The fields that hold a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum NumberField {
    /// The bytes of the id.
    Id,
    /// Seconds since 1970.
    Fixed,
    Introduced,
    /// From ric to rfc.
    Days,
    Seconds,
    /// At buggy.
    Jdk,
    /// The lines of ric's critical change, and of rfc's.
    Critical,
    CriticalFix,
}

impl NumberField {
    pub const ALL: [Self; 8] = [
        Self::Id,
        Self::Fixed,
        Self::Introduced,
        Self::Days,
        Self::Seconds,
        Self::Jdk,
        Self::Critical,
        Self::CriticalFix,
    ];

    pub fn name(self) -> &'static str {
        ["id", "fixed", "introduced", "days", "seconds", "jdk", "critical", "critical-fix"][self as usize]
    }
}
