//! Runs a package's `run.sh` as on a machine that has little in common with the one that mined it.
//! The benchmark of replays shares this file.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum User {
    Root,
    Ordinary,
}

pub struct Elsewhere {
    /// The folder that the package unpacked into. Its path has a space, a colon and a letter beyond ASCII.
    pub package: PathBuf,
    dir: TempDir,
}

impl Elsewhere {
    /// Unpacks with the system's own `tar`.
    pub fn unpack(file: &Path) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let downloads = dir.path().join("my files: é");
        for folder in [&downloads, &dir.path().join("home"), &dir.path().join("tmp files")] {
            fs::create_dir(folder).unwrap();
        }
        let tar = Command::new("tar").args(["--no-same-owner", "-xf"]).arg(file).arg("-C").arg(&downloads).output();
        let tar = tar.expect("install tar and zstd");
        assert!(tar.status.success() && tar.stderr.is_empty(), "tar: {}", String::from_utf8_lossy(&tar.stderr));
        let mut folders: Vec<_> = fs::read_dir(downloads).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert_eq!(folders.len(), 1, "a package unpacks into one folder");
        // Root's tests run as another user, who has to get to the work folder.
        fs::set_permissions(dir.path(), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        Self { package: folders.remove(0), dir }
    }

    /// With no network, a read-only package, an empty home, and a foreign zone, locale and encoding.
    pub fn command(&self, user: User, jdk: &Path, args: &[&str]) -> Command {
        let mut command = Command::new("bwrap");
        command.args(["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "--chdir", "/", "--ro-bind"]);
        command.args([&self.package, &self.package]).stdin(Stdio::null());
        match user {
            User::Root if rustix::process::geteuid().is_root() => &mut command,
            User::Root => command.args(["--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"]),
            User::Ordinary => command.args(["--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"]),
        };
        command.arg(self.package.join("run.sh")).args(args).env_clear().env("JAVA_HOME", jdk);
        command.env("HOME", self.dir.path().join("home")).env("TMPDIR", self.dir.path().join("tmp files"));
        let foreign = "-Duser.timezone=Asia/Tokyo -Duser.language=tr -Dfile.encoding=ISO-8859-9 -Dleaked=yes";
        command.envs(["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS"].map(|name| (name, foreign)));
        command.envs([("PATH", "/usr/bin:/bin"), ("TZ", "Pacific/Kiritimati"), ("LC_ALL", "tr_TR.ISO-8859-9")]);
        command
    }

    /// What runs have left in the home and temporary folders.
    pub fn litter(&self) -> Vec<PathBuf> {
        let entries =
            ["home", "tmp files"].into_iter().flat_map(|name| fs::read_dir(self.dir.path().join(name)).unwrap());
        entries.map(|entry| entry.unwrap().path()).collect()
    }
}
