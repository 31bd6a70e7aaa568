//! Shows the gateway to a sandboxed build as a Maven repository on a Unix socket.

use std::{
    fs::{self, File, Permissions},
    io,
    os::{
        fd::AsRawFd,
        unix::{fs::PermissionsExt, net::UnixListener},
    },
    path::{Path, PathBuf},
    sync::Arc,
    thread::{self, JoinHandle},
};

use axum::{
    Router,
    extract::{self, State},
    http::StatusCode,
    routing::get,
};
use parking_lot::{Mutex, MutexGuard};
use sha1::{Digest, Sha1};
use tokio::sync::oneshot;

use super::{Gateway, GatewayError};
use crate::model::Control;

/// Requests beyond this many wait, so that a build cannot flood the repositories through us.
const PARALLEL_REQUESTS: usize = 8;
/// The folder under which Gradle asks for plugins. No group's name starts with a dot.
const PLUGINS: &str = ".plugins/";

/// A running server of the gateway. It stops when this is dropped.
pub struct GatewayServer {
    state: Arc<ServerState>,
    socket: PathBuf,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// What the requests to one server share.
struct ServerState {
    gateway: Gateway,
    build: Mutex<CurrentBuild>,
}

/// The build that is being served, and its first failed download.
struct CurrentBuild {
    control: Control,
    /// The span that started the build, to which its downloads are logged.
    span: tracing::Span,
    failure: Option<String>,
}

impl CurrentBuild {
    fn new(control: &Control) -> Self {
        Self { control: control.child(), span: tracing::Span::current(), failure: None }
    }
}

impl GatewayServer {
    pub(super) fn start(gateway: Gateway, socket: &Path, control: &Control) -> io::Result<Self> {
        let listener = bind(socket)?;
        let state = Arc::new(ServerState { gateway, build: Mutex::new(CurrentBuild::new(control)) });
        let mut server = Self { state: state.clone(), socket: socket.to_owned(), running: None };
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
            let router = Router::new().route("/{*path}", get(respond)).with_state(state);
            runtime.spawn(axum::serve(listener, router).into_future());
            let _ = runtime.block_on(stopped);
            runtime.shutdown_background();
        })?;
        server.running = Some((stop, thread));
        Ok(server)
    }

    /// Goes on to serve another build, and forgets the last.
    pub fn renew(&self, control: &Control) {
        *self.state.build() = CurrentBuild::new(control);
    }

    /// Why a request could not be answered, if one could not. A build that failed then says nothing
    /// about the project, and its failure must not be remembered.
    pub fn network_failure(&self) -> Option<String> {
        self.state.build().failure.clone()
    }
}

impl Drop for GatewayServer {
    fn drop(&mut self) {
        self.state.build().control.cancel();
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
        let _ = fs::remove_file(&self.socket);
    }
}

impl ServerState {
    fn build(&self) -> MutexGuard<'_, CurrentBuild> {
        self.build.lock()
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
                self.build().failure.get_or_insert(error.to_string());
                Err(StatusCode::BAD_GATEWAY)
            }
        }
    }

    fn content(&self, path: &str) -> Result<Option<Vec<u8>>, GatewayError> {
        let control = self.build().control.clone();
        let span = self.build().span.clone();
        let _entered = span.enter();
        let file = match path.strip_prefix(PLUGINS) {
            Some(path) => self.gateway.fetch_for_plugin(path, &control)?,
            None => self.gateway.fetch(path, &control)?.map(|fetched| fetched.file),
        };
        file.map(|file| fs::read(&file).map_err(GatewayError::cache(file))).transpose()
    }
}

async fn respond(
    State(state): State<Arc<ServerState>>,
    extract::Path(path): extract::Path<String>,
) -> Result<Vec<u8>, StatusCode> {
    tokio::task::spawn_blocking(move || state.answer(&path)).await.unwrap_or(Err(StatusCode::INTERNAL_SERVER_ERROR))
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
