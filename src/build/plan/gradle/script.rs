//! Reads and edits Gradle scripts line by line, in Groovy or Kotlin. Gradle itself has the last word on them.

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
        Self {
            digest: Digest::of(essence.join("\n")),
            versions,
            level: essence.iter().filter_map(|line| level(line)).max(),
            gradle: wrapper.and_then(|(_, rest)| rest.split('-').next()).map(str::to_owned),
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

fn level(line: &str) -> Option<u32> {
    let (_, rest) = ["sourceCompatibility", "JavaLanguageVersion.of", "options.release"]
        .iter()
        .find_map(|name| line.split_once(name))?;
    let rest = rest.replace('_', ".");
    let number = rest.split(|c: char| !c.is_ascii_digit() && c != '.').map(|word| word.trim_matches('.'));
    number.filter_map(jdk::parse_level).next()
}

/// What a line asks a repository for: a plugin by `id … version …`, or a jar by `classpath …`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct PluginRequest {
    pub plugin: String,
    /// None if only Gradle can tell the version.
    pub pom: Option<String>,
}

pub(super) fn request(line: &str) -> Option<PluginRequest> {
    let parts: Vec<_> = line.split(['"', '\'']).map(|part| part.trim_matches([' ', '\t', '(', ')', '.'])).collect();
    let (plugin, group, name, version) = match parts[..] {
        ["id", id, "version", version, ..] => (id.to_owned(), id, format!("{id}.gradle.plugin"), version),
        [before, coordinates, ..] if before == "classpath" || before.ends_with("{ classpath") => {
            let [group, name, version] = coordinates.split(':').collect::<Vec<_>>()[..] else { return None };
            (format!("{group}:{name}"), group, name.to_owned(), version)
        }
        _ => return None,
    };
    let pom = format!("{}/{name}/{version}/{name}-{version}.pom", group.replace('.', "/"));
    Some(PluginRequest { plugin, pom: Some(pom).filter(|pom| !pom.contains(['$', '+'])) })
}

/// Whether an unindented line opens a block that is named after the plugin, as `shadowJar` is after `….shadow`.
pub(super) fn configures(line: &str, plugin: &str) -> bool {
    let common = ["gradle", "plugin", "plugins", "java", "maven", "publish", "build", "test", "source", "task"];
    let mut words = plugin.split(['.', '-', ':']).skip(1).filter(|word| word.len() > 3 && !common.contains(word));
    let is_named = |word| line.strip_prefix(word).is_some_and(|rest: &str| !rest.starts_with(char::is_lowercase));
    line.trim_end().ends_with('{') && words.any(is_named)
}

/// Blanks the statement that starts on a line, with its block. The other lines keep their numbers.
pub(super) fn blank(lines: &mut [String], first: usize) {
    let mut depth = 0;
    for line in lines.iter_mut().skip(first) {
        let code = line.split(['"', '\'']).step_by(2).collect::<String>();
        let code = code.split("//").next().unwrap_or_default();
        depth += code.matches(['{', '(', '[']).count() as i64 - code.matches(['}', ')', ']']).count() as i64;
        *line = "}".repeat(depth.min(0).unsigned_abs() as usize);
        if depth <= 0 {
            return;
        }
    }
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

    #[test]
    fn a_plugin_is_asked_for_by_its_marker() {
        let pom = "a/b/a.b.gradle.plugin/1.0/a.b.gradle.plugin-1.0.pom";
        for line in
            ["  id 'a.b' version '1.0'", "id(\"a.b\") version \"1.0\" apply false", "id(\"a.b\").version(\"1.0\")"]
        {
            assert_eq!(request(line), Some(PluginRequest { plugin: "a.b".into(), pom: Some(pom.into()) }), "{line}");
        }
        assert_eq!(request("id 'java'"), None);
    }

    #[test]
    fn a_statement_is_blanked_with_its_block() {
        let mut lines = ["a", "lint {", "  skip '}' // }", "}", "b"].map(String::from);
        blank(&mut lines, 1);
        assert_eq!(lines, ["a", "", "", "", "b"]);
    }
}
