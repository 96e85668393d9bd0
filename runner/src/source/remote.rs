//! A repository's address, and which credentials go to it.

use std::collections::BTreeMap;

use reqwest::Url;

use super::SourceError;

/// Flux's names for the keys of a Secret.
const FLUX_KEYS: [(&str, &str); 5] = [
    ("identity", "sshKey"),
    ("known_hosts", "knownHosts"),
    ("bearerToken", "token"),
    ("ca.crt", "ca"),
    ("caFile", "ca"),
];

/// A repository, with the keys of the Secret that are meant for its host.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Remote {
    pub url: String,
    pub credentials: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Transport {
    Http,
    Https,
    Ssh,
    Git,
}

/// A server, as git reads it from a URL.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Host {
    transport: Transport,
    name: String,
    /// Unless it is the transport's usual one.
    port: Option<u16>,
}

impl Host {
    /// Gives nothing for a local path.
    pub fn of(url: &str) -> Option<Self> {
        let Some((scheme, rest)) = url.split_once("://") else {
            // `[user@]host:path`, where the host may be in brackets.
            let end = url.find("]:").map(|at| at + 1).or_else(|| url.find(':'))?;
            let authority = &url[..end];
            return (!authority.contains('/')).then(|| Self::plain(Transport::Ssh, authority));
        };
        let authority = rest.split('/').next().unwrap_or(rest);
        let transport = match scheme {
            "http" => Transport::Http,
            "https" => Transport::Https,
            "ssh" | "git+ssh" | "ssh+git" => return Some(Self::plain(Transport::Ssh, authority)),
            "git" => return Some(Self::plain(Transport::Git, authority)),
            _ => return None,
        };
        let url = Url::parse(url).ok()?;
        Some(Self { transport, name: url.host_str()?.to_owned(), port: url.port() })
    }

    fn plain(transport: Transport, authority: &str) -> Self {
        // Git decodes these and may then find another host, so such a user stays in the name.
        let user = authority.split_once('@').filter(|(user, _)| !user.contains(['%', '[']));
        let address = user.map_or(authority, |(_, address)| address);
        let split = address.rsplit_once(':').and_then(|(name, it)| Some((name, it.parse().ok()?)));
        let (name, port) = split.map_or((address, None), |(name, port)| (name, Some(port)));
        let port = port.filter(|port| (transport, *port) != (Transport::Ssh, 22));
        Self { transport, name: name.to_ascii_lowercase(), port }
    }

    /// Whether the Secret's `key`, which was given for this host, may be used for `other`.
    fn shares(&self, key: &str, other: &Self) -> bool {
        use Transport::{Http, Https, Ssh};
        self.name == other.name
            && match key {
                // These two only say whom to trust.
                "ca" | "knownHosts" => true,
                _ if self == other => true,
                // One forge answers both ssh and https, and submodules often name the other.
                "sshKey" => matches!((self.transport, other.transport), (Http | Https, Ssh)),
                _ => (self.transport, other.transport, other.port) == (Ssh, Https, None),
            }
    }
}

impl Remote {
    pub fn new(
        url: String,
        mut credentials: BTreeMap<String, String>,
    ) -> Result<Self, SourceError> {
        for (theirs, own) in FLUX_KEYS {
            if let Some(value) = credentials.remove(theirs) {
                credentials.entry(own.into()).or_insert(value);
            }
        }
        if url.is_empty() || url.starts_with('-') || url.contains(char::is_control) {
            return Err(SourceError::Url(url));
        }
        Ok(Self { url, credentials })
    }

    /// The repository that the `.gitmodules` of `parent` calls `url`, within this source.
    pub fn submodule(&self, parent: &Self, url: &str) -> Result<Self, SourceError> {
        let url = absolute(&parent.url, url).ok_or_else(|| SourceError::Url(url.to_owned()))?;
        let host = Host::of(&url);
        if host.is_none() && Host::of(&parent.url).is_some() {
            return Err(SourceError::LocalSubmodule(url));
        }
        let hosts = Host::of(&self.url).zip(host);
        let mut credentials = self.credentials.clone();
        credentials.retain(|key, _| hosts.as_ref().is_some_and(|(own, it)| own.shares(key, it)));
        Self::new(url, credentials)
    }
}

