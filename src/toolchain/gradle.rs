//! Which JDKs does a Gradle version run on?

use std::ops::RangeInclusive;

use super::version::numbers;

/// The first Gradle version to run on each JDK, from the compatibility matrix of Gradle's manual.
const FIRST_TO_RUN_ON: [(u32, &[u64]); 17] = [
    (9, &[4, 3]),
    (10, &[4, 7]),
    (11, &[5]),
    (12, &[5, 4]),
    (13, &[6]),
    (14, &[6, 3]),
    (15, &[6, 7]),
    (16, &[7]),
    (17, &[7, 3]),
    (18, &[7, 5]),
    (19, &[7, 6]),
    (20, &[8, 3]),
    (21, &[8, 5]),
    (22, &[8, 8]),
    (23, &[8, 10]),
    (24, &[8, 14]),
    (25, &[9, 1]),
];

/// The major versions of the JDKs that this version of Gradle runs on.
pub fn gradle_jdks(gradle_version: &str) -> RangeInclusive<u32> {
    let version = numbers(gradle_version);
    let oldest = match version.first() {
        Some(9..) => 17,
        Some(5..) => 8,
        _ => 7,
    };
    let newest = FIRST_TO_RUN_ON.iter().rfind(|(_, first)| version.as_slice() >= *first).map_or(8, |(jdk, _)| *jdk);
    oldest..=newest
}

#[cfg(test)]
mod tests {
    use super::gradle_jdks;

    #[test]
    fn knows_the_jdks_of_each_generation() {
        assert_eq!(gradle_jdks("2.14"), 7..=8);
        assert_eq!(gradle_jdks("5.6.4"), 8..=12);
        assert_eq!(gradle_jdks("7.0.0"), 8..=16);
        assert_eq!(gradle_jdks("7.4.2"), 8..=17);
        assert_eq!(gradle_jdks("8.11-rc-1"), 8..=23);
        assert_eq!(gradle_jdks("9.3.1"), 17..=25);
    }
}
