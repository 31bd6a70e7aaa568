//! A model behind an OpenAI-compatible server.

use std::{env, sync::LazyLock, time::Duration};

use backon::ExponentialBuilder;
use regex::Regex;
use reqwest::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use super::{
    candidate::TestCandidate,
    prompt::{OPENING, Prompt},
    request::{self, Credentials, HttpResponse, RequestError},
};
use crate::model::{Cancelled, Control, ErrorKind};

/// The only server that is ever sent `OPENAI_API_KEY`.
const OPENAI_ORIGIN: &str = "https://api.openai.com";
const ATTEMPTS: usize = 5;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
static TOO_LONG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("[Cc]ontext[ _](size|length|window)|too long|too many tokens").expect("the pattern is fixed")
});
/// How many replies one request asks for. More replies at once save the server reading the prompt again; fewer lose
/// less to a timeout.
const REPLIES_AT_ONCE: usize = 10;
/// The limits on a reply that are tried in turn, unless the user has set one. A model's reasoning counts against them.
pub(super) const TOKEN_LIMITS: [u32; 3] = [1024, 8192, 32_768];

/// Why a model gave no replies.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("the prompt is too long for the model ({0}); shorten the report, or lower --max-tokens")]
    TooLong(String),
    #[error("cannot reach the model at {url}: {cause}; check --endpoint, and that the server is running")]
    Unreachable { url: String, cause: String },
    #[error("{url} refuses the key ({said}); put the right one in REGMINER_API_KEY")]
    Key { url: String, said: String },
    #[error("{url} refuses the request ({said}); check --endpoint, which usually ends in /v1, --model and --api")]
    Refused { url: String, said: String },
    #[error("{url} gave no reply in {ATTEMPTS} attempts ({last}); the replies so far are kept for the next run")]
    GaveUp { url: String, last: String },
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl ModelError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Key { .. } | Self::Refused { .. } | Self::TooLong(_) => ErrorKind::BadInput,
            Self::Unreachable { .. } | Self::GaveUp { .. } => ErrorKind::Environment,
            Self::Cancelled(_) => ErrorKind::Cancelled,
        }
    }
}

/// Why one attempt gave no replies.
enum AttemptError {
    /// Another attempt may work, after the pause that the server asked for.
    Transient {
        cause: String,
        retry_after: Option<Duration>,
    },
    Fatal(ModelError),
}

impl From<Cancelled> for AttemptError {
    fn from(cancelled: Cancelled) -> Self {
        Self::Fatal(cancelled.into())
    }
}

/// The route by which a model is asked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
pub enum Api {
    /// /chat/completions
    #[default]
    Chat,
    /// /completions, for models that are not tuned to chat
    Completion,
}

/// A model, and how to ask it. It holds no key: that is read from the environment for each request.
#[derive(Debug, Clone)]
pub struct Model {
    pub endpoint: Url,
    pub name: String,
    pub api: Api,
    pub temperature: f64,
    /// None if it is to be raised as needed.
    pub max_tokens: Option<u32>,
    /// For one request.
    pub timeout: Duration,
}

/// The form of request that a server has turned out to accept.
#[derive(Debug)]
pub(super) struct Dialect {
    at_once: usize,
    limit_name: &'static str,
    /// The limit in use, as its place among [`TOKEN_LIMITS`].
    limit_step: usize,
    /// The last place that the server has not refused.
    last_limit_step: usize,
    takes_temperature: bool,
}

/// One choice of an answer.
pub(super) struct Reply {
    /// Empty if the model refused, or said nothing.
    pub text: String,
    /// Whether the limit on tokens may have ended it before its first test did.
    pub is_truncated: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            at_once: REPLIES_AT_ONCE,
            limit_name: "max_tokens",
            limit_step: 0,
            last_limit_step: TOKEN_LIMITS.len() - 1,
            takes_temperature: true,
        }
    }
}

impl Dialect {
    /// Changes what the server's objection is about. False if there is nothing to change.
    fn adapt(&mut self, objection: &str, control: &Control) -> bool {
        if self.limit_name == "max_tokens" && objection.contains("max_completion_tokens") && self.limit_step == 0 {
            self.limit_name = "max_completion_tokens";
        } else if self.takes_temperature && objection.to_lowercase().contains("temperature") {
            self.takes_temperature = false;
            control.note("The model refuses the temperature, so its own is used.");
        } else if self.limit_step > 0 && (objection.contains("token") || TOO_LONG.is_match(objection)) {
            self.limit_step -= 1;
            self.last_limit_step = self.limit_step;
        } else {
            return false;
        }
        true
    }
}

