//! What does a tree's build consist of? Maven or Gradle is asked once per distinct build.
//!
//! A plan is found by two keys. The first is a digest of the build files, less all that cannot matter
//! (`Definition`), with the JDK and the Maven repositories. The second covers whatever else the build tool turned out
//! to look at (`Inputs`).

mod arguments;
mod assemble;
mod borrow;
mod cache;
mod failure;
mod gradle;
mod hangs;
mod inputs;
mod jdk;
mod language;
mod libraries;
mod license;
mod maven;
mod module;
mod observe;
mod other_sources;
mod prebuilt;
mod progress;
mod report;
mod results;
mod session;
mod test_run;

use std::{collections::BTreeSet, io, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

pub use self::{
    borrow::{fit_borrowed, with_build_of},
    failure::FailedBuild,
    jdk::{LONG_TERM as LONG_TERM_JDKS, released as jdk_release_date},
    language::Language,
    module::{Module, Plan},
    observe::{Observation, ObservedTest, TestJvm},
    other_sources::{are_other_languages_named, do_edits_name_other_languages},
    prebuilt::is_prebuilt_stale,
    results::BuildToolResult,
    test_run::BuildToolRun,
};
use self::{
    cache::{PlanCache, PlanOutcome},
    hangs::Hangs,
    inputs::Inputs,
    libraries::Libraries,
    session::{BuildRequest, BuildToolSession, SessionPool, ToolAnswer, ToolJob},
};
use crate::{
    git::{self, File, Tree},
    jvm::Jars,
    model::{Cancelled, Control, Digest, ErrorKind, Recipe},
    sandbox::{MachineFault, MaybeFault, Sandbox, SandboxError},
    toolchain::{Gateway, GatewayError, ToolchainError, Toolchains},
};

/// The plan of a tree, or why it has none.
#[derive(Debug, Clone)]
pub enum Planned {
    Plan(Arc<Plan>),
    Unbuildable(FailedBuild),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum BuildTool {
    #[default]
    Maven,
    Gradle,
}

/// A failure that says nothing about the project, and so is never remembered.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Toolchain(#[from] ToolchainError),
    #[error(transparent)]
    Gateway(#[from] GatewayError),
    #[error("the build's dependencies could not be downloaded: {0}")]
    Network(String),
    #[error("{tool} does not run here: {cause}")]
    Tool { tool: String, cause: String },
    /// With the end of the tool's output. Only a hang that is one too many is passed on as this error.
    #[error("the build tool has hung at several commits, and is not waited for again; the last time, {0}")]
    TimedOut(String),
    #[error("cannot {doing}: {source}")]
    Io { doing: String, source: io::Error },
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl From<MachineFault> for PlanError {
    fn from(fault: MachineFault) -> Self {
        Self::Sandbox(fault.into())
    }
}

impl MaybeFault for PlanError {
    fn fault(&self) -> Option<MachineFault> {
        if let Self::Sandbox(error) = self { error.fault() } else { None }
    }
}

impl PlanError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Sandbox(error) => error.kind(),
            Self::Toolchain(error) => error.kind(),
            Self::Gateway(error) => error.kind(),
            Self::Network(_) | Self::Tool { .. } | Self::TimedOut(_) | Self::Io { .. } => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
        }
    }

    fn io(doing: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { doing: doing.into(), source }
    }
}

/// A build tool, with the version that the project asks for.
#[derive(Serialize)]
enum Tool {
    Maven,
    Gradle { version: String },
}

/// What the build files alone tell about a build.
struct Definition {
    tool: Tool,
    /// The folder of the topmost build file.
    root: String,
    digest: Digest,
    /// The project's own versions, which the digest leaves out.
    versions: Vec<String>,
    /// A guess at the language level, so that the first JDK tried is usually the right one.
    level: u32,
}

/// Makes plans by asking Maven or Gradle, and caches them.
pub struct Planner {
    preferred: BuildTool,
    cache: PlanCache,
    repositories: Digest,
    libraries: Libraries,
    sessions: SessionPool,
    hangs: Hangs,
    placeholders: inputs::Placeholders,
    maven: maven::Maven,
    gradle: gradle::Gradle,
}

impl Planner {
    pub fn new(cache: &Path, sandbox: Sandbox, toolchains: Toolchains, gateway: Gateway, jars: Jars) -> Self {
        let dir = std::path::absolute(cache).unwrap_or_else(|_| cache.to_owned()).join("plans");
        Self {
            preferred: BuildTool::Maven,
            cache: PlanCache::new(&dir, jars.clone()),
            repositories: gateway.repositories(),
            libraries: Libraries::new(gateway.clone(), jars),
            sessions: SessionPool::new(sandbox, gateway),
            hangs: Hangs::default(),
            placeholders: inputs::Placeholders::default(),
            maven: maven::Maven::new(&dir, toolchains.clone()),
            gradle: gradle::Gradle::new(toolchains),
        }
    }

