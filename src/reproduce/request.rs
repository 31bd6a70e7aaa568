//! One HTTP request that can be cancelled, and whose answer never holds its key.

use std::{io::Read, sync::mpsc, thread, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::{StatusCode, blocking::Client, header, redirect::Policy};
use url::{Host, Url};

use crate::model::{Cancelled, Control, root_cause};

const MAX_ANSWER_BYTES: u64 = 16 << 20;
/// The shortest key that is masked. A shorter key is a placeholder for a server that wants none, and may well be a word
/// of a reply.
const MIN_SECRET_CHARS: usize = 8;

/// A response, with the key masked in its body.
pub(super) struct HttpResponse {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    pub body: String,
}

/// Why a request got no response.
#[derive(Debug, thiserror::Error)]
pub(super) enum RequestError {
    #[error("{0}")]
    Unreachable(String),
    #[error("the server did not answer")]
    TimedOut,
    #[error("{0}")]
    Broken(String),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

/// What a request is authorised by.
#[derive(Clone, Copy)]
pub(super) enum Credentials<'a> {
    Bearer(&'a str),
    /// `user:password`
    Basic(&'a str),
}

impl Credentials<'_> {
    fn header(self) -> String {
        match self {
            Self::Bearer(key) => format!("Bearer {}", key.trim()),
            Self::Basic(pair) => format!("Basic {}", STANDARD.encode(pair.trim())),
        }
    }

    /// The forms in which a server may repeat them.
    fn secrets(self) -> Vec<String> {
        let forms = match self {
            Self::Bearer(key) => vec![key.trim().to_owned()],
            Self::Basic(pair) => {
                vec![STANDARD.encode(pair.trim()), pair.split_once(':').unwrap_or_default().1.trim().to_owned()]
            }
        };
        forms.into_iter().filter(|form| form.len() >= MIN_SECRET_CHARS).collect()
    }
}

/// Posts `body` as JSON, or without one, gets.
pub(super) fn send(
    url: &Url,
    body: Option<String>,
    credentials: Option<Credentials>,
    timeout: Duration,
    control: &Control,
) -> Result<HttpResponse, RequestError> {
    control.check()?;
    let url = url.clone();
    let authorization = credentials.map(Credentials::header);
    let secrets = credentials.map(Credentials::secrets).unwrap_or_default();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(exchange(url, body, authorization, &secrets, timeout)));
    loop {
        match receiver.recv_timeout(Duration::from_millis(50)) {
            Ok(outcome) => return outcome,
            Err(mpsc::RecvTimeoutError::Timeout) => control.check()?,
            Err(error) => return Err(RequestError::Broken(error.to_string())),
        }
    }
}

fn exchange(
    url: Url,
    body: Option<String>,
    authorization: Option<String>,
    secrets: &[String],
    timeout: Duration,
) -> Result<HttpResponse, RequestError> {
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    // A redirect would send the prompt to a server that the user has not named.
    let redirects = if body.is_some() { Policy::none() } else { Policy::default() };
    let client = Client::builder().user_agent("regminer").redirect(redirects);
    let client = if is_loopback { client.no_proxy() } else { client }.build().map_err(failure)?;
    let mut request = match body {
        Some(body) => client.post(url).header(header::CONTENT_TYPE, "application/json").body(body),
        None => client.get(url).header(header::ACCEPT, "application/json"),
    };
    if let Some(authorization) = authorization {
        request = request.header(header::AUTHORIZATION, authorization);
    }
    let response = request.timeout(timeout).send().map_err(failure)?;
    let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let status = response.status();
    let mut bytes = Vec::new();
    response.take(MAX_ANSWER_BYTES).read_to_end(&mut bytes).map_err(|error| RequestError::Broken(error.to_string()))?;
    // JSON is written anew, so that no escape such as `\/` hides the key.
    let json = serde_json::from_slice::<serde_json::Value>(&bytes);
    let body = json.map_or_else(|_| String::from_utf8_lossy(&bytes).into_owned(), |json| json.to_string());
    Ok(HttpResponse {
        status,
        retry_after: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        body: secrets.iter().fold(body, |body, secret| body.replace(secret, "<key>")),
    })
}

fn failure(error: reqwest::Error) -> RequestError {
    let cause = root_cause(&error);
    match error {
        _ if error.is_connect() || error.is_builder() => RequestError::Unreachable(cause),
        _ if error.is_timeout() => RequestError::TimedOut,
        _ => RequestError::Broken(cause),
    }
}
