//! A regression's status, and the one rule by which it changes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Replayed here; its package is in the store.
    Verified,
    /// Imported as a package, and not yet replayed.
    Packaged,
    /// Known from a catalogue. Its first use clones the project and verifies it.
    Catalogued,
    /// Verification failed here.
    Broken,
}

/// Something that happened to a regression and may change its [`Status`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StatusEvent {
    /// Its record was written to a catalogue, or read from a catalogue or a list.
    Listed,
    /// Its record was written to a package, or imported from one.
    Packaged,
    /// Mining confirmed its four versions here.
    Confirmed,
    /// A worker reported that it confirmed the regression whose package it had sent.
    ConfirmedByWorker,
    /// A catalogued entry could not be confirmed, for this reason.
    NotConfirmed(String),
    /// A full replay behaved as recorded.
    ReplayAgreed,
    /// A full replay differed from the record in this way.
    ReplayDiffered(String),
    /// A user asked to try a broken entry again.
    Reopened,
    /// Its files were damaged, and have been removed from the store.
    ContentsLost,
}

impl Status {
    /// The status of a record to which no event has been applied yet.
    pub const INITIAL: Self = Self::Catalogued;

    /// The status after an event, with its reason. `None` if the event changes nothing.
    pub(super) fn after(self, event: StatusEvent) -> Option<(Self, Option<String>)> {
        match event {
            StatusEvent::Listed | StatusEvent::ContentsLost => Some((Self::Catalogued, None)),
            StatusEvent::Packaged => Some((Self::Packaged, None)),
            StatusEvent::Confirmed | StatusEvent::ReplayAgreed => Some((Self::Verified, None)),
            StatusEvent::NotConfirmed(reason) | StatusEvent::ReplayDiffered(reason) => {
                Some((Self::Broken, Some(reason)))
            }
            // What was seen here counts for more than a report from another machine.
            StatusEvent::ConfirmedByWorker => (self == Self::Packaged).then_some((Self::Verified, None)),
            StatusEvent::Reopened => (self == Self::Broken).then_some((Self::Catalogued, None)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Status::*, *};

    /// What the event makes of each status, in the order verified, packaged, catalogued, broken.
    fn statuses_after(event: StatusEvent) -> [Status; 4] {
        [Verified, Packaged, Catalogued, Broken].map(|status| status.after(event.clone()).map_or(status, |next| next.0))
    }

    #[test]
    fn only_what_ran_here_verifies_or_breaks_any_regression() {
        assert_eq!(statuses_after(StatusEvent::Confirmed), [Verified; 4]);
        assert_eq!(statuses_after(StatusEvent::ReplayAgreed), [Verified; 4]);
        assert_eq!(statuses_after(StatusEvent::ReplayDiffered("ric passes".into())), [Broken; 4]);
        assert_eq!(statuses_after(StatusEvent::NotConfirmed("no such commit".into())), [Broken; 4]);
        assert_eq!(statuses_after(StatusEvent::ConfirmedByWorker), [Verified, Verified, Catalogued, Broken]);
    }

    #[test]
    fn no_status_travels_in_a_file_or_outlives_the_contents() {
        assert_eq!(statuses_after(StatusEvent::Listed), [Catalogued; 4]);
        assert_eq!(statuses_after(StatusEvent::Packaged), [Packaged; 4]);
        assert_eq!(statuses_after(StatusEvent::ContentsLost), [Catalogued; 4]);
    }

    #[test]
    fn a_reason_stays_until_the_regression_is_no_longer_broken() {
        let differed = StatusEvent::ReplayDiffered("ric passes".into());
        assert_eq!(Verified.after(differed), Some((Broken, Some("ric passes".into()))));
        assert_eq!(Broken.after(StatusEvent::ConfirmedByWorker), None);
        assert_eq!(Broken.after(StatusEvent::Reopened), Some((Catalogued, None)));
        assert_eq!(statuses_after(StatusEvent::Reopened), [Verified, Packaged, Catalogued, Catalogued]);
    }
}
