//! What checks, webhooks and git talk to.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Instant,
};

/// A request that a server got.
#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// The path and query, as sent.
    pub target: String,
    /// The body.
    pub body: Vec<u8>,
    /// When it came.
    pub time: Instant,
    headers: Vec<(String, String)>,
}

impl Request {
    /// A header's value, or empty text.
    pub fn header(&self, name: &str) -> &str {
        let found = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map_or("", |(_, value)| value)
    }

    fn read(stream: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let own =
            |it: &httparse::Header| (it.name.into(), String::from_utf8_lossy(it.value).into());
        let mut request = Self {
            method: parsed.method.unwrap_or_default().into(),
            target: parsed.path.unwrap_or_default().into(),
            body: Vec::new(),
            time: Instant::now(),
            headers: parsed.headers.iter().map(own).collect(),
        };
        let length = request.header("content-length").parse().unwrap_or(0);
        reader.take(length).read_to_end(&mut request.body)?;
        Ok(request)
    }
}

/// An answer.
pub struct Response {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Response {
    /// One with no body.
    pub fn status(status: u16) -> Self {
        Self { status, headers: String::new(), body: Vec::new() }
    }

    /// Adds a header, as `NAME: VALUE`.
    pub fn header(mut self, line: &str) -> Self {
        self.headers += &format!("{line}\r\n");
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    fn write(&self, mut stream: &TcpStream) -> io::Result<()> {
        let (status, headers, length) = (self.status, &self.headers, self.body.len());
        let head = format!(
            "HTTP/1.1 {status} Status\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
        );
        stream.write_all(&[head.as_bytes(), &self.body].concat())
    }
}

/// An HTTP server on a free loopback port, which keeps the requests that it gets.
pub struct HttpServer {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl HttpServer {
    /// Answers one request at a time, until dropped.
    pub fn start(mut answer: impl FnMut(&Request) -> Response + Send + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let server =
            Self { address: listener.local_addr().expect("it is bound"), requests: Arc::default() };
        let requests = Arc::downgrade(&server.requests);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let request = Request::read(&stream);
                let Some(requests) = requests.upgrade() else {
                    break;
                };
                if let Ok(request) = request {
                    let response = answer(&request);
                    lock(&requests).push(request);
                    let _ = response.write(&stream);
                }
            }
        });
        server
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> String {
        self.address.to_string()
    }

    /// `http://HOST:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.requests).clone()
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        // The thread ends at the next connection, once its list of requests is gone.
        self.requests = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

fn lock(requests: &Mutex<Vec<Request>>) -> MutexGuard<'_, Vec<Request>> {
    requests.lock().unwrap_or_else(PoisonError::into_inner)
}
