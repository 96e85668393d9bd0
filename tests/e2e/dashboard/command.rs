//! The flags of `ui` and `dev`, and what they print.

use std::net::TcpListener;

use serde_json::json;
use windlass_tests::{Cluster, Sandbox, Signal};

use super::{Ui, client::Visitor};

#[test]
fn dev_serves_the_dashboard_and_ui_finds_it_and_another_port() {
    let cli = Sandbox::new().cli();
    let mut dev = Ui::of(cli.spawn("dev --listen 127.0.0.1:0"));
    let mut ui = Ui::of(cli.spawn("ui"));
    assert_ne!(dev.address, ui.address);
    let watches = [&dev, &ui].map(|it| {
        let mut watch = it.follow_link().stream("Resources/Watch", json!({})).unwrap();
        assert!(watch.message()["resumeToken"].is_string());
        watch
    });
    for process in [&mut ui.process, &mut dev.process] {
        process.signal(Signal::SIGINT);
        process.finish().succeeds();
    }
    drop(watches);

    let mut plain = cli.spawn("dev --listen 127.0.0.1:0 --no-ui");
    plain.wait_for("Listening on ");
    assert!(cli.items("get").is_empty());
    plain.terminate().succeeds().never_says("Dashboard");
}

#[test]
fn what_cannot_be_served_is_refused_with_the_cause() {
    let cli = Sandbox::new().cli();
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = holder.local_addr().unwrap().to_string();
    cli.run(&format!("ui --listen {taken}")).is_refused().says(&taken).says("in use");
    cli.run(&format!("dev --listen 127.0.0.1:0 --ui-listen {taken}")).is_refused().says(&taken);
    cli.run("dev --ui-listen 0.0.0.0:0").is_refused().says("loopback");
    for flags in ["", "--public-url http://ops.example"] {
        cli.run(&format!("ui --listen 0.0.0.0:0 {flags}")).is_refused().says("--allow-plaintext");
    }
    cli.run("ui --public-url https://ops.example/windlass").is_refused().says("leave out the path");
    cli.run("ui --server ftp://127.0.0.1:1").is_refused().says("not a scheduler's address");
}

#[test]
fn with_no_token_or_no_link_everyone_logs_in_by_token() {
    let cluster = Cluster::with(&[], []);
    let tokenless = Ui::start(&cluster.env("WINDLASS_TOKEN", ""));
    for ui in [tokenless, Ui::of(cluster.spawn("ui --listen 127.0.0.1:0 --no-link"))] {
        assert_eq!(ui.link, format!("http://{}/", ui.address));
        assert_eq!(ui.log_in(&cluster.scheduler.admin_token()).who_am_i().status, 200);
    }
}

#[test]
fn behind_a_tls_proxy_the_cookie_is_secure_and_only_the_public_origin_calls() {
    let cluster = Cluster::with(&[], []);
    let mut process = cluster.spawn("ui --listen 127.0.0.1:0 --public-url https://ops.example");
    let address = process.wait_for("Listening on http://");
    let code = process.wait_for("Dashboard: https://ops.example/#code=");
    let direct = Visitor::at(&address);
    let login = |visitor: &Visitor| visitor.try_to_log_in(json!({"code": code}));
    login(&direct).fails(403, "PERMISSION_DENIED", "https://ops.example/");

    // A proxy may pass the host on, or put in the one that it dials.
    let rewritten = direct.with("origin", "https://ops.example");
    assert!(login(&rewritten).headers["set-cookie"].contains("; Secure"));
    let passed_on = rewritten.with("host", "ops.example");
    let user = passed_on.log_in(json!({"token": cluster.scheduler.admin_token()}));
    assert_eq!(user.who_am_i().status, 200);
    user.with("origin", "http://ops.example").who_am_i().fails(403, "PERMISSION_DENIED", "https");
}
