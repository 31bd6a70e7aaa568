//! `regminer run` beside `mvn test`, on the same four versions with the same tests and JDK.
//!
//! Neither downloads while it is timed. A first replay has nothing of the project compiled; a repeated
//! one finds what the first left. A regression counts only if Maven gives the recorded verdicts.

use std::{env, fs, path::Path, process::Command, time::Instant};

use regminer::{
    model::{Control, Record, Version},
    package::Manifest,
    toolchain::Toolchains,
};

use crate::{Subject, elsewhere::Elsewhere, json, median};

/// Seconds of wall time.
#[derive(Clone, Copy, Default)]
struct Seconds {
    first: f64,
    again: f64,
}

fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub fn compare(subject: &Subject, records: &[&Record]) {
    println!("Seconds for four versions    first: run  Maven  ratio    again: run  Maven  ratio");
    let (mut first, mut again) = (Vec::new(), Vec::new());
    for record in records {
        let maven = match maven(subject, record) {
            Ok(seconds) => seconds,
            Err(why) => {
                println!("{}  left out: {why}", record.id);
                continue;
            }
        };
        let ours = ours(subject, record);
        let cells = |ours: f64, maven: f64| format!("{ours:14.2}{maven:7.1}{:7.3}", ours / maven);
        println!("{:25}{}{}", record.id, cells(ours.first, maven.first), cells(ours.again, maven.again));
        first.push(ours.first / maven.first);
        again.push(ours.again / maven.again);
    }
    if !first.is_empty() {
        println!("Median ratio of {}: first {:.3}, again {:.3}", first.len(), median(first), median(again));
    }
}

fn ours(subject: &Subject, record: &Record) -> Seconds {
    let cache = tempfile::tempdir().expect("a temporary folder");
    let jdks = env::join_paths(record.jdk.iter().map(|(_, major)| subject.jdk(*major))).expect("paths without colons");
    let run =
        || drop(json(subject.regminer(cache.path()).env("REGMINER_JDKS", &jdks).args(["run", &record.id.to_string()])));
    // This leaves the jars and regminer's own compiled Java, as Maven is left its plugins.
    run();
    fs::remove_dir_all(cache.path().join("classes")).expect("the class cache");
    Seconds { first: timed(run), again: timed(run) }
}

fn maven(subject: &Subject, record: &Record) -> Result<Seconds, String> {
    let package = Elsewhere::unpack(&subject.package(record));
    let manifest = fs::read(package.package.join("manifest.json")).expect("a manifest");
    let manifest: Manifest = serde_json::from_slice(&manifest).expect("a manifest");
    let home = Toolchains::new(&subject.cache).maven(&Control::silent()).expect("Maven").home;
    let repository = Path::new(env!("CARGO_TARGET_TMPDIR")).join("maven");
    fs::create_dir_all(&repository).expect("a folder for Maven's downloads");

    let mut seconds = Seconds::default();
    for version in Version::ALL {
        let lay_out = || {
            let dir = tempfile::tempdir().expect("a temporary folder");
            let layers =
                ["project", "migrated"].map(|layer| package.package.join(format!("versions/{version}/{layer}/.")));
            for layer in layers.iter().filter(|layer| layer.exists()) {
                assert!(Command::new("cp").arg("-RP").args([layer, dir.path()]).status().expect("cp").success());
            }
            dir
        };
        let recipe = &manifest.environments[version];
        let tests: Vec<_> =
            recipe.test_names.iter().map(|test| format!("{}#{}", test.class(), test.method())).collect();
        let test = |dir: &Path, offline: &[&str]| {
            let mut maven = Command::new("bwrap");
            maven.args(["--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp", "--die-with-parent"]);
            maven.arg("--bind").args([dir, dir]).arg("--bind").args([&repository, &repository]).arg("--chdir").arg(dir);
            maven.arg(home.join("bin/mvn")).args(offline).env("JAVA_HOME", subject.jdk(recipe.jdk));
            maven.args(["-B", "test", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]);
            maven
                .arg(format!("-Dtest={}", tests.join(",")))
                .arg(format!("-Dmaven.repo.local={}", repository.display()));
            let output = maven.output().expect("install bubblewrap");
            let log = String::from_utf8_lossy(&output.stdout);
            let has_run = log.split("Tests run: ").skip(1).any(|count| !count.starts_with('0'));
            let error = log.lines().find(|line| line.starts_with("[ERROR]")).unwrap_or("another verdict");
            let agrees = has_run && output.status.success() != version.has_bug();
            agrees.then_some(()).ok_or_else(|| format!("Maven at {version}: {error:.200}"))
        };
        test(lay_out().path(), &[])?;
        let dir = lay_out();
        for total in [&mut seconds.first, &mut seconds.again] {
            let mut result = Ok(());
            *total += timed(|| result = test(dir.path(), &["--offline"]));
            result?;
        }
    }
    Ok(seconds)
}
