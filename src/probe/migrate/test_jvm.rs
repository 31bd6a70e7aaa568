//! An observed test JVM, carried to other versions of its module.

use std::io;

use crate::{
    build::plan::{Module, TestJvm},
    git::{self, Tree},
    model::{ClasspathEntry, Launch, TestPaths},
    probe::PlannedTree,
};

/// The JVM that was observed for the module in `origin`, for `module` of another tree.
pub(super) fn carry(jvm: &TestJvm, origin: &str, planned: &PlannedTree, module: &Module) -> io::Result<TestJvm> {
    let moved = |path: &str| match git::relative(origin, path) {
        _ if path.starts_with(TestPaths::LIBRARIES) => path.to_owned(),
        Some(within) => git::join(&module.dir, within),
        None if path == origin => module.dir.clone(),
        None => path.to_owned(),
    };
    // What the version's own generators write may hold its production files.
    let own = |path: &str| planned.plan.placed.get(path);
    let files = jvm.files.iter().map(|(path, file)| (moved(path), file));
    let files: Tree =
        files.map(|(path, file)| (own(&path).unwrap_or(file).clone(), path)).map(|(file, path)| (path, file)).collect();

    let mut launch = jvm.launch.clone();
    launch.working_dir = moved(&launch.working_dir);
    if origin != module.dir {
        for text in launch.jvm_args.iter_mut().chain(launch.environment.values_mut()) {
            let mut parts = text.split(Launch::ROOT);
            let head = parts.next().unwrap_or_default().to_owned();
            *text = parts
                .fold(head, |text, rest| format!("{text}{}/{}", Launch::ROOT, moved(rest.trim_start_matches('/'))));
        }
    }
    let paths = &mut launch.paths;
    paths.appended.iter_mut().for_each(|path| *path = moved(path));
    let is_compiled = |output: &String| {
        *output == module.tests.output || module.tests.classpath.contains(&ClasspathEntry::Output(output.clone()))
    };
    for archive in &mut paths.archives {
        archive.path = moved(&archive.path);
        archive.outputs = archive.outputs.iter().map(|output| moved(output)).filter(is_compiled).collect();
    }
    if !paths.modules.is_empty() {
        let named: Vec<_> = paths.modules.iter().map(|module| moved(&module.output)).collect();
        let mut tree = planned.tree.clone();
        tree.overlay(&files);
        paths.modules = planned.plan.java_modules(module, &tree)?;
        paths.modules.retain(|module| named.contains(&module.output));
        // Before the code became a module, its build ran the tests on the class path.
        if named.contains(&module.main.output) && paths.modules.iter().all(|it| it.output != module.main.output) {
            paths.modules.clear();
        }
    }
    Ok(TestJvm { launch, files })
}
