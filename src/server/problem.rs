//! Every error leaves as `application/problem+json` (RFC 9457), or as a page for a browser.

use askama::Template;
use axum::{
    Json,
    body::to_bytes,
    extract::Request,
    http::{HeaderValue, StatusCode, header},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::prose::prose;
use crate::{
    model::ErrorKind,
    service::{ServiceError, error::JobError},
};

pub const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Debug, Clone, Serialize, ToSchema, Template)]
#[template(path = "problem.html")]
pub struct Problem {
    /// The name of the status.
    title: &'static str,
    status: u16,
    /// One sentence with the cause and the cure.
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { title: status.canonical_reason().unwrap_or("Error"), status: status.as_u16(), detail: detail.into() }
    }

    pub fn of_kind(kind: ErrorKind, error: impl std::fmt::Display) -> Self {
        let status = match kind {
            ErrorKind::BadInput => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Environment | ErrorKind::Cancelled => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }

    pub fn replacing(self, text: &str, by: &str) -> Self {
        Self { detail: self.detail.replace(text, by), ..self }
    }

    /// Something that no request should be able to cause.
    pub fn fault(error: impl std::fmt::Display) -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            format!("regminer had an internal error ({error}); please report it"),
        )
    }
}

impl From<ServiceError> for Problem {
    fn from(error: ServiceError) -> Self {
        let error = error.for_request();
        match error {
            ServiceError::Job(JobError::Busy(_)) => Self::new(StatusCode::TOO_MANY_REQUESTS, error.to_string()),
            _ => Self::of_kind(error.kind(), error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(&self)).into_response();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, HeaderValue::from_static("10"))),
            _ => None,
        };
        response.headers_mut().extend(advice);
        response.extensions_mut().insert(self);
        response
    }
}

pub fn render(page: &impl Template) -> Result<Html<String>, Problem> {
    page.render().map(Html).map_err(Problem::fault)
}

/// Turns an error into a [`Problem`] or a page, also the plain-text errors of axum's router and extractors.
pub async fn explain(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let wants_page = accepted.is_some_and(|types| types.contains("text/html"));
    let method = request.method().clone();
    let path = request.uri().path().chars().take(200).collect::<String>();
    let response = next.run(request).await;
    let status = response.status();
    let is_page = response.headers().get(header::CONTENT_TYPE).is_some_and(|t| t.as_bytes().starts_with(b"text/html"));
    if status.as_u16() < 400 || is_page {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let problem = match parts.extensions.remove::<Problem>() {
        Some(problem) => problem,
        None => match to_bytes(body, 1 << 16).await.ok().filter(|text| !text.is_empty()) {
            Some(text) => {
                let text = String::from_utf8_lossy(&text);
                Problem::new(
                    status,
                    text.replace("Failed to deserialize query string", "the address has a bad parameter"),
                )
            }
            None if wants_page => Problem::new(status, format!("there is no page {path}")),
            None => Problem::new(status, format!("cannot {method} {path}; /api/v1/openapi.json describes the routes")),
        },
    };
    let page = (wants_page && !path.starts_with("/api/")).then(|| render(&problem).ok()).flatten();
    let (own, body) = page.map_or_else(|| problem.into_response(), IntoResponse::into_response).into_parts();
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.extend(own.headers);
    Response::from_parts(parts, body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_asks_the_client_to_come_back() {
        let response = Problem::from(ServiceError::from(JobError::Busy(64))).into_response();
        assert_eq!(response.status(), 429);
        assert_eq!(response.headers()[header::RETRY_AFTER], "10");
    }
}
