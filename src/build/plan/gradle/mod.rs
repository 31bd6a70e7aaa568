//! Asks Gradle, through an init script.

pub(super) mod focus;
mod guard;
mod repair;
mod script;
mod statements;

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use quick_cache::sync::Cache;

use self::{
    focus::FOCUS,
    repair::{SCRIPT_FAILED, Scripts},
    script::ScriptSummary,
};
use super::{
    Definition, PlanError, Tool,
    assemble::normalise,
    failure::FailedBuild,
    is_build_file, jdk,
    session::{BuildToolSession, Invocation, Lifetime, QUICK_JVM, REPORT, ToolAnswer, ToolJob},
};
use crate::{
    git::{self, ContentId, File, Tree},
    model::{Control, Digest},
    sandbox::Spec,
    toolchain::{Toolchains, gradle_jdks},
};

/// Gradle's home among the downloads, and our script in it. Before Gradle 8, only one there also applies to `buildSrc`.
const HOME: &str = "gradle";
const INIT_SCRIPT: &str = "gradle/init.gradle";
const COMMON: &str = concat!(
    include_str!("prelude.gradle"),
    include_str!("plugins.gradle"),
    include_str!("projects.gradle"),
    include_str!("generators.gradle")
);
const FOR_PLAN: &str = concat!(include_str!("launch.gradle"), include_str!("report.gradle"));
const FOR_REQUEST: &str = include_str!("request.gradle");
/// How often Gradle is run for one answer. What is removed from a script may leave other statements broken.
const MAX_RUNS: usize = 8;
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
    /// The scripts with which a build was planned, and the JDK that its plugins need. Finding those can take minutes.
    repaired: Cache<Digest, (Scripts, u32)>,
}

impl Gradle {
    pub fn new(toolchains: Toolchains) -> Self {
        Self {
            toolchains,
            script: Digest::of([COMMON, FOR_PLAN].concat()),
            summaries: Cache::new(10_000),
            repaired: Cache::new(32),
        }
    }

