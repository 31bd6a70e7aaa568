//! A regression as a task for an agent, which Harbor and SWE-bench can both run.
//!
//! The image has the project as it was committed in `/testbed`, and a kit in `/opt/task`: the libraries, and a
//! package's `run.sh` with what that needs. The verifier is one script that carries the hidden tests with it. It builds
//! a clean copy of the project with the production files of `/testbed`. Nothing here names the regression or a commit.

mod facts;
mod plan;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD};
pub use facts::TaskFacts;
use flate2::{Compression, write::GzEncoder};

use self::plan::{Audience, path_list, queue_entry};
use super::{
    ExportError, Failure, lines,
    statement::{Statement, StatementKind},
};
use crate::{
    build,
    git::{self, File, Tree},
    grading::{self, Baseline},
    java::Sources,
    model::{Digest, FileMode, FileSet, TestId, Version},
    package::{self, Replay, runner},
    probe::{Flakiness, RunnableVersion, Timeouts},
    workspace::{self, SuiteSetup},
};

const WORKPLACE: &str = "\n## Working on it\n\nThe project is in `/testbed`. There is no network, Maven or Gradle. \
    `run-tests pkg.Class#method` compiles the project with its tests and runs one of them, and `run-tests` runs all.\n";

pub struct Task {
    pub(super) replay: Replay,
    pub(super) buggy: SuiteSetup,
    baseline: Baseline,
    facts: TaskFacts,
    pub(super) statement: String,
}

impl Task {
    pub fn new(
        replay: Replay,
        buggy: SuiteSetup,
        baseline: Baseline,
        facts: TaskFacts,
        failures: &[Failure],
        kind: StatementKind,
    ) -> Result<Self, ExportError> {
        let has_own_tests = |tests: &BTreeSet<TestId>| buggy.recipe.test_names.iter().all(|test| tests.contains(test));
        if !has_own_tests(&baseline.fail_to_pass) {
            return Err(ExportError::Unsuitable("its tests do not run unchanged both before and after the fix"));
        }
        if !has_own_tests(&facts.fail_to_pass) {
            return Err(ExportError::Unsuitable(
                "its fix works only with the build tool or with a change to other files",
            ));
        }
        let statement =
            Statement { replay: &replay, buggy: &buggy, tests: &facts.fail_to_pass, failures }.text(kind)? + WORKPLACE;
        Ok(Self { replay, buggy, baseline, facts, statement })
    }

    /// The name of its folder and its image. A container can see these, so they hold a digest of the id.
    pub(super) fn name(&self) -> String {
        let record = &self.replay.record;
        let words = git::split(&record.project).1.split(|c: char| !c.is_ascii_alphanumeric());
        let words: String = words.filter(|word| !word.is_empty()).map(|word| word.to_ascii_lowercase() + "-").collect();
        format!("{words}{:.12}", Digest::of_json(&("task", record.id)))
    }

    pub(super) fn fail_to_pass(&self) -> &BTreeSet<TestId> {
        &self.facts.fail_to_pass
    }

    pub(super) fn pass_to_pass(&self) -> &BTreeSet<TestId> {
        &self.facts.pass_to_pass
    }

    /// The project without the hidden tests, and with them.
    pub(super) fn projects(&self) -> [Tree; 2] {
        [self.replay.files(Version::Buggy), self.buggy.runnable(&self.replay, Version::Buggy).files]
    }

    /// The real fix, without its changes to tests.
    pub(super) fn fix(&self) -> Result<Vec<u8>, ExportError> {
        let [buggy, with_tests] = self.projects();
        let is_fix = |path: &str| {
            let is_in = |set: &FileSet| git::relative(&set.dir, path).is_some();
            let is_test = buggy.get(path) != with_tests.get(path) || self.buggy.recipe.tests.sources.iter().any(is_in);
            !is_test || grading::may_change(path, &self.buggy.recipe)
        };
        Ok(git::diff(&buggy.filter(is_fix), &self.replay.files(Version::Rfc).filter(is_fix))?)
    }

    /// Buggy with these files, of whose tests all are compiled.
    fn version(&self, files: Tree) -> RunnableVersion {
        let mut version = RunnableVersion { files, ..self.buggy.runnable(&self.replay, Version::Buggy) };
        let sources = build::sources(&version.recipe.tests, &version.tree());
        let paths = sources.iter().map(|(path, _)| path.to_string());
        version.recipe.test_files = paths.filter(|path| !self.buggy.left_out.contains(path)).collect();
        version.recipe.conditions.round_date();
        version
    }

