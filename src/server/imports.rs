//! The route that takes a package or a catalogue into the store.

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, specification::Bytes};
use crate::{
    model::{CancelOnDrop, Control},
    service::import::{self, Imported, MAX_UPLOAD_BYTES},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(import_file)).routes(routes!(import_catalogue))
}

/// Import the catalogue that comes with regminer
#[utoipa::path(post, path = "/imports/catalogue", tag = "regressions",
    responses((status = OK, description = "What `regminer import --catalogue --json` prints", body = Imported)))]
async fn import_catalogue(State(app): State<App>) -> Result<Json<Imported>, Problem> {
    app.call(|app| import::import_shipped(&app.service, &Control::silent())).await.map(Json)
}

/// Import a package, a catalogue, a snapshot, a dump or a list
///
/// The body is the file, of at most 1 GiB. All of it is stored, or none.
#[utoipa::path(post, path = "/imports", tag = "regressions",
    request_body(content = inline(Bytes), content_type = "application/octet-stream"),
    responses((status = OK, description = "What `regminer import --json` prints", body = Imported)))]
async fn import_file(State(app): State<App>, headers: HeaderMap, body: Body) -> Result<Json<Imported>, Problem> {
    let too_large =
        || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "the file is larger than 1 GiB; use `regminer import`");
    let length = headers.get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
    if length.is_some_and(|length| length > MAX_UPLOAD_BYTES) {
        return Err(too_large());
    }
    let unwritable = |error| Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("cannot keep the upload: {error}"));
    let dir = tempfile::tempdir().map_err(unwritable)?;
    let path = dir.path().join("upload");
    let mut file = tokio::fs::File::create(&path).await.map_err(unwritable)?;
    let mut chunks = body.into_data_stream();
    let mut size = 0;
    while let Some(chunk) = chunks.next().await {
        let chunk =
            chunk.map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "the upload was cut short; send it again"))?;
        size += chunk.len() as u64;
        if size > MAX_UPLOAD_BYTES {
            return Err(too_large());
        }
        file.write_all(&chunk).await.map_err(unwritable)?;
    }
    file.flush().await.map_err(unwritable)?;

    let work = CancelOnDrop(Control::silent());
    let shown = path.display().to_string();
    let control = work.0.clone();
    let imported = app.call(move |app| import::import_upload(&app.service, &path, &control)).await;
    imported.map(Json).map_err(|problem| problem.replacing(&shown, "the file"))
}
