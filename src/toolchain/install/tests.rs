use std::{
    io::{BufRead, Write},
    net::TcpListener,
    sync::{Mutex, mpsc},
    thread,
};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::*;
use crate::model::{ErrorKind, Event};

/// A machine with no tools, and a conda channel in a folder.
struct BareMachine {
    dir: TempDir,
    index: Value,
}

impl BareMachine {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir_all(dir.path().join("channel/noarch")).unwrap();
        Self { dir, index: json!({"packages": {}, "packages.conda": {}}) }
    }

    fn with_jdk() -> Self {
        let mut machine = Self::new();
        machine.publish("zlib", "1.3", &[], &[("lib/libz.so", "")]);
        let files = [
            ("lib/jvm/bin/javac", ""),
            ("lib/jvm/release", "JAVA_VERSION=\"21.0.2\""),
            ("bin/.openjdk-post-link.sh", "touch $PREFIX/script-ran"),
        ];
        machine.publish("openjdk", "21.0.2", &["zlib"], &files);
        machine
    }

    fn publish(&mut self, name: &str, version: &str, depends: &[&str], files: &[(&str, &str)]) {
        let mut record = json!({
            "name": name, "version": version, "build": "0", "build_number": 0, "subdir": "noarch", "depends": depends,
        });
        let paths = Vec::from_iter(files.iter().map(|(path, _)| json!({"_path": path, "path_type": "hardlink"})));
        let index = record.to_string();
        let paths = json!({"paths_version": 1, "paths": paths}).to_string();
        let mut package = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
        for (part, files) in
            [("info", &[("info/index.json", &*index), ("info/paths.json", &*paths)][..]), ("pkg", files)]
        {
            let mut archive = tar::Builder::new(Vec::new());
            for (path, content) in files {
                let mut header = tar::Header::new_gnu();
                header.set_mode(0o700);
                header.set_size(content.len() as u64);
                archive.append_data(&mut header, path, content.as_bytes()).unwrap();
            }
            let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
            package.start_file(format!("{part}-{name}-{version}-0.tar.zst"), stored).unwrap();
            package.write_all(&zstd::encode_all(&*archive.into_inner().unwrap(), 1).unwrap()).unwrap();
        }
        let file = format!("{name}-{version}-0.conda");
        let bytes = package.finish().unwrap().into_inner();
        record["sha256"] = hex::encode(Sha256::digest(&bytes)).into();
        record["size"] = bytes.len().into();
        self.index["packages.conda"][&file] = record;
        fs::write(self.path("channel/noarch").join(file), bytes).unwrap();
        fs::write(self.path("channel/noarch/repodata.json"), self.index.to_string()).unwrap();
    }

    fn toolchains(&self) -> Toolchains {
        Toolchains {
            dir: self.path("toolchains"),
            channel: self.path("channel").to_str().unwrap().to_owned(),
            gradle_site: String::new(),
            machine_jdks: Arc::new(Vec::new().into()),
            machine_maven: Arc::new(None.into()),
        }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(path)
    }
}

#[test]
fn a_jdk_is_installed_once_for_all_who_ask() {
    let machine = BareMachine::with_jdk();
    let events = Arc::new(Mutex::new(Vec::new()));
    let heard = events.clone();
    let control = Control::new(move |event| heard.lock().unwrap().push(event));
    let jdks = thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| machine.toolchains().jdk(21, &control).unwrap())).map(|ask| ask.join().unwrap())
    });

    let prefix = machine.path("toolchains/jdk-21");
    let expected =
        Jdk { major: 21, version: "21.0.2".into(), home: prefix.join("lib/jvm"), mounts: vec![prefix.clone()] };
    assert!(jdks.iter().all(|jdk| *jdk == expected), "{jdks:?}");
    assert_eq!(machine.toolchains().installed_jdks(), [expected]);
    let finished = |event: &&Event| matches!(event, Event::Transfer { done, total, .. } if done == total);
    assert_eq!(events.lock().unwrap().iter().filter(finished).count(), 1);
    assert_eq!(fs::metadata(prefix.join("lib/libz.so")).unwrap().permissions().mode() & 0o777, 0o755);
    assert!(!prefix.join("script-ran").exists());
}

