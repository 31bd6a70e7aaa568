//! What every command is given: the service, a control wired to stderr and Ctrl-C, and stdout.

use std::{
    io::{self, Read, Write},
    path::PathBuf,
    sync::Arc,
    thread,
};

use serde::Serialize;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

use super::{
    CliError, error::INTERRUPTED, logging, options::GlobalOptions, progress::ProgressDisplay, text::printable,
};
use crate::{
    model::Control,
    package::Destination,
    sandbox::Isolation,
    service::{GitCredentials, Service, ServiceSettings},
};

pub struct Context {
    pub service: Service,
    pub control: Control,
    pub json: bool,
    progress: Arc<ProgressDisplay>,
}

impl Context {
    pub fn new(options: GlobalOptions, verbosity: u8) -> Result<Self, CliError> {
        let service = Service::new(ServiceSettings {
            data: folder("data", options.data, dirs::data_dir())?,
            cache: folder("cache", options.cache, dirs::cache_dir())?,
            mirror: options.mirror,
            allowed_hosts: None,
            git_credentials: GitCredentials::User,
            model: None,
            isolation: if options.no_sandbox { Isolation::None } else { Isolation::Bubblewrap },
            launcher: std::env::current_exe().map_err(|error| CliError::Io("find the regminer binary", error))?,
        });
        let progress = Arc::new(ProgressDisplay::new());
        logging::start(verbosity, progress.clone())?;
        let renderer = progress.clone();
        let control = Control::new(move |event| renderer.show(event));
        cancel_on_signal(control.clone()).map_err(|error| CliError::Io("listen for Ctrl-C", error))?;
        Ok(Self { service, control, json: options.json, progress })
    }

    /// The settings for a command that works on the requests of others.
    pub fn settings_for_requests(&self) -> ServiceSettings {
        ServiceSettings { git_credentials: GitCredentials::None, ..self.service.settings().clone() }
    }

    /// Prints a command's result: `value` with `--json`, else the lines that `text` gives.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<(), CliError> {
        self.write(|out| {
            if self.json {
                serde_json::to_writer_pretty(&mut *out, value)?;
                return writeln!(out);
            }
            printable(&text()).lines().try_for_each(|line| writeln!(out, "{line}"))
        })
    }

    /// Writes the bytes as they are: to the file, or without one to stdout.
    pub fn deliver(&self, file: Option<Destination>, bytes: &[u8]) -> Result<(), CliError> {
        self.deliver_from(file, bytes)
    }

    /// As [`Self::deliver`], for content that need not fit in memory.
    pub fn deliver_from(&self, file: Option<Destination>, mut content: impl Read) -> Result<(), CliError> {
        match file {
            Some(file) => Ok(file.finish_from(content)?),
            None => self.write(|out| io::copy(&mut content, out).map(drop)),
        }
    }

    /// Writes to stdout. A reader that leaves early, as `head` does, has what it wanted.
    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), CliError> {
        self.progress.clear();
        let mut out = io::BufWriter::new(io::stdout().lock());
        match write(&mut out).and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(CliError::Io("write the output", error)),
            _ => Ok(()),
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.progress.clear();
    }
}

fn folder(option: &'static str, given: Option<PathBuf>, platform: Option<PathBuf>) -> Result<PathBuf, CliError> {
    let path = given.or(platform.map(|base| base.join("regminer"))).ok_or(CliError::NoFolder(option))?;
    if path.is_file() {
        return Err(CliError::NotAFolder { option, path });
    }
    std::path::absolute(path).map_err(|error| CliError::Io("find the current folder", error))
}

fn cancel_on_signal(control: Control) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        let mut signals = signals.forever();
        signals.next();
        control.cancel();
        control.note("Stopping. Press Ctrl-C again to quit at once.");
        signals.next();
        std::process::exit(INTERRUPTED.into());
    })?;
    Ok(())
}
