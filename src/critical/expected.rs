//! When does a run fail as the recorded version does?

use crate::model::{Cause, Record, Signature, Verdict};

/// A recorded verdict, and which parts of its failure have to match.
pub(super) struct Expected {
    verdict: Verdict,
    is_race: bool,
    /// False where a failure's message differs from run to run.
    compares_message: bool,
    causes: ExpectedCauses,
}

enum ExpectedCauses {
    /// They differ from run to run, or are not known.
    Any,
    /// These exceptions from these methods, with any messages.
    Origins(Box<[Cause]>),
    Exactly(Box<[Cause]>),
}

impl Expected {
    pub fn new(verdict: &Verdict, record: &Record) -> Self {
        let compares_message = record.runs_needed == 1;
        Self { verdict: verdict.clone(), is_race: record.is_race(), compares_message, causes: ExpectedCauses::Any }
    }

    /// Takes in a run of the recorded version itself. What it does not repeat does not count from then on.
    pub fn calibrate(&mut self, run: &Verdict) {
        let Some((recorded, seen)) = self.verdict.signature().zip(run.signature()) else { return };
        self.compares_message &= recorded.message == seen.message;
        self.causes = if recorded.causes == seen.causes && self.compares_message {
            ExpectedCauses::Exactly(seen.causes.clone())
        // Older records hold no causes.
        } else if recorded.causes.is_empty() || have_same_origins(&recorded.causes, &seen.causes) {
            ExpectedCauses::Origins(seen.causes.clone())
        } else {
            ExpectedCauses::Any
        };
    }

    pub fn matches(&self, run: &Verdict) -> bool {
        match self.verdict.signature().zip(run.signature()) {
            Some((recorded, seen)) => {
                (&recorded.exception, &recorded.frame) == (&seen.exception, &seen.frame)
                    && (!self.compares_message || recorded.message == seen.message)
                    && self.has_causes(seen)
            }
            None => run.fails_like(&self.verdict) || run.is_pass() && self.verdict.is_pass(),
        }
    }

    fn has_causes(&self, seen: &Signature) -> bool {
        match &self.causes {
            ExpectedCauses::Any => true,
            ExpectedCauses::Exactly(causes) => *causes == seen.causes,
            // Which threads a race hits is chance.
            ExpectedCauses::Origins(causes) if self.is_race => {
                causes.is_empty() || causes.iter().any(|cause| is_among(cause, &seen.causes))
            }
            ExpectedCauses::Origins(causes) => have_same_origins(causes, &seen.causes),
        }
    }
}

fn is_among(cause: &Cause, others: &[Cause]) -> bool {
    others.iter().any(|other| other.has_origin_of(cause))
}

fn have_same_origins(a: &[Cause], b: &[Cause]) -> bool {
    a.iter().all(|cause| is_among(cause, b)) && b.iter().all(|cause| is_among(cause, a))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An assertion that fails after other threads died in these methods with these messages.
    fn failure(deaths: &[(&str, &str)]) -> Verdict {
        let cause = |(frame, message): &(&str, &str)| Cause {
            exception: "Null".into(),
            message: (*message).into(),
            frame: Some((*frame).into()),
            in_other_thread: true,
        };
        Verdict::Fail { signature: Signature { causes: deaths.iter().map(cause).collect(), ..Signature::default() } }
    }

    #[test]
    fn causes_have_to_match_as_far_as_they_repeat() {
        let matches = |recorded: &[(&str, &str)]| {
            let causes = ExpectedCauses::Any;
            let mut expected = Expected { verdict: failure(recorded), is_race: false, compares_message: true, causes };
            expected.calibrate(&failure(&[("get", "1")]));
            [&[("get", "1")][..], &[("get", "2")], &[("set", "1")], &[]].map(|run| expected.matches(&failure(run)))
        };
        assert_eq!(matches(&[("get", "1")]), [true, false, false, false]);
        assert_eq!(matches(&[("get", "0")]), [true, true, false, false]);
        assert_eq!(matches(&[]), [true, true, false, false]);
        assert_eq!(matches(&[("put", "1")]), [true; 4]);
    }
}
