//! Asks Gradle, through an init script.

mod mend;
mod script;

use std::sync::Arc;

use jiff::Timestamp;

use self::{mend::Scripts, script::Summary};
use super::{
    Definition, PlanError, Tool, is_build_file, jdk,
    libraries::Libraries,
    memo::Memo,
    workshop::{Answer, Life, Order, QUICK_JVM, REPORT, Workshop},
};
use crate::{
    git::{self, ContentId, File, Tree},
    model::{Control, Digest, Repair},
    sandbox::Spec,
    toolchain::{Toolchains, gradle_jdks},
};

const INIT_SCRIPT: &str = ".regminer-init.gradle";
const FOR_PLAN: &str = concat!(include_str!("prelude.gradle"), include_str!("report.gradle"));
const FOR_ORDER: &str = concat!(include_str!("prelude.gradle"), include_str!("order.gradle"));
/// Stands in for Lombok's plugins. It runs on every JDK from 8 to 25.
const LOMBOK: &str = "1.18.42";
/// Each statement that only a missing plugin understands costs a run.
const MAX_RUNS: usize = 12;
/// For builds without a wrapper: the last of each generation, and when the next came out.
const GENERATIONS: [(&str, &str); 4] =
    [("5.6", "2019-11-08"), ("6.8", "2021-04-09"), ("7.6", "2023-02-13"), ("8.11", "2025-07-31")];
/// What Gradle opens for its daemon, whose work is done in the first JVM here.
const OPENED: [&str; 8] = [
    "java.base/java.lang",
    "java.base/java.lang.invoke",
    "java.base/java.net",
    "java.base/java.nio.charset",
    "java.base/java.util",
    "java.base/java.util.concurrent",
    "java.base/java.util.concurrent.atomic",
    "java.prefs/java.util.prefs",
];

pub(super) struct Gradle {
    toolchains: Toolchains,
    /// Part of every key, as another init script may report the same build differently.
    script: Digest,
    summaries: Memo<ContentId, Arc<Summary>>,
}

impl Gradle {
    pub fn new(toolchains: Toolchains) -> Self {
        Self { toolchains, script: Digest::of(FOR_PLAN), summaries: Memo::default() }
    }

    pub fn define(&self, tree: &Tree, root: &str, date: Timestamp) -> Result<Definition, PlanError> {
        let mut files = Vec::new();
        for (path, file) in build_files(tree, root) {
            let summarise = || file.read().map(|bytes| Arc::new(Summary::of(&bytes)));
            files.push((
                path,
                self.summaries.get_or(file.id, summarise).map_err(PlanError::io(format!("read {path}")))?,
            ));
        }
        let wrapper = git::join(root, "gradle/wrapper/gradle-wrapper.properties");
        let (wrapper, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|(path, _)| ***path == *wrapper);
        let version = wrapper.first().and_then(|(_, summary)| summary.gradle.clone()).unwrap_or_else(|| {
            let day = date.to_string();
            GENERATIONS.iter().find(|(_, until)| day.as_str() < *until).map_or("9.1", |(version, _)| version).into()
        });
        let declared = files.iter().filter_map(|(_, summary)| summary.level).max();
        let digests: Vec<_> = files.iter().map(|(path, summary)| (path, summary.digest)).collect();
        Ok(Definition {
            root: root.to_owned(),
            digest: Digest::of_json(&(digests, self.script)),
            versions: files.iter().flat_map(|(_, summary)| summary.versions.clone()).collect(),
            level: declared.unwrap_or(jdk::DEFAULT_LEVEL.max(*gradle_jdks(&version).start())),
            tool: Tool::Gradle { version },
        })
    }

