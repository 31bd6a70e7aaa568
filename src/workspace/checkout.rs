//! A version in a folder of the user's, as a Git repository of one commit.
//!
//! What regminer needs to build it lies in `.git/regminer`, where no build tool, licence check or
//! `git clean` meets it. Tests run on a copy; only compiled output is ever written back.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cap_std::fs::Dir;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Suite, SuiteSetup, WorkspaceError, read_folder};
use crate::{
    build::plan,
    git::{self, Author, AuthorError, ContentId, File, Tree},
    model::{ClasspathEntry, Control, FileMode, FileSet, Jar, Recipe, SourceSet, Version},
    package::Replay,
    probe::{Engine, RunnableVersion},
    sandbox::{Exit, Spec},
};

/// Format 1 also held the regression's id.
const FORMAT: u32 = 2;
const OURS: &str = ".git/regminer";
const DESCRIPTION: &str = ".git/regminer/checkout.json";
const GENERATED: &str = ".git/regminer/generated";
const REPORTS: [&str; 4] = ["failing_tests", "all_tests", "coverage.xml", "summary.csv"];
const EXTERNAL_SUITE: &str = ".test_suite";
const SECONDS_A_DAY: i64 = 24 * 60 * 60;

/// Whoever works in the folder can read this, so it names neither the regression nor a commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    format: u32,
    pub version: Version,
    pub recipe: Recipe,
    pub hints: Option<Hints>,
    /// How many runs show that a race without a schedule is gone. Older checkouts have 0.
    #[serde(default)]
    pub runs_needed: u32,
    /// The day of the commit. Older checkouts lack it.
    date: Option<Timestamp>,
    /// The files as they were checked out, by which edits are told. Older checkouts lack it.
    original: Option<BTreeMap<Arc<str>, ContentId>>,
}

/// What Defects4J tells of a bug. It points at the fix, so a plain checkout goes without.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hints {
    pub modified_classes: Vec<String>,
    pub relevant_classes: Vec<String>,
    /// Tests that fail even without the bug, as `pkg.Class#method` or a class. They are not reported.
    pub broken_tests: BTreeSet<String>,
    /// Measured when first asked for.
    pub relevant_tests: Option<Vec<String>>,
}

/// What a checkout holds besides the version.
#[derive(Default)]
pub struct Additions {
    pub hints: Option<Hints>,
    /// Files that are committed with the project.
    pub files: Tree,
    /// The tag of the commit, by default the name of the version.
    pub tag: Option<String>,
    /// Other versions, each under its tag.
    pub tagged: Vec<(String, Tree)>,
}

pub struct Checkout {
    pub dir: PathBuf,
    pub description: Description,
    /// The project's links may point anywhere, so all writing goes through a handle that stays inside.
    handle: Dir,
}

/// Which earlier checkouts a new one may replace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replace {
    /// Only one in which the user has changed nothing.
    Unchanged,
    /// Any, with all its edits, new files and commits.
    Any,
}

/// The folder that a checkout is to be written to.
#[derive(Debug, Clone, Copy)]
pub struct CheckoutTarget<'a> {
    pub dir: &'a Path,
    pub replace: Replace,
}

impl CheckoutTarget<'_> {
    /// Fails unless the folder is missing, empty, or an earlier checkout that may be replaced.
    pub fn check(self) -> Result<(), WorkspaceError> {
        let Self { dir, replace } = self;
        match fs::read_dir(dir).map(|mut entries| entries.next().is_none()) {
            Ok(true) => Ok(()),
            Ok(false) if !dir.join(OURS).is_dir() => Err(WorkspaceError::Occupied(dir.to_owned())),
            // The description is written last, so a checkout without one was interrupted and never handed over.
            Ok(false) if replace == Replace::Any || !dir.join(DESCRIPTION).exists() => Ok(()),
            Ok(false) => match first_change(dir) {
                Some(change) => Err(WorkspaceError::Changed { dir: dir.to_owned(), change }),
                None => Ok(()),
            },
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(WorkspaceError::at(dir)(error)),
        }
    }
}

