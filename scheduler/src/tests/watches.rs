use std::collections::BTreeSet;

use tonic::{Code, Streaming};
use windlass_proto::v1::{self, runner_message::Body as Up};

use super::rig::{Rig, done, soon};

type Watch = Streaming<v1::WatchResourcesResponse>;

async fn watch(rig: &Rig, resume_token: &str) -> Result<Watch, Code> {
    let request = v1::WatchResourcesRequest {
        selector: "tier=web".into(),
        resume_token: resume_token.into(),
        ..Default::default()
    };
    let opened = rig.resources().watch(request).await;
    opened.map(|it| it.into_inner()).map_err(|status| status.code())
}

/// The names that changed and those that went, up to the next token, and that token.
async fn round(watch: &mut Watch) -> (Vec<String>, Vec<String>, String) {
    let (mut changed, mut removed) = (BTreeSet::new(), BTreeSet::new());
    loop {
        let response = soon(watch.message()).await.unwrap().unwrap();
        changed.extend(response.resources.into_iter().map(|it| it.metadata.unwrap().name));
        removed.extend(response.removed.into_iter().map(|it| it.name));
        if !response.resume_token.is_empty() {
            return (Vec::from_iter(changed), Vec::from_iter(removed), response.resume_token);
        }
    }
}

#[tokio::test]
async fn a_resumed_watch_gets_what_changed_went_or_stopped_matching() {
    let rig = Rig::start().await;
    for name in ["deleted", "same", "unlabelled"] {
        rig.apply(name).await.unwrap();
    }
    let (all, _, token) = round(&mut watch(&rig, "").await.unwrap()).await;
    assert_eq!(all, ["deleted", "same", "unlabelled"]);

    let delete = v1::DeleteRequest { name: "deleted".into(), ..Default::default() };
    assert!(rig.resources().delete(delete).await.unwrap().into_inner().gone);
    let patch = v1::PatchResourceRequest {
        name: "unlabelled".into(),
        remove_labels: vec!["tier".into()],
        ..Default::default()
    };
    rig.resources().patch(patch).await.unwrap();
    rig.apply("new").await.unwrap();

    let mut resumed = watch(&rig, &token).await.unwrap();
    let (changed, removed, _) = round(&mut resumed).await;
    assert_eq!(changed, ["new"]);
    assert_eq!(removed, ["deleted", "unlabelled"]);
    rig.apply("later").await.unwrap();
    assert_eq!(round(&mut resumed).await.0, ["later"]);
    assert_eq!(watch(&rig, "999999").await.err(), Some(Code::OutOfRange));
}

#[tokio::test]
async fn pages_hold_each_resource_once() {
    let rig = Rig::start().await;
    for name in ["c", "a", "d", "b"] {
        rig.apply(name).await.unwrap();
    }
    let mut request = v1::ListResourcesRequest { page_size: 2, ..Default::default() };
    for (names, more) in [(["a", "b"], true), (["c", "d"], false)] {
        let page = rig.resources().list(request.clone()).await.unwrap().into_inner();
        let listed: Vec<_> =
            page.resources.into_iter().map(|it| it.metadata.unwrap().name).collect();
        assert_eq!(listed, names);
        assert_eq!(!page.next_page_token.is_empty(), more);
        request.page_token = page.next_page_token;
    }
}

#[tokio::test]
async fn a_run_is_sent_whole_then_only_its_changed_tasks_until_it_ends() {
    let rig = Rig::start().await;
    let mut runner = rig.attach().await;
    rig.apply("x").await.unwrap();
    let a = runner.assigned().await;
    let request = v1::WatchRunRequest { name: "x".into(), ..Default::default() };
    let mut watch = rig.runs().watch(request).await.unwrap().into_inner();
    assert_eq!(soon(watch.message()).await.unwrap().unwrap().tasks.len(), 2);

    runner.say(Up::Progress(v1::Progress { attempt_id: a.clone(), message: "half".into() }));
    let tasks = soon(watch.message()).await.unwrap().unwrap().tasks;
    assert_eq!(tasks.iter().map(|it| &it.message).collect::<Vec<_>>(), ["half"]);

    runner.end(&a, 0, done()).await;
    let b = runner.assigned().await;
    runner.end(&b, 0, done()).await;
    let mut last = v1::Run::default();
    while let Some(run) = soon(watch.message()).await.unwrap() {
        last = run;
    }
    assert_eq!(last.state(), v1::RunState::Succeeded);
    assert_eq!(last.tasks.last().unwrap().state(), v1::TaskState::Succeeded);
}
