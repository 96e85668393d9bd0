//! Fixtures for the unit tests.

use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    task::JoinHandle,
};
use windlass_proto::v1::{Assignment, Verb};

pub fn assignment(id: &str, kind: &str, spec: &Value) -> Assignment {
    Assignment {
        attempt_id: id.into(),
        namespace: "default".into(),
        resource: "shop".into(),
        run: 4,
        task: "app".into(),
        attempt: 1,
        kind: kind.into(),
        spec_json: spec.to_string(),
        idempotency_key: "key-1".into(),
        checksum: "sum".into(),
        verb: Verb::Apply.into(),
        ..Assignment::default()
    }
}

/// A server that answers one request with `head` and `body`. Gives its URL, and the request.
pub async fn answer_once(head: &str, body: &str) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let response = format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    let request = tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        let mut request = Vec::new();
        while !is_whole(&String::from_utf8_lossy(&request)) {
            assert_ne!(socket.read_buf(&mut request).await.unwrap(), 0);
        }
        socket.write_all(response.as_bytes()).await.unwrap();
        String::from_utf8(request).unwrap()
    });
    (url, request)
}

fn is_whole(request: &str) -> bool {
    request.split_once("\r\n\r\n").is_some_and(|(head, body)| {
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        body.len() >= length.map_or(0, |length| length.parse().unwrap())
    })
}
