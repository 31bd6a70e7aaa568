//! Git's own HTTP server, on a loopback port.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use super::calculator;

/// Serves the calculator's repository as `/demo`, and gives the address. With a `login`, only a request that has this
/// `Authorization` is served. `served` counts those that are.
pub fn serve_git(login: Option<&'static str>, served: Arc<AtomicU64>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut reader = BufReader::new(client.try_clone().unwrap());
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            // A client that does not trust a proxy in front hangs up.
            if head.is_empty() {
                continue;
            }
            let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
            if login.is_some() && header("Authorization: ") != login {
                let refusal = "401 No\r\nWWW-Authenticate: Basic\r\nConnection: close\r\nContent-Length: 0";
                write!(client, "HTTP/1.1 {refusal}\r\n\r\n").ok();
                continue;
            }
            served.fetch_add(1, Ordering::SeqCst);
            let request: Vec<_> = head[0].split([' ', '?']).collect();
            let length = header("Content-Length: ").unwrap_or("0");
            let mut backend = Command::new("git");
            backend.arg("http-backend").env("GIT_PROJECT_ROOT", calculator().repository.parent().unwrap());
            backend.envs([("REQUEST_METHOD", request[0]), ("PATH_INFO", request[1]), ("QUERY_STRING", request[2])]);
            backend
                .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("CONTENT_TYPE", header("Content-Type: ").unwrap_or_default())]);
            let mut backend = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            io::copy(&mut reader.take(length.parse().unwrap()), &mut backend.stdin.take().unwrap()).unwrap();
            let reply = backend.wait_with_output().unwrap().stdout;
            let length = reply.len() - reply.windows(4).position(|it| it == b"\r\n\r\n").unwrap() - 4;
            let start = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n");
            client.write_all(&[start.as_bytes(), &reply].concat()).ok();
        }
    });
    address
}
