//! A resident javac, with a work folder of its own.

use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use serde::Deserialize;

use super::{
    JvmError, Jvms, driver_source,
    wire::{IdleJvms, Reply, Request, Wire},
};
use crate::{
    git::{self, File, Tree},
    model::{ClasspathEntry, Control, Digest, Framework, Jar, SourceSet},
    sandbox::{Exit, Folder, MachineFault, MaybeFault, Timer, retry_faults},
};

const OUTPUT: &str = ".regminer-output";
pub const PROCESSOR_SERVICE: &str = "META-INF/services/javax.annotation.processing.Processor";
const LIMIT: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Deserialize)]
pub struct CompileError {
    /// The source file in the tree, if the error is in one.
    pub path: Option<String>,
    pub line: usize,
    /// javac's key for the kind of error, such as `compiler.err.cant.resolve`.
    pub code: String,
    pub message: String,
}

impl CompileError {
    pub fn general(message: String) -> Self {
        Self { path: None, line: 0, code: String::new(), message }
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}:{}: ", git::split(path).1, self.line)?;
        }
        f.write_str(&self.message.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

/// Why a compilation gave no classes.
#[derive(Debug, thiserror::Error)]
pub enum JavacError {
    #[error("the sources have errors")]
    Rejected(Arc<Vec<CompileError>>),
    /// The compiler could not do its work. This says nothing about the sources.
    #[error(transparent)]
    Jvm(JvmError),
}

impl JavacError {
    /// An error that belongs to no line.
    pub fn general(message: String) -> Self {
        Self::Rejected(Arc::new(vec![CompileError::general(message)]))
    }
}

impl<E: Into<JvmError>> From<E> for JavacError {
    fn from(error: E) -> Self {
        Self::Jvm(error.into())
    }
}

impl MaybeFault for JavacError {
    fn fault(&self) -> Option<MachineFault> {
        if let Self::Jvm(error) = self { error.fault() } else { None }
    }
}

#[derive(Debug, Deserialize)]
pub struct CompiledClass {
    pub name: String,
    /// The path of its source. None for a class that an annotation processor made.
    pub source: Option<String>,
}

pub struct Products {
    pub classes: Vec<CompiledClass>,
    /// Class files and whatever processors wrote, by their paths within the output folder.
    pub files: Tree,
}

#[derive(Deserialize)]
struct Compilation {
    errors: Vec<CompileError>,
    classes: Vec<CompiledClass>,
}

/// The files of the tree that decide what the set's annotation processors do: settings such as `lombok.config`, and
/// the code of the project's own processors.
pub fn processor_files(set: &SourceSet, tree: &Tree) -> Tree {
    if set.processor_path.is_empty() {
        return Tree::default();
    }
    let is_own = |entry: &ClasspathEntry| match entry {
        ClasspathEntry::Jar(_) | ClasspathEntry::JdkTools => false,
        ClasspathEntry::File(_) => true,
        ClasspathEntry::Output(dir) => {
            tree.contains(&git::join(dir, PROCESSOR_SERVICE)) || set.compiler_args.iter().any(|arg| arg == "-processor")
        }
    };
    let code = if set.processor_path.iter().any(is_own) { &set.processor_path[..] } else { &[] };
    let holds = |entry: &ClasspathEntry, path: &str| match entry {
        ClasspathEntry::Jar(_) | ClasspathEntry::JdkTools => false,
        ClasspathEntry::File(jar) => jar == path,
        ClasspathEntry::Output(dir) => git::relative(dir, path).is_some(),
    };
    tree.filter(|path| path.ends_with(".config") || code.iter().any(|entry| holds(entry, path)))
}

pub struct Compiler {
    jvms: Arc<Jvms>,
    running: IdleJvms<u32>,
    folder: Folder,
    /// Whether a project's own code has run in the folder since it was restored. javac writes to `OUTPUT` alone.
    is_littered: bool,
    drivers: HashMap<Digest, Result<Jar, Arc<Vec<CompileError>>>>,
}

impl Compiler {
    pub fn new(jvms: Arc<Jvms>) -> Result<Self, JvmError> {
        let folder = jvms.sandbox.folder()?;
        Ok(Self { folder, is_littered: false, jvms, running: IdleJvms::new(), drivers: HashMap::new() })
    }

    /// Compiles `sources` as `set` says. `tree` holds them, and the folders and files of the class path,
    /// which starts with the set's own output.
    pub fn compile<'a>(
        &mut self,
        jdk: u32,
        set: &SourceSet,
        tree: &Tree,
        sources: impl IntoIterator<Item = &'a str>,
        control: &Control,
    ) -> Result<Products, JavacError> {
        let sources: Vec<_> = sources.into_iter().collect();
        retry_faults(|| self.compile_once(jdk, set, tree, &sources, control))
    }

    fn compile_once(
        &mut self,
        jdk: u32,
        set: &SourceSet,
        tree: &Tree,
        sources: &[&str],
        control: &Control,
    ) -> Result<Products, JavacError> {
        self.lay_out(tree, !set.processor_path.is_empty())?;
        let installed = self.jvms.jdk(jdk, control)?;
        let locate = |entry| self.jvms.locate(entry, &installed, &self.folder);
        let own_output = ClasspathEntry::Output(set.output.clone());
        let mut request = Request::default();
        request.add("--level", [set.level]).add("--encoding", [&set.encoding]).add("--output", [OUTPUT]);
        request.add("--classpath", [&own_output].into_iter().chain(&set.classpath).flat_map(locate));
        request.add("--processor", set.processor_path.iter().flat_map(locate));
        request.add("--settings", [processor_files(set, tree).digest()]);
        request.add("--arg", &set.compiler_args).add("--source", sources);

        let mut wire = match self.running.take(&jdk) {
            Some(wire) => wire,
            None => self.start(jdk, control)?,
        };
        wire.send(&request);
        let (reply, log) = wire.receive::<Compilation>(&mut Timer::start(LIMIT), control, |_| {})?;
        if !matches!(&reply, Reply::Answer(compilation) if compilation.errors.is_empty()) {
            wire.check_disk()?;
        }
        let reply = match reply {
            Reply::Answer(compilation) => compilation,
            Reply::Ended(exit) => {
                return Err(JavacError::general(format!("the compiler ended with {exit}: {log}")));
            }
        };
        // The JDK would go on seeing the old content of a jar that the tree replaces.
        if !set.classpath.iter().chain(&set.processor_path).any(|entry| matches!(entry, ClasspathEntry::File(_))) {
            self.running.keep(jdk, wire);
        }
        if !reply.errors.is_empty() {
            return Err(JavacError::Rejected(reply.errors.into()));
        }
        let files = self.folder.written_below(OUTPUT)?;
        Ok(Products { classes: reply.classes, files })
    }

    /// Runs the set's weaves on a tree that holds its output, and gives what they wrote there.
    pub fn weave(&mut self, jdk: u32, set: &SourceSet, tree: &Tree, control: &Control) -> Result<Tree, JavacError> {
        retry_faults(|| self.weave_once(jdk, set, tree, control))
    }

    fn weave_once(&mut self, jdk: u32, set: &SourceSet, tree: &Tree, control: &Control) -> Result<Tree, JavacError> {
        self.lay_out(tree, true)?;
        let jdk = self.jvms.jdk(jdk, control)?;
        let own_output = ClasspathEntry::Output(set.output.clone());
        let entries = [&own_output].into_iter().chain(&set.classpath);
        let classpath =
            entries.flat_map(|entry| self.jvms.locate(entry, &jdk, &self.folder)).collect::<Vec<_>>().join(":");
        for weave in &set.weaves {
            self.folder.make_dir(&weave.working_dir)?;
            let root = self.folder.path().display().to_string();
            let mut spec = self.jvms.tool("java", &jdk, &self.folder);
            spec.working_dir.push(&weave.working_dir);
            spec.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", &classpath, &weave.main_class]);
            spec.args(weave.args.iter().map(|arg| arg.replace(crate::model::Launch::ROOT, &root)));
            let finished = self.jvms.sandbox.run_once(&spec, LIMIT, control, |_| {})?;
            if finished.exit != Exit::Code(0) {
                let message = format!("{} ended with {}: {}", weave.main_class, finished.exit, finished.log);
                return Err(JavacError::general(message));
            }
        }
        Ok(self.folder.written_below(&set.output)?)
    }

    /// Runs javac as a program of its own at the root of `tree`, and gives the file that it writes at `product`.
    pub fn run_javac(
        &mut self,
        jdk: u32,
        args: &[String],
        tree: &Tree,
        product: &str,
        control: &Control,
    ) -> Result<File, JavacError> {
        retry_faults(|| {
            self.lay_out(tree, true)?;
            let mut spec = self.jvms.tool("javac", &self.jvms.jdk(jdk, control)?, &self.folder);
            spec.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-J-XX:-UsePerfData"]).args(args);
            let finished = self.jvms.sandbox.run_once(&spec, LIMIT, control, |_| {})?;
            if finished.exit != Exit::Code(0) {
                return Err(JavacError::general(finished.log));
            }
            Ok(File::of(self.folder.read(product)?))
        })
    }

    /// The driver for a framework, compiled against the copy of it on the class path of `tests`.
    pub fn driver(
        &mut self,
        jdk: u32,
        framework: Framework,
        tests: &SourceSet,
        tree: &Tree,
        control: &Control,
    ) -> Result<Jar, JavacError> {
        let key = Digest::of_json(&(jdk, framework, &tests.classpath));
        if let Some(driver) = self.drivers.get(&key) {
            return driver.clone().map_err(JavacError::Rejected);
        }
        let core = self.jvms.core_jar(&self.jvms.jdk(jdk, control)?, control)?;
        let (name, text) = driver_source(framework);
        let lasting_key = Digest::of_json(&(key, &core, text));
        if let Some(driver) = self.jvms.recall(lasting_key).and_then(|mut jars| jars.pop()) {
            self.drivers.insert(key, Ok(driver.clone()));
            return Ok(driver);
        }
        let classpath = tests.classpath.iter().cloned().chain([ClasspathEntry::Jar(core)]).collect();
        let set = SourceSet {
            output: tests.output.clone(),
            level: 8,
            encoding: "UTF-8".into(),
            classpath,
            ..SourceSet::default()
        };
        let mut tree = tree.clone();
        tree.insert(name, File::of(text));
        let driver = match self.compile(jdk, &set, &tree, [name], control) {
            Ok(products) => Ok(self.jvms.remember(lasting_key, vec![self.jvms.jar_of(&products.files)?])?.remove(0)),
            Err(JavacError::Rejected(errors)) => Err(errors),
            Err(error) => return Err(error),
        };
        self.drivers.insert(key, driver.clone());
        driver.map_err(JavacError::Rejected)
    }

    fn lay_out(&mut self, tree: &Tree, runs_project_code: bool) -> Result<(), JvmError> {
        if self.is_littered {
            self.folder.restore()?;
        }
        self.is_littered = runs_project_code;
        self.folder.remove(OUTPUT)?;
        Ok(self.folder.sync(tree)?)
    }

    fn start(&self, jdk: u32, control: &Control) -> Result<Wire, JvmError> {
        let jdk = self.jvms.jdk(jdk, control)?;
        let core = self.jvms.core_jar(&jdk, control)?;
        let mut spec = self.jvms.tool("java", &jdk, &self.folder);
        spec.args([
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-XX:-UsePerfData",
            "-Xms256m",
            "-Xmx2g",
            "-Xmn160m",
            // javac keeps the names of past compilations softly, and the heap would grow to its limit with them.
            "-XX:SoftRefLRUPolicyMSPerMB=0",
            "-Xss16m",
            "-XX:+UnlockDiagnosticVMOptions",
            "-XX:-BytecodeVerificationRemote",
        ]);
        // On JDK 8 the compiler is in a jar of its own, which annotation processors expect on the class path.
        spec.args([
            "-cp".into(),
            format!("{}:{}/lib/tools.jar", self.jvms.jars.path(&core).display(), jdk.home.display()),
        ]);
        spec.args(["regminer.Javac"]);
        Wire::start(&self.jvms.sandbox, &spec, control)
    }
}
