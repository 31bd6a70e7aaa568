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
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
    thread,
    time::{Duration, Instant},
};

use super::{
    At, Blobs, StoreError,
    holder::Holder,
    layout::{LOCK, SOCKET},
    protocol::{Request, Response, receive, send},
    unique_name,
};

/// How long another process may take to open the store, or to greet.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(15);

type Connection = BufReader<UnixStream>;

pub(super) struct Link {
    dir: PathBuf,
    blobs: Blobs,
    host: OnceLock<Arc<Host>>,
    idle: Mutex<Vec<Connection>>,
}

impl Link {
    pub fn new(dir: PathBuf, blobs: Blobs) -> Self {
        Self { dir, blobs, host: OnceLock::new(), idle: Mutex::default() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn call(&self, mut request: Request) -> Result<Response, StoreError> {
        let mut deadline = None;
        loop {
            if let Some(host) = self.host.get() {
                return host.holder.answer(&request);
            }
            if let Request::Write { receipt, .. } = &mut request {
                receipt.get_or_insert_with(unique_name);
            }
            let source = match self.ask(&request) {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            if let Some(host) = Host::try_start(&self.dir, &self.blobs)? {
                self.host.get_or_init(|| host);
            } else if source.kind() == io::ErrorKind::WouldBlock
                || Instant::now() > *deadline.get_or_insert_with(|| Instant::now() + PATIENCE)
            {
                return Err(StoreError::Unanswered { dir: self.dir.clone(), source });
            } else {
                thread::sleep(PAUSE);
            }
        }
    }

    fn ask(&self, request: &Request) -> io::Result<Response> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let mut connection = reused.map_or_else(|| self.connect(), Ok)?;
        send(connection.get_ref(), request)?;
        let response = receive(&mut connection)?.unwrap_or_else(|_| Response::misunderstood());
        idle().push(connection);
        Ok(response)
    }

    /// Only the greeting has a deadline. It exposes a suspended holder, whereas an answer may
    /// rightly take as long as rebuilding the index.
    fn connect(&self) -> io::Result<Connection> {
        let mut connection = BufReader::new(with_socket_path(&self.dir, |path| UnixStream::connect(path))?);
        connection.get_ref().set_read_timeout(Some(PATIENCE))?;
        receive::<u32>(&mut connection)??;
        connection.get_ref().set_read_timeout(None)?;
        Ok(connection)
    }
}

/// The holder, with its socket. The fields are dropped in order, so the lock goes last.
struct Host {
    holder: Holder,
    /// The listening socket, as a type that can shut it down.
    listener: UnixStream,
    _lock: File,
}

impl Host {
    /// `None` while another process holds the store.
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
        let host = Arc::new(Self { holder, listener: handle, _lock: lock });
        let weak = Arc::downgrade(&host);
        thread::Builder::new().name("store".into()).spawn(move || accept(&listener, &weak)).at(&socket)?;
        Ok(Some(host))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // Wakes the thread that waits in `accept`.
        self.listener.shutdown(Shutdown::Both).ok();
    }
}

fn accept(listener: &UnixListener, host: &Weak<Host>) {
    for stream in listener.incoming() {
        if host.strong_count() == 0 {
            return;
        }
        let host = host.clone();
        // Out of threads or descriptors, the client is dropped and tries again.
        if stream.and_then(|stream| thread::Builder::new().spawn(move || serve(stream, &host))).is_err() {
            thread::sleep(PAUSE);
        }
    }
}

fn serve(stream: UnixStream, host: &Weak<Host>) -> io::Result<()> {
    send(&stream, &super::FORMAT)?;
    let mut connection = BufReader::new(stream);
    loop {
        let request = receive(&mut connection)?;
        let Some(host) = host.upgrade() else { return Ok(()) };
        let response = match request.map(|request| host.holder.answer(&request)) {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => Response::Failed { kind: error.kind(), message: error.to_string() },
            Err(_) => Response::misunderstood(),
        };
        drop(host);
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

/// A socket's path holds 107 bytes, so a deeper folder is named by an open descriptor.
fn with_socket_path<T>(dir: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = dir.join(SOCKET);
    if SocketAddr::from_pathname(&path).is_ok() {
        return open(&path);
    }
    let folder = File::open(dir)?;
    open(Path::new(&format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd())))
}
