//! Takes plugins that cannot be had out of a build's scripts, and then whatever was meant for them or for
//! the reports of an older Gradle.

use std::collections::{BTreeMap, BTreeSet};

use super::script::{self, PluginRequest};
use crate::{
    build::plan::{PlanError, libraries::Libraries},
    git::File,
    model::Control,
};

/// A build's scripts, as they are edited to work without missing plugins.
#[derive(Default)]
pub(super) struct Scripts {
    lines: BTreeMap<String, Vec<String>>,
    edited: BTreeSet<String>,
    pub skipped: BTreeSet<String>,
}

impl Scripts {
    pub fn add(&mut self, path: &str, bytes: &[u8]) {
        self.lines.insert(path.to_owned(), String::from_utf8_lossy(bytes).lines().map(str::to_owned).collect());
    }

    pub fn edited(&self) -> impl Iterator<Item = (String, File)> {
        self.edited.iter().filter_map(|path| Some((path.clone(), File::of(self.lines.get(path)?.join("\n")))))
    }

    /// Removes the settings and the missing plugins that can be found without starting Gradle.
    pub fn strip(&mut self, libraries: &Libraries, control: &Control) -> Result<(), PlanError> {
        // With its own memory settings or JDK, Gradle would start a second JVM.
        self.blank_where(|path, line| path.ends_with("gradle.properties") && line.trim().starts_with("org.gradle."));
        let mut absent = Vec::new();
        for request in self.requests() {
            if let Some(pom) = &request.pom
                && libraries.fetch(pom, control)?.is_none()
            {
                absent.push(request);
            }
        }
        self.remove_plugins(absent);
        Ok(())
    }

    /// Removes these plugins, and tells whether there were any.
    fn remove_plugins(&mut self, requests: Vec<PluginRequest>) -> bool {
        self.blank_where(|_, line| script::request(line).is_some_and(|request| requests.contains(&request)));
        requests.iter().for_each(|request| self.skip(request.plugin.clone()));
        !requests.is_empty()
    }

    fn requests(&self) -> impl Iterator<Item = PluginRequest> {
        self.lines.values().flatten().filter_map(|line| script::request(line))
    }

    /// Removes the plugins that Gradle could not resolve. Or else the statement that a failure names, if a missing plugin
    /// may be to blame or it only sets up a report. Tells whether it did.
    pub fn repair_after(&mut self, log: &str) -> bool {
        if log.contains("classpath'.") && log.contains("Could not find ") {
            let named = self.requests().filter(|request| log.contains(&format!(" {}:", request.plugin))).collect();
            if self.remove_plugins(named) {
                return true;
            }
        }
        let Some((path, line)) = place(log) else { return false };
        let missing = ["Plugin [id: '", "Plugin with id '"].iter().find_map(|start| log.split_once(start));
        let missing = missing.and_then(|(_, rest)| rest.split('\'').next());
        let is_there = |lines: &&mut Vec<String>| lines.get(line).is_some_and(|line| !line.is_empty());
        let Some(lines) = self.lines.get_mut(path).filter(is_there) else { return false };
        if missing.is_none() && self.skipped.is_empty() && !log.contains(" on Report ") {
            return false;
        }
        script::blank(lines, line);
        self.edited.insert(path.to_owned());
        missing.into_iter().for_each(|plugin| self.skip(plugin.to_owned()));
        true
    }

    fn skip(&mut self, plugin: String) {
        let applies = |line: &str| {
            let line = line.trim();
            (line.starts_with("apply") || line.starts_with("id")) && line.split(['"', '\'']).nth(1) == Some(&plugin)
        };
        self.blank_where(|_, line| applies(line) || script::configures(line, &plugin));
        self.skipped.insert(plugin);
    }

    fn blank_where(&mut self, unwanted: impl Fn(&str, &str) -> bool) {
        for (path, lines) in &mut self.lines {
            for index in 0..lines.len() {
                if unwanted(path, &lines[index]) {
                    script::blank(lines, index);
                    self.edited.insert(path.clone());
                }
            }
        }
    }
}

/// The script and the index of the line in `Build file 'build.gradle' line: 12`.
fn place(log: &str) -> Option<(&str, usize)> {
    let (script, line) = log.split_once("* Where:\n")?.1.lines().next()?.rsplit_once("' line: ")?;
    Some((script.split_once('\'')?.1, line.trim().parse::<usize>().ok()?.checked_sub(1)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_plugin_is_a_reason_to_remove_statements() {
        let mut scripts = Scripts::default();
        scripts.add("build.gradle", b"apply plugin: 'org.acme.polish'\npolishJava {\n  on = true\n}\nshine()\nkeep()");
        let failure = |line, what| format!("* Where:\nBuild file 'build.gradle' line: {line}\n\n{what}");
        assert!(!scripts.repair_after(&failure(5, "Could not find method shine()")));
        assert!(scripts.repair_after(&failure(1, "Plugin with id 'org.acme.polish' not found.")));
        assert!(scripts.repair_after(&failure(5, "Could not find method shine()")));
        assert_eq!(scripts.lines["build.gradle"].concat(), "keep()");
        assert_eq!(Vec::from_iter(scripts.skipped), ["org.acme.polish"]);
    }

    #[test]
    fn a_plugin_goes_if_its_version_range_or_a_library_of_its_own_is_gone() {
        let mut scripts = Scripts::default();
        let script = "dependencies { classpath 'a:range:2.+' }\nclasspath 'a:needy:1'\nclasspath 'a:need:1'";
        scripts.add("build.gradle", script.as_bytes());
        let failure = |cause| format!("Could not resolve all artifacts for configuration ':classpath'.\n> {cause}");
        assert!(!scripts.repair_after(&failure("Could not GET 'a:needy:1'")));
        assert!(scripts.repair_after(&failure("Could not find any version that matches a:range:2.+.")));
        assert!(scripts.repair_after(&failure("Could not find b:lost:1.\nRequired by:\n project : > a:needy:1")));
        assert_eq!(scripts.lines["build.gradle"].concat(), "classpath 'a:need:1'");
        assert_eq!(Vec::from_iter(scripts.skipped), ["a:needy", "a:range"]);
    }

    #[test]
    fn what_an_older_gradle_knew_of_reports_is_removed() {
        let mut scripts = Scripts::default();
        scripts.add("build.gradle", b"xml.destination 'out.xml'\nkeep()");
        let cause = "Could not find method destination() for arguments [out.xml] on Report xml of type Xml.";
        assert!(scripts.repair_after(&format!("* Where:\nBuild file 'build.gradle' line: 1\n\n{cause}")));
        assert_eq!(scripts.lines["build.gradle"].concat(), "keep()");
    }
}
