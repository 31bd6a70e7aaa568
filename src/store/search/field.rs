//! The fields of the index that a query can name.

/// The fields that words are looked up in, in the order that a snippet prefers them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TextField {
    Message,
    Test,
    Failure,
    CriticalMethod,
    Method,
    Path,
    Tag,
    Project,
    Comment,
    Summary,
    Diff,
}

impl TextField {
    pub const ALL: [Self; 11] = [
        Self::Message,
        Self::Test,
        Self::Failure,
        Self::CriticalMethod,
        Self::Method,
        Self::Path,
        Self::Tag,
        Self::Project,
        Self::Comment,
        Self::Summary,
        Self::Diff,
    ];
    /// Those that say in words what a bug is.
    pub const PROSE: [Self; 5] = [Self::Message, Self::Test, Self::Failure, Self::Comment, Self::Summary];

    pub fn name(self) -> &'static str {
        [
            "message",
            "test",
            "failure",
            "critical-method",
            "method",
            "path",
            "tag",
            "project",
            "comment",
            "summary",
            "diff",
        ][self as usize]
    }

    pub fn weight(self) -> f32 {
        match self {
            Self::Tag => 3.0,
            Self::Message | Self::Test | Self::Comment | Self::Summary | Self::CriticalMethod => 2.0,
            Self::Failure | Self::Method | Self::Path | Self::Project => 1.5,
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