    /// A digest of the Maven repositories that plans are made with.
    pub fn repositories(&self) -> Digest {
        self.repositories
    }

    /// Starts a run of mining, which may wait for a few builds that hang.
    pub fn start_run(&self) {
        self.hangs.start_run();
    }

    /// Chooses the tool for trees that have both builds.
    pub fn prefer(self, tool: BuildTool) -> Self {
        Self { preferred: tool, ..self }
    }

    /// Plans for `jdk`, or else for the JDK that suits the language level and the libraries.
    pub fn plan(
        &self,
        tree: &Tree,
        date: jiff::Timestamp,
        jdk: Option<u32>,
        control: &Control,
    ) -> Result<Planned, PlanError> {
        let Some(definition) = self.define(tree, date)? else {
            return Ok(Planned::Unbuildable(FailedBuild::without_log(NO_BUILD)));
        };
        let mut used = jdk.unwrap_or_else(|| jdk::choose(definition.level, date));
        let mut outcome = self.outcome(tree, &definition, used, control)?;
        // Profiles make the level depend on the JDK, so the guess is put right once, and then only raised.
        let mut guessed = true;
        while let (None, Some(level)) = (jdk, outcome.level()) {
            let chosen = jdk::choose(level, date);
            if chosen == used || (!guessed && (level <= used || chosen < used)) {
                break;
            }
            let next = self.outcome(tree, &definition, chosen, control)?;
            // The build tool may not work on the newer JDK that a library asks for.
            if chosen > used && matches!((&outcome, &next), (PlanOutcome::Plan { .. }, PlanOutcome::Unbuildable(_))) {
                break;
            }
            outcome = next;
            used = chosen;
            guessed = false;
        }
        Ok(outcome.planned(used))
    }

    /// Whether [`Self::narrow`] can leave anything out of this tree's build.
    pub fn is_large(&self, tree: &Tree) -> Result<bool, PlanError> {
        Ok(match locate(tree, self.preferred) {
            Some((BuildTool::Gradle, root)) => gradle::focus::is_large(tree, root),
            _ => self.reactor(tree)?.is_some_and(|reactor| reactor.is_large()),
        })
    }

    /// The tree whose build has only the modules that hold these paths, and those that they need. Nothing is then
    /// downloaded or run for the others. A small build stays whole, and so does any if there are no paths.
    pub fn narrow(&self, tree: &Tree, paths: &[String]) -> Result<Tree, PlanError> {
        let mut narrowed = tree.clone();
        if let Some((BuildTool::Gradle, root)) = locate(tree, self.preferred) {
            gradle::focus::narrow(&mut narrowed, root, paths);
        } else if let Some(reactor) = self.reactor(tree)?.filter(|reactor| reactor.is_large()) {
            reactor.unneeded_by(paths).into_iter().for_each(|pom| narrowed.insert(pom, File::of("")));
        }
        Ok(narrowed)
    }

    /// The files without which a tree is planned with the other tool. Empty unless it has a build for each, in one folder.
    pub fn preferred_build_files(&self, tree: &Tree) -> Vec<String> {
        let Some((tool, root)) = locate(tree, self.preferred) else { return Vec::new() };
        let names = if tool == BuildTool::Maven { &["pom.xml"][..] } else { &GRADLE_FILES };
        let files = Vec::from_iter(names.iter().map(|name| git::join(root, name)).filter(|path| tree.contains(path)));
        let has_other = locate(&without(tree, &files), self.preferred).is_some_and(|(_, dir)| dir == root);
        if has_other { files } else { Vec::new() }
    }

    /// The files that the build tool is given for a recipe: its build, with only the modules that its tests need.
    pub fn build_tree(&self, files: &Tree, recipe: &Recipe) -> Result<Tree, PlanError> {
        self.narrow(&without(files, &recipe.ignored_build_files), &recipe.test_files)
    }

    /// The remote repositories that a tree's build names. They are never contacted unless the user's settings name them.
    pub fn named_repositories(&self, tree: &Tree) -> Result<BTreeSet<String>, PlanError> {
        Ok(self.reactor(tree)?.map(|reactor| reactor.repositories()).unwrap_or_default())
    }

    fn reactor(&self, tree: &Tree) -> Result<Option<maven::Reactor>, PlanError> {
        let maven = locate(tree, self.preferred).filter(|(tool, _)| *tool == BuildTool::Maven);
        maven.map(|(_, root)| self.maven.reactor(tree, root)).transpose()
    }

    /// The oldest JDK that loads all the libraries of a recipe, and is no older than the recipe's own.
    pub fn jdk_for_libraries(&self, recipe: &Recipe) -> u32 {
        let level = self.libraries.level(recipe.source_sets());
        level.filter(|level| *level > recipe.jdk).map_or(recipe.jdk, jdk::oldest_for).max(recipe.jdk)
    }

