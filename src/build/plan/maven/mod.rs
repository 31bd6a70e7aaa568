//! Asks Maven, through an extension that takes over as soon as the POMs are read.

mod extension;
mod pom;
mod reactor;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use quick_cache::sync::Cache;

use self::pom::Pom;
pub(super) use self::reactor::Reactor;
use super::{
    Definition, PlanError, Tool, jdk,
    session::{BuildToolSession, Invocation, Lifetime, REPORT, ToolAnswer, ToolJob},
};
use crate::{
    git::{self, ContentId, File, Tree},
    model::{Control, Digest},
    sandbox::Spec,
    toolchain::Toolchains,
};

const SETTINGS: &str = ".regminer-settings.xml";
const STAND_IN_VERSION: &str = "1.0.0-SNAPSHOT";

fn ignored_plugins() -> impl Iterator<Item = &'static str> {
    listed(include_str!("ignored-plugins.txt"))
}

fn ignored_test_settings() -> impl Iterator<Item = &'static str> {
    listed(include_str!("ignored-test-settings.txt"))
}

fn listed(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.starts_with('#'))
}

/// Asks Maven for plans and test runs.
pub(super) struct Maven {
    dir: PathBuf,
    toolchains: Toolchains,
    poms: Cache<ContentId, Arc<Pom>>,
}

impl Maven {
    pub fn new(dir: &Path, toolchains: Toolchains) -> Self {
        Self { dir: dir.to_owned(), toolchains, poms: Cache::new(10_000) }
    }

    /// The POM in `root`, and those that it leads to.
    pub fn reactor(&self, tree: &Tree, root: &str) -> Result<Reactor, PlanError> {
        Reactor::read(tree, root, |path, file| {
            let parse = || file.read().map(|bytes| Arc::new(Pom::parse(&bytes)));
            self.poms.get_or_insert_with(&file.id, parse).map_err(PlanError::io(format!("read {path}")))
        })
    }

    pub fn define(&self, tree: &Tree, root: &str) -> Result<Definition, PlanError> {
        let options = [options(tree, root)?, opened_packages(tree, root)?].concat();
        let poms = self.reactor(tree, root)?.poms;
        let is_own = |artifact: &&pom::Coordinates| poms.values().any(|pom| pom.coordinates == **artifact);
        // Options can switch on profiles that the digest of a POM leaves out.
        let parts = poms.iter().map(|(path, pom)| {
            let outside: Vec<_> = pom.references.iter().filter(|artifact| !is_own(artifact)).collect();
            (path, pom.digest, outside, tree.get(path).filter(|_| !options.is_empty()).map(|file| file.id))
        });
        Ok(Definition {
            tool: Tool::Maven,
            root: root.to_owned(),
            digest: Digest::of_json(&(parts.collect::<Vec<_>>(), &options, *extension::DIGEST)),
            versions: poms.values().map(|pom| pom.coordinates.version.clone()).filter(|v| !v.is_empty()).collect(),
            level: poms.values().filter_map(|pom| pom.level).max().unwrap_or(jdk::DEFAULT_LEVEL),
        })
    }

    pub fn ask(
        &self,
        session: &mut BuildToolSession,
        job: ToolJob,
        control: &Control,
    ) -> Result<ToolAnswer, PlanError> {
        let ToolJob { tree, request, .. } = job;
        let jdk = self.toolchains.jdk(job.jdk, control)?;
        let maven = self.toolchains.maven(control)?;
        let extension::ExtensionJars { extension, host } =
            extension::jars(&self.dir, &session.sandbox, &jdk, &maven, control)?;
        let boot = fs::read_dir(maven.home.join("boot")).map_err(PlanError::io("find Maven's launcher"))?;
        let boot = boot.flatten().map(|jar| jar.path()).chain([host.clone()]);
        let boot = boot.map(|jar| jar.display().to_string()).collect::<Vec<_>>().join(":");
        let lifetime = if request.is_empty() { Lifetime::Resident } else { Lifetime::Once };
        let options = options(tree, job.root)?;
        let opened = opened_packages(tree, job.root)?;
        let reactor = self.reactor(tree, job.root)?;
        // The project's own options come later, and win.
        let versions = reactor.unset_versions().into_iter().map(|name| format!("-D{name}={STAND_IN_VERSION}"));
        let options = Vec::from_iter(versions.chain(options));
        let root = session.project().path().to_owned();
        let repository = session.downloads().path().join("maven");
        let project = root.join(job.root);

        // The project's own extensions and settings are for its developers' machines.
        let mut tree = tree.clone();
        for name in ["extensions.xml", "maven.config"] {
            tree.remove(&git::join(job.root, &format!(".mvn/{name}")));
        }
        let complete = |spec: &mut Spec| {
            let paths = [
                ("maven.home", maven.home.clone()),
                ("classworlds.conf", maven.home.join("bin/m2.conf")),
                ("maven.multiModuleProjectDirectory", project.components().collect()),
                ("maven.ext.class.path", extension.clone()),
                ("maven.repo.local", repository.clone()),
                ("regminer.root", root.clone()),
            ];
            spec.args(paths.map(|(name, path)| format!("-D{name}={}", path.display())));
            spec.args([
                format!("-Dregminer.report={REPORT}"),
                format!("-Dregminer.ignored={}", ignored_plugins().collect::<Vec<_>>().join(",")),
                format!("-Dregminer.ignoredSettings={}", ignored_test_settings().collect::<Vec<_>>().join(",")),
                "-Daether.connector.basic.threads=8".into(),
            ]);
            spec.args(opened.iter().filter(|_| jdk.major > 8));
            spec.args(["-XX:SoftRefLRUPolicyMSPerMB=0", "-Djansi.passthrough=true", "-cp", &boot]);
            spec.args([match lifetime {
                Lifetime::Resident => "regminer.plan.Host",
                Lifetime::Once => "org.codehaus.plexus.classworlds.launcher.Launcher",
            }]);
            spec.args(["--batch-mode", "--quiet"]).args(platform()).args(&options);
            spec.args(["-s".into(), root.join(SETTINGS), "-gs".into(), root.join(SETTINGS), "validate".into()]);
            spec.readable.extend(maven.mounts.iter().cloned().chain([extension.clone(), host.clone()]));
            spec.working_dir = project.clone();
        };
        let settings = || [(SETTINGS.to_owned(), File::of(include_str!("settings.xml")))];
        let cause_in = |log: &str| cause(log).unwrap_or_else(|| "Maven ended without saying why".into());
        let invocation = Invocation { jdk: &jdk, lifetime, request, cause_in };
        let answer = session.ask(&tree, settings(), invocation, control, complete)?;
        // One module that Maven cannot read, often an example, need not stop the others.
        if let ToolAnswer::Failed(failure) = &answer {
            let broken: Vec<_> = unreadable(&failure.log).collect();
            if !broken.is_empty() && !broken.contains(&&*git::join(job.root, "pom.xml")) {
                broken.into_iter().for_each(|pom| drop(tree.remove(pom)));
                let without = session.ask(&tree, settings(), invocation, control, complete)?;
                if matches!(&without, ToolAnswer::Reported(report) if report.has_modules()) {
                    return Ok(without);
                }
            }
        }
        Ok(answer)
    }
}

