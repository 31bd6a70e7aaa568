//! Turns the repository paths that a build reports into jars of our own download.

use std::{fs, io};

use quick_cache::sync::Cache;

use super::{PlanError, jdk};
use crate::{
    jvm::{Jars, PROCESSOR_SERVICE},
    model::{ClasspathEntry, Control, Jar, Repair, SourceSet},
    toolchain::{Fetched, Gateway, GatewayError},
};

/// The jars that builds depend on, fetched through the gateway.
pub(super) struct Libraries {
    gateway: Gateway,
    jars: Jars,
    known: Cache<String, (Option<Jar>, Option<Repair>)>,
}

impl Libraries {
    pub fn new(gateway: Gateway, jars: Jars) -> Self {
        Self { gateway, jars, known: Cache::new(10_000) }
    }

    pub fn fetch(&self, path: &str, control: &Control) -> Result<Option<Fetched>, PlanError> {
        match self.gateway.fetch(path, control) {
            Err(GatewayError::BadPath(_)) => Ok(None),
            fetched => Ok(fetched?),
        }
    }

    /// The jar if it can be had, and the repair that this took.
    pub fn jar(&self, path: &str, control: &Control) -> Result<(Option<Jar>, Option<Repair>), PlanError> {
        self.known.get_or_insert_with(path, || {
            let (artifact, version) = coordinates(path).unwrap_or((path.to_owned(), ""));
            let fetched = match self.fetch(path, control)? {
                None => self.nearest(path, control)?,
                found => found,
            };
            let Some(Fetched { file, replaced }) = fetched else {
                return Ok((None, Some(Repair::DependencyDropped { artifact })));
            };
            let version = match &replaced {
                Some(Repair::NearestRelease { used, .. }) => used,
                _ => version,
            };
            let jar = self.jars.add(&artifact, version, &file).map_err(PlanError::io(format!("keep {path}")))?;
            Ok((Some(jar), replaced))
        })
    }

    fn nearest(&self, path: &str, control: &Control) -> Result<Option<Fetched>, PlanError> {
        let Some((artifact, wanted)) = coordinates(path) else { return Ok(None) };
        let [group, name, ..] = artifact.split(':').collect::<Vec<_>>()[..] else { return Ok(None) };
        let used = match self.gateway.nearest_release(group, name, wanted, control) {
            Ok(Some(used)) => used,
            Ok(None) | Err(GatewayError::BadPath(_)) => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        let path = path.replace(&format!("/{wanted}/{name}-{wanted}"), &format!("/{used}/{name}-{used}"));
        let replaced =
            Some(Repair::NearestRelease { artifact: format!("{group}:{name}"), wanted: wanted.into(), used });
        Ok(self.fetch(&path, control)?.map(|fetched| Fetched { replaced, ..fetched }))
    }

    /// The highest Java version that a library of these sets was compiled for.
    pub fn level<'a>(&self, sets: impl Iterator<Item = &'a SourceSet>) -> Option<u32> {
        jdk::library_level(sets, &self.jars)
    }

    pub fn declares_processor(&self, jar: &Jar) -> bool {
        fs::File::open(self.jars.path(jar)).is_ok_and(|file| declares_processor(io::BufReader::new(file)))
    }
}

pub(super) fn declares_processor(jar: impl io::Read + io::Seek) -> bool {
    zip::ZipArchive::new(jar).is_ok_and(|archive| archive.index_for_name(PROCESSOR_SERVICE).is_some())
}

/// `group:name` or `group:name:classifier`, and the version.
fn coordinates(path: &str) -> Option<(String, &str)> {
    let [file, version, name, group] = path.rsplitn(4, '/').collect::<Vec<_>>()[..] else { return None };
    let classifier = file.strip_prefix(&format!("{name}-{version}-")).and_then(|rest| rest.strip_suffix(".jar"));
    let classifier = classifier.map(|classifier| format!(":{classifier}")).unwrap_or_default();
    Some((format!("{}:{name}{classifier}", group.replace('/', ".")), version))
}

/// The repository paths of what a build tool adds by itself to run the JUnit Platform.
pub(super) fn platform_additions(classpath: &[ClasspathEntry]) -> Vec<String> {
    let jars = || classpath.iter().filter_map(ClasspathEntry::jar);
    let version = |artifact: &str| jars().find(|jar| jar.artifact == artifact).map(|jar| &jar.version);
    let platform = version("org.junit.platform:junit-platform-commons");
    let jupiter = version("org.junit.jupiter:junit-jupiter-api");
    [
        ("org.junit.jupiter", "junit-jupiter-engine", jupiter),
        ("org.junit.platform", "junit-platform-engine", platform),
        ("org.junit.platform", "junit-platform-launcher", platform),
    ]
    .into_iter()
    .filter(|(group, name, _)| version(&format!("{group}:{name}")).is_none())
    .filter_map(|(group, name, version)| {
        Some(format!("{}/{name}/{1}/{name}-{1}.jar", group.replace('.', "/"), version?))
    })
    .collect()
}

/// The repository paths of JUnit 4, if it is missing. A parent POM of later years may have moved on to JUnit 5.
pub(super) fn junit_additions(classpath: &[ClasspathEntry]) -> Vec<String> {
    let has_junit = classpath.iter().filter_map(ClasspathEntry::jar).any(|jar| jar.artifact == "junit:junit");
    let paths = ["junit/junit/4.13.2/junit-4.13.2.jar", "org/hamcrest/hamcrest-core/1.3/hamcrest-core-1.3.jar"];
    paths.into_iter().filter(|_| !has_junit).map(String::from).collect()
}
