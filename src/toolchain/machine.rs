//! Recognises JDKs and build tools by their files, without starting them.

use std::{
    collections::BTreeSet,
    env, fs, io,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::version::numbers;

/// An installed JDK.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Jdk {
    pub major: u32,
    /// As `java -version` has it: `1.8.0_472`, `17.0.15`.
    pub version: String,
    pub home: PathBuf,
    /// The folders that a sandbox must show, read-only, besides `/usr`, `/lib*` and `/bin`.
    pub mounts: Vec<PathBuf>,
}

/// Maven or Gradle. Its launcher is in `bin` under `home`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InstalledTool {
    pub version: String,
    pub home: PathBuf,
    /// As [`Jdk::mounts`].
    pub mounts: Vec<PathBuf>,
}

impl Jdk {
    /// The JDK whose home this is. A runtime without a compiler is none.
    pub(super) fn at(home: &Path) -> Option<Self> {
        let home = home.canonicalize().ok().filter(|home| home.join("bin/javac").is_file())?;
        let version = match fs::read_to_string(home.join("release")) {
            Ok(release) => property(&release, "JAVA_VERSION=")?,
            // conda-forge's JDKs, and Debian's JDK 8, have no such file.
            Err(_) => ["lib/jrt-fs.jar", "jre/lib/jsse.jar"].iter().find_map(|jar| {
                property(&jar_text(&home.join(jar), "META-INF/MANIFEST.MF")?, "Implementation-Version:")
            })?,
        };
        let major = match numbers(&version)[..] {
            [1, major, ..] | [major, ..] => u32::try_from(major).ok()?,
            [] => return None,
        };
        Some(Self { major, version, mounts: mounts(&home), home })
    }
}

impl InstalledTool {
    pub(super) fn maven_at(home: &Path) -> Option<Self> {
        let home = home.canonicalize().ok().filter(|home| home.join("bin/mvn").is_file())?;
        // Debian names the jar `maven-core-3.x.jar`, so only its content tells the version.
        let (core, _) = library(&home, "maven-core-")?;
        let version =
            property(&jar_text(&core, "META-INF/maven/org.apache.maven/maven-core/pom.properties")?, "version=")?;
        Some(Self { version, mounts: mounts(&home), home })
    }

    pub(super) fn gradle_at(home: &Path) -> Option<Self> {
        let home = home.canonicalize().ok().filter(|home| home.join("bin/gradle").is_file())?;
        Some(Self { version: library(&home, "gradle-launcher-")?.1, mounts: mounts(&home), home })
    }
}

/// The places where the machine may have a JDK, the user's own choice first.
pub(super) fn jdk_homes() -> Vec<PathBuf> {
    if let Some(list) = env::var_os("REGMINER_JDKS") {
        return env::split_paths(&list).filter(|home| !home.as_os_str().is_empty()).collect();
    }
    let system = ["/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java", "/opt/java", "/Library/Java/JavaVirtualMachines"];
    let personal =
        [".sdkman/candidates/java", ".jdks", ".gradle/jdks", ".asdf/installs/java", ".local/share/mise/installs/java"];
    let personal = dirs::home_dir().into_iter().flat_map(|home| personal.map(|folder| home.join(folder)));
    let collections = system.map(PathBuf::from).into_iter().chain(personal);
    let collected = collections.flat_map(|folder| children(&folder)).flat_map(|jdk| [jdk.join("Contents/Home"), jdk]);
    env::var_os("JAVA_HOME").map(PathBuf::from).into_iter().chain(homes_on_path("javac")).chain(collected).collect()
}

/// The machine's Maven, if it is of a version whose internals our build extension knows.
pub(super) fn maven() -> Option<InstalledTool> {
    let named = ["MAVEN_HOME", "M2_HOME"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let mut found = named.chain(homes_on_path("mvn")).filter_map(|home| InstalledTool::maven_at(&home));
    found.find(|maven| matches!(numbers(&maven.version)[..], [3, minor, ..] if minor >= 6))
}

/// What a folder holds, sorted. A folder that cannot be read holds nothing.
pub(super) fn children(folder: &Path) -> Vec<PathBuf> {
    let mut children: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    children.sort();
    children
}

fn homes_on_path(program: &str) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let programs = env::split_paths(&path).filter_map(|folder| folder.join(program).canonicalize().ok());
    programs.filter_map(|program| Some(program.parent()?.parent()?.to_owned())).collect()
}

/// The jar `lib/<prefix><version>.jar`, and that version.
fn library(home: &Path, prefix: &str) -> Option<(PathBuf, String)> {
    children(&home.join("lib")).into_iter().find_map(|jar| {
        let version = jar.file_name()?.to_str()?.strip_prefix(prefix)?.strip_suffix(".jar")?.to_owned();
        Some((jar, version))
    })
}

fn jar_text(jar: &Path, entry: &str) -> Option<String> {
    let mut jar = zip::ZipArchive::new(io::BufReader::new(fs::File::open(jar).ok()?)).ok()?;
    io::read_to_string(jar.by_name(entry).ok()?).ok()
}

