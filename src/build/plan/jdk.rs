//! Which JDK is a tree built with?

use std::sync::OnceLock;

use jiff::Timestamp;

use crate::toolchain::Toolchains;

pub(super) const LONG_TERM: [u32; 5] = [8, 11, 17, 21, 25];
/// The level of a build that declares none.
pub(super) const DEFAULT_LEVEL: u32 = 8;

pub(super) struct Policy {
    toolchains: Toolchains,
    /// Read once, so that a JDK installed halfway through a history does not change the choice.
    installed: OnceLock<Vec<u32>>,
}

impl Policy {
    pub fn new(toolchains: Toolchains) -> Self {
        Self { toolchains, installed: OnceLock::new() }
    }

    pub fn choose(&self, level: u32, date: Timestamp) -> u32 {
        let majors = || self.toolchains.installed_jdks().iter().map(|jdk| jdk.major).collect();
        choose(level, date, self.installed.get_or_init(majors))
    }
}

pub(super) fn oldest_for(level: u32) -> u32 {
    LONG_TERM.into_iter().find(|jdk| *jdk >= level).unwrap_or(25)
}

fn choose(level: u32, date: Timestamp, installed: &[u32]) -> u32 {
    let oldest = oldest_for(level);
    let suits = |jdk: &u32| *jdk >= 8 && (lowest_level(*jdk)..=*jdk).contains(&level) && released(*jdk) <= date;
    if installed.contains(&oldest) && level <= oldest {
        return oldest;
    }
    installed.iter().copied().filter(suits).min().unwrap_or(oldest)
}

/// The lowest language level that a JDK's compiler takes.
pub(super) fn lowest_level(jdk: u32) -> u32 {
    match jdk {
        ..=8 => 3,
        9..=11 => 6,
        12..=19 => 7,
        _ => 8,
    }
}

/// Since 9 there has been a JDK every March and September.
pub(super) fn released(jdk: u32) -> Timestamp {
    let (year, month) = if jdk <= 8 { (2014, 3) } else { (2013 + jdk / 2, 3 + 6 * (jdk % 2)) };
    format!("{year}-{month:02}-20T00:00:00Z").parse().unwrap_or(Timestamp::MAX)
}

/// Reads `1.6`, `8` or `17`.
pub(super) fn parse_level(text: &str) -> Option<u32> {
    text.strip_prefix("1.").unwrap_or(text).parse().ok().filter(|level| (1..100).contains(level))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installed_jdk_stands_in_only_if_it_takes_the_level_and_is_older_than_the_commit() {
        let at = |day: &str| format!("{day}T00:00:00Z").parse().unwrap();
        for (level, day, installed, expected) in [
            (6, "2023-01-01", &[17, 25][..], 8),
            (8, "2023-01-01", &[17, 25], 17),
            (8, "2021-08-01", &[17, 25], 8),
            (8, "2021-10-01", &[17, 25], 17),
            (8, "2023-01-01", &[8, 17], 8),
            (9, "2018-01-01", &[8, 17], 11),
            (21, "2024-01-01", &[17, 25], 21),
            (26, "2026-06-01", &[25, 26], 26),
        ] {
            assert_eq!(choose(level, at(day), installed), expected, "level {level} on {day}");
        }
    }
}
