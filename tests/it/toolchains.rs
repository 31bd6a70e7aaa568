//! Installing what a machine lacks.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use regminer::{
    model::{Control, Digest},
    toolchain::Toolchains,
};
use serde_json::json;
use walkdir::WalkDir;

use crate::support::{Run, cache, calculator};

/// Makes a conda channel whose only package holds the programs and libraries of the JDK at `home`.
fn publish(channel: &Path, home: &Path, major: u32) {
    let mut record = json!({
        "name": "openjdk", "version": format!("{major}.0.1"), "build": "0", "build_number": 0, "subdir": "noarch",
    });
    let name = format!("openjdk-{major}.0.1-0");
    let parts = ["bin", "conf", "jre", "lib", "release"].into_iter();
    let entries = parts.flat_map(|part| WalkDir::new(home.join(part)).follow_links(true)).flatten();
    let files: Vec<PathBuf> = entries.filter(|it| it.file_type().is_file()).map(|it| it.into_path()).collect();
    let packed = |file: &Path| Path::new("lib/jvm").join(file.strip_prefix(home).unwrap());
    let paths = Vec::from_iter(files.iter().map(|file| json!({ "_path": packed(file), "path_type": "hardlink" })));
    let info = tempfile::tempdir().unwrap();
    fs::write(info.path().join("index.json"), record.to_string()).unwrap();
    fs::write(info.path().join("paths.json"), json!({ "paths_version": 1, "paths": paths }).to_string()).unwrap();

    let path = channel.join(format!("noarch/{name}.conda"));
    fs::create_dir_all(channel.join("noarch")).unwrap();
    let mut package = zip::ZipWriter::new(File::create(&path).unwrap());
    for part in ["info", "pkg"] {
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        package.start_file(format!("{part}-{name}.tar.zst"), stored).unwrap();
        let mut archive = tar::Builder::new(zstd::Encoder::new(&mut package, 1).unwrap());
        match part {
            "info" => archive.append_dir_all("info", &info).unwrap(),
            _ => files.iter().for_each(|file| archive.append_path_with_name(file, packed(file)).unwrap()),
        }
        archive.into_inner().unwrap().finish().unwrap();
    }
    package.finish().unwrap();
    record["sha256"] = json!(Digest::of(fs::read(path).unwrap()));
    let index = json!({ "packages": {}, "packages.conda": { format!("{name}.conda"): record } });
    fs::write(channel.join("noarch/repodata.json"), index.to_string()).unwrap();
}

#[test]
fn a_missing_jdk_is_installed_from_a_local_channel_once_and_runs_a_regression() {
    let (regminer, record) = (calculator().copy(), calculator().record("CalcTest"));
    let major = record.jdk.ric;
    let channel = PathBuf::from(regminer.path("channel"));
    publish(&channel, &Toolchains::new(&cache()).jdk(major, &Control::silent()).unwrap().home, major);
    let run = || {
        let mut run = regminer.command(&["--json", "run", &record.id.to_string(), "--at", "ric"]);
        run.env("REGMINER_CACHE", regminer.path("cache")).env("REGMINER_JDKS", "");
        let run = Run::of(run.env("REGMINER_CONDA_CHANNEL", &channel)).exits(0);
        assert_eq!((&run.json()["ric"]["verdict"], &run.json()["ric"]["jdk"]), (&json!("fail"), &json!(major)));
        run
    };

    run().says(&format!("Installing JDK {major}"));
    assert!(Path::new(&regminer.path(&format!("cache/toolchains/jdk-{major}/lib/jvm/bin/javac"))).is_file());
    fs::remove_dir_all(&channel).unwrap();
    assert!(!run().stderr.contains("Installing"));
}