impl Model {
    pub fn parse_endpoint(text: &str) -> Result<Url, &'static str> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("write a URL such as http://localhost:8000/v1")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("it must hold no password and no query; the key goes in REGMINER_API_KEY");
        }
        let path = url.path().trim_end_matches('/').trim_end_matches("/completions").trim_end_matches("/chat");
        url.set_path(&format!("{path}/"));
        Ok(url)
    }

    /// Asks for up to `wanted` replies. If some are truncated and the limit can be raised, it is, and they are left out.
    pub(super) fn ask(
        &self,
        prompt: &Prompt,
        wanted: usize,
        dialect: &mut Dialect,
        control: &Control,
    ) -> Result<Vec<Reply>, ModelError> {
        let mut replies = self.ask_once(prompt, wanted, dialect, control)?;
        let can_raise = self.max_tokens.is_none() && dialect.limit_step < dialect.last_limit_step;
        if can_raise && replies.iter().any(|reply| reply.is_truncated) {
            replies.retain(|reply| !reply.is_truncated);
            dialect.limit_step += 1;
            control.note(format!("A reply was cut off; asking again for up to {} tokens.", self.token_limit(dialect)));
        }
        Ok(replies)
    }

    pub(super) fn token_limit(&self, dialect: &Dialect) -> u32 {
        self.max_tokens.unwrap_or(TOKEN_LIMITS[dialect.limit_step])
    }

    /// Gets at least one reply. A completion is returned with the words that opened it.
    fn ask_once(
        &self,
        prompt: &Prompt,
        wanted: usize,
        dialect: &mut Dialect,
        control: &Control,
    ) -> Result<Vec<Reply>, ModelError> {
        let route = if self.api == Api::Chat { "chat/completions" } else { "completions" };
        let url = self.endpoint.join(route).unwrap_or_else(|_| self.endpoint.clone());
        let key = key_for(&url, |name| env::var(name).ok());
        let mut is_retry = false;
        let attempt = || match self.attempt(&url, key.as_deref(), prompt, wanted, dialect, control) {
            // A server that has answered before may only be restarting.
            Err(AttemptError::Fatal(ModelError::Unreachable { cause, .. })) if is_retry => {
                Err(AttemptError::Transient { cause, retry_after: None })
            }
            outcome => {
                is_retry = true;
                outcome
            }
        };
        let pause = |error: &AttemptError, delay| {
            let AttemptError::Transient { cause, retry_after } = error else { return delay };
            let wait = retry_after.unwrap_or(delay).min(LONGEST_WAIT);
            control.note(format!("The model gave no reply ({cause}); asking again in {:.1} s.", wait.as_secs_f64()));
            wait
        };
        let backoff = ExponentialBuilder::new().with_min_delay(FIRST_WAIT).with_max_times(ATTEMPTS - 1);
        let replies = control.retry(backoff, attempt, |error| matches!(error, AttemptError::Transient { .. }), pause);
        replies.map_err(|error| match error {
            AttemptError::Transient { cause, .. } => ModelError::GaveUp { url: url.into(), last: cause },
            AttemptError::Fatal(error) => error,
        })
    }

    /// Sends one request, and sends it again in another form if the server objects to its form.
    fn attempt(
        &self,
        url: &Url,
        key: Option<&str>,
        prompt: &Prompt,
        wanted: usize,
        dialect: &mut Dialect,
        control: &Control,
    ) -> Result<Vec<Reply>, AttemptError> {
        let transient = |cause, retry_after| Err(AttemptError::Transient { cause, retry_after });
        let fatal = |error| Err(AttemptError::Fatal(error));
        let count = wanted.min(dialect.at_once);
        let body = self.body(prompt, count, dialect).to_string();
        let response = match request::send(url, Some(body), key.map(Credentials::Bearer), self.timeout, control) {
            Ok(response) => response,
            Err(RequestError::Cancelled(cancelled)) => return Err(cancelled.into()),
            Err(RequestError::Unreachable(cause)) => {
                return fatal(ModelError::Unreachable { url: url.to_string(), cause });
            }
            Err(RequestError::Broken(cause)) => return transient(cause, None),
            Err(RequestError::TimedOut) => {
                dialect.at_once = count.div_ceil(2);
                return transient(format!("no answer within {}", humantime::format_duration(self.timeout)), None);
            }
        };
        tracing::debug!(%url, count, status = response.status.as_u16(), "asked the model");
        let said = || describe(&response);
        match response.status {
            status if status.is_success() => match self.replies_in(&response.body, count) {
                Some(replies) => Ok(replies),
                None => transient(format!("an answer without choices: {}", said()), None),
            },
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                fatal(ModelError::Key { url: url.to_string(), said: said() })
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => transient(said(), response.retry_after),
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY if dialect.adapt(&said(), control) => {
                self.attempt(url, key, prompt, wanted, dialect, control)
            }
            status if status == StatusCode::PAYLOAD_TOO_LARGE || TOO_LONG.is_match(&response.body) => {
                fatal(ModelError::TooLong(said()))
            }
            // Servers refuse `n` in words of their own, and some call that their own fault.
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY | StatusCode::INTERNAL_SERVER_ERROR
                if count > 1 =>
            {
                dialect.at_once = 1;
                self.attempt(url, key, prompt, wanted, dialect, control)
            }
            status if status.is_server_error() => transient(said(), response.retry_after),
            _ => fatal(ModelError::Refused { url: url.to_string(), said: said() }),
        }
    }

    fn body(&self, prompt: &Prompt, count: usize, dialect: &Dialect) -> Value {
        let mut body = match self.api {
            Api::Chat => json!({ "messages": prompt.messages() }),
            Api::Completion => json!({ "prompt": prompt.text(), "stop": ["```"] }),
        };
        body["model"] = json!(self.name);
        body[dialect.limit_name] = json!(self.token_limit(dialect));
        if dialect.takes_temperature {
            body["temperature"] = json!(self.temperature);
        }
        if count > 1 {
            body["n"] = json!(count);
        }
        body
    }

    fn replies_in(&self, body: &str, count: usize) -> Option<Vec<Reply>> {
        let answer: Value = serde_json::from_str(body).ok()?;
        let text = |choice: &Value| match (self.api, &choice["message"]["content"]) {
            (Api::Completion, _) => {
                choice["text"].as_str().filter(|text| !text.trim().is_empty()).map(|text| format!("{OPENING}{text}"))
            }
            (Api::Chat, Value::Array(parts)) => Some(parts.iter().filter_map(|part| part["text"].as_str()).collect()),
            (Api::Chat, content) => content.as_str().map(str::to_owned),
        };
        let reply = |choice: &Value| {
            let text = text(choice).filter(|_| choice["finish_reason"] != "content_filter").unwrap_or_default();
            // Some servers open the reasoning in the prompt, so a test before its end may be a draft.
            let may_be_draft = self.api == Api::Chat && !text.contains("</think>");
            let is_unfinished = may_be_draft || TestCandidate::extract(&text).is_err();
            Reply { is_truncated: choice["finish_reason"] == "length" && is_unfinished, text }
        };
        let choices = answer["choices"].as_array().filter(|choices| !choices.is_empty())?;
        Some(choices.iter().take(count).map(reply).collect())
    }
}