fn property(text: &str, label: &str) -> Option<String> {
    let value = text.lines().find_map(|line| line.strip_prefix(label))?;
    Some(value.trim().trim_matches('"').to_owned())
}

/// The tool's own folder, and the folders under `/etc` to which distributions move its configuration.
fn mounts(home: &Path) -> Vec<PathBuf> {
    // In a conda environment a JDK loads libraries from the prefix around it.
    let own = home.ancestors().take(3).find(|folder| folder.join("conda-meta").is_dir()).unwrap_or(home);
    let links = WalkDir::new(home).into_iter().flatten().filter(|entry| entry.path_is_symlink());
    let targets = links.filter_map(|link| link.path().canonicalize().ok());
    let configuration = targets.filter_map(configuration_with);
    let always_shown = |folder: &PathBuf| ["/usr", "/bin", "/lib", "/lib64"].iter().any(|top| folder.starts_with(top));
    let mounts: BTreeSet<_> = configuration.chain([own.to_owned()]).filter(|folder| !always_shown(folder)).collect();
    mounts.into_iter().collect()
}

/// What is shown of `/etc` for the sake of a file that a tool links to.
fn configuration_with(file: PathBuf) -> Option<PathBuf> {
    let folder = file.strip_prefix("/etc").ok()?.iter().next()?;
    if folder != "ssl" && folder != "pki" {
        return Some(Path::new("/etc").join(folder));
    }
    // These hold private keys too. Without the trust store, Gradle 7 downloads nothing, even over plain HTTP.
    file.ends_with("cacerts").then_some(file)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn fake_jdk(home: &Path, version: &str) {
        fs::create_dir_all(home.join("bin")).unwrap();
        fs::write(home.join("bin/javac"), "").unwrap();
        let release = format!("JAVA_VERSION_DATE=\"2025-04-15\"\r\nJAVA_VERSION=\"{version}\"\r\n");
        fs::write(home.join("release"), release).unwrap();
    }

    #[test]
    fn the_trust_store_is_shown_without_the_keys_beside_it() {
        let shown = |file: &str| configuration_with(file.into());
        assert_eq!(shown("/etc/ssl/certs/java/cacerts"), Some("/etc/ssl/certs/java/cacerts".into()));
        assert_eq!(shown("/etc/pki/tls/private/host.key"), None);
        assert_eq!(shown("/etc/java-17/security/default.policy"), Some("/etc/java-17".into()));
    }

    #[test]
    fn reads_old_and_new_version_numbers() {
        let dir = tempfile::tempdir().unwrap();
        for (version, major) in [("1.8.0_472", 8), ("17.0.15", 17), ("25", 25), ("26-ea", 26)] {
            fake_jdk(dir.path(), version);
            let jdk = Jdk::at(dir.path()).unwrap();
            assert_eq!((jdk.major, jdk.version.as_str()), (major, version));
        }
    }

    #[test]
    fn without_a_release_file_a_jar_of_the_runtime_tells_the_version() {
        for (jar, version, major) in [("jre/lib/jsse.jar", "1.8.0_472", 8), ("lib/jrt-fs.jar", "11.0.30-internal", 11)]
        {
            let dir = tempfile::tempdir().unwrap();
            fake_jdk(dir.path(), version);
            fs::remove_file(dir.path().join("release")).unwrap();
            fs::create_dir_all(dir.path().join(jar).parent().unwrap()).unwrap();
            let mut jar = zip::ZipWriter::new(fs::File::create(dir.path().join(jar)).unwrap());
            let deflated =
                zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated);
            jar.start_file("META-INF/MANIFEST.MF", deflated).unwrap();
            write!(jar, "Manifest-Version: 1.0\r\nImplementation-Version: {version}\r\n").unwrap();
            jar.finish().unwrap();
            assert_eq!(Jdk::at(dir.path()).unwrap().major, major);
        }
    }

    #[test]
    fn a_runtime_without_javac_is_no_jdk() {
        let dir = tempfile::tempdir().unwrap();
        fake_jdk(dir.path(), "17");
        fs::remove_file(dir.path().join("bin/javac")).unwrap();
        assert_eq!(Jdk::at(dir.path()), None);
    }

    #[test]
    fn a_jdk_in_a_conda_environment_needs_the_whole_prefix() {
        let dir = tempfile::tempdir().unwrap();
        let prefix = dir.path().canonicalize().unwrap();
        fake_jdk(&prefix.join("lib/jvm"), "21.0.1");
        assert_eq!(Jdk::at(&prefix.join("lib/jvm")).unwrap().mounts, [prefix.join("lib/jvm")]);
        fs::create_dir(prefix.join("conda-meta")).unwrap();
        assert_eq!(Jdk::at(&prefix.join("lib/jvm")).unwrap().mounts, [prefix]);
    }
}
