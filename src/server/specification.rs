//! The OpenAPI document, made from the same registrations as the routes.

use axum::Json;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, problem};
use crate::store::search::Sort;

#[derive(OpenApi)]
#[openapi(components(schemas(Problem, Sort, crate::model::Event, crate::service::analysis::Checked)))]
struct Common;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_specification))
}

/// This document
#[utoipa::path(get, path = "/openapi.json", tag = "server", responses((status = OK, description = "OpenAPI 3.1", body = Object)))]
async fn get_specification() -> Json<Value> {
    Json(specification())
}

/// What the middleware does to all routes is added to all of them here.
pub fn specification() -> Value {
    let mut document = json!(Common::openapi().merge_from(super::api().into_openapi()));
    document["components"]["securitySchemes"] = json!({ "token": {
        "type": "http",
        "scheme": "bearer",
        "description": "From `regminer token create`. A server on loopback asks for none.",
    }});
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for (method, operation) in paths.filter_map(Value::as_object_mut).flatten() {
        operation["responses"]["default"] = json!({
            "description": "An error",
            "content": { problem::MEDIA_TYPE: { "schema": { "$ref": "#/components/schemas/Problem" } } },
        });
        if method != "get" {
            operation["security"] = json!([{ "token": [] }, {}]);
        }
    }
    document
}
