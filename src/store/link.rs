//! Reaches the holder of a store: by becoming it if the folder's lock is free, else over its socket.

use std::{
    fs::{self, File, TryLockError},
    io::{self, BufReader},
    net::Shutdown,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::net::{SocketAddr, UnixListener, UnixStream},
    },
    path::{Path, PathBuf},
    sync::{Arc, OnceLock, Weak},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    blobs::Blobs,
    error::{IoContext, StoreError},
    format::FORMAT,
    holder::Holder,
    layout::{LOCK, SOCKET},
    protocol::{StoreRequest, StoreResponse, receive, send},
    unique::unique_name,
};

/// How long another process may take to open the store, or to greet.
const TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_millis(15);

type Connection = BufReader<UnixStream>;

/// A process's way to the holder.
pub(super) struct Link {
    dir: PathBuf,
    blobs: Blobs,
    local: OnceLock<Arc<LocalHolder>>,
    idle: Mutex<Vec<Connection>>,
}

impl Link {
    pub fn new(dir: PathBuf, blobs: Blobs) -> Self {
        Self { dir, blobs, local: OnceLock::new(), idle: Mutex::default() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn call(&self, mut request: StoreRequest) -> Result<StoreResponse, StoreError> {
        let mut deadline = None;
        loop {
            if let Some(local) = self.local.get() {
                return local.holder.answer(&request);
            }
            if let StoreRequest::Write { receipt, .. } = &mut request {
                receipt.get_or_insert_with(unique_name);
            }
            let source = match self.ask(&request) {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            if let Some(local) = LocalHolder::try_start(&self.dir, &self.blobs)? {
                self.local.get_or_init(|| local);
            } else if source.kind() == io::ErrorKind::WouldBlock
                || Instant::now() > *deadline.get_or_insert_with(|| Instant::now() + TIMEOUT)
            {
                return Err(StoreError::Unanswered { dir: self.dir.clone(), source });
            } else {
                thread::sleep(RETRY_DELAY);
            }
        }
    }

    fn ask(&self, request: &StoreRequest) -> io::Result<StoreResponse> {
        let reused = self.idle.lock().pop();
        let mut connection = reused.map_or_else(|| self.connect(), Ok)?;
        send(connection.get_ref(), request)?;
        let response = receive(&mut connection)?.unwrap_or_else(StoreResponse::misunderstood);
        self.idle.lock().push(connection);
        Ok(response)
    }

    /// Connects to the holder. Only its greeting has a deadline, which exposes a suspended holder.
    /// An answer may take as long as rebuilding the index.
    fn connect(&self) -> io::Result<Connection> {
        let mut connection = BufReader::new(with_socket_path(&self.dir, |path| UnixStream::connect(path))?);
        connection.get_ref().set_read_timeout(Some(TIMEOUT))?;
        receive::<u32>(&mut connection)?.ok_or(io::ErrorKind::InvalidData)?;
        connection.get_ref().set_read_timeout(None)?;
        Ok(connection)
    }
}

/// The holder in this process, with its socket. The fields are dropped in order, so the lock goes last.
struct LocalHolder {
    holder: Holder,
    /// The listening socket, as a type that can shut it down.
    listener: UnixStream,
    _lock: File,
}

impl LocalHolder {
    /// Becomes the holder. `None` while another process holds the store.
    fn try_start(dir: &Path, blobs: &Blobs) -> Result<Option<Arc<Self>>, StoreError> {
        let Some(lock) = try_lock(&dir.join(LOCK))? else { return Ok(None) };
        // sled's threads keep its own lock for a moment after the last holder has let go.
        let holder = match Holder::open(dir, blobs.clone()) {
            Err(StoreError::Database(sled::Error::Io(error))) if error.to_string().contains("acquire lock") => {
                return Ok(None);
            }
            opened => opened?,
        };
        let socket = dir.join(SOCKET);
        if socket.exists() {
            fs::remove_file(&socket).at(&socket)?;
        }
        let listener = with_socket_path(dir, |path| UnixListener::bind(path)).at(&socket)?;
        let handle = OwnedFd::from(listener.try_clone().at(&socket)?).into();
        let local = Arc::new(Self { holder, listener: handle, _lock: lock });
        let weak = Arc::downgrade(&local);
        thread::Builder::new().name("store".into()).spawn(move || accept(&listener, &weak)).at(&socket)?;
        Ok(Some(local))
    }
}

impl Drop for LocalHolder {
    fn drop(&mut self) {
        // Wakes the thread that waits in `accept`.
        self.listener.shutdown(Shutdown::Both).ok();
    }
}

fn accept(listener: &UnixListener, local: &Weak<LocalHolder>) {
    for stream in listener.incoming() {
        if local.strong_count() == 0 {
            return;
        }
        let local = local.clone();
        // Out of threads or descriptors, the client is dropped and tries again.
        if stream.and_then(|stream| thread::Builder::new().spawn(move || serve(stream, &local))).is_err() {
            thread::sleep(RETRY_DELAY);
        }
    }
}

fn serve(stream: UnixStream, local: &Weak<LocalHolder>) -> io::Result<()> {
    send(&stream, &FORMAT)?;
    let mut connection = BufReader::new(stream);
    loop {
        let request = receive(&mut connection)?;
        let Some(local) = local.upgrade() else { return Ok(()) };
        let response = match request {
            Some(request) => local
                .holder
                .answer(&request)
                .unwrap_or_else(|error| StoreResponse::Failed { kind: error.kind(), message: error.to_string() }),
            None => StoreResponse::misunderstood(),
        };
        drop(local);
        send(connection.get_ref(), &response)?;
    }
}

/// Locks a file until it is dropped or the process ends, however it ends. `None` if another has it.
pub fn try_lock(path: &Path) -> Result<Option<File>, StoreError> {
    let file = File::options().create(true).append(true).open(path).at(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).at(path),
    }
}

/// Calls `open` with the socket's path. That holds 107 bytes, so a deeper folder is named by an open descriptor.
fn with_socket_path<T>(dir: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = dir.join(SOCKET);
    if SocketAddr::from_pathname(&path).is_ok() {
        return open(&path);
    }
    let folder = File::open(dir)?;
    open(Path::new(&format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd())))
}
