//! Which JDK is a tree built with? The answer depends on the commit alone, never on what is installed.

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Read},
};

use jiff::Timestamp;

use crate::{jvm::Jars, model::SourceSet};

pub const LONG_TERM: [u32; 5] = [8, 11, 17, 21, 25];
const NEWEST_LONG_TERM: u32 = LONG_TERM[LONG_TERM.len() - 1];
/// The level of a build that declares none.
pub(super) const DEFAULT_LEVEL: u32 = 8;
/// How many classes of a jar are read to tell its Java version.
const SAMPLED_CLASSES: usize = 15;
/// The major version in a class file's header, less the Java version that it stands for.
pub(super) const CLASS_VERSION_OFFSET: u32 = 44;

/// The JDK for a commit that needs Java `level`: the oldest long-term release that has it, or else that very version.
pub(super) fn choose(level: u32, date: Timestamp) -> u32 {
    if level > NEWEST_LONG_TERM && released(level) <= date { level } else { oldest_for(level) }
}

/// The oldest long-term release that has Java `level`, or else the newest.
pub(super) fn oldest_for(level: u32) -> u32 {
    LONG_TERM.into_iter().find(|jdk| *jdk >= level).unwrap_or(NEWEST_LONG_TERM)
}

/// The highest Java version that a library of these sets was compiled for.
pub(super) fn library_level<'a>(sets: impl Iterator<Item = &'a SourceSet>, jars: &Jars) -> Option<u32> {
    let libraries: BTreeSet<_> = sets.flat_map(SourceSet::jars).collect();
    let files = libraries.into_iter().filter_map(|jar| fs::File::open(jars.path(jar)).ok());
    files.filter_map(|file| jar_level(io::BufReader::new(file))).max()
}

/// The Java version that most classes of a jar were compiled for. A library may have a few newer ones, which it loads
/// only on a JDK that can. None if it has no readable class.
fn jar_level(jar: impl Read + io::Seek) -> Option<u32> {
    let mut archive = zip::ZipArchive::new(jar).ok()?;
    let is_ordinary_class =
        |name: &str| name.ends_with(".class") && !name.starts_with("META-INF/") && !name.ends_with("module-info.class");
    let classes: Vec<_> = (0..archive.len())
        .filter(|&index| {
            archive.name_for_index(index).is_some_and(|name| name.is_ok_and(|name| is_ordinary_class(&name)))
        })
        .collect();
    let level_of = |&index: &usize| {
        let mut header = [0; 8];
        archive.by_index(index).ok()?.read_exact(&mut header).ok()?;
        let [0xCA, 0xFE, 0xBA, 0xBE, _, _, high, low] = header else { return None };
        u32::from(u16::from_be_bytes([high, low])).checked_sub(CLASS_VERSION_OFFSET)
    };
    let step = classes.len().div_ceil(SAMPLED_CLASSES).max(1);
    let mut levels: Vec<_> = classes.iter().step_by(step).filter_map(level_of).collect();
    levels.sort_unstable();
    levels.get(levels.len().saturating_sub(1) / 2).copied()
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

/// When a JDK was released. Since 9 there has been a JDK every March and September.
pub fn released(jdk: u32) -> Timestamp {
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
    use crate::git::{File, Tree};

    #[test]
    fn the_jdk_is_the_oldest_long_term_release_that_has_the_level() {
        let at = |day: &str| format!("{day}T00:00:00Z").parse().unwrap();
        for (level, day, expected) in [
            (6, "2023-01-01", 8),
            (8, "2026-01-01", 8),
            (9, "2018-01-01", 11),
            (21, "2024-01-01", 21),
            (26, "2026-06-01", 26),
            (99, "2026-06-01", 25),
        ] {
            assert_eq!(choose(level, at(day)), expected, "level {level} on {day}");
        }
    }

    #[test]
    fn a_jar_needs_the_version_of_most_of_its_ordinary_classes() {
        let level = |classes: &[(&str, u8)]| {
            let class = |java: u8| File::of([0xCA, 0xFE, 0xBA, 0xBE, 0, 0, 0, java + 44]);
            let files: Tree = classes.iter().map(|(path, java)| (*path, class(*java))).collect();
            jar_level(io::Cursor::new(crate::jvm::pack(&files).unwrap()))
        };
        assert_eq!(level(&[("a/A.class", 11), ("a/B.class", 11), ("shaded/C.class", 5)]), Some(11));
        assert_eq!(level(&[("a/A.class", 8), ("a/B.class", 8), ("a/OnJava17.class", 17)]), Some(8));
        assert_eq!(level(&[("a/A.class", 8), ("module-info.class", 9), ("META-INF/versions/9/a/A.class", 9)]), Some(8));
        assert_eq!(level(&[("a/data.bin", 21)]), None);
    }
}