/// The first of the user's changes to a checkout. One that cannot be read may hold any, so it counts as changed.
fn first_change(dir: &Path) -> Option<String> {
    let Ok(checkout) = Checkout::open(dir) else { return Some(format!("{DESCRIPTION}, which cannot be read")) };
    let is_output =
        |path: &str| REPORTS.contains(&path) || checkout.outputs().any(|dir| git::relative(dir, path).is_some());
    git::first_change(dir, is_output).unwrap_or_else(|error| Some(format!("its repository: {}", error.message())))
}

impl Checkout {
    /// Replaces an earlier checkout in the target.
    pub fn create(
        target: CheckoutTarget,
        replay: &Replay,
        version: Version,
        suite_setup: &SuiteSetup,
        Additions { hints, files: extra, tag, tagged }: Additions,
    ) -> Result<Self, WorkspaceError> {
        let dir = target.dir;
        let at = || WorkspaceError::at(dir);
        fs::create_dir_all(dir).map_err(at())?;
        let lock = fs::File::open(dir).map_err(at())?;
        lock.lock().map_err(at())?;
        target.check()?;
        let RunnableVersion { mut files, generated, mut recipe, date, .. } = suite_setup.runnable(replay, version);
        files.overlay(&extra);
        recipe.conditions.round_date();
        // The exact time would name the commit.
        let date = Timestamp::from_second(date.as_second() - date.as_second().rem_euclid(SECONDS_A_DAY)).ok();
        let original = Some(files.iter().map(|(path, file)| (path.clone(), file.id)).collect());
        // A race that has a schedule is not meant to be run until it shows without it.
        let runs_needed = if replay.record.schedule().is_some() { 1 } else { replay.record.runs_needed };
        let description = Description { format: FORMAT, version, recipe, hints, runs_needed, date, original };
        let checkout = Self::at(dir, description)?;
        checkout.clear().map_err(at())?;

        let mut author = Author::init(dir)?;
        for (tag, files) in &tagged {
            stage(&mut author, files)?.tag_apart(tag)?;
        }
        stage(&mut author, &files)?;
        author.commit(&format!("{} at {version}", replay.record.project))?;
        author.tag(tag.as_deref().unwrap_or(version.name()))?.write_work_tree()?;
        // The files are exactly as committed, and must not look changed for their line ends.
        checkout.write(".git/info/attributes", b"* -text -eol -filter -ident\n")?;
        let mut config = author.repository().config().map_err(AuthorError::from)?;
        config.set_bool("core.autocrlf", false).map_err(AuthorError::from)?;
        if !tagged.is_empty() {
            // Scripts that move between tags also commit, on machines where Git knows no user.
            config.set_str("user.name", Author::NAME).map_err(AuthorError::from)?;
            config.set_str("user.email", Author::EMAIL).map_err(AuthorError::from)?;
        }
        let ignored = checkout.outputs().chain(REPORTS).map(|path| format!("/{path}\n"));
        checkout.write(".git/info/exclude", ignored.collect::<String>().as_bytes())?;
        for jar in checkout.description.recipe.jars() {
            checkout.write(&jar_path(jar), &replay.contents.read(jar.sha256)?)?;
        }
        for (path, file) in generated.iter() {
            checkout.write(&git::join(GENERATED, path), &file.read()?)?;
        }
        checkout.save()?;
        Ok(checkout)
    }

    pub fn open(dir: &Path) -> Result<Self, WorkspaceError> {
        #[derive(Deserialize)]
        struct Format {
            format: u32,
        }
        let foreign = || WorkspaceError::NotACheckout(std::path::absolute(dir).unwrap_or_default());
        let json = fs::read(dir.join(DESCRIPTION)).map_err(|_| foreign())?;
        if serde_json::from_slice(&json).is_ok_and(|Format { format }| format > FORMAT) {
            return Err(WorkspaceError::Newer(dir.to_owned()));
        }
        Self::at(dir, serde_json::from_slice(&json).map_err(|_| foreign())?)
    }

