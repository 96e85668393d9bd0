//! A stand-in for a Databricks workspace on loopback. It is strict about states, types and
//! credentials, and adds defaults of its own, as the service does.

mod clusters;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::{Value, json};
use windlass_tests::{HttpServer, Request, Response, until};

pub use clusters::Clusters;

pub const TOKEN: &str = "dapi-not-a-real-token";
pub const CLIENT_ID: &str = "robot";
pub const CLIENT_SECRET: &str = "not-a-real-secret";
/// `CLIENT_ID:CLIENT_SECRET`, in base64.
const BASIC: &str = "Basic cm9ib3Q6bm90LWEtcmVhbC1zZWNyZXQ=";

/// A status, an error code and a message.
pub type Refusal = (u16, &'static str, String);

#[derive(Default)]
pub struct State {
    pub clusters: Clusters,
    /// Each POST to the Clusters API, by its last word, refused ones too.
    pub writes: Vec<String>,
    pub reads: usize,
    /// Answers, by call, that are given in place of carrying it out.
    pub refusals: BTreeMap<&'static str, VecDeque<Refusal>>,
    /// A `create` is carried out, but not answered until this is cleared.
    pub withholds_create: bool,
    /// The OAuth tokens that are valid.
    pub sessions: Vec<String>,
    pub sign_ins: usize,
}

pub struct Workspace {
    pub server: HttpServer,
    state: Arc<Mutex<State>>,
}

impl Workspace {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let server = HttpServer::start(move |request| {
            let answer = shared.lock().unwrap().answer(request);
            if request.target.ends_with("/create") {
                until("the answer to be let go", || !shared.lock().unwrap().withholds_create);
            }
            let (response, body) = match answer {
                Ok(body) => (Response::status(200), body),
                Err((status, code, message)) => {
                    let mut response = Response::status(status);
                    if status == 429 {
                        response = response.header("Retry-After: 2");
                    }
                    (response, json!({"error_code": code, "message": message}))
                }
            };
            response.header("Content-Type: application/json").body(body.to_string())
        });
        Self { server, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The writes since the last call of this.
    pub fn writes(&self) -> Vec<String> {
        std::mem::take(&mut self.state().writes)
    }

    /// Refuses the next `call`.
    pub fn refuse(&self, call: &'static str, status: u16, code: &'static str) {
        let refusal = (status, code, "turned down for the test".into());
        self.state().refusals.entry(call).or_default().push_back(refusal);
    }

    /// The states of the clusters that were made through the API, oldest first.
    pub fn states(&self) -> Vec<String> {
        let state = self.state();
        let states = state.clusters.made().map(|it| it["state"].as_str().unwrap().into());
        states.collect()
    }

    /// The one cluster that was made through the API.
    #[track_caller]
    pub fn cluster(&self) -> Value {
        let made: Vec<_> = self.state().clusters.made().cloned().collect();
        assert_eq!(made.len(), 1, "{made:?}");
        made[0].clone()
    }

    /// Changes a field of the newest cluster, as a person in the console would.
    pub fn set(&self, field: &str, value: impl Into<Value>) {
        self.state().clusters.newest()[field] = value.into();
    }

    /// Waits until a client has read twice more, and so has acted on what it read first.
    pub fn wait_for_reads(&self) {
        let before = self.state().reads;
        until("two more reads", || self.state().reads >= before + 2);
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Result<Value, Refusal> {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let (host, authorization) = (request.header("host"), request.header("authorization"));
        let call = match (request.method.as_str(), path) {
            ("GET", "/.well-known/databricks-config") => {
                return Ok(json!({"oidc_endpoint": format!("http://{host}/oidc")}));
            }
            ("GET", "/oidc/.well-known/oauth-authorization-server") => {
                return Ok(json!({
                    "authorization_endpoint": format!("http://{host}/oidc/v1/authorize"),
                    "token_endpoint": format!("http://{host}/oidc/v1/token"),
                }));
            }
            ("POST", "/oidc/v1/token") => return self.sign_in(authorization, &request.body),
            _ => path.strip_prefix("/api/2.1/clusters/").unwrap_or_default(),
        };
        let token = authorization.strip_prefix("Bearer ").unwrap_or_default();
        if token != TOKEN && !self.sessions.iter().any(|it| it == token) {
            return Err((401, "UNAUTHENTICATED", "Invalid access token.".into()));
        }
        let body = match (request.method.as_str(), call) {
            ("GET", "get" | "list") => {
                self.reads += 1;
                query.split('&').filter_map(|pair| pair.split_once('=')).collect()
            }
            ("POST", "create" | "edit" | "resize" | "start" | "delete" | "permanent-delete") => {
                self.writes.push(call.into());
                serde_json::from_slice(&request.body)
                    .map_err(|error| (400, "MALFORMED_REQUEST", error.to_string()))?
            }
            ("POST", "pin" | "unpin") => serde_json::from_slice(&request.body).unwrap(),
            _ => {
                return Err((404, "ENDPOINT_NOT_FOUND", format!("No API found for {path}")));
            }
        };
        match self.refusals.get_mut(call).and_then(VecDeque::pop_front) {
            Some(refusal) => Err(refusal),
            None => self.clusters.answer(call, body),
        }
    }

    fn sign_in(&mut self, authorization: &str, form: &[u8]) -> Result<Value, Refusal> {
        let form = String::from_utf8_lossy(form);
        let has = |pair| form.split('&').any(|it| it == pair);
        if authorization != BASIC || !has("grant_type=client_credentials") || !has("scope=all-apis")
        {
            return Err((401, "invalid_client", "Client authentication failed".into()));
        }
        self.sign_ins += 1;
        let token = format!("session-token-{}", self.sign_ins);
        self.sessions.push(token.clone());
        Ok(json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600}))
    }
}
