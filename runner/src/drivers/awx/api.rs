//! Single calls to the REST API of AWX.

use std::{sync::Arc, time::Duration};

use reqwest::{
    Method, Url,
    header::{ACCEPT, CONTENT_TYPE},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use windlass_spec::{AwxServer, AwxSpec};

use super::{error::ApiError, job::JobRef};
use crate::{
    http::{self, Route},
    services::Services,
};

const TIMEOUT: Duration = Duration::from_secs(60);
const BODY_BYTES: usize = 64 << 20;
/// The most that AWX gives.
pub const PAGE_SIZE: &str = "200";

/// One page of a list.
#[derive(Deserialize)]
pub struct Page<T> {
    pub next: Option<String>,
    pub results: Vec<T>,
}

pub struct Api {
    services: Arc<Services>,
    server: AwxServer,
    host: Url,
    /// The API's path, between slashes.
    pub prefix: String,
}

impl Api {
    pub fn new(services: Arc<Services>, spec: &AwxSpec) -> Result<Self, ApiError> {
        let secret = spec.tower_auth_secret.as_deref().unwrap_or_default();
        let lacks = |what| ApiError::Invalid(format!("the Secret `{secret}` needs {what}"));
        let mut server = spec.server.clone();
        server.ca = spec.ca.clone().unwrap_or(server.ca);
        if server.token.trim().is_empty() && server.username.is_empty() {
            return Err(lacks("a `token`, or a `username` and a `password`"));
        }
        let host = parse_host(server.host.trim())
            .ok_or_else(|| lacks("a `host` such as https://awx.example.com"))?;
        Ok(Self { services, server, host, prefix: "/".into() })
    }

    pub fn host(&self) -> &str {
        self.host.as_str().trim_end_matches('/')
    }

    /// The path of the API: the Secret's, or else the one that the server names.
    pub async fn discover(&self) -> Result<String, ApiError> {
        let between_slashes = |path: &str| format!("/{}/", path.trim().trim_matches('/'));
        if !self.server.api_prefix.is_empty() {
            return Ok(between_slashes(&self.server.api_prefix));
        }
        let mut url = self.host.clone();
        url.set_path(&format!("{}/api/", url.path().trim_end_matches('/')));
        let root: Value = self.call(Method::GET, url, None).await?;
        match (root["apis"]["controller"].as_str(), root["current_version"].as_str()) {
            (Some(controller), _) => Ok(between_slashes(controller) + "v2/"),
            (None, Some(version)) => Ok(between_slashes(version)),
            (None, None) => Err(ApiError::Invalid(format!(
                "{}/api/ names no controller API: check `host` in the `towerAuthSecret`, \
                 or give it an `apiPrefix`",
                self.host()
            ))),
        }
    }

    /// Where a person sees a job. The platform's gateway has its own pages.
    pub fn page_of(&self, job: JobRef) -> String {
        let gateway = self.prefix.contains("/controller/");
        let pages = if gateway { "execution" } else { "#" };
        format!("{}/{pages}/{}", self.host(), job.page())
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<T, ApiError> {
        self.call(Method::GET, self.url(path, query), None).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T, ApiError> {
        self.call(Method::POST, self.url(path, &[]), Some(body)).await
    }

    /// All the items of a list whose id is above `after`, oldest first. Page numbers are not
    /// used: they shift when an item is removed.
    pub async fn list(
        &self,
        path: &str,
        filter: &[(&str, &str)],
        mut after: u64,
    ) -> Result<Vec<Value>, ApiError> {
        let mut items = Vec::new();
        loop {
            let floor = after.to_string();
            let paging = [("id__gt", &*floor), ("order_by", "id"), ("page_size", PAGE_SIZE)];
            let page: Page<Value> = self.get(path, &[filter, &paging].concat()).await?;
            let last = page.results.last().and_then(|item| item["id"].as_u64());
            items.extend(page.results);
            match last {
                Some(last) if page.next.is_some() && last > after => after = last,
                _ => return Ok(items),
            }
        }
    }

    fn url(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = self.host.clone();
        url.set_path(&format!("{}{path}/", self.prefix));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<T, ApiError> {
        let (call, server) = (format!("{method} {}", url.path()), &self.server);
        let ca = Some(server.ca.as_str()).filter(|ca| !ca.is_empty());
        let request =
            (self.services.http).request(Route::SystemProxy, method, url.as_str(), ca).await?;
        let password = server.password.trim_end_matches(['\r', '\n']);
        let mut request = match server.token.trim() {
            "" => request.basic_auth(server.username.trim(), Some(password)),
            token => request.bearer_auth(token),
        };
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let request = request.header(ACCEPT, "application/json");
        let response = request.timeout(TIMEOUT).send().await?;
        let status = response.status();
        let retry_after = http::retry_after(&response);
        let body = http::body_start(response, BODY_BYTES).await;
        if !status.is_success() {
            return Err(ApiError::Status {
                call,
                status,
                body: serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default(),
                retry_after,
            });
        }
        let body = body?;
        let json = if body.is_empty() { b"null" } else { &body[..] };
        serde_json::from_slice(json)
            .map_err(|error| ApiError::Garbled { call, cause: error.to_string() })
    }
}

/// A bare name means https. A URL with credentials is refused, since the host is shown.
fn parse_host(host: &str) -> Option<Url> {
    let scheme = if host.contains("://") { "" } else { "https://" };
    let url = Url::parse(&format!("{scheme}{host}")).ok()?;
    let plain = url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
        && url.fragment().is_none();
    (plain && matches!(url.scheme(), "http" | "https")).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_host_means_https_and_one_that_could_hold_a_secret_is_refused() {
        let parsed = |host| parse_host(host).map(String::from);
        assert_eq!(parsed("awx:8043").unwrap(), "https://awx:8043/");
        assert_eq!(parsed("http://awx/sub").unwrap(), "http://awx/sub");
        for host in ["", "ftp://awx", "https://me:pw@awx", "awx?token=t"] {
            assert_eq!(parsed(host), None, "{host}");
        }
    }
}
