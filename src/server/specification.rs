//! The OpenAPI document, made from the same registrations as the routes.

use axum::Json;
use serde_json::{Value, json};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, problem};
use crate::{
    grading::Grade,
    reproduce::Reproduction,
    service::{annotations::Checked, campaign::Mined},
    store::search::Sort,
};

#[derive(OpenApi)]
#[openapi(components(schemas(Problem, Sort, crate::model::Event, Checked, Grade, Mined, Reproduction)))]
struct Common;

/// The content of a file.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Bytes(#[allow(dead_code)] Vec<u8>);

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
    let schemas = document["components"]["schemas"].clone();
    for schema in document["components"]["schemas"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        if schema.to_string().contains("\"allOf\"") {
            let description = schema["description"].take();
            *schema = match &mut alternatives(schema, &schemas)[..] {
                [only] => only.take(),
                several => json!({ "oneOf": several }),
            };
            schema["description"] = description.as_str().unwrap_or_default().into();
        }
    }
    document["info"] = json!({
        "title": "regminer",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Replicable regressions from the Git histories of Java projects.",
    });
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

/// The plain objects that a schema allows. Generators of clients give up on an `allOf` around or within a `oneOf`.
fn alternatives(schema: &Value, schemas: &Value) -> Vec<Value> {
    let items = |schema: &Value, key: &str| schema[key].as_array().cloned().unwrap_or_default();
    let both = |one: &Value, other: &Value| {
        let properties = [one, other].into_iter().filter_map(|it| it["properties"].as_object()).flatten();
        let properties: serde_json::Map<_, _> = properties.map(|(name, it)| (name.clone(), it.clone())).collect();
        json!({ "type": "object", "properties": properties, "required": ([one, other].map(|it| items(it, "required")).concat()) })
    };
    if let Some(name) = schema["$ref"].as_str().and_then(|target| target.rsplit('/').next()) {
        alternatives(&schemas[name], schemas)
    } else if schema["allOf"].is_array() {
        items(schema, "allOf").iter().fold(vec![json!({})], |merged, part| {
            let parts = alternatives(part, schemas);
            merged.iter().flat_map(|one| parts.iter().map(|other| both(one, other))).collect()
        })
    } else if schema["oneOf"].is_array() {
        items(schema, "oneOf").iter().flat_map(|choice| alternatives(choice, schemas)).collect()
    } else {
        vec![schema.clone()]
    }
}
