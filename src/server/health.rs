//! For load balancers and start-up scripts.

use axum::{Json, extract::State};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(health))
}

#[derive(Serialize, ToSchema)]
struct Health {
    /// Always `ok`. A server whose store does not answer gives status 503.
    status: &'static str,
    version: &'static str,
}

/// Whether the server and its store answer
#[utoipa::path(get, path = "/health", tag = "server", responses((status = OK, description = "They do", body = Health)))]
async fn health(State(app): State<App>) -> Result<Json<Health>, Problem> {
    app.call(|app| Ok(app.service.store()?.ping()?)).await?;
    Ok(Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION") }))
}
