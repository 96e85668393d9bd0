//! A proxy that speaks HTTP's `CONNECT` and SOCKS5, wants a login, and leads only to one server.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::mpsc::{self, Receiver, Sender},
    thread,
};

/// The login, as it is written in a URL.
pub const LOGIN: &str = "me:p%40ss";

pub struct Proxy {
    pub address: String,
    /// The host that each client asked for.
    pub hosts: Receiver<String>,
}

impl Proxy {
    pub fn start(upstream: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (upstream, (sender, hosts)) = (upstream.to_owned(), mpsc::channel());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (upstream, sender) = (upstream.clone(), sender.clone());
                thread::spawn(move || relay(client, &upstream, &sender));
            }
        });
        Self { address, hosts }
    }
}

fn relay(mut client: TcpStream, upstream: &str, hosts: &Sender<String>) -> io::Result<()> {
    let host = if take(&client, 1)? == [5] { socks(&client)? } else { connect(&client)? };
    let _ = hosts.send(host);
    let mut server = TcpStream::connect(upstream)?;
    let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut answers, &mut back));
    io::copy(&mut client, &mut server)?;
    server.shutdown(Shutdown::Both)
}

fn connect(mut client: &TcpStream) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(take(client, 1)?[0].into());
    }
    assert!(head.contains("Basic bWU6cEBzcw=="), "{head}");
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok(head.split([' ', ':']).nth(1).unwrap().into())
}

fn socks(mut client: &TcpStream) -> io::Result<String> {
    const BY_PASSWORD: u8 = 2;
    const CONNECT_TO_NAME: [u8; 4] = [5, 1, 0, 3];
    assert!(counted(client)?.contains(&BY_PASSWORD));
    client.write_all(&[5, BY_PASSWORD])?;
    take(client, 1)?;
    assert_eq!((&counted(client)?[..], &counted(client)?[..]), (&b"me"[..], &b"p@ss"[..]));
    client.write_all(&[1, 0])?;
    assert_eq!(take(client, 4)?, CONNECT_TO_NAME);
    let (host, _port) = (counted(client)?, take(client, 2)?);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(String::from_utf8(host).unwrap())
}

/// Bytes that follow their count.
fn counted(client: &TcpStream) -> io::Result<Vec<u8>> {
    take(client, take(client, 1)?[0].into())
}

fn take(mut client: &TcpStream, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    client.read_exact(&mut bytes).map(|()| bytes)
}