/// The key to send to a server, given a way to read environment variables.
fn key_for(url: &Url, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let is_openai = url.origin().ascii_serialization() == OPENAI_ORIGIN;
    let names = std::iter::once("REGMINER_API_KEY").chain(is_openai.then_some("OPENAI_API_KEY"));
    names.filter_map(variable).find(|key| !key.trim().is_empty())
}

/// The status of a response, and the start of its error message.
fn describe(answer: &HttpResponse) -> String {
    let json: Value = serde_json::from_str(&answer.body).unwrap_or_default();
    let message = [&json["error"]["message"], &json["error"], &json["message"], &json["detail"]];
    let message = message.into_iter().find_map(Value::as_str).unwrap_or(&answer.body);
    let words = message.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("status {}: {words:.300}", answer.status.as_u16())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_openai_key_is_only_for_openai_over_https() {
        let key = |url: &str, set: &[&str]| {
            key_for(&url.parse().unwrap(), |name| set.contains(&name).then(|| name.to_owned())).unwrap_or_default()
        };
        for url in ["https://api.openai.com/v1/", "https://API.OpenAI.com:443/v1/"] {
            assert_eq!(key(url, &["OPENAI_API_KEY"]), "OPENAI_API_KEY");
            assert_eq!(key(url, &["OPENAI_API_KEY", "REGMINER_API_KEY"]), "REGMINER_API_KEY");
        }
        for url in [
            "http://api.openai.com/v1/",
            "https://api.openai.com:8443/v1/",
            "https://api.openai.com.example.org/v1/",
            "https://example.org/api.openai.com/",
            "http://localhost:8000/v1/",
        ] {
            assert_eq!(key(url, &["OPENAI_API_KEY"]), "", "{url}");
            assert_eq!(key(url, &["OPENAI_API_KEY", "REGMINER_API_KEY"]), "REGMINER_API_KEY", "{url}");
        }
    }

    #[test]
    fn an_endpoint_may_be_written_with_its_route_but_not_with_a_secret() {
        for text in ["http://h:1/v1", " http://h:1/v1/ ", "http://h:1/v1/chat/completions", "http://h:1/v1/completions"]
        {
            assert_eq!(Model::parse_endpoint(text).unwrap().as_str(), "http://h:1/v1/");
        }
        for text in ["localhost:8000/v1", "http://me:secret@h/v1", "http://h/v1?key=secret", "file:///v1"] {
            assert!(Model::parse_endpoint(text).is_err(), "{text}");
        }
    }
}
