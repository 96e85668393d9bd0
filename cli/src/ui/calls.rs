//! `POST /api/SERVICE/METHOD`: one request, one response.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State, rejection::JsonRejection},
};
use prost_reflect::DynamicMessage;
use serde_json::Value;

use super::{Fault, Gateway, login::LoggedIn};

pub async fn call(
    State(gateway): State<Arc<Gateway>>,
    LoggedIn(session): LoggedIn,
    Path(name): Path<String>,
    request: Result<Json<Value>, JsonRejection>,
) -> Result<Json<DynamicMessage>, Fault> {
    gateway.methods.find(&name)?.call(&session.client, request?.0).await.map(Json)
}