/// `url`, which starts from `base` if it begins with `./` or `../`.
fn absolute(base: &str, mut url: &str) -> Option<String> {
    if !url.starts_with("./") && !url.starts_with("../") {
        return Some(url.to_owned());
    }
    let path_start = match base.find("://") {
        Some(at) => at + 3 + base[at + 3..].find('/').unwrap_or(base.len() - at - 3),
        None if Host::of(base).is_some() => base.rfind(':')? + 1,
        None => 0,
    };
    let (server, path) = base.split_at(path_start);
    let root = if path.starts_with('/') || server.contains("://") { "/" } else { "" };
    let mut parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    while let Some((step @ ("." | ".."), rest)) = url.split_once('/') {
        if step == ".." {
            parts.pop()?;
        }
        url = rest;
    }
    parts.extend(Some(url.trim_end_matches('/')).filter(|rest| !rest.is_empty()));
    Some(format!("{server}{root}{}", parts.join("/")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn submodule(source: &str, url: &str) -> Result<Remote, SourceError> {
        let credentials = ["ca", "sshKey", "token"].map(|key| (key.into(), String::new()));
        let source = Remote::new(source.into(), credentials.into())?;
        source.submodule(&source, url)
    }

    #[test]
    fn a_relative_url_starts_at_its_parent() {
        for (parent, url, expected) in [
            ("https://a.test/org/app.git", "../lib.git", "https://a.test/org/lib.git"),
            ("https://a.test/org/app/", "../../other/lib/", "https://a.test/other/lib"),
            ("ssh://git@a.test:2222/app", "./lib", "ssh://git@a.test:2222/app/lib"),
            ("git@a.test:org/app.git", "../../other/lib", "git@a.test:other/lib"),
            ("a.test:/srv/app", "./../lib", "a.test:/srv/lib"),
            ("file:///srv/app", "../lib", "file:///srv/lib"),
            ("/srv/app", "../lib", "/srv/lib"),
        ] {
            assert_eq!(submodule(parent, url).unwrap().url, expected);
        }
        assert!(matches!(submodule("https://a.test/app", "../../x"), Err(SourceError::Url(_))));
    }

    #[test]
    fn credentials_stay_with_their_host() {
        for (source, url, expected) in [
            ("https://a.test/app", "../lib", "ca sshKey token"),
            ("https://a.test/app", "https://A.test:443/lib", "ca sshKey token"),
            ("https://a.test/app", "git@a.test:lib", "ca sshKey"),
            ("https://a.test/app", "http://a.test/lib", "ca"),
            ("https://a.test/app", "https://a.test:8443/lib", "ca"),
            ("https://a.test/app", "https://b.test/lib", ""),
            ("https://a.test/app", "https://a.test@b.test/lib", ""),
            ("git@a.test:app", "ssh://git@a.test:22/lib", "ca sshKey token"),
            ("git@a.test:app", "https://a.test/lib", "ca token"),
            ("git@a.test:app", "ssh://git@a.test:2222/lib", "ca"),
            ("git@a.test:app", "git@b.test:lib", ""),
            ("git@a.test:app", "ssh://b.test%2f@a.test/lib", ""),
            ("/srv/app", "https://a.test/lib", ""),
        ] {
            let keys: Vec<_> = submodule(source, url).unwrap().credentials.into_keys().collect();
            assert_eq!(keys.join(" "), expected, "{source} {url}");
        }
    }

    #[test]
    fn only_a_local_repository_has_local_submodules() {
        for url in ["/srv/lib", "file:///srv/lib", "srv/a:b", "lib"] {
            let refused = submodule("https://a.test/app", url);
            assert!(matches!(refused, Err(SourceError::LocalSubmodule(_))), "{url}");
            assert!(submodule("/srv/app", url).is_ok());
        }
    }
}
