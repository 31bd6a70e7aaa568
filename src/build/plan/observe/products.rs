//! What a build wrote before its tests, sorted into the project's own classes, jars of those, and other files.

use std::{
    collections::{BTreeMap, HashSet},
    io::{self, Read},
};

use super::ObservedTest;
use crate::{
    build::{
        self,
        packaging::{MANIFEST, repack},
        plan::{
            PlanError,
            assemble::{inside, is_for_tests, relocated},
            report::BuildReport,
        },
    },
    git::{self, File, Tree},
    model::{Archive, Digest},
    sandbox::Folder,
};

/// The endings of packed files that may hold the project's classes where we cannot replace them.
const OTHER_ARCHIVES: [&str; 7] = [".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".war", ".ear"];

pub(super) struct Products {
    /// For each folder in which the tool keeps classes or resources, the plan's output folder.
    pub outputs: BTreeMap<String, String>,
    pub archives: Vec<Archive>,
    /// The files for tests to find. An archive is among them without the files of its outputs.
    pub files: Tree,
}

/// The files that the tool made of one source set, by their paths in its output.
struct Output {
    dir: String,
    files: Tree,
}

impl Products {
    pub fn read(test: ObservedTest, report: &BuildReport, folder: &Folder) -> Result<Self, PlanError> {
        let sets = || test.plan.modules.iter().flat_map(|module| [&module.main, &module.tests]);
        let mut dirs: BTreeMap<_, _> = sets().map(|set| (set.output.clone(), set.output.clone())).collect();
        for built in &report.work.built {
            let own = built.dirs.iter().filter_map(|dir| inside(folder, dir));
            dirs.extend(own.filter_map(|dir| Some((dir, inside(folder, &built.output)?))));
        }
        let written = folder.written(|path| !path.split('/').any(|name| name == ".gradle"))?;
        let mut outputs = Vec::new();
        let mut files = written.filter(|path| dirs.keys().all(|dir| git::relative(dir, path).is_none()));
        for set in sets() {
            let own = dirs.iter().filter(|(_, output)| **output == set.output).flat_map(|(dir, _)| {
                written.under(dir).filter_map(move |(path, file)| Some((git::relative(dir, path)?, file.clone())))
            });
            let output = Output { dir: set.output.clone(), files: own.collect() };
            let copied = build::resources(set, test.tree);
            for (name, file) in output.files.iter().filter(|(name, _)| !name.ends_with(".class")) {
                let path = git::join(&set.output, name);
                if !copied.contains(&path) && !test.plan.generated.contains(&path) {
                    files.insert(path, file.clone());
                }
            }
            outputs.push(output);
        }

        let names = outputs.iter().flat_map(|output| output.files.iter()).map(|(name, _)| &**name);
        let classes: HashSet<_> =
            names.filter(|name| name.ends_with(".class") && !name.ends_with("-info.class")).collect();
        let mut products = Self { outputs: dirs, archives: Vec::new(), files: Tree::default() };
        for (path, file) in files.iter().filter(|(path, _)| is_for_tests(path) && !is_own_class(path, &classes)) {
            if path.ends_with(".jar") {
                products.add_jar(path, file, &outputs, &classes).map_err(PlanError::io(format!("read {path}")))?;
            } else if test.plan.placed.contains(path) || !OTHER_ARCHIVES.iter().any(|ending| path.ends_with(ending)) {
                products.files.insert(path.clone(), relocated(file, folder, &test.module.dir));
            }
        }
        // A tree cannot hold an empty folder.
        for dir in folder.empty_dirs().into_iter().map(|dir| git::join(&dir, ".keep")).filter(|it| is_for_tests(it)) {
            if products.outputs.keys().all(|output| git::relative(output, &dir).is_none()) {
                products.files.insert(dir, File::of(""));
            }
        }
        Ok(products)
    }

    /// Takes a library as it is, and a jar of the project's classes as an archive. A jar in which those have been
    /// rewritten or moved is left out, as it would bring the code of one commit to all others.
    fn add_jar(&mut self, path: &str, file: &File, outputs: &[Output], classes: &HashSet<&str>) -> io::Result<()> {
        let bytes = file.read()?;
        let Ok(mut jar) = zip::ZipArchive::new(io::Cursor::new(&bytes)) else { return Ok(()) };
        let mut packed: Vec<&Output> = Vec::new();
        for index in 0..jar.len() {
            let mut entry = jar.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            if is_own_class(&name, classes) {
                let mut class = Vec::new();
                entry.read_to_end(&mut class)?;
                let id = Digest::of(class).into();
                let has_it = |output: &&Output| output.files.get(&name).is_some_and(|own| own.id == id);
                let Some(output) = outputs.iter().find(has_it) else { return Ok(()) };
                if packed.iter().all(|known| known.dir != output.dir) {
                    packed.push(output);
                }
            }
        }
        if packed.is_empty() {
            self.files.insert(path, file.clone());
            return Ok(());
        }
        let is_foreign = |name: &str| name == MANIFEST || packed.iter().all(|output| !output.files.contains(name));
        self.files.insert(path, File::of(repack(&bytes, is_foreign, &Tree::default())?));
        let outputs = packed.iter().map(|output| output.dir.clone()).collect();
        self.archives.push(Archive { path: path.to_owned(), outputs, replaces_outputs: false });
        Ok(())
    }
}

/// Whether a path is that of one of these class files, below any folder.
fn is_own_class(path: &str, classes: &HashSet<&str>) -> bool {
    classes.contains(path) || path.match_indices('/').any(|(slash, _)| classes.contains(&path[slash + 1..]))
}
