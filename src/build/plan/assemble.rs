//! Makes a plan of a report, believing no path in it.

use std::collections::BTreeSet;

use super::{
    Definition, Module, Plan, PlanError, arguments,
    cache::PlanOutcome,
    failure::FailedBuild,
    inputs::{Inputs, Placeholders},
    jdk,
    language::Language,
    libraries::{self, Libraries},
    report::{self, BuildReport, ReportedEntry},
};
use crate::{
    git::{self, File, Tree},
    jvm::PROCESSOR_SERVICE,
    model::{ClasspathEntry, Control, FileSet, Launch, Repair, ResourceSet, SourceSet, Weave},
    sandbox::Folder,
};

/// The names of files and folders in which build tools keep their own state and reports.
const BOOKKEEPING: [&str; 16] = [
    "antrun",
    "archive-tmp",
    "dependency-maven-plugin-markers",
    "failsafe-reports",
    "generated",
    "generated-sources",
    "generated-test-sources",
    "kotlin",
    "kotlin-ic",
    "maven-archiver",
    "maven-status",
    "node",
    "reports",
    "surefire",
    "surefire-reports",
    "test-results",
];

/// Turns a build tool's report into a plan.
pub(super) struct Assembly<'a> {
    pub tree: &'a Tree,
    pub definition: &'a Definition,
    /// Where the build tool ran.
    pub folder: &'a Folder,
    pub jdk: u32,
    pub libraries: &'a Libraries,
    pub placeholders: &'a Placeholders,
    pub control: &'a Control,
}

/// What is gathered across modules.
#[derive(Default)]
struct Gathered {
    inputs: Inputs,
    repairs: BTreeSet<Repair>,
    generated: Tree,
    /// Outputs that declare an annotation processor.
    processors: BTreeSet<String>,
    /// Whether a snapshot POM was replaced by another release than the one that it led up to.
    has_stand_in: bool,
}

