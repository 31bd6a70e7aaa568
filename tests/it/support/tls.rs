//! A proxy that speaks TLS on a loopback port, in front of a server that does not. It needs `openssl`.

use std::{fs, path::PathBuf, process::Command};

use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};
use tokio_native_tls::{TlsAcceptor, native_tls};

use super::Run;

const BAD_GATEWAY: &[u8] = b"HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

pub struct TlsProxy {
    /// As in `127.0.0.1:8443`.
    pub address: String,
    /// Its certificate, which signs itself.
    pub certificate: PathBuf,
    _runtime: Runtime,
    _dir: TempDir,
}

impl TlsProxy {
    /// `upstream` is an address with a port. While nothing listens there, the answer is 502.
    pub fn start(upstream: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=127.0.0.1 \
                       -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem";
        Run::of(Command::new("openssl").args(request.split(' ')).current_dir(&dir)).exits(0);
        let certificate = dir.path().join("certificate.pem");
        let key = fs::read(dir.path().join("key.pem")).unwrap();
        let identity = native_tls::Identity::from_pkcs8(&fs::read(&certificate).unwrap(), &key).unwrap();
        let acceptor = TlsAcceptor::from(native_tls::TlsAcceptor::new(identity).unwrap());

        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let upstream = upstream.to_owned();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, acceptor.clone(), upstream.clone()));
            }
        });
        Self { address, certificate, _runtime: runtime, _dir: dir }
    }
}

async fn forward(client: TcpStream, acceptor: TlsAcceptor, upstream: String) -> Option<()> {
    let mut client = acceptor.accept(client).await.ok()?;
    // A browser connects before it has a request, and the server may be another by then.
    let mut start = vec![0; 1 << 16];
    let length = client.read(&mut start).await.ok()?;
    let Ok(mut server) = TcpStream::connect(upstream).await else { return client.write_all(BAD_GATEWAY).await.ok() };
    server.write_all(&start[..length]).await.ok()?;
    copy_bidirectional(&mut client, &mut server).await.ok().map(drop)
}
