//! The limits of a run, as people write them.

use std::time::Duration;

use jiff::{Timestamp, civil, tz::TimeZone};

pub fn budget(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "write it as 90s, 20m or 1h")
}

pub fn since(text: &str) -> Result<Timestamp, &'static str> {
    moment(text, civil::Time::MIN)
}

pub fn until(text: &str) -> Result<Timestamp, &'static str> {
    moment(text, civil::Time::MAX)
}

/// A bare day stands for its first or last moment.
fn moment(text: &str, time_of_day: civil::Time) -> Result<Timestamp, &'static str> {
    let of_day = || {
        text.parse::<civil::Date>()?
            .to_datetime(time_of_day)
            .to_zoned_datetime(TimeZone::UTC)
            .map(|day| day.timestamp())
    };
    text.parse().or_else(|_| of_day()).map_err(|_| "write a day as 2021-06-01, or a time as 2021-06-01T12:00:00Z")
}