impl Assembly<'_> {
    pub fn of(&self, report: BuildReport) -> Result<(Inputs, PlanOutcome), PlanError> {
        let mut all = Gathered { repairs: report.repairs.into_iter().collect(), ..Gathered::default() };

        all.inputs.reads = report.reads.iter().filter_map(|path| self.inside(path)).collect();
        all.inputs.probes = report.probes.iter().filter_map(|path| self.inside(path)).collect();

        let sets =
            report.modules.iter().flat_map(|module| [&module.main, &module.tests].into_iter().chain(&module.versioned));
        let level = sets.map(|set| set.level.unwrap_or(jdk::DEFAULT_LEVEL)).max().unwrap_or(jdk::DEFAULT_LEVEL);
        if level > self.jdk {
            return Ok((all.inputs, PlanOutcome::Above { level }));
        }
        for path in &report.snapshots {
            let replaced = self.libraries.fetch(path, self.control)?.and_then(|fetched| fetched.replaced);
            all.has_stand_in |= matches!(&replaced, Some(Repair::NearestRelease { wanted, used, .. }) if *wanted != format!("{used}-SNAPSHOT"));
            all.repairs.extend(replaced);
        }
        let written = self.folder.written(|path| !path.split('/').any(|name| name == ".gradle"))?;
        let mut modules = Vec::new();
        for reported in &report.modules {
            let Some(module) = self.module(reported, &written, &mut all)? else {
                return Ok((
                    all.inputs,
                    PlanOutcome::Unbuildable(FailedBuild::without_log("the build has folders outside the repository")),
                ));
            };
            modules.push(module);
        }
        if modules.is_empty() {
            return Ok((
                all.inputs,
                PlanOutcome::Unbuildable(FailedBuild::without_log("the build has no Java module")),
            ));
        }

        let Gathered { mut inputs, repairs, generated, .. } = all;
        let license = super::license::declared(report.license, report.inherited_license, self.tree, &mut inputs)
            .map_err(PlanError::io("read the project's licence file"))?;
        let repairs = repairs.into_iter().collect();
        let is_woven = report.modules.iter().any(|module| module.languages.iter().any(|word| word == "aspectj"));
        let rewriter = report.modules.iter().find_map(|module| module.rewriter.as_deref());
        let rewriter = rewriter.or(is_woven.then_some("AspectJ"));
        let needs_build_tool = rewriter.map(|name| format!("its classes are rewritten by {name}"));
        let placed = self.placed(&written, &generated, &modules);
        let modules = in_order(modules);
        let plan = Plan { jdk: self.jdk, modules, generated, placed, repairs, license, needs_build_tool };
        inputs.version = (report.uses_version && !plan.generated.is_empty()) || self.embeds_version(&plan);
        let sets = plan.modules.iter().flat_map(|module| [&module.main, &module.tests]);
        let level = self.libraries.level(sets).map_or(level, |needed| needed.max(level));
        Ok((inputs, PlanOutcome::Plan { plan: plan.into(), level }))
    }

    /// What generators wrote beside sources and resources.
    fn placed(&self, written: &Tree, generated: &Tree, modules: &[Module]) -> Tree {
        let mut placed = Tree::default();
        for (path, file) in written.iter().filter(|(path, _)| is_for_tests(path) && !generated.contains(path)) {
            let dirs = modules.iter().map(|module| module.dir.as_str());
            let module = dirs.filter(|dir| git::relative(dir, path).is_some()).max_by_key(|dir| dir.len());
            placed.insert(path.clone(), relocated(file, self.folder, module.unwrap_or_default()));
        }
        placed
    }

    fn module(
        &self,
        reported: &report::ReportedModule,
        written: &Tree,
        all: &mut Gathered,
    ) -> Result<Option<Module>, PlanError> {
        let Some(dir) = self.inside(&reported.dir) else { return Ok(None) };
        let Some(main) = self.set(&reported.main, &dir, None, written, all)? else { return Ok(None) };
        let Some(tests) = self.set(&reported.tests, &dir, Some(&main), written, all)? else { return Ok(None) };
        let working_dir = self.inside(&reported.launch.working_dir).unwrap_or_else(|| dir.clone());
        let arg_line = reported.launch.arg_line.replace(&self.root(), Launch::ROOT);
        let launch = report::ReportedLaunch { arg_line, ..reported.launch.clone() };
        let (mut launch, mut unread_settings) =
            arguments::launch(&launch, working_dir, self.jdk, |text| portable(self.folder, text));
        unread_settings.extend(reported.launch.unread.iter().cloned());
        let preview = "--enable-preview".to_owned();
        if tests.compiler_args.contains(&preview) && !launch.jvm_args.contains(&preview) {
            launch.jvm_args.push(preview);
        }
        let test_classes = reported.launch.classes.iter().map(arguments::class_patterns).collect();
        let mut versioned = Vec::new();
        for set in &reported.versioned {
            versioned.extend(self.set(set, &dir, Some(&main), written, all)?);
        }
        let languages = reported.languages.iter().filter_map(|word| Language::of_plugin(word)).collect();
        Ok(Some(Module { dir, main, versioned, tests, launch, test_classes, unread_settings, languages }))
    }

    /// Converts a reported source set. `main` is given for a module's other sets.
    fn set(
        &self,
        reported: &report::ReportedSet,
        module: &str,
        main: Option<&SourceSet>,
        written: &Tree,
        all: &mut Gathered,
    ) -> Result<Option<SourceSet>, PlanError> {
        let Some(output) = self.inside(&reported.output).filter(|output| !output.is_empty()) else { return Ok(None) };
        let declared = reported.level.unwrap_or(jdk::DEFAULT_LEVEL);
        let previews = reported.args.iter().any(|arg| arg == "--enable-preview");
        let level = if previews { self.jdk } else { declared.max(jdk::lowest_level(self.jdk)) };
        all.repairs.extend((level != declared).then_some(Repair::LanguageLevel { declared, used: level }));
        let args: Vec<_> =
            reported.args.iter().filter(|arg| portable(self.folder, arg).as_ref() == Some(arg)).cloned().collect();
        let is_charset = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));

        let mut set = SourceSet {
            output,
            level,
            encoding: reported.encoding.clone().filter(is_charset).unwrap_or_else(|| "UTF-8".into()),
            compiler_args: arguments::for_javac(&args, level),
            classpath: main.map(|main| ClasspathEntry::Output(main.output.clone())).into_iter().collect(),
            weaves: reported.weaves.iter().filter_map(|weave| self.weave(weave)).collect(),
            ..SourceSet::default()
        };
        self.extend(&mut set.classpath, &reported.classpath, all)?;
        if main.is_some() {
            let mut additions = libraries::platform_additions(&set.classpath);
            if all.has_stand_in {
                additions.extend(libraries::junit_additions(&set.classpath));
            }
            let additions: Vec<_> = additions.into_iter().map(ReportedEntry::Jar).collect();
            self.extend(&mut set.classpath, &additions, all)?;
        }
        match &reported.processors {
            _ if args.iter().any(|arg| arg == "-proc:none") => {}
            Some(processors) => self.extend(&mut set.processor_path, processors, all)?,
            None => set.processor_path = set.classpath.clone(),
        }
        if !args.iter().any(|arg| arg == "-processor") && !self.has_processor(&set.processor_path, all) {
            set.processor_path.clear();
        }

        for mut files in reported.sources.iter().filter_map(|files| self.files(files)) {
            files.excludes.push("**/module-info.java".into());
            if set.sources.iter().all(|known| known.dir != files.dir) {
                set.sources.push(files);
            }
        }
        self.take_sources(&set, written, all);
        self.take_resources(reported, &mut set, module, written, all)?;
        Ok(Some(set))
    }

    fn take_sources(&self, set: &SourceSet, written: &Tree, all: &mut Gathered) {
        for FileSet { dir, .. } in &set.sources {
            all.inputs.source_roots.extend(self.tree.under(dir).next().map(|_| dir.clone()));
            for (path, file) in written.under(dir).filter(|(path, _)| path.ends_with(".java")) {
                let package = git::split(git::relative(dir, path).unwrap_or(path)).0;
                let beside =
                    set.sources.iter().map(|root| git::join(&root.dir, package).trim_end_matches('/').to_owned());
                all.inputs.listed.extend(beside);
                // It may be a file of the tree, edited in place.
                all.inputs.reads.extend(self.tree.contains(path).then(|| path.to_string()));
                all.generated.insert(path.clone(), file.clone());
            }
        }
    }

    fn take_resources(
        &self,
        reported: &report::ReportedSet,
        set: &mut SourceSet,
        module: &str,
        written: &Tree,
        all: &mut Gathered,
    ) -> Result<(), PlanError> {
        let mut made: Tree = written.under(&set.output).map(|(path, file)| (path.clone(), file.clone())).collect();
        for resources in &reported.resources {
            let Some(mut files) = self.files(&resources.files) else { continue };
            let target = resources.target.as_deref().unwrap_or_default();
            let target = self.inside(target).or_else(|| normalise(&git::join(&set.output, target)));
            let Some(target) =
                target.and_then(|path| Some(git::relative(&set.output, &format!("{path}/"))?.to_owned()))
            else {
                continue;
            };
            // A folder as wide as the module also holds whatever else the build tool wrote.
            if git::relative(&files.dir, &set.output).is_none() {
                written.under(&files.dir).for_each(|(path, file)| all.generated.insert(path.clone(), file.clone()));
            }
            if resources.filtered {
                all.inputs.filtered.insert(files.dir.clone());
                for (path, file) in self.tree.under(&files.dir) {
                    let name = git::relative(&files.dir, path).unwrap_or(path);
                    let copy = format!("{}/{target}{name}", set.output);
                    if !self.placeholders.are_in(path, file)? {
                        made.remove(&copy);
                    } else if made.contains(&copy) {
                        files.excludes.push(name.to_owned());
                    }
                }
            }
            let service = PROCESSOR_SERVICE.strip_prefix(&target).map(|name| git::join(&files.dir, name));
            all.processors.extend(service.as_ref().filter(|path| self.tree.contains(path)).map(|_| set.output.clone()));
            all.inputs.probes.extend(service);
            set.resources.push(ResourceSet { files, target: target.trim_end_matches('/').to_owned() });
        }
        for (path, file) in made.iter() {
            all.generated.insert(path.clone(), relocated(file, self.folder, module));
        }
        Ok(())
    }

    fn extend(
        &self,
        path: &mut Vec<ClasspathEntry>,
        entries: &[ReportedEntry],
        all: &mut Gathered,
    ) -> Result<(), PlanError> {
        for entry in entries {
            let entry = match entry {
                ReportedEntry::Output(dir) => self.inside(dir).map(ClasspathEntry::Output),
                ReportedEntry::File(file)
                    if ClasspathEntry::JDK_TOOLS.contains(&git::split(file).1) && self.inside(file).is_none() =>
                {
                    Some(ClasspathEntry::JdkTools)
                }
                ReportedEntry::File(file) => {
                    let file = self.inside(file);
                    // Gradle's `fileTree` takes whatever jars the folder holds.
                    all.inputs.listed.extend(file.as_deref().map(|file| git::split(file).0.to_owned()));
                    file.filter(|file| self.tree.contains(file)).map(ClasspathEntry::File)
                }
                ReportedEntry::Jar(jar) => {
                    let (jar, repair) = self.libraries.jar(jar, self.control)?;
                    all.repairs.extend(repair);
                    jar.map(ClasspathEntry::Jar)
                }
            };
            if let Some(entry) = entry.filter(|entry| !path.contains(entry)) {
                path.push(entry);
            }
        }
        Ok(())
    }

    fn has_processor(&self, classpath: &[ClasspathEntry], all: &Gathered) -> bool {
        classpath.iter().any(|entry| match entry {
            ClasspathEntry::Output(output) => all.processors.contains(output),
            ClasspathEntry::Jar(jar) => self.libraries.declares_processor(jar),
            ClasspathEntry::JdkTools => false,
            ClasspathEntry::File(path) => (self.tree.get(path).and_then(|file| file.read().ok()))
                .is_some_and(|bytes| libraries::declares_processor(std::io::Cursor::new(bytes))),
        })
    }

    fn embeds_version(&self, plan: &Plan) -> bool {
        let mut texts = vec![serde_json::to_string(&plan.repairs).unwrap_or_default()];
        for module in &plan.modules {
            let Module { main, tests, launch, .. } = module;
            texts.push(serde_json::to_string(&(launch, &main.compiler_args, &main.weaves)).unwrap_or_default());
            texts.push(format!("{} {}", main.output, tests.output));
        }
        let files = plan.generated.iter().filter_map(|(_, file)| file.read().ok());
        texts.extend(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
        self.definition.versions.iter().any(|version| texts.iter().any(|text| text.contains(version)))
    }

    fn weave(&self, weave: &Weave) -> Option<Weave> {
        let working_dir = self.inside(&weave.working_dir)?;
        let own = format!("{}/", self.folder.path().join(&working_dir).components().as_path().display());
        let args = weave.args.iter().map(|arg| arg.replace(&own, "./").replace(own.trim_end_matches('/'), "."));
        let is_class = weave.main_class.starts_with(char::is_alphabetic);
        is_class.then(|| Weave { main_class: weave.main_class.clone(), args: args.collect(), working_dir })
    }

    fn files(&self, files: &FileSet) -> Option<FileSet> {
        Some(FileSet { dir: self.inside(&files.dir)?, ..files.clone() })
    }

    fn root(&self) -> String {
        self.folder.path().display().to_string()
    }

    fn inside(&self, path: &str) -> Option<String> {
        inside(self.folder, path)
    }
}

