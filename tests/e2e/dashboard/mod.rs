//! `windlass ui`: its gateway over plain HTTP, and its pages in Chromium.

mod browser;
mod calls;
mod client;
mod command;
mod sessions;

use serde_json::json;
use windlass_tests::{Cli, Process};

use self::client::Visitor;

/// A running `windlass ui` or `windlass dev`.
struct Ui {
    process: Process,
    /// As it was printed.
    link: String,
    address: String,
}

impl Ui {
    #[track_caller]
    fn start(cli: &Cli) -> Self {
        Self::of(cli.spawn("ui --listen 127.0.0.1:0"))
    }

    #[track_caller]
    fn of(mut process: Process) -> Self {
        let link = process.wait_for("Dashboard: ");
        let address = link.split('/').nth(2).unwrap().to_owned();
        Self { process, link, address }
    }

    fn code(&self) -> &str {
        self.link.split_once("#code=").unwrap().1
    }

    /// Someone on its pages who has not logged in.
    fn visitor(&self) -> Visitor {
        Visitor::at(&self.address)
    }

    #[track_caller]
    fn follow_link(&self) -> Visitor {
        self.visitor().log_in(json!({"code": self.code()}))
    }

    #[track_caller]
    fn log_in(&self, token: &str) -> Visitor {
        self.visitor().log_in(json!({"token": token}))
    }
}

/// Makes a token from the arguments of `token create`, and gives its secret.
#[track_caller]
fn token(cli: &Cli, arguments: &str) -> String {
    cli.run(&format!("token create {arguments}")).succeeds().stdout.trim().to_owned()
}