#[test]
fn an_interrupted_installation_is_not_used() {
    let machine = BareMachine::with_jdk();
    let jdk = machine.toolchains().jdk(21, &Control::silent()).unwrap();
    fs::remove_file(jdk.mounts[0].join(COMPLETE)).unwrap();
    fs::remove_file(jdk.mounts[0].join("lib/libz.so")).unwrap();
    assert_eq!(machine.toolchains().installed_jdks(), []);
    machine.toolchains().jdk(21, &Control::silent()).unwrap();
    assert!(jdk.mounts[0].join("lib/libz.so").exists());
}

#[test]
fn a_folder_of_the_users_is_not_taken_for_an_interrupted_installation() {
    for folder in ["jdk-21", "downloads/jdk-21"] {
        let machine = BareMachine::with_jdk();
        let notes = machine.toolchains().dir.join(folder).join("notes.txt");
        fs::create_dir_all(notes.parent().unwrap()).and_then(|()| fs::write(&notes, "mine")).unwrap();
        for _ in 0..2 {
            assert!(matches!(machine.toolchains().jdk(21, &Control::silent()), Err(ToolchainError::Foreign(_))));
        }
        assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
    }
}

#[test]
fn a_jdk_that_cannot_be_had_is_named() {
    let error = BareMachine::with_jdk().toolchains().jdk(6, &Control::silent()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Environment);
    assert!(error.to_string().starts_with("JDK 6 is neither"), "{error}");
}

#[test]
fn the_nearest_gradle_comes_without_a_jdk_and_is_remembered() {
    let mut machine = BareMachine::with_jdk();
    for (version, depends) in [("7.4.2", "openjdk"), ("7.6.0", "__win"), ("8.9.0", "openjdk")] {
        let launcher = format!("libexec/gradle/lib/gradle-launcher-{version}.jar");
        machine.publish("gradle", version, &[depends], &[("libexec/gradle/bin/gradle", ""), (&launcher, "")]);
    }
    let gradle = |wanted| machine.toolchains().gradle(wanted, &Control::silent()).unwrap();
    assert_eq!(gradle("7.6").version, "7.4.2");
    assert!(!machine.path("toolchains/gradle-7.4.2/lib/jvm").exists());
    fs::remove_dir_all(machine.path("channel")).unwrap();
    assert_eq!(gradle("7.6").home, machine.path("toolchains/gradle-7.4.2/libexec/gradle"));
}

#[test]
fn gradles_own_site_serves_the_versions_that_the_channel_lacks() {
    let mut machine = BareMachine::new();
    machine.publish("gradle", "7.4.2", &[], &[("g/bin/gradle", ""), ("g/lib/gradle-launcher-7.4.2.jar", "")]);
    let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    for path in ["gradle-7.6/bin/gradle", "gradle-7.6/lib/gradle-launcher-7.6.jar"] {
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(path, stored).unwrap();
    }
    let archive = zip.finish().unwrap().into_inner();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let gradle_site = format!("http://{}/", listener.local_addr().unwrap());
    let (sender, asked) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = io::BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let (status, body) = match path {
                "/gradle-7.6-bin.zip" | "/gradle-7.5-bin.zip" => (200, archive.clone()),
                "/gradle-7.6-bin.zip.sha256" => (200, hex::encode(Sha256::digest(&archive)).into()),
                "/gradle-7.5-bin.zip.sha256" => (200, vec![b'0'; 64]),
                _ => (404, Vec::new()),
            };
            sender.send(path.to_owned()).unwrap();
            let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
        }
    });
    let toolchains = Toolchains { gradle_site, ..machine.toolchains() };
    let gradle = |wanted| toolchains.gradle(wanted, &Control::silent()).map(|gradle| gradle.version);
    for _ in 0..2 {
        assert_eq!(gradle("7.6").unwrap(), "7.6");
        for without_distribution in ["7.4.2", "7.3", "4.10", "7.6/../x"] {
            assert_eq!(gradle(without_distribution).unwrap(), "7.4.2");
        }
    }
    let expected = ["/gradle-7.6-bin.zip.sha256", "/gradle-7.6-bin.zip", "/gradle-7.3-bin.zip.sha256"];
    assert_eq!(Vec::from_iter(asked.try_iter()), expected);
    assert!(gradle("7.5").unwrap_err().to_string().contains("SHA-256"));
}