    pub fn define(&self, tree: &Tree, root: &str, date: Timestamp) -> Result<Definition, PlanError> {
        let files = self.build_files(tree, root)?;
        let wrapper = git::join(root, "gradle/wrapper/gradle-wrapper.properties");
        let (wrapper, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|(path, _)| **path == *wrapper);
        let version = wrapper.first().and_then(|(_, summary)| summary.gradle.clone()).unwrap_or_else(|| {
            let day = date.to_string();
            let is_old = files.iter().any(|(_, summary)| summary.predates_gradle_7);
            let fits = |(version, until): &&(&str, &str)| day.as_str() < *until || is_old && *version == "6.8";
            GENERATIONS.iter().find(fits).map_or("9.1", |(version, _)| version).into()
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

    /// The files that define a build. Scripts under a `src` folder are the fixtures of tests, unless they are the
    /// sources of the build's own plugins.
    fn build_files<'a>(&self, tree: &'a Tree, root: &str) -> Result<Vec<(&'a str, Arc<ScriptSummary>)>, PlanError> {
        let summarise = |(path, file): (&'a Arc<str>, &File)| {
            let summarise = || file.read().map(|bytes| Arc::new(ScriptSummary::of(&bytes)));
            let summary = self.summaries.get_or_insert_with(&file.id, summarise);
            Ok((&**path, summary.map_err(PlanError::io(format!("read {path}")))?))
        };
        let is_definition = |path: &str| {
            let endings = [".toml", ".lockfile", "gradle-wrapper.properties"];
            let is_known = is_script(path) || endings.iter().any(|end| path.ends_with(end));
            is_known && !path.starts_with("src/") && !path.contains("/src/") && is_build_file(path) || path == FOCUS
        };
        let outer = tree.under(root).filter(|(path, _)| git::relative(root, path).is_some_and(is_definition));
        let mut files = outer.map(summarise).collect::<Result<Vec<_>, PlanError>>()?;

        let included = files.iter().flat_map(|(path, summary)| {
            summary.included_builds.iter().filter_map(|dir| normalise(&git::join(git::split(path).0, dir)))
        });
        let makes_plugins = |dir: &String| {
            !dir.is_empty() && files.iter().any(|(path, it)| it.makes_plugins && git::relative(dir, path).is_some())
        };
        let logic: BTreeSet<_> = included.filter(makes_plugins).chain([git::join(root, "buildSrc")]).collect();
        for source in logic.iter().flat_map(|dir| tree.under(dir)) {
            files.push(summarise(source)?);
        }
        files.sort_by_key(|(path, _)| *path);
        files.dedup_by_key(|(path, _)| *path);
        Ok(files)
    }

    /// Runs Gradle, on the plan's JDK if it can, and else on the nearest that it and the build's plugins can.
    pub fn ask(
        &self,
        session: &mut BuildToolSession,
        ToolJob { tree, root, jdk, request }: ToolJob,
        wanted: &str,
        control: &Control,
    ) -> Result<ToolAnswer, PlanError> {
        let gradle = self.toolchains.gradle(wanted, control)?;
        let able = gradle_jdks(&gradle.version);
        let host_from = |lowest: u32| {
            let hosts = jdk::LONG_TERM.into_iter().chain([jdk]).filter(|host| *host >= lowest && able.contains(host));
            hosts.min_by_key(|host| host.abs_diff(jdk))
        };
        let script = if request.is_empty() { FOR_PLAN } else { FOR_REQUEST };
        let cause_in = |log: &str| cause(log).unwrap_or_else(|| "it ended without saying why".into());

        let mut scripts = Scripts::default();
        let is_code = |path: &str| [".java", ".groovy", ".kt"].iter().any(|ending| path.ends_with(ending));
        let files = self.build_files(tree, root)?;
        let ids = Vec::from_iter(files.iter().map(|(path, _)| (path, tree.get(path).map(|it| it.id))));
        let build = Digest::of_json(&(ids, jdk, &gradle.version));
        for (path, _) in files {
            if let Some(file) = tree.get(path).filter(|_| is_script(path) || is_code(path)) {
                scripts.add(path, &file.read().map_err(PlanError::io(format!("read {path}")))?);
            }
        }
        // A plan must not depend on what was planned before it.
        let known = self.repaired.get(&build).filter(|_| !request.is_empty());
        let (mut scripts, mut lowest_host) = known.unwrap_or((scripts, 0));
        // Checksums and locks would refuse every repair.
        let mut tree = tree.clone();
        for name in ["gradle/verification-metadata.xml", "gradle/gradle-daemon-jvm.properties"] {
            tree.remove(&git::join(root, name));
        }

        let folder = session.project().path().to_owned();
        let home = session.downloads().path().join(HOME);
        session.put_among_downloads(INIT_SCRIPT, File::of([COMMON, script].concat()))?;
        let mut runs = 0;
        loop {
            let host = self.toolchains.jdk(host_from(lowest_host).unwrap_or(jdk), control)?;
            let target = if request.is_empty() { host.clone() } else { self.toolchains.jdk(jdk, control)? };
            let invocation = Invocation { jdk: &host, lifetime: Lifetime::Once, request, cause_in };
            let complete = |spec: &mut Spec| {
                let opened = OPENED.iter().filter(|_| host.major > 8);
                let opened: Vec<_> = opened.map(|package| format!("--add-opens={package}=ALL-UNNAMED")).collect();
                // Gradle starts no second JVM if it is asked for the options that the first has.
                spec.args(&opened).args([format!("-Dorg.gradle.jvmargs={} {}", QUICK_JVM.join(" "), opened.join(" "))]);
                spec.args([
                    format!("-Dregminer.report={}", folder.join(REPORT).display()),
                    format!("-Dregminer.wanted={wanted}"),
                    format!("-Dregminer.focus={FOCUS}"),
                ]);
                spec.args((target.major != host.major).then(|| format!("-Dregminer.jdk={}", target.home.display())));
                let launcher = gradle.home.join(format!("lib/gradle-launcher-{}.jar", gradle.version));
                spec.args(["-Dorg.gradle.internal.instrumentation.agent=false", "-Dorg.gradle.vfs.watch=false"]);
                // The gateway may wait for minutes before it answers. Older Gradles use the second name.
                spec.args(["-Dorg.gradle.internal.http.socketTimeout=0", "-Dhttp.socketTimeout=0"]);
                spec.args(["-cp".into(), launcher, "org.gradle.launcher.GradleMain".into()]);
                spec.args(["-g".into(), home.clone()]);
                // Tasks run one at a time, and the workers download side by side.
                spec.args([
                    "--no-daemon",
                    "--quiet",
                    "--console=plain",
                    "--continue",
                    "--no-parallel",
                    "--max-workers=8",
                ]);
                spec.args([
                    "-Pkotlin.compiler.execution.strategy=in-process",
                    "-Pkotlin.jvm.target.validation.mode=ignore",
                ]);
                spec.args(["--build-cache", ":regminerGenerate", ":regminerReport"]);
                spec.readable.extend(gradle.mounts.iter().chain(&target.mounts).cloned());
                spec.working_dir = folder.join(root);
            };
            runs += 1;
            let answer = session.ask(&tree, scripts.files(), invocation, control, complete)?;
            let failures = match &answer {
                ToolAnswer::Reported(report) => Some(&*report.log).filter(|log| log.contains(SCRIPT_FAILED)),
                ToolAnswer::Failed(failure) => Some(&*failure.log),
            };
            let needed = match &answer {
                ToolAnswer::Reported(report) => jdk_for_plugins(&report.log),
                ToolAnswer::Failed(failure) => jdk_for_plugins(&failure.log),
            };
            if let Some(needed) = needed.filter(|needed| *needed > host.major && host_from(*needed).is_some()) {
                lowest_host = needed;
                continue;
            }
            if runs < MAX_RUNS && failures.is_some_and(|log| scripts.repair_after(log)) {
                continue;
            }
            return Ok(match answer {
                ToolAnswer::Reported(mut report) => {
                    if request.is_empty() {
                        self.repaired.insert(build, (scripts.clone(), lowest_host));
                    }
                    report.repairs.extend(scripts.repairs);
                    ToolAnswer::Reported(report)
                }
                ToolAnswer::Failed(FailedBuild { cause, log }) => {
                    let replaced =
                        if gradle.version == wanted { String::new() } else { format!(" in place of {wanted}") };
                    let cause = format!(
                        "regminer could not get Gradle {}{replaced} through the build: {cause}",
                        gradle.version
                    );
                    ToolAnswer::Failed(FailedBuild::new(&cause, &log))
                }
            });
        }
    }
}

fn is_script(path: &str) -> bool {
    [".gradle", ".gradle.kts", "gradle.properties"].iter().any(|ending| path.ends_with(ending))
}

/// The Java version of the plugins that Gradle's own JVM could not load, or that Gradle refused for it.
fn jdk_for_plugins(log: &str) -> Option<u32> {
    let numbers_after = |words| log.split(words).skip(1).filter_map(|rest| rest.split('.').next()?.parse::<u32>().ok());
    let of_classes = numbers_after("more recent version of the Java Runtime (class file version ");
    let of_classes = of_classes.filter_map(|version| version.checked_sub(jdk::CLASS_VERSION_OFFSET));
    of_classes.chain(numbers_after("regminer: a plugin needs JDK ")).max()
}

fn cause(log: &str) -> Option<String> {
    let lines = log.split_once("* What went wrong:\n")?.1.lines().take_while(|line| !line.starts_with("* Try:"));
    let lines = lines.map(|line| line.trim_start_matches([' ', '>'])).filter(|line| !line.is_empty());
    Some(lines.take(4).collect::<Vec<_>>().join(" "))
}
