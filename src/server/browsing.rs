//! Routes that give a regression's diffs and files.

use axum::{
    Json,
    extract::{Path, Query, State},
    response::Response,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, critical::SidePath, curation::attachment, specification::Bytes};
use crate::{
    model::Version,
    service::browsing::{self, ListedFile},
};

/// The media type of downloads, so that no browser takes a project's file for a page of ours.
const OPAQUE: &str = "application/octet-stream";

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_diff))
        .routes(routes!(get_migration))
        .routes(routes!(list_files))
        .routes(routes!(get_file))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct VersionPath {
    /// The regression's id, or a unique prefix of it.
    id: String,
    version: Version,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct FileParameters {
    /// From the root of the project.
    path: String,
}

/// The diff from wc to ric, or from buggy to rfc
#[utoipa::path(get, path = "/regressions/{id}/diffs/{of}", tag = "files", params(SidePath),
    responses((status = OK, description = "A patch for `git apply`", content_type = "application/octet-stream", body = inline(Bytes))))]
async fn get_diff(State(app): State<App>, Path(SidePath { id, of }): Path<SidePath>) -> Result<Response, Problem> {
    let diff = app.call_on(id, move |service, id| browsing::diff(service, id, of));
    Ok(attachment(&format!("{of}.diff"), OPAQUE, diff.await?))
}

/// What was done to the tests to migrate them to a version
#[utoipa::path(get, path = "/regressions/{id}/versions/{version}/migration", tag = "files", params(VersionPath),
    responses((status = OK, description = "A diff", content_type = "application/octet-stream", body = inline(Bytes))))]
async fn get_migration(
    State(app): State<App>,
    Path(VersionPath { id, version }): Path<VersionPath>,
) -> Result<Response, Problem> {
    let diff = app.call_on(id, move |service, id| browsing::migration_diff(service, id, version));
    Ok(attachment("migration.diff", OPAQUE, diff.await?))
}

/// The files of a version, with the lines that the tests ran
#[utoipa::path(get, path = "/regressions/{id}/versions/{version}/files", tag = "files", params(VersionPath),
    responses((status = OK, description = "By path", body = Vec<ListedFile>)))]
async fn list_files(State(app): State<App>, Path(path): Path<VersionPath>) -> Result<Json<Vec<ListedFile>>, Problem> {
    app.call_on(path.id, move |service, id| browsing::files(service, id, path.version)).await.map(Json)
}

/// One file of a version
#[utoipa::path(get, path = "/regressions/{id}/versions/{version}/file", tag = "files", params(VersionPath, FileParameters),
    responses((status = OK, description = "Its bytes", content_type = "application/octet-stream", body = inline(Bytes))))]
async fn get_file(
    State(app): State<App>,
    Path(VersionPath { id, version }): Path<VersionPath>,
    Query(FileParameters { path }): Query<FileParameters>,
) -> Result<Response, Problem> {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
    let name: String = crate::git::split(&path).1.chars().map(plain).collect();
    Ok(attachment(
        &name,
        OPAQUE,
        app.call_on(id, move |service, id| browsing::file(service, id, version, &path)).await?,
    ))
}