/// Puts `${root}` for the work folder. Text that names another scratch folder would not work elsewhere.
pub(super) fn portable(folder: &Folder, text: &str) -> Option<String> {
    let scratch = folder.path().ancestors().nth(2)?.display().to_string();
    let text = text.replace(&folder.path().display().to_string(), Launch::ROOT);
    (!text.contains(&scratch) && !text.contains('\0')).then_some(text)
}

/// A file without the path of the work folder. Tests run in their module, so a relative path serves.
pub(super) fn relocated(file: &File, folder: &Folder, module: &str) -> File {
    let Some(text) = file.read().ok().and_then(|bytes| String::from_utf8(bytes).ok()) else { return file.clone() };
    let up = if module.is_empty() { ".".to_owned() } else { vec![".."; module.split('/').count()].join("/") };
    let mut moved = File::of(text.replace(&folder.path().display().to_string(), &up));
    moved.mode = file.mode;
    moved
}

/// Whether a file that a build wrote may be there for its tests.
pub(super) fn is_for_tests(path: &str) -> bool {
    let names: Vec<_> = path.split('/').collect();
    let is_bookkeeping = |pair: &[&str]| {
        matches!(pair[0], "target" | "build") && BOOKKEEPING.contains(&pair[1]) || pair == ["build", "tmp"]
    };
    let is_noise = |name: &&str| {
        name.starts_with(".regminer")
            || [".gradle", "buildSrc", "node_modules", "dependency-reduced-pom.xml", "jpms.args"].contains(name)
    };
    !names.windows(2).any(is_bookkeeping) && !names.iter().any(is_noise) && !path.ends_with(".java")
}

