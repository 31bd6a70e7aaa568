//! Who may ask for what. The server runs strangers' code on request, so this wraps every route.

use std::net::IpAddr;

use axum::{
    Json,
    extract::{FromRequestParts, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts, uri::Authority},
    middleware::Next,
    response::Response,
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem};
use crate::service::tokens::{self, TokenSecret};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// These only read. They take a POST because a stack trace does not fit in an address.
const SEARCHES: [&str; 2] = ["/", "/api/v1/search"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// This machine's users may do anything, but other sites may not do it through their browsers.
    Local,
    /// Anyone may read; all else needs a token.
    Public,
}

impl Access {
    pub(super) fn on(address: IpAddr) -> Self {
        if address.to_canonical().is_loopback() { Self::Local } else { Self::Public }
    }
}

/// The name of the token that a request came with, or `local` where none is needed.
#[derive(Clone)]
pub struct Caller(pub String);

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;
    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Problem> {
        let local = (app.access == Access::Local).then(|| Self("local".into()));
        request.extensions.remove().or(local).ok_or_else(|| unauthorised("this needs a bearer token"))
    }
}

fn unauthorised(why: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, format!("{why}; the operator issues them with `regminer token`"))
}

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_session))
}

#[derive(Serialize, ToSchema)]
struct Session {
    /// Whether running, mining, importing and annotating need a token.
    needs_token: bool,
    /// Whom annotations would be from. Null without a valid token, where one is needed.
    author: Option<String>,
}

/// What the caller may do
#[utoipa::path(get, path = "/session", tag = "server", responses((status = OK, description = "The caller", body = Session)))]
async fn get_session(State(app): State<App>, author: Result<Caller, Problem>) -> Json<Session> {
    Json(Session { needs_token: app.access == Access::Public, author: author.ok().map(|Caller(name)| name) })
}

pub async fn admit(State(app): State<App>, mut request: Request, next: Next) -> Result<Response, Problem> {
    match app.access {
        Access::Local => check_local(request.headers(), request.uri().path())?,
        Access::Public => {
            let secret = bearer(request.headers());
            let why = if secret.is_some() { "the token is unknown or revoked" } else { "this needs a bearer token" };
            let name = match secret {
                Some(secret) => app.call(move |app| tokens::authenticate(&app.service, &secret)).await?,
                None => None,
            };
            match name {
                Some(name) => drop(request.extensions_mut().insert(Caller(name.to_string()))),
                None if request.method().is_safe() || SEARCHES.contains(&request.uri().path()) => {}
                None => return Err(unauthorised(why)),
            }
        }
    }
    Ok(next.run(request).await)
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn bearer(headers: &HeaderMap) -> Option<TokenSecret> {
    let (scheme, secret) = text(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| TokenSecret(secret.trim().to_owned()))
}

/// Refuses what other sites ask through a browser. A foreign `Host` is a name rebound to loopback.
/// Any port is taken, as a tunnel changes it.
fn check_local(headers: &HeaderMap, path: &str) -> Result<(), Problem> {
    let host = text(headers, "host").unwrap_or_default();
    let is_loopback = host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip| Access::on(ip) == Access::Local)
    });
    if !is_loopback {
        let detail = "this server answers only to localhost; to serve other names, start it with --public";
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    let is_own = |origin: &str| origin.strip_prefix("http://").is_some_and(|name| name.eq_ignore_ascii_case(host));
    // An image or a link sends no `Origin`, and a download can start a clone.
    let is_embedded =
        path.starts_with("/api/") && matches!(text(headers, "sec-fetch-site"), Some("cross-site" | "same-site"));
    if is_embedded || !text(headers, "origin").is_none_or(is_own) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "another site made this request; use the server's own pages"));
    }
    Ok(())
}

pub async fn protect(mut response: Response) -> Response {
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_POLICY)),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::REFERRER_POLICY, HeaderValue::from_static("same-origin")),
    ]);
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_do_without_tokens() {
        let access = |address: &str| Access::on(address.parse().unwrap());
        assert_eq!(["127.0.0.1", "127.1.2.3", "::1", "::ffff:127.0.0.1"].map(access), [Access::Local; 4]);
        assert_eq!(["0.0.0.0", "::", "192.0.2.1"].map(access), [Access::Public; 3]);
    }
}
