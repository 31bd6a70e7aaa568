//! Shows the gateway to a sandboxed build as a Maven repository on a Unix socket.

use std::{
    fs::{self, File, Permissions},
    io,
    os::{
        fd::AsRawFd,
        unix::{fs::PermissionsExt, net::UnixListener},
    },
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
};

use axum::{
    Router,
    extract::{self, State},
    http::StatusCode,
    routing::get,
};
use sha1::{Digest, Sha1};
use tokio::sync::oneshot;

use super::{Fetched, Gateway, GatewayError};
use crate::model::Control;

/// Requests beyond this many wait, so that a build cannot flood the repositories through us.
const PARALLEL_REQUESTS: usize = 8;

/// Keeps the server running, and tells what became of the build's requests.
pub struct Guard {
    session: Arc<Session>,
    socket: PathBuf,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

struct Session {
    gateway: Gateway,
    log: Mutex<Log>,
}

/// Of one build.
struct Log {
    control: Control,
    /// The span that started the build, to which its downloads are logged.
    span: tracing::Span,
    failure: Option<String>,
}

impl Log {
    fn new(control: &Control) -> Self {
        Self { control: control.child(), span: tracing::Span::current(), failure: None }
    }
}

impl Guard {
    pub(super) fn start(gateway: Gateway, socket: &Path, control: &Control) -> io::Result<Self> {
        let listener = bind(socket)?;
        let session = Arc::new(Session { gateway, log: Mutex::new(Log::new(control)) });
        let mut guard = Self { session: session.clone(), socket: socket.to_owned(), running: None };
        fs::set_permissions(socket, Permissions::from_mode(0o666))?;
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(PARALLEL_REQUESTS)
            .enable_all()
            .build()?;
        let listener = {
            let _context = runtime.enter();
            tokio::net::UnixListener::from_std(listener)?
        };
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("gateway".to_owned()).spawn(move || {
            let router = Router::new().route("/{*path}", get(respond)).with_state(session);
            runtime.spawn(axum::serve(listener, router).into_future());
            let _ = runtime.block_on(stopped);
            runtime.shutdown_background();
        })?;
        guard.running = Some((stop, thread));
        Ok(guard)
    }

    /// Goes on to serve another build, and forgets the last.
    pub fn renew(&self, control: &Control) {
        *self.session.log() = Log::new(control);
    }

    /// Why a request could not be answered, if one could not. A build that failed then says nothing
    /// about the project, and its failure must not be remembered.
    pub fn network_failure(&self) -> Option<String> {
        self.session.log().failure.clone()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.session.log().control.cancel();
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
        let _ = fs::remove_file(&self.socket);
    }
}

impl Session {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, path: &str) -> Result<Vec<u8>, StatusCode> {
        // Checksums are of what we serve, which may be a stand-in. Clients make do with SHA-1.
        let content = match path.rsplit_once('.') {
            Some((file, "sha1")) => self.content(file).map(|file| file.map(|b| hex::encode(Sha1::digest(b)).into())),
            Some((_, "md5" | "sha256" | "sha512")) => Ok(None),
            _ => self.content(path),
        };
        match content {
            Ok(Some(bytes)) => Ok(bytes),
            Ok(None) | Err(GatewayError::BadPath(_)) => Err(StatusCode::NOT_FOUND),
            Err(error) => {
                self.log().failure.get_or_insert(error.to_string());
                Err(StatusCode::BAD_GATEWAY)
            }
        }
    }

    fn content(&self, path: &str) -> Result<Option<Vec<u8>>, GatewayError> {
        let control = self.log().control.clone();
        let span = self.log().span.clone();
        let _entered = span.enter();
        let Some(Fetched { file, .. }) = self.gateway.fetch(path, &control)? else { return Ok(None) };
        fs::read(&file).map(Some).map_err(GatewayError::cache(file))
    }
}

async fn respond(
    State(session): State<Arc<Session>>,
    extract::Path(path): extract::Path<String>,
) -> Result<Vec<u8>, StatusCode> {
    tokio::task::spawn_blocking(move || session.answer(&path)).await.unwrap_or(Err(StatusCode::INTERNAL_SERVER_ERROR))
}

fn bind(socket: &Path) -> io::Result<UnixListener> {
    match (UnixListener::bind(socket), socket.parent(), socket.file_name()) {
        // A socket's address holds about 100 bytes. A longer path is reached through its open folder.
        (Err(error), Some(folder), Some(name)) if error.kind() == io::ErrorKind::InvalidInput => {
            let folder = File::open(folder)?;
            UnixListener::bind(Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
        }
        (bound, ..) => bound,
    }
}