    /// The context from which the image is built.
    pub(super) fn environment(&self) -> Result<Tree, ExportError> {
        let mut version = self.version(self.replay.files(Version::Buggy));
        // It would point at the fault.
        version.recipe.conditions.schedule = None;
        let recipe = &version.recipe;
        let has_runner = |framework| self.facts.frameworks.values().any(|known| *known == framework);
        let classes = workspace::test_classes(recipe, &version.tree(), &Sources::default())?.into_iter();
        let classes: BTreeMap<_, _> =
            classes.map(|(name, class)| (name, class.framework)).filter(|(_, it)| has_runner(*it)).collect();
        let entry = |name: &str, framework| queue_entry(name, framework, Timeouts::untimed_class(recipe), false);
        let suite = Vec::from_iter(classes.iter().map(|(name, it)| entry(name, *it)));
        let mut plan = plan::files(&self.replay, &version, Audience::Agent, &classes, suite, 1);
        plan.insert("other-class", File::of(entry("", recipe.framework)));

        let mut kit: Tree =
            runner::common_files(&self.replay)?.into_iter().map(|(path, it)| (path, File::of(it))).collect();
        kit.insert("runner/core/QueueRunner.java", File::of(include_str!("../../jvm/java/task/QueueRunner.java")));
        kit.insert("install.sh", File::of(include_str!("install.sh")));
        kit.insert("package.sh", File::of(include_str!("package.sh")));
        kit.insert("run-tests", File::of(include_str!("run-tests")));
        kit.insert("project.tar.gz", File::of(archive(&version.files)?));
        kit.insert("generated.tar.gz", File::of(archive(&version.generated)?));
        kit.overlay(&below("plan", &plan));
        for jar in recipe.source_sets().flat_map(|set| set.jars()) {
            if !kit.contains(&package::place_of_jar(jar)) {
                kit.insert(package::place_of_jar(jar), File::of(self.replay.contents.read(jar.sha256)?));
            }
        }
        let mut context = below("task", &kit);
        context.insert("Dockerfile", File::of(include_str!("Dockerfile").replace("${JDK}", &recipe.jdk.to_string())));
        Ok(context)
    }

    /// Lines of shell that unpack the verifier, and define the command `verify`. That prints a line for each test as
    /// Ant would, and exits with 0 if all of them pass.
    pub(super) fn verifier(&self) -> Result<String, ExportError> {
        let encoded = STANDARD.encode(archive(&self.hidden_plan())?);
        let encoded = lines(encoded.as_bytes().chunks(120).map(String::from_utf8_lossy));
        Ok(format!(
            "# The hidden tests, and the script that runs them.\nhidden=$(mktemp -d)\ntrap 'rm -rf \"$hidden\"' EXIT\n\
             base64 -d <<'END.' | tar -xzf - -C \"$hidden\"\n{encoded}END.\n\
             verify() {{ chmod a+rx \"$hidden\" && bash \"$hidden/verify.sh\"; }}\n"
        ))
    }

    /// A [`plan`], with the files that `verify.sh` describes.
    fn hidden_plan(&self) -> Tree {
        let [visible, with_tests] = self.projects();
        let version = self.version(with_tests);
        let RunnableVersion { recipe, files, .. } = &version;
        let expected = self.fail_to_pass() | self.pass_to_pass();
        let others = Vec::from_iter(expected.iter().filter(|test| !recipe.test_names.contains(test)));
        let mut classes = self.facts.frameworks.clone();
        classes.retain(|class, _| others.iter().any(|test| test.class() == class));
        let suite = classes.iter().map(|(class, framework)| {
            queue_entry(class, *framework, self.baseline.class_limit, self.baseline.failing_fixtures.contains(class))
        });
        let runs = Flakiness::of(&self.replay.record).runs_needed();
        let mut plan = plan::files(&self.replay, &version, Audience::Verifier, &classes, suite.collect(), runs);

        let schedule = recipe.conditions.schedule.as_ref();
        let limit = Timeouts::recorded(recipe) + schedule.map(|schedule| schedule.longest()).unwrap_or_default();
        let triggers = recipe.test_names.iter().map(|test| queue_entry(test.as_str(), recipe.framework, limit, false));
        let sites = schedule.into_iter().flat_map(|schedule| ["site", "partner"].into_iter().zip(schedule.sites()));
        let sites =
            sites.map(|(role, site)| format!("{role}={}\t{}\t{}", site.top_level_class(), site.line, site.path));
        let is_editable = |(path, file): &(&Arc<str>, &File)| {
            file.mode != FileMode::Symlink && visible.get(path) == Some(file) && grading::may_change(path, recipe)
        };
        plan.insert("verify.sh", File::of(include_str!("verify.sh")));
        plan.insert("triggers", File::of(lines(triggers)));
        plan.insert("others", File::of(lines(others)));
        plan.insert("sites", File::of(lines(sites)));
        plan.insert("editable", path_list(files.iter().filter(is_editable).map(|(path, _)| path)));
        plan.insert("replaced", path_list(visible.differences(files)));
        plan.insert("library-packages", File::of(lines(&self.facts.library_packages)));
        plan.overlay(&below("tests", &files.filter(|path| visible.get(path) != files.get(path))));
        plan
    }
}

fn below(dir: &str, files: &Tree) -> Tree {
    files.iter().map(|(path, file)| (git::join(dir, path), file.clone())).collect()
}

/// An archive keeps links and modes, and no tool that copies a task reads the ignore files in it.
fn archive(files: &Tree) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    files.iter().try_for_each(|(path, file)| package::append_file(&mut tar, path, file.mode, &file.read()?))?;
    tar.into_inner()?.finish()
}
