//! A folder, served as static files on a free loopback port.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ranges {
    Honoured,
    /// As the simplest servers do.
    Ignored,
}

pub struct FileHost {
    pub url: String,
    sent: Arc<AtomicU64>,
}

impl FileHost {
    pub fn start(dir: impl Into<PathBuf>, ranges: Ranges) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let host = Self { url: format!("http://{}", listener.local_addr()?), sent: Arc::default() };
        let dir = dir.into();
        let sent = host.sent.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (dir, sent) = (dir.clone(), sent.clone());
                thread::spawn(move || answer(stream, &dir, ranges, &sent));
            }
        });
        Ok(host)
    }

    /// The bytes of all responses that it has begun.
    pub fn sent(&self) -> u64 {
        self.sent.load(Ordering::Relaxed)
    }
}

fn answer(mut stream: TcpStream, dir: &Path, ranges: Ranges, sent: &AtomicU64) -> io::Result<()> {
    let lines: Vec<_> = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let name = lines.first().and_then(|line| line.split(' ').nth(1)?.strip_prefix('/')).filter(|it| !it.contains('/'));
    let Some(mut file) = name.and_then(|name| File::open(dir.join(name)).ok()) else {
        return stream.write_all(b"HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
    };
    let range = lines.iter().filter(|_| ranges == Ranges::Honoured).find_map(|line| {
        let (first, last) = line.strip_prefix("range: bytes=")?.split_once('-')?;
        Some(first.parse().ok()?..last.parse::<u64>().ok()? + 1)
    });
    let status = if range.is_some() { 206 } else { 200 };
    let range = range.unwrap_or(0..file.metadata()?.len());
    let length = range.end - range.start;
    sent.fetch_add(length, Ordering::Relaxed);
    write!(stream, "HTTP/1.1 {status} OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n")?;
    file.seek(SeekFrom::Start(range.start))?;
    io::copy(&mut file.take(length), &mut stream).map(drop)
}