/// The POMs in lines such as `The project a:b:1 (b/pom.xml) has 1 error`.
fn unreadable(log: &str) -> impl Iterator<Item = &str> {
    log.lines().filter_map(|line| Some(line.split_once("The project ")?.1.split_once('(')?.1.rsplit_once(") has ")?.0))
}

fn words_of(tree: &Tree, root: &str, name: &str) -> Result<Vec<String>, PlanError> {
    let Some(file) = tree.get(&git::join(root, name)) else { return Ok(Vec::new()) };
    let bytes = file.read().map_err(PlanError::io(format!("read {name}")))?;
    Ok(shlex::split(&String::from_utf8_lossy(&bytes).replace('\r', " ")).unwrap_or_default())
}

/// The packages of the JDK that `.mvn/jvm.config` opens to plugins and annotation processors.
fn opened_packages(tree: &Tree, root: &str) -> Result<Vec<String>, PlanError> {
    let text = words_of(tree, root, ".mvn/jvm.config")?.join(" ");
    let text = text.replace("--add-opens ", "--add-opens=").replace("--add-exports ", "--add-exports=");
    let is_opening = |word: &&str| word.starts_with("--add-opens=") || word.starts_with("--add-exports=");
    Ok(text.split(' ').filter(is_opening).map(str::to_owned).collect())
}

/// The properties and profiles in `.mvn/maven.config`.
fn options(tree: &Tree, root: &str) -> Result<Vec<String>, PlanError> {
    let words = words_of(tree, root, ".mvn/maven.config")?;
    let joined = words.iter().enumerate().map(|(i, word)| match (word.as_str(), words.get(i + 1)) {
        ("-D" | "-P", Some(value)) => format!("{word}{value}"),
        _ => word.clone(),
    });
    let is_ours =
        |word: &str| ["-Dmaven.repo", "-Dmaven.ext", "-Daether.", "-Dregminer."].iter().any(|p| word.starts_with(p));
    Ok(joined
        .filter(|word| word.len() > 2 && (word.starts_with("-D") || word.starts_with("-P")) && !is_ours(word))
        .collect())
}

/// What the build extension `os-maven-plugin` would have set.
fn platform() -> [String; 3] {
    let arch = std::env::consts::ARCH.replace("aarch64", "aarch_64");
    ["name=linux".to_owned(), format!("arch={arch}"), format!("classifier=linux-{arch}")]
        .map(|property| format!("-Dos.detected.{property}"))
}

fn cause(log: &str) -> Option<String> {
    let mut errors = log.lines().filter_map(|line| line.strip_prefix("[ERROR]").or(line.strip_prefix("[FATAL]")));
    let error = errors.find(|line| !line.contains("Some problems were encountered") && !line.trim().is_empty())?;
    // The rest names the gateway's port, which is another each time.
    let error = error.split(" in gateway (").next().unwrap_or(error);
    Some(format!("Maven: {}", error.trim().trim_end_matches(" -> [Help 1]")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_the_options_for_mavens_jvm_only_those_that_open_packages_are_taken() {
        let options = "-Xmx9g --add-opens a/b=ALL-UNNAMED\r\n-javaagent:x.jar\r\n--add-exports=c/d=ALL-UNNAMED\r\n";
        let opened = opened_packages(&Tree::from_iter([("app/.mvn/jvm.config", File::of(options))]), "app");
        assert_eq!(opened.unwrap(), ["--add-opens=a/b=ALL-UNNAMED", "--add-exports=c/d=ALL-UNNAMED"]);
    }
}
