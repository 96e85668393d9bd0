//! OCI sources, with Debian's `docker-registry`.

use std::net::TcpStream;

use serde_json::{Value, json};
use windlass_tests::{ClosedPort, Cluster, Process, Sandbox, resource, tool, until};

/// `reader`, with the password `made-up`.
const USERS: &str = "reader:$2b$04$YqwWmlZw6.00p8vFcAx4TefPubkOqgvxzMGKYwFQGCzUeyYEsRZjK";

/// Pushes `app/version` under the tag `$2` as `flux push artifact` does, and prints the digest.
const PUSH: &str = r#"
import base64, hashlib, io, json, sys, tarfile, urllib.request
base, tag = f"http://{sys.argv[1]}/v2/infra", sys.argv[2]
login = "Basic " + base64.b64encode(b"reader:made-up").decode()
def send(method, url, body=b"", kind="application/octet-stream"):
    headers = {"Authorization": login, "Content-Type": kind}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(url, body, headers, method=method)).headers
def blob(body, kind):
    digest = "sha256:" + hashlib.sha256(body).hexdigest()
    send("PUT", send("POST", base + "/blobs/uploads/")["Location"] + "&digest=" + digest, body)
    return {"mediaType": f"application/vnd.cncf.flux.{kind}", "digest": digest, "size": len(body)}
packed = io.BytesIO()
with tarfile.open(fileobj=packed, mode="w:gz") as archive:
    entry = tarfile.TarInfo("app/version")
    entry.size = len(tag)
    archive.addfile(entry, io.BytesIO(tag.encode()))
kind = "application/vnd.oci.image.manifest.v1+json"
layers = [blob(packed.getvalue(), "content.v1.tar+gzip")]
manifest = {"schemaVersion": 2, "mediaType": kind, "config": blob(b"{}", "config.v1+json"), "layers": layers}
print(send("PUT", f"{base}/manifests/{tag}", json.dumps(manifest).encode(), kind)["Docker-Content-Digest"])
"#;

fn serve(sandbox: &Sandbox) -> Option<(Process, String)> {
    // It cannot be told to choose a port and name it.
    let address = ClosedPort::reserve().address();
    let config = json!({
        "version": "0.1",
        "http": {"addr": address},
        "storage": {"filesystem": {"rootdirectory": sandbox.path("registry")}},
        "auth": {"htpasswd": {"realm": "test", "path": sandbox.write("users", USERS)}},
    });
    let mut command = sandbox.command(tool("docker-registry", "OCI sources")?);
    let server = Process::spawn(
        sandbox,
        command.arg("serve").arg(sandbox.write("registry.yml", config.to_string())),
    );
    until("the registry", || TcpStream::connect(&address).is_ok());
    Some((server, address))
}

#[test]
fn an_artifact_is_fetched_by_tag_digest_or_range_with_the_login_of_its_secret() {
    let cluster = Cluster::start();
    let Some(((_server, address), python)) =
        serve(&cluster.sandbox).zip(tool("python3", "OCI sources"))
    else {
        return;
    };
    let push = |tag: &str| {
        let mut command = cluster.sandbox.command(&python);
        Process::spawn(&cluster.sandbox, command.args(["-c", PUSH, &address, tag]))
            .finish()
            .succeeds()
            .stdout
            .trim()
            .to_owned()
    };
    let [pinned, ..] = ["v1.2.0", "v1.10.0", "v2.0.0", "latest"].map(push);
    let login =
        json!({"auths": {&address: {"username": "reader", "password": "made-up"}}}).to_string();
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pull"}, "stringData": {".dockerconfigjson": login}}).to_string());
    let apply = |more: Value| {
        let mut oci = json!({"url": format!("oci://{address}/infra"), "path": "app", "insecure": true, "secret": "pull"});
        more.as_object().unwrap().iter().for_each(|(key, it)| oci[key] = it.clone());
        let task =
            json!({"name": "show", "kind": "Exec", "spec": {"script": "record $(cat version)"}});
        cluster.apply_and_wait(&resource(
            "app",
            &json!({"source": {"oci": oci}, "tasks": [task]}).to_string(),
        ))
    };

    for choice in
        [json!({}), json!({"tag": "v2.0.0"}), json!({"digest": pinned}), json!({"semver": "^1"})]
    {
        apply(choice).succeeds();
    }
    push("v1.11.0");
    cluster.run("sync app --wait").succeeds();
    assert_eq!(cluster.trace.take(), ["latest", "v2.0.0", "v1.2.0", "v1.10.0", "v1.11.0"]);
    for wrong in [
        json!({"tag": "v9"}),
        json!({"secret": null}),
        json!({"insecure": false}),
        json!({"path": "none"}),
    ] {
        apply(wrong).fails();
        assert_eq!(cluster.describe("app").ready(), ("False", "SourceFailed"));
    }

    let repository = json!({"url": format!("oci://{address}/infra"), "ref": {"tag": "latest", "semver": "1.x"}, "insecure": true, "secretRef": {"name": "pull"}});
    let objects = [
        json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "OCIRepository", "metadata": {"name": "a"}, "spec": repository}),
        json!({"kind": "Terraform", "metadata": {"name": "a"}, "spec": {"suspend": true, "sourceRef": {"kind": "OCIRepository", "name": "a"}}}),
    ];
    cluster.apply(&json!({"kind": "List", "items": objects}).to_string());
    let wanted = json!({"url": format!("oci://{address}/infra"), "semver": "1.x", "insecure": true, "secret": "pull"});
    assert_eq!(cluster.describe("a")["spec"]["source"]["oci"], wanted);
}
