//! The first program inside the sandbox: `regminer` itself, which gives up root, sets the limits
//! that bubblewrap does not, and then becomes the program that was asked for.

use std::{
    env,
    ffi::OsString,
    io,
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    os::unix::{
        net::UnixStream,
        process::{CommandExt, ExitStatusExt},
    },
    path::Path,
    process::{Command, ExitCode},
    thread,
};

use rustix::{
    process::{Gid, Resource, Rlimit, Signal, Uid},
    thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid},
};
use serde::{Deserialize, Serialize};

use super::Relay;

const FLAG: &str = "--enter-sandbox";
pub(super) const ENV_PREFIX: &str = "REGMINER_INNER_";

/// Threads count as processes, and a test of a thread pool may well start a thousand.
const MAX_PROCESSES: u64 = 4096;
const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_MEMORY_BYTES: u64 = 6 << 30;

#[derive(Serialize, Deserialize)]
struct Confinement {
    drop_to: Option<u32>,
    relay: Option<Relay>,
}

pub(super) fn arguments(drop_to: Option<u32>, relay: Option<Relay>) -> [String; 2] {
    [FLAG.into(), serde_json::to_string(&Confinement { drop_to, relay }).unwrap_or_default()]
}

/// Acts as the launcher if this process was started as one. Call it before starting any thread.
pub fn enter_if_asked() -> Option<ExitCode> {
    let mut args = env::args_os().skip(1);
    args.next().filter(|flag| flag == FLAG)?;
    Some(enter(args).unwrap_or_else(|error| {
        eprintln!("cannot enter the sandbox: {error}");
        ExitCode::from(125)
    }))
}

fn enter(mut args: impl Iterator<Item = OsString>) -> io::Result<ExitCode> {
    let entry: Confinement = serde_json::from_slice(args.next().unwrap_or_default().as_encoded_bytes())?;
    if let Some(id) = entry.drop_to {
        let uid = Uid::from_raw(id);
        let gid = Gid::from_raw(id);
        set_thread_groups(&[])?;
        set_thread_res_gid(gid, gid, gid)?;
        set_thread_res_uid(uid, uid, uid)?;
    }
    // Unconfined, the limit would count every process that the user has.
    if rustix::process::getppid().is_some_and(|parent| parent.is_init()) {
        limit(Resource::Nproc, MAX_PROCESSES)?;
    }
    limit(Resource::Fsize, MAX_FILE_BYTES)?;
    limit(Resource::Data, MAX_MEMORY_BYTES)?;
    limit(Resource::Core, 0)?;
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;

    let mut command = Command::new(args.next().unwrap_or_default());
    command.args(args);
    for (name, value) in env::vars() {
        if let Some(inner) = name.strip_prefix(ENV_PREFIX) {
            command.env_remove(&name).env(inner, value);
        }
    }
    let Some(relay) = entry.relay else { return Err(command.exec()) };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, relay.port))?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let socket = relay.socket.clone();
            thread::spawn(move || splice(&client, &socket));
        }
    });
    let status = command.status()?;
    Ok(ExitCode::from(status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8))
}

fn limit(resource: Resource, most: u64) -> io::Result<()> {
    let most = Some(rustix::process::getrlimit(resource).maximum.map_or(most, |hard| hard.min(most)));
    Ok(rustix::process::setrlimit(resource, Rlimit { current: most, maximum: most })?)
}

fn splice(client: &TcpStream, socket: &Path) -> io::Result<()> {
    client.set_nodelay(true)?;
    let server = UnixStream::connect(socket)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut &*client, &mut &server);
            server.shutdown(Shutdown::Write)
        });
        let _ = io::copy(&mut &server, &mut &*client);
        client.shutdown(Shutdown::Both)
    })
}
