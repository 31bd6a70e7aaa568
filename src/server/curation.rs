//! Routes that annotate regressions and hand out sets of them.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::header,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, guard::Caller, packages::body, regressions::RegressionPath, specification::Bytes};
use crate::{
    model::{CancelOnDrop, Control, Entry, Remark},
    service::{
        annotations,
        dump::{self, DumpFormat, ExportedFile},
        snapshots::{self, SnapshotSummary},
    },
};

const JSON_LINES: &str = "application/jsonl";

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(annotate_regression))
        .routes(routes!(dump_regressions))
        .routes(routes!(list_snapshots))
        .routes(routes!(get_snapshot))
}

/// Annotate a regression: its critical changes, its tags, a comment or a withdrawal
///
/// The author is the name of the token, or `local` where none is needed.
#[utoipa::path(post, path = "/regressions/{id}/annotations", tag = "regressions", params(RegressionPath),
    request_body(content = Remark, example = json!({"kind": "comment", "text": "Only with CRLF"})), responses((status = OK, description = "The record with its annotations", body = Entry)))]
async fn annotate_regression(
    State(app): State<App>,
    Path(path): Path<RegressionPath>,
    Caller(author): Caller,
    Json(remark): Json<Remark>,
) -> Result<Json<Entry>, Problem> {
    app.call_on(path.id, move |service, id| {
        annotations::annotate(service, id, &author, vec![remark], &Control::silent())
    })
    .await
    .map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DumpParameters {
    /// A query as for search. None matches all that are not withdrawn, and `withdrawn:any` matches all.
    q: Option<String>,
    #[param(inline)]
    format: Option<DumpFormat>,
}

/// All matches of a query, as a file
#[utoipa::path(get, path = "/dump", tag = "regressions", params(DumpParameters),
    responses((status = OK, description = "What `regminer dump` writes",
        content((inline(Bytes) = "application/jsonl"), (String = "text/csv"), (inline(Bytes) = "application/vnd.apache.parquet")))))]
async fn dump_regressions(
    State(app): State<App>,
    Query(DumpParameters { q, format }): Query<DumpParameters>,
) -> Result<Response, Problem> {
    let format = format.unwrap_or_default();
    let work = CancelOnDrop(Control::silent());
    let control = work.0.clone();
    let dump = app.call(move |app| dump::dump(&app.service, &q.unwrap_or_default(), format, &control)).await?;
    let content = streamed(dump.file);
    Ok(match format {
        DumpFormat::Jsonl => attachment("regressions.jsonl", JSON_LINES, content),
        DumpFormat::Csv => attachment("regressions.csv", "text/csv; charset=utf-8", content),
        DumpFormat::Parquet => attachment("regressions.parquet", "application/vnd.apache.parquet", content),
    })
}

/// The frozen sets of regressions
#[utoipa::path(get, path = "/snapshots", tag = "regressions",
    responses((status = OK, description = "By name", body = Vec<SnapshotSummary>)))]
async fn list_snapshots(State(app): State<App>) -> Result<Json<Vec<SnapshotSummary>>, Problem> {
    app.call(|app| snapshots::list(&app.service)).await.map(Json)
}

/// A snapshot, as the file that `regminer import` takes
#[utoipa::path(get, path = "/snapshots/{name}", tag = "regressions", params(("name" = String, Path)),
    responses((status = OK, description = "Its heading, then one record per line", content_type = "application/jsonl", body = inline(Bytes))))]
async fn get_snapshot(State(app): State<App>, Path(name): Path<String>) -> Result<Response, Problem> {
    // Only a name of plain letters is ever found, so it is safe in a header.
    let file = format!("{name}.jsonl");
    Ok(attachment(&file, JSON_LINES, streamed(app.call(move |app| snapshots::file(&app.service, &name)).await?)))
}

fn streamed(file: ExportedFile) -> impl IntoResponse {
    ([(header::CONTENT_LENGTH, file.size)], body(file.content))
}

pub(super) fn attachment(name: &str, media_type: &str, content: impl IntoResponse) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, media_type), (header::CONTENT_DISPOSITION, &disposition)], content).into_response()
}
