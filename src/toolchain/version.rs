//! Which of the versions that exist is nearest to one that does not?

/// The leading numbers of a version, without trailing zeros, and whatever follows them.
fn split(version: &str) -> (Vec<u64>, &str) {
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
    let mut numbers: Vec<u64> = version[..end].split('.').map_while(|part| part.parse().ok()).collect();
    while numbers.last() == Some(&0) {
        numbers.pop();
    }
    (numbers, version[end..].trim_start_matches(['-', '_', '+']))
}

/// The numbers of a version, which sort as versions do.
pub(super) fn numbers(version: &str) -> Vec<u64> {
    split(version).0
}

/// Sorts previews before their release, and `beta2` before `beta10`.
fn order(version: &str) -> (Vec<u64>, bool, String, u64) {
    let (numbers, qualifier) = split(version);
    let word: String = qualifier.chars().take_while(char::is_ascii_alphabetic).collect::<String>().to_lowercase();
    let serial = qualifier.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok());
    let preview = ["a", "alpha", "b", "beta", "m", "milestone", "rc", "cr", "pre", "preview"].contains(&word.as_str());
    (numbers, !preview, word, serial.unwrap_or(0))
}

/// The release that best stands in for `wanted`.
///
/// That is the release a snapshot led up to; else the next one of the same major version, which
/// has whatever `wanted` had; else the last one of that major version; else the next; else the last.
pub(super) fn nearest<'a>(wanted: &str, available: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = wanted.strip_suffix("-SNAPSHOT").unwrap_or(wanted);
    let mut releases: Vec<&str> = available.into_iter().filter(|version| !version.ends_with("SNAPSHOT")).collect();
    if let Some(same) = releases.iter().find(|version| **version == wanted) {
        return Some(same);
    }
    releases.sort_by_cached_key(|version| order(version));
    let (older, newer) = releases.split_at(releases.partition_point(|version| order(version) < order(wanted)));
    let major = |version: &str| numbers(version).first().copied();
    let mut neighbours = newer.first().into_iter().chain(older.last()).copied();
    neighbours.clone().find(|version| major(version) == major(wanted)).or_else(|| neighbours.next())
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn picks_the_release_that_stands_in_best() {
        let available =
            ["1.10", "1.2", "1.9.0", "1.9.1-SNAPSHOT", "3.0-beta2", "3.0-beta10", "3.0-RC1", "3.0.Final", "5"];
        for (wanted, expected) in [
            ("1.2-SNAPSHOT", "1.2"),
            ("1.9-SNAPSHOT", "1.9.0"),
            ("1.9.1-SNAPSHOT", "1.10"),
            ("1.11", "1.10"),
            ("2.0", "3.0-beta2"),
            ("3.0-beta3-SNAPSHOT", "3.0-beta10"),
            ("3.0-SNAPSHOT", "3.0.Final"),
            ("0.1", "1.2"),
            ("7-SNAPSHOT", "5"),
        ] {
            assert_eq!(nearest(wanted, available), Some(expected), "{wanted}");
        }
        assert_eq!(nearest("1-SNAPSHOT", ["1-SNAPSHOT"]), None);
    }
}
