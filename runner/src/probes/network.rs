//! The probes that open a connection.

use std::{collections::BTreeMap, sync::Arc};

use memchr::memmem;
use reqwest::{Method, Response, Url, header::LOCATION};
use tokio::net::TcpStream;
use tonic::transport::{ClientTlsConfig, Endpoint};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use windlass_proto::{root_cause, trust::Verifier};

use super::Finding;
use crate::{
    http::{self, Clients, RequestError, Route},
    scratch::blocking,
    tls,
};

/// How much of a body is searched for `expectBody`.
const BODY_BYTES: usize = 1 << 20;
const MOST_REDIRECTS: usize = 10;

pub async fn tcp(address: &str) -> Finding {
    match TcpStream::connect(address).await {
        Ok(_) => Finding::pass(format!("connected to {address}")),
        Err(error) => Finding::fail(format!("cannot connect to {address}: {error}")),
    }
}

/// What an HTTP answer has to be.
pub struct Expected<'a> {
    /// Empty for 200 to 399.
    pub status: &'a [u16],
    pub body: Option<&'a str>,
    /// Whether it is the one at the end of the redirects.
    pub after_redirects: bool,
}

pub async fn http(
    clients: &Clients,
    url: &str,
    headers: &BTreeMap<String, String>,
    ca: Option<&str>,
    expected: Expected<'_>,
) -> Finding {
    let failed = |error: reqwest::Error| {
        Finding::fail(format!("GET {url}: {}", root_cause(&error.without_url())))
    };
    let (mut target, mut headers, mut redirects) = (url.to_owned(), headers.clone(), 0);
    let response = loop {
        let request = clients.request(Route::Direct, Method::GET, &target, ca).await;
        let request = match request.and_then(|it| Ok(it.headers(http::header_map(&headers)?))) {
            Ok(request) => request,
            Err(error) if redirects == 0 => return Finding::hopeless(error.to_string()),
            Err(_) => return Finding::fail(format!("GET {url} redirects to no http or https URL")),
        };
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => return failed(error),
        };
        match redirect(&response).filter(|_| expected.after_redirects) {
            None => break response,
            Some(_) if redirects == MOST_REDIRECTS => {
                return Finding::fail(format!("GET {url} redirects over {MOST_REDIRECTS} times"));
            }
            Some(next) => {
                // They may hold credentials.
                if next.origin() != response.url().origin() {
                    headers.clear();
                }
                (target, redirects) = (next.into(), redirects + 1);
            }
        }
    };
    let how = if redirects == 0 { "answered" } else { "redirected to a page that answered" };
    let answered = format!("GET {url} {how} {}", response.status());
    let status = response.status().as_u16();
    if !(expected.status.contains(&status)
        || expected.status.is_empty() && (200..400).contains(&status))
    {
        return Finding { retry_after: http::retry_after(&response), ..Finding::fail(answered) };
    }
    let Some(text) = expected.body else {
        return Finding::pass(answered);
    };
    match http::body_start(response, BODY_BYTES).await {
        Ok(body) if memmem::find(&body, text.as_bytes()).is_some() => Finding::pass(answered),
        Ok(_) => Finding::fail(format!("{answered}, without `{text}` in its body")),
        Err(error) => failed(error),
    }
}

fn redirect(response: &Response) -> Option<Url> {
    let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    let location = response.headers().get(LOCATION).filter(|_| is_redirect)?;
    response.url().join(location.to_str().ok()?).ok()
}

async fn secure(endpoint: Endpoint, ca: Option<&str>) -> Result<Endpoint, RequestError> {
    let verifier = match ca {
        Some(pem) => tls::verifier(pem.as_bytes()).map_err(RequestError::Ca)?,
        None => {
            let system = blocking(Verifier::system).await;
            Arc::new(system.map_err(|error| RequestError::Tls(error.to_string()))?)
        }
    };
    let secured = endpoint.tls_config_with_verifier(ClientTlsConfig::new(), verifier);
    secured.map_err(|error| RequestError::Tls(root_cause(&error)))
}

pub async fn grpc(address: &str, service: &str, tls: bool, ca: Option<&str>) -> Finding {
    let scheme = if tls { "https" } else { "http" };
    let Ok(mut endpoint) = Endpoint::from_shared(format!("{scheme}://{address}")) else {
        return Finding::hopeless(format!("`{address}` is not HOST:PORT"));
    };
    if tls {
        endpoint = match secure(endpoint, ca).await {
            Ok(endpoint) => endpoint,
            Err(error) => return Finding::hopeless(error.to_string()),
        };
    }
    let channel = match endpoint.connect().await {
        Ok(channel) => channel,
        Err(error) => {
            return Finding::fail(format!("cannot connect to {address}: {}", root_cause(&error)));
        }
    };
    match HealthClient::new(channel).check(HealthCheckRequest { service: service.to_owned() }).await
    {
        Ok(response) => {
            let status = response.into_inner().status();
            let message = format!("{address} is {}", status.as_str_name());
            if status == ServingStatus::Serving {
                Finding::pass(message)
            } else {
                Finding::fail(message)
            }
        }
        Err(status) => {
            Finding::fail(format!("{address} answered {:?}: {}", status.code(), status.message()))
        }
    }
}