    /// Gradle runs on the plan's JDK if it can, and else on the nearest that it can.
    pub fn ask(
        &self,
        workshop: &mut Workshop,
        tree: &Tree,
        (root, wanted): (&str, &str),
        (jdk, order): (u32, &Order),
        libraries: &Libraries,
        control: &Control,
    ) -> Result<Answer, PlanError> {
        let gradle = self.toolchains.gradle(Some(wanted), control)?;
        let able = gradle_jdks(&gradle.version);
        let hosts = jdk::LONG_TERM.into_iter().chain([jdk]).filter(|host| able.contains(host));
        let host = self.toolchains.jdk(hosts.min_by_key(|host| host.abs_diff(jdk)).unwrap_or(jdk), control)?;
        let (script, target) =
            if order.is_empty() { (FOR_PLAN, host.clone()) } else { (FOR_ORDER, self.toolchains.jdk(jdk, control)?) };

        let mut scripts = Scripts::default();
        for (path, file) in build_files(tree, root).filter(|(path, _)| is_script(path)) {
            scripts.add(path, &file.read().map_err(PlanError::io(format!("read {path}")))?);
        }
        scripts.strip(libraries, control)?;
        // Checksums and locks would refuse every repair.
        let mut tree = tree.clone();
        for name in ["gradle/verification-metadata.xml", "gradle/gradle-daemon-jvm.properties"] {
            tree.remove(&git::join(root, name));
        }

        let (folder, home) = (workshop.project().path().to_owned(), workshop.downloads().path().join("gradle"));
        let mut runs = 0;
        loop {
            let complete = |spec: &mut Spec| {
                let opened = OPENED.iter().filter(|_| host.major > 8);
                let opened: Vec<_> = opened.map(|package| format!("--add-opens={package}=ALL-UNNAMED")).collect();
                // Gradle starts no second JVM if it is asked for the options that the first has.
                spec.args(&opened).args([format!("-Dorg.gradle.jvmargs={} {}", QUICK_JVM.join(" "), opened.join(" "))]);
                spec.args([
                    format!("-Dregminer.report={}", folder.join(REPORT).display()),
                    format!("-Dregminer.classpathProcessors={}", *gradle_jdks(wanted).start() < 8),
                ]);
                let lombok = scripts.skipped.iter().any(|plugin| plugin.contains("lombok"));
                spec.args(lombok.then(|| format!("-Dregminer.lombok={LOMBOK}")));
                spec.args((target.major != host.major).then(|| format!("-Dregminer.jdk={}", target.home.display())));
                let launcher = gradle.home.join(format!("lib/gradle-launcher-{}.jar", gradle.version));
                spec.args(["-Dorg.gradle.internal.instrumentation.agent=false", "-Dorg.gradle.vfs.watch=false"]);
                spec.args(["-cp".into(), launcher, "org.gradle.launcher.GradleMain".into()]);
                spec.args(["-g".into(), home.clone(), "-I".into(), folder.join(INIT_SCRIPT)]);
                spec.args(["--no-daemon", "--quiet", "--console=plain", "--continue", "--max-workers=1"]);
                spec.args([
                    "-Pkotlin.compiler.execution.strategy=in-process",
                    "-Pkotlin.jvm.target.validation.mode=ignore",
                ]);
                spec.args(["regminerGenerate", ":regminerReport"]);
                spec.readable.extend(gradle.mounts.iter().chain(&target.mounts).cloned());
                spec.working_dir = folder.join(root);
            };
            let files = scripts.edited().chain([(INIT_SCRIPT.to_owned(), File::of(script))]);
            runs += 1;
            match workshop.ask(&tree, files, (&host, Life::Once), order, control, complete)? {
                Ok(mut report) => {
                    report.repairs.extend(scripts.skipped.into_iter().map(|plugin| Repair::PluginSkipped { plugin }));
                    return Ok(Ok(report));
                }
                Err(log) if runs < MAX_RUNS && scripts.mend(&log) => {}
                Err(log) => return Ok(Err(cause(&log).unwrap_or_else(|| "Gradle ended without saying why".into()))),
            }
        }
    }
}

/// Scripts under a `src` folder are the fixtures of tests, unless they are the sources of the build itself.
fn build_files<'a>(tree: &'a Tree, root: &str) -> impl Iterator<Item = (&'a Arc<str>, &'a File)> + use<'a> {
    let start = crate::git::join(root, "").len();
    tree.under(root).filter(move |(path, _)| {
        let path = &path[start..];
        let is_build_logic = path.starts_with("buildSrc/") || path.starts_with("build-logic/");
        is_build_logic
            || (!path.starts_with("src/") && !path.contains("/src/") && is_build_file(path))
                && (is_script(path)
                    || [".toml", ".lockfile", "gradle-wrapper.properties"].iter().any(|end| path.ends_with(end)))
    })
}

fn is_script(path: &str) -> bool {
    [".gradle", ".gradle.kts", "gradle.properties"].iter().any(|ending| path.ends_with(ending))
}

fn cause(log: &str) -> Option<String> {
    let lines = log.split_once("* What went wrong:\n")?.1.lines().take_while(|line| !line.starts_with("* Try:"));
    let lines = lines.map(|line| line.trim_start_matches([' ', '>'])).filter(|line| !line.is_empty());
    Some(format!("Gradle: {}", lines.take(4).collect::<Vec<_>>().join(" ")))
}
