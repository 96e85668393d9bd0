//! Who gets in, and from where.

use serde_json::json;
use windlass_tests::Cluster;

use super::{
    Ui,
    client::{KEY, Stream, Visitor},
    token,
};

/// A watch of an empty fleet, past its first message.
#[track_caller]
fn watch(visitor: &Visitor) -> Stream {
    let mut stream = visitor.stream("Resources/Watch", json!({})).unwrap();
    assert!(stream.message()["resumeToken"].is_string());
    stream
}

#[test]
fn a_link_logs_in_once_and_the_browser_never_gets_the_token() {
    let cluster = Cluster::with(&[], []);
    let ui = Ui::start(&cluster);
    ui.visitor().try_to_log_in(json!({"code": ""})).fails(401, "UNAUTHENTICATED", "link");
    let answer = ui.visitor().try_to_log_in(json!({"code": ui.code()}));
    assert!(answer.json()["key"].is_string());
    let again = ui.visitor().try_to_log_in(json!({"code": ui.code()}));
    again.fails(401, "UNAUTHENTICATED", "used already");

    let (cookie, flags) = answer.headers["set-cookie"].split_once("; ").unwrap();
    let port = ui.address.rsplit(':').next().unwrap();
    assert!(cookie.starts_with(&format!("windlass_session_{port}=")), "{cookie}");
    assert_eq!(flags, "HttpOnly; SameSite=Strict; Path=/");
    let admin = cluster.scheduler.admin_token();
    assert!(!format!("{answer:?}{}", ui.process.stdout()).contains(admin.trim()));
}

#[test]
fn only_a_token_that_may_read_logs_in() {
    let cluster = Cluster::with(&[], []);
    let ui = Ui::start(&cluster);
    let attempt = |token: &str| ui.visitor().try_to_log_in(json!({"token": token}));
    for wrong in ["wrong", "", "naïve", "two\nlines"] {
        attempt(wrong).fails(401, "UNAUTHENTICATED", "token");
    }
    attempt(&cluster.scheduler.runner_token()).fails(403, "PERMISSION_DENIED", "may not read");
    ui.visitor().try_to_log_in(json!({})).fails(400, "INVALID_ARGUMENT", "");

    let pasted = format!(" {}\r\n", token(&cluster, "ann --role viewer"));
    assert_eq!(ui.log_in(&pasted).who_am_i().json()["token"]["name"], "ann");
}

#[test]
fn a_call_needs_the_cookie_and_the_key_of_one_session() {
    let cluster = Cluster::with(&[], []);
    let ui = Ui::start(&cluster);
    let (user, other) = (ui.follow_link(), ui.log_in(&cluster.scheduler.admin_token()));
    for half in [user.without(KEY), user.without("cookie"), user.with(KEY, other.header(KEY))] {
        half.who_am_i().fails(401, "UNAUTHENTICATED", "log in");
        half.send("DELETE", "/session", "").fails(401, "UNAUTHENTICATED", "log in");
        assert_eq!(half.stream("Resources/Watch", json!({})).unwrap().end(), "UNAUTHENTICATED");
    }
    let crowded = user.with("cookie", &format!("town=Köln; bare; {}", user.header("cookie")));
    assert_eq!(crowded.who_am_i().json()["token"]["name"], "admin");
}

#[test]
fn other_hosts_and_origins_are_refused() {
    let cluster = Cluster::with(&[], []);
    let ui = Ui::start(&cluster);
    let renamed =
        |it: &Visitor, host: &str| it.with("host", host).with("origin", &format!("http://{host}"));
    let user = ui.log_in(&cluster.scheduler.admin_token());
    let rebound = renamed(&user, &ui.address.replace("127.0.0.1", "other.example"));
    rebound.send("GET", "/", "").fails(403, "PERMISSION_DENIED", "--public-url");

    let origins = ["http://other.example", "http://127.0.0.1:1", "null"];
    let strangers = origins.map(|origin| user.with("origin", origin));
    for stranger in strangers.into_iter().chain([user.without("origin"), rebound]) {
        let login = stranger.try_to_log_in(json!({"code": ui.code()}));
        for answer in [login, stranger.who_am_i(), stranger.send("DELETE", "/session", "")] {
            answer.fails(403, "PERMISSION_DENIED", &ui.address);
        }
        assert_eq!(stranger.stream("Resources/Watch", json!({})).err(), Some(403));
    }
    watch(&user);
    // As through `ssh -L`.
    watch(&renamed(&ui.visitor(), "localhost:8080").log_in(json!({"code": ui.code()})));
}

#[test]
fn logging_out_or_revoking_the_token_ends_the_session_and_its_streams() {
    let cluster = Cluster::with(&[], []);
    let ui = Ui::start(&cluster);
    let secret = token(&cluster, "ann --role viewer");
    let [(first, first_watch), (second, second_watch)] = [(); 2].map(|()| {
        let visitor = ui.log_in(&secret);
        let stream = watch(&visitor);
        (visitor, stream)
    });

    let answer = first.send("DELETE", "/session", "");
    assert!(answer.headers["set-cookie"].contains("Max-Age=0"), "{answer:?}");
    assert_eq!(first_watch.end(), "UNAUTHENTICATED");
    first.who_am_i().fails(401, "UNAUTHENTICATED", "log in");
    assert_eq!(second.who_am_i().status, 200);

    cluster.run("token revoke ann").succeeds();
    assert_eq!(second_watch.end(), "UNAUTHENTICATED");
    second.who_am_i().fails(401, "UNAUTHENTICATED", "revoked");
}