    fn at(dir: &Path, description: Description) -> Result<Self, WorkspaceError> {
        let handle = Dir::open_ambient_dir(dir, cap_std::ambient_authority()).map_err(WorkspaceError::at(dir))?;
        Ok(Self { dir: dir.canonicalize().map_err(WorkspaceError::at(dir))?, description, handle })
    }

    /// The mark of a checkout stays throughout, so one that is interrupted can be repeated.
    fn clear(&self) -> io::Result<()> {
        self.handle.create_dir_all(OURS)?;
        for (dir, kept) in [(OURS, ""), (".git", "regminer"), (".", ".git")] {
            for entry in self.handle.read_dir(dir)? {
                let entry = entry?;
                let path = Path::new(dir).join(entry.file_name());
                match entry.file_type()?.is_dir() {
                    _ if entry.file_name() == kept => {}
                    true => self.handle.remove_dir_all(path)?,
                    false => self.handle.remove_file(path)?,
                }
            }
        }
        Ok(())
    }

    pub fn save(&self) -> Result<(), WorkspaceError> {
        self.write(DESCRIPTION, &serde_json::to_vec(&self.description).map_err(io::Error::from)?)
    }

    pub fn write(&self, path: &str, content: &[u8]) -> Result<(), WorkspaceError> {
        let written = self.handle.create_dir_all(git::split(path).0).and_then(|()| self.handle.write(path, content));
        written.map_err(WorkspaceError::at(self.dir.join(path)))
    }

    /// So that a run which ends early does not leave the results of the one before.
    pub fn remove_reports(&self) {
        REPORTS.into_iter().for_each(|name| drop(self.handle.remove_file(name)));
    }

    fn outputs(&self) -> impl Iterator<Item = &str> {
        self.description.recipe.source_sets().map(|set| set.output.as_str())
    }

    /// The version as it was checked out, and its files as they are now. The latter lack what a build has written:
    /// compiled output and generated files.
    pub fn read(&self) -> Result<(RunnableVersion, Tree), WorkspaceError> {
        let Description { recipe, date, original, .. } = &self.description;
        let generated = read_folder(&self.dir.join(GENERATED), |_| false)?;
        let is_original = |path: &str| original.iter().any(|files| files.contains_key(path));
        let holds_original = |dir: &str| {
            original.as_ref().is_none_or(|files| files.keys().any(|path| git::relative(dir, path).is_some()))
        };
        let source_dirs = recipe.source_sets().flat_map(|set| &set.sources).map(|files| files.dir.as_str());
        let generated_dirs = source_dirs.filter(|dir| generated.under(dir).next().is_some() && !holds_original(dir));
        let written: Vec<_> = self.outputs().chain(REPORTS).chain(generated_dirs).chain([".git"]).collect();
        let is_written = |path: &str| {
            written.contains(&path) || original.is_some() && generated.contains(path) && !is_original(path)
        };
        let now = read_folder(&self.dir, is_written)?;

        let files = match original {
            Some(original) => {
                // Only the ids are kept, and comparing needs no more.
                let no_content = Arc::new(|| Err(io::ErrorKind::NotFound.into()));
                let file = |id| File::new(id, FileMode::Plain, no_content.clone());
                original.iter().map(|(path, id)| (path.clone(), file(*id))).collect()
            }
            None if generated.is_empty() => now.clone(),
            // Any file may have been edited.
            None => Tree::default(),
        };
        let files = files.filter(|path| !written.iter().any(|dir| *dir == path || git::relative(dir, path).is_some()));
        let date = date.unwrap_or(plan::jdk_release_date(recipe.jdk + 1));
        Ok((RunnableVersion { files, generated, tests: Tree::default(), recipe: recipe.clone(), date }, now))
    }

