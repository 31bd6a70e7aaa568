//! A gate in a fixture's Java code, at which each run waits for the test. The test thus knows where a command is, and
//! decides when and how it goes on. A sandbox hides all else, so the two meet in the JVM's working folder.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

use super::{Run, Started};

/// The members of the class `Gate`. `pass` makes a file, and waits until that is gone. It gives `false` if the gate
/// was opened with [`Gate::open_to_fail`].
pub const GATE: &str = r#"static boolean pass(String name) {
        String command = System.getProperty("sun.java.command");
        String kind = command.startsWith("regminer.") ? command.substring("regminer.".length()) : "Surefire";
        java.io.File file = new java.io.File("gate-" + kind + "-" + name);
        try {
            file.createNewFile();
            while (file.exists()) Thread.sleep(2);
        } catch (Exception e) {
            throw new Error(e);
        }
        return !new java.io.File("fail").delete();
    }"#;
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A gate at which a JVM waits.
pub struct Gate {
    /// The JVM's class and the name given to `pass`, as in `Resident-wc` or `Once-rfc`.
    pub place: String,
    file: PathBuf,
}

impl Gate {
    pub fn open(self) {
        // The JVM may have been ended meanwhile, and its folder removed.
        fs::remove_file(self.file).ok();
    }

    pub fn open_to_fail(self) {
        fs::rename(&self.file, self.file.with_file_name("fail")).ok();
    }

    fn all_below(process: Pid) -> impl Iterator<Item = Self> {
        Jvm::all_below(process).filter_map(|jvm| jvm.gate())
    }

    /// Opens in the background, for as long as a server or a worker lives, the gates whose place `is_open`.
    pub fn open_below(process: Pid, mut is_open: impl FnMut(&str) -> bool + Send + 'static) {
        thread::spawn(move || {
            while Path::new(&format!("/proc/{process}")).exists() {
                Self::all_below(process).filter(|gate| is_open(&gate.place)).for_each(Self::open);
                thread::sleep(POLL_INTERVAL);
            }
        });
    }
}

/// A JVM that compiles or runs tests.
pub struct Jvm {
    pub process: Pid,
    /// `Javac`, `Resident`, `Once` or `Surefire`.
    pub class: String,
}

impl Jvm {
    pub fn all_below(process: Pid) -> impl Iterator<Item = Self> {
        descendants(process).into_iter().filter_map(Self::of)
    }

    fn of(process: Pid) -> Option<Self> {
        let read = |name: &str| fs::read_to_string(format!("/proc/{process}/{name}")).ok();
        read("comm").filter(|name| name == "java\n")?;
        let command = read("cmdline")?;
        let ours = command.split('\0').find_map(|word| word.strip_prefix("regminer."));
        let class = ours.or(command.contains("surefirebooter").then_some("Surefire"))?;
        Some(Self { process, class: class.to_owned() })
    }

    /// The gate at which it waits now.
    pub fn gate(&self) -> Option<Gate> {
        fs::read_dir(format!("/proc/{}/cwd", self.process)).ok()?.flatten().find_map(|file| {
            let place = file.file_name().to_str()?.strip_prefix("gate-")?.to_owned();
            place.starts_with(&format!("{}-", self.class)).then(|| Gate { place, file: file.path() })
        })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.process, signal).unwrap();
    }
}

pub fn descendants(process: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
    let children = children.split_whitespace().map(|child| Pid::from_raw(child.parse().unwrap()).unwrap());
    children.flat_map(|child| [descendants(child), vec![child]].concat()).collect()
}

impl Started {
    /// Hands each gate that the command reaches to `open`, until the command ends.
    pub fn finish_with(mut self, mut open: impl FnMut(Gate)) -> Run {
        while self.is_running() {
            Gate::all_below(self.id()).for_each(&mut open);
            thread::sleep(POLL_INTERVAL);
        }
        self.finish()
    }

    /// Opens so many gates, and waits until the command stands at the next.
    #[track_caller]
    pub fn hold_after(&mut self, gates: usize) {
        let mut opened = 0;
        while self.is_running() {
            match Gate::all_below(self.id()).next() {
                Some(_) if opened == gates => return,
                Some(gate) => {
                    gate.open();
                    opened += 1;
                }
                None => thread::sleep(POLL_INTERVAL),
            }
        }
        panic!("the command ended after {opened} of {gates} gates:\n{}", self.stderr());
    }
}
