//! Reads Gradle scripts line by line, in Groovy or Kotlin. Gradle itself has the last word on them.

use crate::{build::plan::jdk, model::Digest};

/// What is remembered of a script, a version catalogue or a properties file.
#[derive(Debug)]
pub(super) struct ScriptSummary {
    /// Leaves out comment lines, indentation and the project's own version.
    pub digest: Digest,
    pub versions: Vec<String>,
    pub level: Option<u32>,
    /// The version of Gradle that the wrapper names.
    pub gradle: Option<String>,
    /// Whether it declares dependencies in a way that Gradle 7 no longer knows.
    pub predates_gradle_7: bool,
    /// Whether it is the script of a project that makes Gradle plugins.
    pub makes_plugins: bool,
    /// The folders that it names with `includeBuild`.
    pub included_builds: Vec<String>,
}

impl ScriptSummary {
    pub fn of(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let mut essence = Vec::new();
        let mut versions = Vec::new();
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with("//")) {
            match own_version(line) {
                Some(version) => versions.push(version.to_owned()),
                None => essence.push(line.trim()),
            }
        }
        let wrapper = essence.iter().find_map(|line| line.strip_prefix("distributionUrl")?.rsplit_once("gradle-"));
        let is_version = |text: &&str| text.contains('.') && text.split('.').all(|part| part.parse::<u8>().is_ok());
        Self {
            digest: Digest::of(essence.join("\n")),
            versions,
            level: essence.iter().filter_map(|line| level(line)).max(),
            gradle: wrapper.and_then(|(_, rest)| rest.split('-').next()).filter(is_version).map(str::to_owned),
            predates_gradle_7: essence
                .iter()
                .any(|line| line.starts_with("testCompile ") || line.starts_with("testCompile(")),
            makes_plugins: ["kotlin-dsl", "java-gradle-plugin", "groovy-gradle-plugin"]
                .iter()
                .any(|id| text.contains(id)),
            included_builds: essence.iter().filter_map(|line| included_build(line)).collect(),
        }
    }
}

/// The project's version, if this line sets it. Indented, `version` may well be that of a plugin or a dependency.
fn own_version(line: &str) -> Option<&str> {
    let value = line.strip_prefix("version").filter(|rest| rest.starts_with([' ', '=']))?;
    let version = value.trim_matches([' ', '=', '"', '\'', '\r']);
    let is_plain = version.chars().all(|c| c.is_ascii_alphanumeric() || ".-+_".contains(c));
    (is_plain && version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())).then_some(version)
}

fn included_build(line: &str) -> Option<String> {
    line.split_once("includeBuild")?.1.split(['"', '\'']).nth(1).map(str::to_owned)
}

fn level(line: &str) -> Option<u32> {
    let (_, rest) = ["sourceCompatibility", "JavaLanguageVersion.of", "options.release"]
        .iter()
        .find_map(|name| line.split_once(name))?;
    let rest = rest.replace('_', ".");
    let number = rest.split(|c: char| !c.is_ascii_digit() && c != '.').map(|word| word.trim_matches('.'));
    number.filter_map(jdk::parse_level).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_or_a_comment_is_the_same_build() {
        let digest = |text: &str| ScriptSummary::of(text.as_bytes()).digest;
        let first = digest("version '1.0'\ndependencies {\n  api 'a:b:1'\n}");
        assert_eq!(digest("version = \"1.1-SNAPSHOT\"\r\n// Why\r\ndependencies {\r\n\tapi 'a:b:1'\r\n}\r\n"), first);
        assert_ne!(digest("version '1.0'\ndependencies {\n  api 'a:b:2'\n}"), first);
    }

    #[test]
    fn levels_are_read_in_every_spelling() {
        for (line, expected) in [
            ("sourceCompatibility = '1.7'", 7),
            ("java.sourceCompatibility = JavaVersion.VERSION_1_8", 8),
            ("sourceCompatibility = JavaVersion.VERSION_11", 11),
            ("languageVersion.set(JavaLanguageVersion.of(21))", 21),
        ] {
            assert_eq!(level(line), Some(expected), "{line}");
        }
    }
}
