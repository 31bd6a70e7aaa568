//! The class path and the module path that a recipe gives its test JVM.

use std::collections::BTreeSet;

use super::{Archive, ClasspathEntry, Jar, JavaModule, Launch, Recipe, TestPaths};

impl Launch {
    /// Whether the JVM itself has to load the project's classes. A class loader of ours could not stand in for it.
    pub fn needs_fresh_jvm(&self) -> bool {
        let is_loaded = |archive: &Archive| {
            archive.replaces_outputs
                || self.jvm_args.iter().any(|arg| !arg.starts_with("-D") && arg.contains(&archive.path))
        };
        !self.paths.modules.is_empty() || self.paths.archives.iter().any(is_loaded)
    }
}

impl Recipe {
    /// The class path that the tests run on.
    pub fn runtime_classpath(&self) -> Vec<ClasspathEntry> {
        let paths = &self.launch.paths;
        let own = (!self.are_tests_in_module()).then(|| ClasspathEntry::Output(self.tests.output.clone()));
        let on_module_path = self.module_libraries();
        let mut entries = Vec::new();
        for entry in own.iter().chain(&self.tests.classpath) {
            let entry = match entry {
                ClasspathEntry::Jar(jar) if paths.excluded.contains(&jar.artifact) => continue,
                ClasspathEntry::Jar(jar) if on_module_path.iter().any(|(other, _)| *other == jar) => continue,
                ClasspathEntry::Output(output) if paths.is_module(output) => continue,
                ClasspathEntry::Output(output) if paths.packed(output) != output => {
                    ClasspathEntry::File(paths.packed(output).to_owned())
                }
                entry => entry.clone(),
            };
            if !entries.contains(&entry) {
                entries.push(entry);
            }
        }
        entries.extend(paths.appended.iter().cloned().map(ClasspathEntry::File));
        entries
    }

    /// The jars on the module path, each with the place in the tree that it is copied to. An automatic module takes its
    /// name from that of its file.
    pub fn module_libraries(&self) -> Vec<(&Jar, String)> {
        let paths = &self.launch.paths;
        let jars = self.tests.classpath.iter().filter_map(ClasspathEntry::jar);
        let named = jars.filter(|jar| !paths.modules.is_empty() && paths.module_libraries.contains(&jar.artifact));
        named
            .map(|jar| {
                let name = format!("{}-{}", jar.artifact.split(':').nth(1).unwrap_or_default(), jar.version);
                let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
                (jar, format!("{}/{:.12}/{name}.jar", TestPaths::LIBRARIES, jar.sha256))
            })
            .collect()
    }

    /// For each of the project's modules in turn, the arguments with which javac compiles its descriptor at the root of
    /// the tree.
    pub fn descriptor_commands(&self) -> Vec<(&JavaModule, Vec<String>)> {
        let mut path: Vec<_> = self.module_libraries().into_iter().map(|(_, place)| format!("./{place}")).collect();
        let mut commands = Vec::new();
        for module in &self.launch.paths.modules {
            let output = format!("./{}", module.output);
            let mut args = ["-nowarn", "-proc:none", "-implicit:none", "-d", &output].map(String::from).to_vec();
            args.extend((!path.is_empty()).then(|| format!("--module-path={}", path.join(":"))));
            args.push(format!("./{}", module.descriptor));
            commands.push((module, args));
            path.push(output);
        }
        commands
    }

    /// The options that give the test JVM its module path, with [`Launch::ROOT`] in them. As in Surefire and Gradle,
    /// tests without a descriptor of their own become part of the module that they test.
    pub fn module_options(&self) -> Vec<String> {
        let paths = &self.launch.paths;
        if paths.modules.is_empty() {
            return Vec::new();
        }
        let own = paths.modules.iter().map(|module| paths.packed(&module.output).to_owned());
        let places = own.chain(self.module_libraries().into_iter().map(|(_, place)| place));
        let places: Vec<_> = places.map(|place| format!("{}/{place}", Launch::ROOT)).collect();
        let mut options = vec![format!("--module-path={}", places.join(":")), "--add-modules=ALL-MODULE-PATH".into()];
        let Some(JavaModule { name, output, .. }) = self.module_of_tests() else { return options };
        if *output != self.tests.output {
            options.push(format!("--patch-module={name}={}/{}", Launch::ROOT, self.tests.output));
            options.push(format!("--add-reads={name}=ALL-UNNAMED"));
        }
        let packages: BTreeSet<_> = self.test_files.iter().filter_map(|file| self.package_of(file)).collect();
        options.extend(packages.iter().map(|package| format!("--add-opens={name}/{package}=ALL-UNNAMED")));
        options
    }

    fn are_tests_in_module(&self) -> bool {
        self.module_of_tests().is_some()
    }

    /// The tests' own module, or else that of the main sources beside them.
    fn module_of_tests(&self) -> Option<&JavaModule> {
        let of = |output: &String| self.launch.paths.modules.iter().find(|module| module.output == *output);
        of(&self.tests.output).or_else(|| match self.tests.classpath.first()? {
            ClasspathEntry::Output(main) => of(main),
            ClasspathEntry::Jar(_) | ClasspathEntry::File(_) | ClasspathEntry::JdkTools => None,
        })
    }

    fn package_of(&self, test_file: &str) -> Option<String> {
        let within = self.tests.sources.iter().find_map(|set| test_file.strip_prefix(&set.dir)?.strip_prefix('/'))?;
        Some(within.rsplit_once('/')?.0.replace('/', "."))
    }
}
