//! The API's conventions, which the command line hides.

use tonic::Code;
use windlass_proto::v1::{
    Activity, ApplyRequest, GetResourceRequest, ListResourcesRequest, ManifestFile, Metadata,
    Operation, PatchResourceRequest, Resource, WaitRequest, apply_result::Action,
};
use windlass_tests::{Api, Cluster, block_on, resource};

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

#[test]
fn a_patch_whose_operation_asks_for_nothing_is_refused() {
    let cluster = Cluster::with(&[], []);
    cluster.apply(&resource("app", SPEC));
    let operation = Some(Operation { id: "ticket-1".into(), ..Default::default() });
    let request = PatchResourceRequest { name: "app".into(), operation, ..Default::default() };
    let refusal = block_on(cluster.scheduler.api().resources().patch(request)).unwrap_err();
    assert!(refusal.message().contains("retry_posthook: is required"), "{refusal}");
}

#[test]
fn a_manifest_that_was_mangled_on_its_way_into_json_is_told_so() {
    let cluster = Cluster::with(&[], []);
    let mut resources = cluster.scheduler.api().resources();
    let text = "apiVersion: windlass/v1\nkind: Resource\n";
    for (manifest, cause) in [
        ("shop.yaml".to_owned(), "not a file's name"),
        ("a2luZDogUmVzb3VyY2U=".to_owned(), "base64 goes in `files`"),
        (text.replace('\n', "\\n"), "escaped twice"),
        (text.replace('\n', " "), "line ends were lost"),
    ] {
        let refusal = block_on(resources.apply(request(manifest))).unwrap_err();
        assert!(refusal.message().contains(cause), "{refusal}");
    }
    let files = vec![ManifestFile { content: "words".into(), ..Default::default() }];
    let refusal = block_on(resources.apply(ApplyRequest { files, ..Default::default() }));
    assert!(refusal.unwrap_err().message().starts_with("files[0]:1:1: "));
}

#[test]
fn a_resource_that_was_read_can_be_applied_and_its_problems_are_named_by_path() {
    let cluster = Cluster::with(&[], []);
    cluster.apply(&resource("app", SPEC));
    let mut resources = cluster.scheduler.api().resources();
    let get = GetResourceRequest { name: "app".into(), ..Default::default() };
    let read = block_on(resources.get(get)).unwrap().into_inner();
    assert_eq!((&*read.api_version, &*read.kind), ("windlass/v1", "Resource"));
    let mut apply = |change: fn(&mut Resource)| {
        let mut resource = read.clone();
        change(&mut resource);
        let (resources_given, namespace) = (vec![resource], "elsewhere".into());
        let request = ApplyRequest { resources: resources_given, namespace, ..Default::default() };
        let answer = block_on(resources.apply(request)).map_err(|it| it.message().to_owned());
        answer.map(|it| it.into_inner().results.remove(0))
    };

    assert_eq!(apply(|_| {}).unwrap().action(), Action::Unchanged);
    let moved =
        apply(|it| it.metadata = Some(Metadata { name: "app".into(), ..Default::default() }));
    assert_eq!(moved.unwrap().namespace, "elsewhere");
    let refusals = [
        ("resources[0].kind: must be Resource", apply(|it| it.kind = "Secret".into())),
        ("resources[0].apiVersion: ", apply(|it| it.api_version = "windlass/v9".into())),
        ("resources[0].metadata.name: ", apply(|it| it.metadata = None)),
    ];
    for (start, refusal) in refusals {
        let message = refusal.unwrap_err();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn a_wait_succeeds_only_on_ready_and_ends_with_its_token() {
    let cluster = Cluster::start();
    let approval = "{tasks: [{name: t, kind: Approval}]}";
    let held = "{suspend: true, tasks: [{name: t, kind: Dummy}]}";
    cluster.apply(&[resource("asked", approval), resource("held", held)].concat());
    let named = |name: &str| WaitRequest { name: name.into(), ..Default::default() };
    let mut resources = cluster.scheduler.api().resources();
    let mut wait = |name| block_on(resources.wait(named(name)));

    assert_eq!(wait("none").unwrap_err().code(), Code::NotFound);
    let refusal = wait("held").unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert!(refusal.message().contains("(Suspended)"), "{refusal}");

    let brief = cluster.run("token create brief --role viewer --expires 1s").succeeds().stdout;
    let mut viewer = Api::new(&cluster.scheduler.url(), brief.trim()).resources();
    assert_eq!(block_on(viewer.wait(named("asked"))).unwrap_err().code(), Code::Unauthenticated);

    cluster.run("approve asked").succeeds();
    let ready = wait("asked").unwrap().into_inner().status.unwrap();
    assert_eq!(ready.activity(), Activity::Settled);
}

#[test]
fn large_outputs_are_read_whole_and_hide_no_other_resource() {
    let cluster = Cluster::start();
    let task = |number| {
        let script = format!("printf 'k{number}=%01000000d' 0 > $WINDLASS_OUTPUT");
        serde_json::json!({"name": format!("t{number}"), "kind": "Exec", "spec": {"script": script}})
    };
    for (name, tasks) in [("a", 2), ("b", 3), ("c", 5)] {
        let spec = serde_json::json!({"tasks": Vec::from_iter((0..tasks).map(task))});
        cluster.apply_and_wait(&resource(name, &spec.to_string())).succeeds();
    }
    assert_eq!(cluster.run("outputs c k4").succeeds().stdout.trim().len(), 1_000_000);
    assert_eq!(cluster.items("get").len(), 3);

    // This client takes 4 MiB, as most do.
    let mut plain = cluster.scheduler.api().resources().max_decoding_message_size(4 << 20);
    let mut list = |request| block_on(plain.list(request)).unwrap().into_inner().resources.len();
    assert_eq!(list(ListResourcesRequest::default()), 1);
    assert_eq!(list(ListResourcesRequest { omit_outputs: true, ..Default::default() }), 3);
}