    fn define(&self, tree: &Tree, date: jiff::Timestamp) -> Result<Option<Definition>, PlanError> {
        let define = |(tool, root)| match tool {
            BuildTool::Maven => self.maven.define(tree, root),
            BuildTool::Gradle => self.gradle.define(tree, root, date),
        };
        locate(tree, self.preferred).map(define).transpose()
    }

    fn ask(
        &self,
        session: &mut BuildToolSession,
        tree: &Tree,
        definition: &Definition,
        jdk: u32,
        request: &BuildRequest,
        control: &Control,
    ) -> Result<ToolAnswer, PlanError> {
        let job = ToolJob { tree, root: &definition.root, jdk, request };
        let build = Digest::of_json(&(definition.digest, jdk, request.is_empty()));
        self.hangs.guard(build, || match &definition.tool {
            Tool::Maven => self.maven.ask(session, job, control),
            Tool::Gradle { version } => self.gradle.ask(session, job, version, control),
        })
    }

    fn outcome(
        &self,
        tree: &Tree,
        definition: &Definition,
        jdk: u32,
        control: &Control,
    ) -> Result<PlanOutcome, PlanError> {
        let key = Digest::of_json(&(&definition.tool, &definition.root, definition.digest, jdk, self.repositories));
        let fingerprint = |inputs: &Inputs| inputs.fingerprint(tree, &definition.versions, &self.placeholders);
        self.cache.get_or_make(key, fingerprint, control, || {
            self.sessions.with(|session| {
                let report = match self.ask(session, tree, definition, jdk, &BuildRequest::new(), control)? {
                    ToolAnswer::Reported(report) => *report,
                    ToolAnswer::Failed(failure) => return Ok((Inputs::default(), PlanOutcome::Unbuildable(failure))),
                };
                let libraries = &self.libraries;
                let placeholders = &self.placeholders;
                let folder = session.project();
                assemble::Assembly { tree, definition, folder, jdk, libraries, placeholders, control }.of(report)
            })
        })
    }
}

/// A build with no more POMs or Gradle projects than this is planned whole, as one plan then serves all its modules.
const SMALL_BUILD: usize = 6;
const NO_BUILD: &str = "there is no Maven or Gradle build";
const GRADLE_FILES: [&str; 4] = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub fn without(tree: &Tree, paths: &[String]) -> Tree {
    let mut rest = tree.clone();
    paths.iter().for_each(|path| drop(rest.remove(path)));
    rest
}

pub fn has_build(tree: &Tree) -> bool {
    tool_of(tree, BuildTool::default()).is_some()
}

/// The tool that a tree is planned with.
pub fn tool_of(tree: &Tree, preferred: BuildTool) -> Option<BuildTool> {
    locate(tree, preferred).map(|(tool, _)| tool)
}

/// Whether a file is part of a build's definition, not of the code that is built.
pub fn is_build_file(path: &str) -> bool {
    let (dir, name) = git::split(path);
    matches!(name, "pom.xml" | "gradle.properties" | "gradlew" | "gradlew.bat" | "mvnw" | "mvnw.cmd")
        || [".gradle", ".gradle.kts", ".versions.toml", ".lockfile"].iter().any(|ending| name.ends_with(ending))
        || dir.split('/').any(|folder| matches!(folder, ".mvn" | "buildSrc"))
        || dir.ends_with("gradle/wrapper")
}

/// Finds the build at the root, or else that of the largest folder directly below it.
fn locate(tree: &Tree, preferred: BuildTool) -> Option<(BuildTool, &str)> {
    let tool_in = |dir: &str| {
        let pom = tree.get(&git::join(dir, "pom.xml"));
        let gradle = GRADLE_FILES.iter().any(|name| tree.contains(&git::join(dir, name)));
        match (pom, gradle) {
            (Some(pom), true) if is_only_metadata(pom) => Some(BuildTool::Gradle),
            (Some(_), true) => Some(preferred),
            (Some(_), false) => Some(BuildTool::Maven),
            (None, true) => Some(BuildTool::Gradle),
            (None, false) => None,
        }
    };
    if let Some(tool) = tool_in("") {
        return Some((tool, ""));
    }
    let files = tree.iter().filter_map(|(path, _)| path.split_once('/'));
    let dirs = files.filter(|(_, name)| *name == "pom.xml" || GRADLE_FILES.contains(name)).map(|(dir, _)| dir);
    let dir = dirs.max_by_key(|dir| tree.under(dir).filter(|(path, _)| path.ends_with(".java")).count())?;
    Some((tool_in(dir)?, dir))
}

/// Whether a POM is kept for publishing alone. With no way to a test framework, it can run no test.
fn is_only_metadata(pom: &File) -> bool {
    let is_bare = |text: &str| {
        text.contains("</project>") && !["<dependency", "<module", "<parent"].iter().any(|tag| text.contains(tag))
    };
    pom.read().is_ok_and(|bytes| is_bare(&String::from_utf8_lossy(&bytes)))
}
