//! A `regminer serve` on a free loopback port.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::Duration,
};

use reqwest::{
    Method,
    blocking::{Client, RequestBuilder, Response},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::Regminer;

/// Dropping it is `kill -9`.
pub struct Served {
    pub url: String,
    child: Child,
    client: Client,
}

pub fn loopback_client() -> Client {
    Client::builder().no_proxy().timeout(Duration::from_secs(600)).build().unwrap()
}

pub fn json_of(response: Response) -> Value {
    serde_json::from_str(&response.text().unwrap()).unwrap()
}

impl Served {
    /// With no work of its own going on.
    pub fn start(regminer: &Regminer, options: &[&str]) -> Self {
        Self::as_usual(regminer, &[&["--no-analysis"], options].concat())
    }

    pub fn as_usual(regminer: &Regminer, options: &[&str]) -> Self {
        Self::listening(regminer, "127.0.0.1:0", options)
    }

    pub fn listening(regminer: &Regminer, address: &str, options: &[&str]) -> Self {
        let args = [&["serve", "--listen", address], options].concat();
        Self::of(&mut regminer.command(&args))
    }

    pub fn of(serve: &mut Command) -> Self {
        let mut child = serve.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("Serving on ").unwrap_or_default().to_owned();
        let served = Self { url, child, client: loopback_client() };
        assert!(served.url.starts_with("http://127.0.0.1:"), "the server printed {line:?}");
        served
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    /// Not yet sent, so that a token can be added.
    pub fn post(&self, path: &str, json: impl ToString) -> RequestBuilder {
        self.request(Method::POST, path).header("content-type", "application/json").body(json.to_string())
    }

    pub fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().unwrap()
    }

    /// The body of a GET that must succeed.
    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        let response = self.get(path);
        let (status, text) = (response.status(), response.text().unwrap());
        assert_eq!(status, 200, "{path}: {text}");
        text
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap()
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Presses Ctrl-C, and gives the exit code.
    pub fn interrupt(mut self) -> Option<i32> {
        kill_process(self.id(), Signal::INT).unwrap();
        self.child.wait().unwrap().code()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
