//! Charts and dependencies that are downloaded.

use std::{fs, net::TcpListener};

use serde_json::json;
use windlass_tests::{HttpServer, Output, Process, Response, Sandbox, tool, until};

use super::{CHART, Rig, shop, with_both};

with_both! {
    a_private_repository_and_registry_give_charts_and_dependencies,
}

const PASSWORD: &str = "open-sesame-9";

#[test]
fn a_repository_in_trouble_is_asked_again_and_a_correction_keeps_its_version() {
    let Some(rig) = Rig::start("helm", "repository") else { return };
    let Rig { cluster, .. } = &rig;
    let (folder, mut asked) = (cluster.sandbox.path("repo"), 0);
    let server = HttpServer::start(move |request| {
        asked += 1;
        match fs::read(folder.join(&request.target[1..])) {
            // The first request for the index, and the first for the chart.
            _ if asked == 1 || asked == 3 => Response::status(502),
            Ok(content) => Response::status(200).body(content),
            Err(_) => Response::status(404),
        }
    });
    let publish = |version: &str| {
        rig.helm(&format!("package src/chart --version {version} --destination repo"));
        rig.helm("repo index repo");
    };
    publish("1.0.0");
    cluster.apply_and_wait(&shop(&format!("chart: shop, repo: '{}'", server.url()))).succeeds();
    publish("2.0.0");
    rig.helm("uninstall shop-t");
    cluster.run("sync shop --wait").succeeds();
    rig.helm("list").says("shop-1.0.0");

    rig.helm("uninstall shop-t");
    rig.helm("install shop-t src/chart");
    cluster.run("delete --yes --wait shop").succeeds();
    assert_eq!(rig.history(), "deployed", "a stranger's release stays");
}

fn a_private_repository_and_registry_give_charts_and_dependencies(program: &str) {
    let Some(rig) = Rig::start(program, "private") else { return };
    let Rig { cluster, .. } = &rig;
    let Some((_gitea, address)) = start_gitea(&cluster.sandbox) else { return };
    let repository = format!("https://{address}/api/packages/team/helm");
    let registry = format!("oci://{address}/team");
    for name in ["web", "db"] {
        cluster.sandbox.write(&format!("{name}/Chart.yaml"), CHART.replace("shop", name));
        let template = super::SETTINGS.replace("settings", name);
        cluster.sandbox.write(&format!("{name}/templates/a.yaml"), template);
        rig.helm(&format!("package {name}"));
    }
    let upload = format!("-u team:{PASSWORD} -X POST -T web-1.0.0.tgz {repository}/api/charts");
    curl(&cluster.sandbox, &upload).succeeds();
    rig.helm(&format!(
        "push db-1.0.0.tgz {registry} --ca-file ca.pem --username team --password {PASSWORD}"
    ));
    cluster.sandbox.write("trace", "");

    let data = json!({"password": PASSWORD, "ca": cluster.sandbox.read("ca.pem")});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "charts"}, "stringData": data});
    cluster.apply(&secret.to_string()).succeeds();
    let deploy = |chart: &str, password: &str| {
        let login =
            format!("username: team, password: '{password}', ca: '{{{{ secrets.charts.ca }}}}'");
        let both =
            format!("{{url: '{repository}', name: team, {login}}}, {{url: '{registry}', {login}}}");
        cluster.apply_and_wait(&shop(&format!("{chart}, repositories: [{both}]")))
    };
    let installs = |chart: &str, objects: &str| {
        deploy(chart, "{{ secrets.charts.password }}").succeeds();
        assert_eq!(crate::kubernetes::names(&rig.kube, "configmaps"), objects);
    };
    let from_repository = format!("chart: web, repo: '{repository}'");
    deploy(&from_repository, "wrong").fails().says("401");
    installs(&from_repository, "web");
    installs(&format!("chart: '{registry}/db', version: 1.0.0"), "db");
    let both = format!(
        "[{{name: web, version: 1.x, repository: '@team'}}, {{name: db, version: 1.x, repository: '{registry}'}}]"
    );
    rig.write("Chart.yaml", &CHART.replace('}', &format!(", dependencies: {both}}}")));
    installs("chart: chart", "db settings web");
    assert!(!cluster.sandbox.read("trace").contains(PASSWORD));
}

/// A chart repository and a registry in one, for the user `team`. Its certificate is `ca.pem`.
fn start_gitea(sandbox: &Sandbox) -> Option<(Process, String)> {
    let (gitea, openssl) = (tool("gitea", "Helm")?, tool("openssl", "Helm")?);
    tool("curl", "Helm")?;
    let spawn = |program, line: &str| {
        Process::spawn(sandbox, sandbox.command(program).args(line.split_whitespace()))
    };
    let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
        -subj /CN=charts -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem";
    spawn(&openssl, certificate).finish().succeeds();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (root, port) = (sandbox.root().display(), address.port());
    let settings = format!(
        "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
PROTOCOL = https
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = https://{address}/
CERT_FILE = {root}/ca.pem
KEY_FILE = {root}/key.pem
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {root}/gitea/gitea.db
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
[service]
REQUIRE_SIGNIN_VIEW = true
[cron.update_checker]
ENABLED = false
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
"
    );
    sandbox.write("gitea/app.ini", settings);
    let run =
        |line: &str| spawn(&gitea, &format!("-w {root}/gitea -c {root}/gitea/app.ini {line}"));
    run("migrate").finish().succeeds();
    let user = "--username team --email team@example.com --must-change-password=false";
    run(&format!("admin user create {user} --password {PASSWORD}")).finish().succeeds();
    let server = run("web");
    let health = format!("https://{address}/api/healthz");
    until("Gitea to answer", || curl(sandbox, &health).code == Some(0));
    Some((server, address.to_string()))
}

fn curl(sandbox: &Sandbox, line: &str) -> Output {
    let mut command = sandbox.command("curl");
    Process::spawn(sandbox, command.args(["-sSf", "--cacert", "ca.pem"]).args(line.split(' ')))
        .finish()
}