    pub fn provide_jars(&self, engine: &Engine) -> Result<(), WorkspaceError> {
        self.description.recipe.jars().try_for_each(|jar| {
            let path = self.dir.join(jar_path(jar));
            engine.jvms.jars.ensure(jar, || fs::read(&path)).map_err(WorkspaceError::at(&path))
        })
    }

    /// Puts the classes and resources where the project's build would, and removes classes that have no source.
    pub fn write_outputs(&self, suite: &Suite) -> Result<(), WorkspaceError> {
        let layout = &suite.prepared().layout;
        for output in self.outputs() {
            let present = read_folder(&self.dir.join(output), |_| false)?;
            for (path, _) in present.iter().filter(|(path, _)| path.ends_with(".class")) {
                let path = git::join(output, path);
                if !layout.contains(&path) {
                    self.handle.remove_file(&path).map_err(WorkspaceError::at(self.dir.join(&path)))?;
                }
            }
            self.handle.create_dir_all(output).map_err(WorkspaceError::at(self.dir.join(output)))?;
            for (path, file) in layout.under(output).filter(|(_, file)| file.mode != FileMode::Symlink) {
                if git::relative(output, path).and_then(|path| present.get(path)).is_none_or(|old| old.id != file.id) {
                    self.write(path, &file.read()?)?;
                }
            }
        }
        Ok(())
    }

    /// With absolute paths, the set's own output first.
    pub fn classpath(&self, set: &SourceSet) -> String {
        let entries = set.classpath.iter().filter_map(|entry| match entry {
            ClasspathEntry::Jar(jar) => Some(jar_path(jar)),
            ClasspathEntry::Output(path) | ClasspathEntry::File(path) => Some(path.clone()),
            // It belongs to whichever JDK the caller uses.
            ClasspathEntry::JdkTools => None,
        });
        let paths = [set.output.clone()].into_iter().chain(entries);
        paths.map(|path| self.dir.join(path).display().to_string()).collect::<Vec<_>>().join(":")
    }

    /// Makes the sources in a tar archive the recipe's only tests. It is unpacked in the sandbox.
    pub fn take_suite(
        archive: &Path,
        version: &mut RunnableVersion,
        engine: &Engine,
        control: &Control,
    ) -> Result<(), WorkspaceError> {
        let mut folder = engine.jvms.sandbox.folder()?;
        folder.sync(&Tree::from_iter([(
            ".archive",
            File::of(fs::read(archive).map_err(WorkspaceError::at(archive))?),
        )]))?;
        let mut tar = Spec::new("tar", &folder);
        tar.args(["-xf", ".archive"]);
        let finished = engine.jvms.sandbox.run(&tar, Duration::from_secs(120), control, |_| {})?;
        if finished.exit != Exit::Code(0) {
            return Err(WorkspaceError::Archive { path: archive.to_owned(), log: finished.log.trim().into() });
        }
        folder
            .written(|_| true)?
            .iter()
            .for_each(|(path, file)| version.tests.insert(git::join(EXTERNAL_SUITE, path), file.clone()));
        version.recipe.tests.sources = vec![FileSet { dir: EXTERNAL_SUITE.into(), ..FileSet::default() }];
        version.recipe.test_patterns = Some(Vec::new());
        Ok(())
    }
}

fn stage<'a>(author: &'a mut Author, files: &Tree) -> Result<&'a mut Author, WorkspaceError> {
    for (path, file) in files.iter() {
        author.write_as(path, file.read()?, git::git_mode(file.mode))?;
    }
    Ok(author)
}

fn jar_path(jar: &Jar) -> String {
    let name = format!("{}-{}", jar.artifact.split(':').nth(1).unwrap_or("library"), jar.version);
    format!("{OURS}/lib/{:.8}/{}.jar", jar.sha256, name.replace(|c: char| !c.is_alphanumeric() && c != '.', "-"))
}
