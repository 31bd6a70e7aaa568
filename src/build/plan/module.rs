//! A plan and its modules.

use std::{collections::BTreeSet, io, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{jdk, language::Language};
use crate::{
    build,
    git::{self, Tree},
    model::{ClasspathEntry, FileSet, JavaModule, Launch, Repair, SourceSet},
};

/// What is needed to compile and test a tree without its build tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub jdk: u32,
    /// Each comes after those that it depends on.
    pub modules: Vec<Module>,
    /// Generated sources and filtered resources, to be laid over the tree.
    #[serde(skip)]
    pub generated: Tree,
    /// What else its generators write, such as copies of dependencies. Only observed tests are given these.
    #[serde(skip)]
    pub placed: Tree,
    pub repairs: Vec<Repair>,
    pub license: Option<String>,
    /// Why a plan cannot express this build, if it cannot.
    pub needs_build_tool: Option<String>,
}

impl Plan {
    /// The module that has this file among its test sources. Of several that share a folder outside them all,
    /// that is the first: the others tend to be variants of it.
    pub fn module_testing(&self, path: &str) -> Option<&Module> {
        let holds = |module: &&Module| module.tests.sources.iter().any(|set| git::relative(&set.dir, path).is_some());
        self.modules
            .iter()
            .rev()
            .filter(holds)
            .max_by_key(|module| git::relative(&module.dir, path).map(|_| module.dir.len()))
    }

    /// What a module's tests need compiled before them, in order.
    pub fn prerequisites(&self, module: &Module) -> Vec<SourceSet> {
        let mut needed = vec![&module.tests];
        // A set comes after all that it needs, so one pass backwards finds everything.
        for set in self.modules.iter().rev().flat_map(|module| [&module.tests, &module.main]) {
            let mut entries = needed.iter().flat_map(|set| set.classpath.iter().chain(&set.processor_path));
            if entries.any(|entry| matches!(entry, ClasspathEntry::Output(output) if *output == set.output)) {
                needed.push(set);
            }
        }
        let versioned = module.versioned.iter();
        // The modules of a project's test suites share its main sources.
        let mut outputs = BTreeSet::new();
        needed[1..].iter().rev().copied().chain(versioned).filter(|set| outputs.insert(&set.output)).cloned().collect()
    }

    /// The source sets that have a `module-info.java`, of a module's tests and all that they need.
    pub fn java_modules(&self, module: &Module, tree: &Tree) -> io::Result<Vec<JavaModule>> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?s)/\*.*?\*/|//[^\n]*|\bmodule\s+([\w.]+)\s*\{").expect("the pattern is fixed")
        });
        let mut modules = Vec::new();
        for set in self.prerequisites(module).iter().chain([&module.tests]) {
            let own = set.sources.iter().map(|files| git::join(&files.dir, "module-info.java"));
            // Code for Java 8 has its descriptor in a folder of its own.
            let beside = self.modules.iter().filter(|it| it.main.output == set.output);
            let beside = beside.flat_map(|it| tree.under(&git::join(&it.dir, "src/main")));
            let beside = beside.map(|(path, _)| path.to_string()).filter(|path| path.ends_with("/module-info.java"));
            let Some((file, descriptor)) = own.chain(beside).find_map(|path| Some((tree.get(&path)?, path))) else {
                continue;
            };
            let text = String::from_utf8_lossy(&file.read()?).into_owned();
            let name = NAME.captures_iter(&text).find_map(|found| Some(found.get(1)?.as_str().to_owned()));
            modules.extend(name.map(|name| JavaModule { name, descriptor, output: set.output.clone() }));
        }
        Ok(modules)
    }

    /// The files of the preferred build, if this is a plan of the other.
    pub fn ignored_build_files(&self) -> &[String] {
        let ignored = self.repairs.iter().find_map(|repair| match repair {
            Repair::OtherBuild { ignored } => Some(ignored),
            _ => None,
        });
        ignored.map_or(&[], Vec::as_slice)
    }

    /// The JDK for the language level alone, if the plan's own is newer. That one was taken for the sake of a library,
    /// and may lack what the code uses, such as JAXB.
    pub fn older_jdk(&self) -> Option<u32> {
        let level = self.modules.iter().map(|module| module.main.level.max(module.tests.level)).max()?;
        Some(jdk::oldest_for(level)).filter(|oldest| (level..self.jdk).contains(oldest))
    }
}

/// One module of a build: its main sources, its tests, and how those are run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Module {
    pub dir: String,
    pub main: SourceSet,
    /// The versioned sources of its multi-release jar, if tests run on that.
    pub versioned: Vec<SourceSet>,
    pub tests: SourceSet,
    pub launch: Launch,
    /// For each task that runs tests, the classes that it runs, as `pkg/Name`. If there are none, the build runs any.
    pub test_classes: Vec<FileSet>,
    /// The settings of the first task that `launch` does not follow.
    pub unread_settings: Vec<String>,
    /// The other languages that it has a compiler for.
    pub languages: BTreeSet<Language>,
}

impl Module {
    /// Whether `launch` follows all that the build sets for a test class.
    pub fn knows_launch_of(&self, class: &str) -> bool {
        self.unread_settings.is_empty() && self.task_of(class) == 0
    }

    /// The place in `test_classes` of the first task that runs a class, or else of the first of all.
    pub fn task_of(&self, class: &str) -> usize {
        let name = class.split('$').next().unwrap_or(class).replace('.', "/");
        self.test_classes.iter().position(|classes| build::has(classes, &name)).unwrap_or(0)
    }
}
