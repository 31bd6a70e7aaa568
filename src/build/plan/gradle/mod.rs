//! Asks Gradle, through an init script.

mod repair;
mod script;

use std::sync::Arc;

use jiff::Timestamp;
use quick_cache::sync::Cache;

use self::{repair::Scripts, script::ScriptSummary};
use super::{
    Definition, PlanError, Tool, is_build_file, jdk,
    libraries::Libraries,
    session::{BuildToolSession, Invocation, Lifetime, QUICK_JVM, REPORT, ToolAnswer, ToolJob},
};
use crate::{
    git::{self, ContentId, File, Tree},
    model::{Control, Digest, Repair},
    sandbox::Spec,
    toolchain::{Toolchains, gradle_jdks},
};

const INIT_SCRIPT: &str = ".regminer-init.gradle";
const FOR_PLAN: &str = concat!(include_str!("prelude.gradle"), include_str!("report.gradle"));
const FOR_REQUEST: &str = concat!(include_str!("prelude.gradle"), include_str!("request.gradle"));
/// The version of Lombok that stands in for its plugins. It runs on every JDK from 8 to 25.
const LOMBOK: &str = "1.18.42";
/// How often Gradle is run for one answer. Each statement that only a missing plugin understands costs a run.
const MAX_RUNS: usize = 12;
/// The Gradle for a build without a wrapper: the last version of each generation, and when the next came out.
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

/// Asks Gradle for plans and test runs.
pub(super) struct Gradle {
    toolchains: Toolchains,
    /// Part of every key, as another init script may report the same build differently.
    script: Digest,
    summaries: Cache<ContentId, Arc<ScriptSummary>>,
}

impl Gradle {
    pub fn new(toolchains: Toolchains) -> Self {
        Self { toolchains, script: Digest::of(FOR_PLAN), summaries: Cache::new(10_000) }
    }

    pub fn define(&self, tree: &Tree, root: &str, date: Timestamp) -> Result<Definition, PlanError> {
        let mut files = Vec::new();
        for (path, file) in build_files(tree, root) {
            let summarise = || file.read().map(|bytes| Arc::new(ScriptSummary::of(&bytes)));
            files.push((
                path,
                self.summaries
                    .get_or_insert_with(&file.id, summarise)
                    .map_err(PlanError::io(format!("read {path}")))?,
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

    /// Runs Gradle, on the plan's JDK if it can, and else on the nearest that it can.
    pub fn ask(
        &self,
        session: &mut BuildToolSession,
        ToolJob { tree, root, jdk, request }: ToolJob,
        wanted: &str,
        libraries: &Libraries,
        control: &Control,
    ) -> Result<ToolAnswer, PlanError> {
        let gradle = self.toolchains.gradle(Some(wanted), control)?;
        let able = gradle_jdks(&gradle.version);
        let hosts = jdk::LONG_TERM.into_iter().chain([jdk]).filter(|host| able.contains(host));
        let host = self.toolchains.jdk(hosts.min_by_key(|host| host.abs_diff(jdk)).unwrap_or(jdk), control)?;
        let script = if request.is_empty() { FOR_PLAN } else { FOR_REQUEST };
        let target = if request.is_empty() { host.clone() } else { self.toolchains.jdk(jdk, control)? };
        let cause_in = |log: &str| cause(log).unwrap_or_else(|| "Gradle ended without saying why".into());
        let invocation = Invocation { jdk: &host, lifetime: Lifetime::Once, request, cause_in };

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

        let folder = session.project().path().to_owned();
        let home = session.downloads().path().join("gradle");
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
                // The gateway may wait for minutes before it answers. Older Gradles use the second name.
                spec.args(["-Dorg.gradle.internal.http.socketTimeout=0", "-Dhttp.socketTimeout=0"]);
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
            match session.ask(&tree, files, invocation, control, complete)? {
                ToolAnswer::Reported(mut report) => {
                    report.repairs.extend(scripts.skipped.into_iter().map(|plugin| Repair::PluginSkipped { plugin }));
                    return Ok(ToolAnswer::Reported(report));
                }
                ToolAnswer::Failed(failure) if runs < MAX_RUNS && scripts.repair_after(&failure.log) => {}
                failed => return Ok(failed),
            }
        }
    }
}

/// The files that define a build. Scripts under a `src` folder are the fixtures of tests, unless they are the sources
/// of the build itself.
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
