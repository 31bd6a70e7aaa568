//! What makes mining fast or thorough. Each is only ever switched off to measure what it is worth.

#[derive(Debug, Clone, Copy)]
pub struct Shortcuts {
    /// Undoing renames and repairing compile errors.
    pub migration: bool,
    /// Visiting every commit, instead of bisecting.
    pub sweeping: bool,
    /// Inferring a verdict where nothing in the test's footprint differs.
    pub skipping: bool,
    /// Searching for schedules under which races show.
    pub scheduling: bool,
    /// Trying more tests for a named fix than a pass over the whole history would.
    pub widening: bool,
}

impl Shortcuts {
    pub const ALL: Self = Self { migration: true, sweeping: true, skipping: true, scheduling: true, widening: true };
}
