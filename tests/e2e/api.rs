//! The API's conventions, which the command line hides.

use tonic::Code;
use windlass_proto::v1::{ApplyRequest, ListResourcesRequest, PatchResourceRequest};
use windlass_tests::{Cluster, block_on, resource};

const SPEC: &str = "{tasks: [{name: t, kind: Dummy}]}";

fn request(manifest: String) -> ApplyRequest {
    ApplyRequest { manifest, ..Default::default() }
}

#[test]
fn the_scheduler_checks_an_apply_whole_without_the_command_line() {
    let cluster = Cluster::with(&[], []);
    let mut resources = cluster.scheduler.api().resources();
    let typos = resource("one", "{taks: []}") + &resource("two", "{parms: {}}");
    let cases = [
        (typos, ["did you mean `tasks`", "did you mean `params`"]),
        ("#".repeat(65 << 20), ["64 MiB", "apply"]),
    ];
    for (bad, causes) in cases {
        let refusal =
            block_on(resources.apply(request(resource("fine", SPEC) + &bad))).unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument);
        assert!(causes.iter().all(|it| refusal.message().contains(it)), "{refusal}");
    }
    assert!(cluster.items("get").is_empty());
}

#[test]
fn pages_of_a_list_cover_every_resource_once() {
    let cluster = Cluster::with(&[], []);
    let names = ["a", "b", "c", "d", "e"];
    cluster.apply(&names.map(|name| resource(name, SPEC)).concat());
    let mut resources = cluster.scheduler.api().resources();
    let mut request = ListResourcesRequest { page_size: 2, ..Default::default() };
    let mut listed = Vec::new();
    for _ in 0..3 {
        let page = block_on(resources.list(request.clone())).unwrap().into_inner();
        listed.extend(page.resources.into_iter().map(|it| it.metadata.unwrap().name));
        request.page_token = page.next_page_token;
    }
    assert_eq!(listed, names);
    assert_eq!(request.page_token, "");
}

#[test]
fn a_patch_with_a_stale_etag_is_aborted() {
    let cluster = Cluster::with(&[], []);
    cluster.apply(&resource("app", SPEC));
    let etag = cluster.describe("app")["metadata"]["etag"].as_str().unwrap().to_owned();
    let patch = |tier: &str| {
        let request = PatchResourceRequest {
            name: "app".into(),
            labels: [("tier".into(), tier.into())].into(),
            etag: etag.clone(),
            ..Default::default()
        };
        block_on(cluster.scheduler.api().resources().patch(request))
    };
    patch("web").unwrap();
    assert_eq!(patch("db").unwrap_err().code(), Code::Aborted);
    assert_eq!(cluster.describe("app")["metadata"]["labels"]["tier"], "web");
}
