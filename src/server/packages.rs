//! The route that serves a package, whole or from where a download broke off.

use std::{io::Read, ops::Range};

use axum::{
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::stream;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, guard::Caller, jobs::Accepted, regressions::RegressionPath, specification::Bytes};
use crate::{
    model::{CancelOnDrop, Control},
    package::{self, Slice},
    service::{
        job_request::JobRequest,
        jobs::Job,
        packages::{PackageFile, PrepareRequest},
        regressions,
    },
};

const CHUNK_BYTES: u64 = 256 << 10;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_package, prepare_package))
}

/// Get the package of a catalogued regression ready
///
/// The job does what the first download would, but can be followed and cancelled. Its result has the regression's `id`.
#[utoipa::path(post, path = "/regressions/{id}/package", tag = "regressions", params(RegressionPath),
    responses((status = ACCEPTED, description = "The job", body = Job)))]
async fn prepare_package(State(app): State<App>, Path(path): Path<RegressionPath>) -> Result<Accepted, Problem> {
    app.submit(move |service| {
        Ok(JobRequest::Prepare(PrepareRequest { regression: regressions::resolve(service, &path.id)? }))
    })
    .await
}

/// A regression's package
///
/// `ETag` is the file's SHA-256 in hexadecimal, and `Repr-Digest` is the same in base 64. `Range`,
/// `If-Range` and `If-None-Match` are honoured. A catalogued regression is verified first, which is a run and
/// so may need a token.
#[utoipa::path(get, path = "/regressions/{id}/package", tag = "regressions", params(RegressionPath), responses(
    (status = OK, description = "The .tar.zst", content_type = "application/zstd", body = inline(Bytes)),
    (status = PARTIAL_CONTENT, description = "The range that was asked for", content_type = "application/zstd", body = inline(Bytes)),
    (status = NOT_MODIFIED, description = "The client has these bytes")))]
async fn get_package(
    State(app): State<App>,
    Path(path): Path<RegressionPath>,
    author: Result<Caller, Problem>,
    request: HeaderMap,
) -> Result<Response, Problem> {
    let stored = app.call(move |app| regressions::find(&app.service, &path.id)).await?;
    if stored.bundle.is_none() {
        author?;
    }
    // Packing and verifying stop when the client leaves or the server ends.
    let work = CancelOnDrop(Control::silent());
    let control = work.0.clone();
    let PackageFile { id, file, packed } =
        app.call(move |app| app.downloads.get(&app.service, stored.record.id, &control)).await?;
    let etag = format!("\"{}\"", packed.sha256);
    let common = [
        ("etag", etag.clone()),
        ("repr-digest", format!("sha-256=:{}:", BASE64_STANDARD.encode(packed.sha256.0))),
        ("accept-ranges", "bytes".into()),
        ("cache-control", "no-cache".into()),
    ];
    let asked = |name| request.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_current = |tag: &str| tag == "*" || tag.strip_prefix("W/").unwrap_or(tag) == etag;
    if asked(header::IF_NONE_MATCH).is_some_and(|tags| tags.split(',').map(str::trim).any(is_current)) {
        return Ok((StatusCode::NOT_MODIFIED, common).into_response());
    }
    let range = asked(header::RANGE).filter(|_| asked(header::IF_RANGE).is_none_or(|tag| tag == etag));
    let (status, range) = match range.and_then(|range| one_range(range, packed.bytes)) {
        None => (StatusCode::OK, 0..packed.bytes),
        Some(range) if !range.is_empty() => (StatusCode::PARTIAL_CONTENT, range),
        Some(_) => {
            let detail = format!("the package has {} bytes; ask for a range within them", packed.bytes);
            let size = [(header::CONTENT_RANGE, format!("bytes */{}", packed.bytes))];
            return Ok((size, Problem::new(StatusCode::RANGE_NOT_SATISFIABLE, detail)).into_response());
        }
    };
    let part = (status == StatusCode::PARTIAL_CONTENT)
        .then(|| [(header::CONTENT_RANGE, format!("bytes {}-{}/{}", range.start, range.end - 1, packed.bytes))]);
    let about = [
        (header::CONTENT_TYPE, "application/zstd".to_owned()),
        (header::CONTENT_LENGTH, (range.end - range.start).to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", package::file_name(id))),
    ];
    Ok((status, common, about, part, body(Slice { file, range })).into_response())
}

/// The bytes that a `Range` header asks for. Empty if it lies past the end.
/// `None` for several ranges or a malformed one, which get the whole file.
fn one_range(header: &str, size: u64) -> Option<Range<u64>> {
    let (first, last) = header.strip_prefix("bytes=")?.trim().split_once('-')?;
    if first.is_empty() {
        return Some(size.saturating_sub(last.parse().ok()?)..size);
    }
    let first = first.parse().ok()?;
    let last = if last.is_empty() { u64::MAX } else { last.parse().ok()? };
    (first <= last).then(|| first..last.saturating_add(1).min(size))
}

/// A response body that is read from a blocking reader as the client takes it.
pub(super) fn body(content: impl Read + Send + 'static) -> Body {
    Body::from_stream(stream::try_unfold(content, |mut content| async move {
        let read = tokio::task::spawn_blocking(move || {
            let mut chunk = Vec::new();
            content.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            Ok::<_, std::io::Error>((!chunk.is_empty()).then_some((chunk, content)))
        });
        read.await?
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_cut_to_the_file_and_strange_ones_are_ignored() {
        let of = |header| one_range(header, 100);
        let ranges = ["bytes=0-0", "bytes=40-", "bytes=90-500", "bytes=-10", "bytes=-500"].map(of);
        assert_eq!(ranges, [0..1, 40..100, 90..100, 90..100, 0..100].map(Some));
        assert!(["bytes=100-", "bytes=-0"].map(of).iter().all(|range| range.as_ref().unwrap().is_empty()));
        assert!(["bytes=5-2", "bytes=0-1,5-6", "bytes=-", "lines=1-2"].map(of).iter().all(Option::is_none));
    }
}
