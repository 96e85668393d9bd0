//! Where the dashboard is to a browser, and what keeps other sites out of it.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    str::FromStr,
    sync::Arc,
};

use axum::{
    extract::{Request, State},
    http::{
        HeaderMap, HeaderName, HeaderValue, Method, Uri,
        header::{HOST, ORIGIN},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use tonic::Code;

use super::{Fault, Gateway};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const ON_EVERY_ANSWER: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

/// A scheme, a host and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub is_secure: bool,
    /// In lower case, and in brackets if it is an IPv6 address.
    host: String,
    pub port: u16,
}

impl Origin {
    /// Whether its host leads where it does whatever DNS says.
    fn is_literal(&self) -> bool {
        self.host == "localhost" || self.host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    }
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a URL such as https://windlass.example.com";
        let uri: Uri = text.parse().map_err(|_| EXPECTED)?;
        let (is_secure, usual_port) = match uri.scheme_str() {
            Some("https") => (true, 443),
            Some("http") => (false, 80),
            _ => return Err(EXPECTED),
        };
        if uri.path() != "/" || uri.query().is_some() {
            return Err("the dashboard needs a host or a port of its own; leave out the path");
        }
        let (authority, host) = uri.authority().zip(uri.host()).ok_or(EXPECTED)?;
        let port = match authority.as_str().strip_prefix(host) {
            Some("") => Some(usual_port),
            Some(_) => authority.port_u16(),
            None => None,
        };
        Ok(Self { is_secure, host: host.to_ascii_lowercase(), port: port.ok_or(EXPECTED)? })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { is_secure, host, port } = self;
        match (is_secure, port) {
            (true, 443) => write!(f, "https://{host}"),
            (true, _) => write!(f, "https://{host}:{port}"),
            (false, _) => write!(f, "http://{host}:{port}"),
        }
    }
}

pub struct Site {
    address: SocketAddr,
    public: Option<Origin>,
}

impl Site {
    pub fn new(mut address: SocketAddr, public: Option<Origin>) -> Self {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Self { address, public }
    }

    pub fn url(&self) -> String {
        match &self.public {
            Some(origin) => format!("{origin}/"),
            None => format!("http://{}/", self.address),
        }
    }

    /// The origin of the pages that may call through this `Host`. Any other name could be one that
    /// another site has pointed here. The port is free, since it may be a forwarded one.
    fn origin(&self, headers: &HeaderMap) -> Result<Origin, Fault> {
        let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        match (format!("http://{host}").parse::<Origin>(), &self.public) {
            (Ok(asked), Some(public)) if asked.is_literal() || asked.host == public.host => {
                Ok(public.clone())
            }
            (Ok(asked), None) if asked.is_literal() => Ok(asked),
            _ => Err(Fault::new(
                Code::PermissionDenied,
                format!(
                    "the dashboard does not answer to the host `{host}`; open {}, or start it \
                     with --public-url",
                    self.url()
                ),
            )),
        }
    }

    /// Anyone may fetch the pages, which hold no data. All else must come from those pages.
    fn admit(&self, request: &Request) -> Result<Origin, Fault> {
        let own = self.origin(request.headers())?;
        let is_page = matches!(*request.method(), Method::GET | Method::HEAD)
            && !request.uri().path().starts_with("/api/");
        let sender = request.headers().get(ORIGIN).and_then(|it| it.to_str().ok()?.parse().ok());
        if is_page || sender.as_ref() == Some(&own) {
            return Ok(own);
        }
        let message = format!("the dashboard takes calls only from its own pages, at {own}/");
        Err(Fault::new(Code::PermissionDenied, message))
    }
}

/// Checks `Host` and `Origin`, and gives the handlers the [`Origin`] as an extension.
pub async fn guard(
    State(gateway): State<Arc<Gateway>>,
    mut request: Request,
    next: Next,
) -> Response {
    let mut response = match gateway.site.admit(&request) {
        Ok(origin) => {
            request.extensions_mut().insert(origin);
            next.run(request).await
        }
        Err(fault) => fault.into_response(),
    };
    for (name, value) in ON_EVERY_ANSWER {
        let (name, value) = (HeaderName::from_static(name), HeaderValue::from_static(value));
        response.headers_mut().insert(name, value);
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_the_same_however_it_is_spelled() {
        let read = |text: &str| text.parse::<Origin>().map(|origin| origin.to_string());
        assert_eq!(read("HTTPS://Ops.Example.com:443/").unwrap(), "https://ops.example.com");
        assert_eq!(read("http://[::1]:7421").unwrap(), "http://[::1]:7421");
        for refused in ["null", "a.example", "ftp://a", "https://a/ui", "https://u@a", "http://a:x"]
        {
            assert!(read(refused).is_err(), "{refused}");
        }
    }
}
