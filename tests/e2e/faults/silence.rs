//! Peers that fall silent, or go away in the middle of an answer.

use std::{
    io::{self, Read},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use windlass_tests::{Cluster, PATIENCE, Signal};

#[test]
fn a_read_of_a_frozen_scheduler_gives_up_within_seconds() {
    let mut cluster = Cluster::with(&[], []);
    cluster.scheduler.signal(Signal::SIGSTOP);
    cluster.spawn("get").finish_within(Duration::from_secs(20)).fails().says("does not answer");
}

#[test]
fn every_port_hangs_up_on_a_connection_that_sends_nothing() {
    let mut cluster = Cluster::with(&["--metrics-listen", "127.0.0.1:0"], []);
    let mut ui = cluster.spawn("ui --listen 127.0.0.1:0 --no-link");
    let addresses = [
        ui.wait_for("Dashboard: http://").replace('/', ""),
        cluster.scheduler.wait_for("metrics on "),
        cluster.scheduler.address().to_owned(),
    ];
    for mut silent in addresses.map(|address| TcpStream::connect(address).unwrap()) {
        silent.set_read_timeout(Some(PATIENCE)).unwrap();
        silent.read_to_end(&mut Vec::new()).unwrap();
    }
}

/// The address of a relay that ends each connection after `bytes` of the answers.
fn cut_after(bytes: u64, upstream: &str) -> String {
    let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), upstream.to_owned());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let server = TcpStream::connect(&upstream).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
            thread::spawn(move || {
                io::copy(&mut server.take(bytes), &mut client)?;
                client.shutdown(Shutdown::Write)
            });
        }
    });
    address
}

#[test]
fn a_backup_that_is_cut_short_says_so_plainly_and_keeps_the_earlier_one() {
    let cluster = Cluster::with(&[], []);
    cluster.sandbox.write("saved", "earlier");
    let relayed = cluster.env("WINDLASS_SERVER", cut_after(8192, cluster.scheduler.address()));
    let told = relayed.run("backup saved").fails().never_says("h2");
    told.says("nothing was saved").says("the connection was closed");
    assert_eq!(cluster.sandbox.read("saved"), "earlier");
}
