//! The proxy that leads to a cluster, chosen as kubectl chooses it.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use reqwest::Url;

pub struct Proxy {
    pub protocol: Protocol,
    /// Without the login.
    pub uri: Uri,
    /// A user and a password.
    pub login: Option<(String, String)>,
}

pub enum Protocol {
    /// With or without TLS, as the URI says.
    Http,
    Socks,
}

impl Proxy {
    /// The error names `setting`, and never quotes `text`, which may hold a password.
    pub fn parse(text: &str, setting: &str) -> Result<Self, String> {
        let invalid = || format!("`{setting}` is not an http, https or socks5 URL");
        let text = if text.contains("://") { text.into() } else { format!("http://{text}") };
        let url = Url::parse(&text).map_err(|_| invalid())?;
        let (protocol, port) = match url.scheme() {
            "http" => (Protocol::Http, 80),
            "https" => (Protocol::Http, 443),
            "socks5" | "socks5h" => (Protocol::Socks, 1080),
            _ => return Err(invalid()),
        };
        let (host, port) = (url.host_str().ok_or_else(invalid)?, url.port().unwrap_or(port));
        let uri = format!("{}://{host}:{port}", url.scheme()).parse().map_err(|_| invalid())?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = (!url.username().is_empty())
            .then(|| (decode(url.username()), decode(url.password().unwrap_or_default())));
        Ok(Self { protocol, uri, login })
    }

    pub fn from_variables(
        server: &Uri,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, String> {
        let read = |name: &str| {
            [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|it| !it.is_empty())
        };
        let (name, usual_port) = match server.scheme_str() {
            Some("http") => ("HTTP_PROXY", 80),
            _ => ("HTTPS_PROXY", 443),
        };
        let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
        let port = server.port_u16().unwrap_or(usual_port);
        let exemptions = read("NO_PROXY").unwrap_or_default().to_lowercase();
        let is_direct = host == "localhost"
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
            || exemptions.split(',').any(|entry| exempts(entry.trim(), &host, port));
        read(name).filter(|_| !is_direct).map(|url| Self::parse(&url, name)).transpose()
    }
}

/// Whether an entry of `NO_PROXY` covers a server.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(range) = entry.parse::<IpNet>() {
        return address.is_some_and(|it| range.contains(&it));
    }
    let name = match entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err()) {
        Some((name, given)) if given.parse() == Ok(port) => name.trim_matches(['[', ']']),
        Some(_) => return false,
        None => entry,
    };
    match (address, name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        _ if entry == "*" => true,
        (Some(address), _) => name.parse() == Ok(address),
        (None, Some(parent)) => host.ends_with(&format!(".{parent}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_exempts_names_addresses_ranges_and_ports() {
        for (server, exemptions, is_direct) in [
            ("https://api.example.com", "", false),
            ("https://api.example.com", "a, ,Example.com,", true),
            ("https://api.example.com", "ple.com", false),
            ("https://api.example.com", "*.example.com", true),
            ("https://example.com", ".example.com", false),
            ("https://example.com", "example.com:443", true),
            ("https://example.com:6443", "example.com:443", false),
            ("https://192.0.2.7:6443", "192.0.2.0/24", true),
            ("https://192.0.2.7:6443", "192.0.2.7:6443", true),
            ("https://192.0.2.7", "2.7,198.51.100.0/24", false),
            ("https://192.0.2.7", "*", true),
            ("https://[2001:db8::1]", "2001:db8::1", true),
            ("https://127.0.0.1:6443", "", true),
            ("https://localhost", "", true),
            ("http://api.example.com", "", true),
        ] {
            let proxy = Proxy::from_variables(&server.parse().unwrap(), |name| match name {
                "https_proxy" => Some("proxy.example.com:3128".into()),
                "NO_PROXY" => Some(exemptions.into()),
                _ => None,
            });
            assert_eq!(proxy.unwrap().is_none(), is_direct, "{server} with {exemptions}");
        }
    }

    #[test]
    fn a_login_is_decoded_and_never_quoted() {
        let proxy = Proxy::parse("socks5://me:p%40ss@proxy.example.com", "proxy-url").unwrap();
        assert_eq!(proxy.uri, "socks5://proxy.example.com:1080/");
        assert_eq!(proxy.login, Some(("me".into(), "p@ss".into())));
        let error = Proxy::parse("ftp://me:hidden@proxy.example.com", "proxy-url").err().unwrap();
        assert!(!error.contains("hidden"), "{error}");
    }
}