/// Puts dependencies first. In Gradle a module's tests may use a module that uses it; then main sources decide.
fn in_order(mut waiting: Vec<Module>) -> Vec<Module> {
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |module: &Module, set: &SourceSet| {
            let others = waiting.iter().filter(|other| other.dir != module.dir);
            let mut outputs = others.flat_map(|other| [&other.main.output, &other.tests.output]);
            outputs.all(|output| {
                let entry = ClasspathEntry::Output(output.clone());
                !set.classpath.contains(&entry) && !set.processor_path.contains(&entry)
            })
        };
        let next = waiting.iter().position(|module| is_ready(module, &module.main) && is_ready(module, &module.tests));
        let next = next.or_else(|| waiting.iter().position(|module| is_ready(module, &module.main)));
        ordered.push(waiting.remove(next.unwrap_or(0)));
    }
    ordered
}

/// The tree's path for an absolute one.
pub(super) fn inside(folder: &Folder, path: &str) -> Option<String> {
    normalise(path.strip_prefix(folder.path().to_str()?).filter(|rest| rest.is_empty() || rest.starts_with('/'))?)
}

/// Resolves `.` and `..` in a path below the root, unless it leads out.
pub(super) fn normalise(path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in path.split(['/', '\\']) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            _ if name.contains('\0') => return None,
            _ => names.push(name),
        }
    }
    Some(names.join("/"))
}
