//! The manifests in `examples/`.

use std::fs;

use windlass_tests::{Cluster, HttpServer, Response, Sandbox, repository};

fn example(name: &str) -> String {
    fs::read_to_string(repository().join("examples").join(name)).unwrap()
}

#[test]
fn all_are_valid_together() {
    let folder = repository().join("examples");
    Sandbox::new().cli().run_with("validate -f", &[folder.to_str().unwrap()]).succeeds();
}

#[test]
fn approval_releases_once_approved_and_tells_a_webhook_if_it_has_one() {
    let cluster = Cluster::start();
    let server = HttpServer::start(|_| Response::status(200));
    for flags in [String::new(), format!("--param version=1.5 --param webhook={}", server.url())] {
        cluster.feed(&format!("apply -f - {flags}"), example("approval.yaml")).succeeds();
        cluster.until_task("release", "sign-off", "Waiting");
        cluster.run("approve release --wait").succeeds();
    }
    cluster.run("logs release publish").says("shop-1.5");
    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert!(String::from_utf8_lossy(&request.body).contains("shop-1.5"));
}

#[test]
fn fleet_halts_on_a_broken_image_and_recovers() {
    let cluster = Cluster::start();
    let apply =
        |flags: &str| cluster.feed(&format!("apply -f - --wait {flags}"), example("fleet.yaml"));
    apply("").succeeds();
    apply("--param image=shop:broken").fails();
    assert_eq!(cluster.items("get --condition Ready=TaskFailed").len(), 2);
    apply("--param image=shop:1.5").succeeds();
    apply("--param image=shop:1.5 --param replicas=5").succeeds();
    assert_eq!(cluster.describe("shop-paris").run()["plans"][0], "scale");
}

#[test]
fn dependencies_pass_their_outputs_on() {
    let cli = Sandbox::new().cli();
    let shown = cli.feed("run -f -", example("dependencies.yaml")).succeeds();
    shown.says("connecting to postgres://app:***@db.shop.internal").never_says("change-me");
}
