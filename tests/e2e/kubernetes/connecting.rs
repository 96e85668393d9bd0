//! The way to the API server: certificates, proxies, plugins' tokens and throttling.

use std::time::Duration;

use serde_json::{Value, json};
use windlass_tests::{Cluster, HttpServer, Kubernetes, Output, Response, RunnerSetup};

use super::{
    config_maps, manifest,
    proxy::{LOGIN, Proxy},
};

fn kubeconfig(cluster: &Value, user: &Value, namespace: &str) -> String {
    json!({
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": namespace}}],
    })
    .to_string()
}

/// Has the resource `name` apply the ConfigMap `map`.
fn apply(cluster: &Cluster, name: &str, map: &str, kubeconfig: &str) -> Output {
    let spec = json!({"resources": ["o"], "kubeconfig": kubeconfig});
    let tasks = format!(
        "tasks: [{{name: t, kind: Apply, retry: {{attempts: 2, backoff: 10ms}}, spec: {spec}}}]"
    );
    cluster.apply_and_wait(&manifest(name, &[("o", &config_maps(&[map]))], &tasks))
}

#[test]
fn a_server_with_a_self_signed_certificate_is_reached_through_the_proxy_that_kubectl_would_take() {
    let Some(kube) = Kubernetes::start("proxied") else { return };
    let (proxy, name) = (Proxy::start(kube.socket_address()), Kubernetes::SELF_SIGNED_NAME);
    let runner = RunnerSetup::named("a")
        .env("HTTPS_PROXY", &format!("{LOGIN}@{}", proxy.address))
        .env("NO_PROXY", "exempt.localhost,");
    let cluster = Cluster::with(&[], [runner]);
    let settings = |server: &str, proxy_url: Option<String>| {
        let cluster = json!({"server": format!("https://{server}"), "tls-server-name": name, "proxy-url": proxy_url,
                             "certificate-authority": kube.self_signed_certificate()});
        kubeconfig(&cluster, &json!({"token": Kubernetes::TOKEN}), "proxied")
    };
    let own = |scheme: &str| Some(format!("{scheme}://{LOGIN}@{}", proxy.address));
    for (resource, server, proxy_url, is_proxied) in [
        ("loopback", kube.socket_address(), None, false),
        ("variable", name, None, true),
        ("http", "exempt.localhost", own("http"), true),
        ("socks", "exempt.localhost", own("socks5"), true),
    ] {
        apply(&cluster, resource, resource, &settings(server, proxy_url)).succeeds();
        assert_eq!(proxy.hosts.try_iter().last().as_deref(), is_proxied.then_some(server));
    }
    let other_certificate = settings(kube.socket_address(), None).replace(name, "localhost");
    apply(&cluster, "other", "other", &other_certificate).fails().says("certificate");
}

#[test]
fn a_plugin_is_asked_again_only_when_its_token_has_expired_or_is_refused() {
    let Some(kube) = Kubernetes::start("tokens") else { return };
    let cluster = Cluster::start();
    let script = format!(
        r#"#!/bin/sh
token={}
if [ "$1" = stale ] && ! grep -qs stale "$TRACE"; then token=revoked; fi
record "$1"
echo "{{\"status\": {{\"token\": \"$token\", \"expirationTimestamp\": \"$2-01-01T00:00:00Z\"}}}}"
"#,
        Kubernetes::TOKEN
    );
    let plugin = cluster.sandbox.write_program("plugin", &script);
    let own: Value = serde_json::from_str(&kube.kubeconfig()).unwrap();
    let trace = cluster.sandbox.trace();
    for (name, year, after_one_run) in
        [("lasting", "2999", 1), ("stale", "2999", 2), ("brief", "2000", 1)]
    {
        let user = json!({"exec": {"command": plugin, "args": [name, year]}});
        let settings = kubeconfig(&own["clusters"][0]["cluster"], &user, "tokens");
        apply(&cluster, name, name, &settings).succeeds();
        assert_eq!(trace.count(name), after_one_run, "{name}");
        apply(&cluster, name, &format!("{name}-2"), &settings).succeeds();
        assert_eq!(trace.count(name) > after_one_run, name == "brief", "{name}");
    }
}

#[test]
fn a_busy_server_is_left_alone_for_as_long_as_it_asks() {
    let busy =
        |status, seconds| Response::status(status).header(&format!("Retry-After: {seconds}"));
    let mut answers = [busy(503, 1), busy(429, 10)].into_iter();
    let server = HttpServer::start(move |_| {
        answers.next().unwrap_or_else(|| Response::status(400).body("the last answer"))
    });
    let settings = kubeconfig(
        &json!({"server": server.url(), "insecure-skip-tls-verify": true}),
        &json!({}),
        "a",
    );
    // The short wait costs none of the two attempts.
    apply(&Cluster::start(), "app", "a", &settings).fails().says("the last answer");
    let times: Vec<_> = server.requests().iter().map(|it| it.time).collect();
    assert!(times[1] - times[0] >= Duration::from_secs(1));
    assert!(times[2] - times[1] >= Duration::from_millis(9_900));
}
