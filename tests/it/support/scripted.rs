//! A loopback HTTP server that answers from a script, and keeps what it was asked.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::{SystemTime, UNIX_EPOCH},
};

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Asked {
    pub path: String,
    pub authorization: Option<String>,
    pub body: Value,
}

pub enum Answer {
    Json(Value),
    /// With its headers, each ending in CRLF, and its body.
    Status(u16, &'static str, String),
    /// Nothing, until the client gives up.
    Silence,
    HangUp,
}

impl Answer {
    pub fn chat(replies: &[&str]) -> Self {
        let choices: Vec<_> = replies.iter().map(|reply| json!({ "message": { "content": reply } })).collect();
        Self::Json(json!({ "choices": choices }))
    }
}

pub struct Scripted {
    pub url: String,
    /// A name for the model that no earlier run has cached replies under.
    pub name: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Scripted {
    /// The script is given the number of the request, from 0.
    pub fn start(script: impl Fn(usize, &Asked) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (asked, script) = (Arc::<Mutex<Vec<Asked>>>::default(), Arc::new(script));
        let log = asked.clone();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let (log, script) = (log.clone(), script.clone());
                thread::spawn(move || {
                    let mut stream = BufReader::new(stream.unwrap());
                    let request = read(&mut stream);
                    let mut log = log.lock().unwrap();
                    let answer = script(log.len(), &request);
                    log.push(request);
                    drop(log);
                    write(stream.into_inner(), answer);
                });
            }
        });
        Self { url, name: format!("model-{}", SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos()), asked }
    }

    pub fn options(&self) -> [&str; 4] {
        ["--endpoint", &self.url, "--model", &self.name]
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

fn read(stream: &mut BufReader<TcpStream>) -> Asked {
    let lines: Vec<_> = stream.lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| lines.iter().find_map(|line| Some(line.strip_prefix(name)?.to_owned()));
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).unwrap();
    let path = lines[0].split(' ').nth(1).unwrap().to_owned();
    Asked { path, authorization: header("authorization: "), body: serde_json::from_slice(&body).unwrap_or_default() }
}

fn write(mut stream: TcpStream, answer: Answer) {
    let (status, headers, body) = match answer {
        Answer::Json(json) => (200, "", json.to_string()),
        Answer::Status(status, headers, body) => (status, headers, body),
        Answer::Silence => return drop(stream.read(&mut [0])),
        Answer::HangUp => return,
    };
    write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n{body}", body.len())
        .ok();
}
