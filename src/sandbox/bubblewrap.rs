//! The command line that confines a program.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Relay, Spec, enter};

const LAUNCHER: &str = "/run/regminer";
const RELAY_SOCKET: &str = "/run/relay.sock";

pub(super) fn command(launcher: &Path, spec: &Spec, drop_to: Option<u32>) -> io::Result<Command> {
    let mut bwrap = Command::new(find()?);
    bwrap.args(["--die-with-parent", "--new-session", "--unshare-pid", "--unshare-net", "--unshare-ipc"]);
    bwrap.args(["--unshare-uts", "--hostname", "regminer", "--cap-drop", "ALL"]);
    match drop_to {
        // The launcher uses these two to become that id, and so loses them.
        Some(_) => bwrap.args(["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]),
        None => bwrap.arg("--unshare-user"),
    };
    bwrap.args(["--proc", "/proc", "--dev", "/dev"]);
    // As a file system in memory, `/dev/shm` would escape the limits on both memory and disk.
    for shared in ["/tmp", "/dev/shm"] {
        bwrap.arg("--bind").arg(spec.folder.tmp_mount()).arg(shared);
    }
    for system in ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"] {
        mount(&mut bwrap, "--ro-bind-try", Path::new(system), Path::new(system));
    }

    // Java finds `user.home` and `getLocalHost()` through these.
    let id = drop_to.unwrap_or_else(|| rustix::process::geteuid().as_raw());
    let passwd = format!("regminer:x:{id}:{id}::{}:/bin/sh\n", spec.folder.home().display());
    for (name, text) in [("passwd", passwd.as_str()), ("hosts", "127.0.0.1 localhost regminer\n::1 localhost\n")] {
        let file = spec.folder.private().join(name);
        if !file.exists() {
            fs::write(&file, text)?;
        }
        mount(&mut bwrap, "--ro-bind", &file, &Path::new("/etc").join(name));
    }

    for path in &spec.readable {
        spec.folder.note_mount(path)?;
        mount(&mut bwrap, "--ro-bind", path, path);
    }
    for folder in spec.writable.iter().chain([&spec.folder]) {
        for path in [folder.path().to_owned(), folder.home(), folder.tmp()] {
            spec.folder.note_mount(&path)?;
            mount(&mut bwrap, "--bind", &path, &path);
        }
    }
    mount(&mut bwrap, "--ro-bind", launcher, Path::new(LAUNCHER));
    let relay = spec.relay.as_ref().map(|relay| {
        mount(&mut bwrap, "--bind", &relay.socket, Path::new(RELAY_SOCKET));
        Relay { port: relay.port, socket: RELAY_SOCKET.into() }
    });
    bwrap.args(["--remount-ro", "/", "--remount-ro", "/dev", "--chdir"]).arg(&spec.working_dir);
    bwrap.args(["--", LAUNCHER]).args(enter::arguments(drop_to, relay));
    Ok(bwrap)
}

fn mount(bwrap: &mut Command, how: &str, from: &Path, to: &Path) {
    // Folders that bubblewrap makes on the way to a mount are closed to other ids; `--dir` opens them.
    bwrap.arg("--dir").arg(to.parent().unwrap_or(to)).arg(how).arg(from).arg(to);
}

pub(super) fn find() -> io::Result<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|dir| dir.join("bwrap"))
        .find(|path| path.is_file())
        .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "bwrap is not on the PATH"))
}
