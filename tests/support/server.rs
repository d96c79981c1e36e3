//! An HTTP server on loopback that keeps what it was sent, and can answer as badly as a test likes.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde_json::Value;

/// A request. The names of its headers are in lower case.
#[derive(Debug, Clone)]
pub struct Received {
    pub method: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

#[derive(Clone)]
pub struct Answer {
    status: u16,
    headers: String,
    body: Vec<u8>,
    /// Whether the server then says nothing more, until the client gives up.
    stalls: bool,
}

impl Answer {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: String::new(),
            body: body.into(),
            stalls: false,
        }
    }

    /// A stream of server-sent events.
    pub fn events(events: &[Value]) -> Self {
        let stream: String = events
            .iter()
            .map(|event| format!("data: {event}\n\n"))
            .collect();
        Self::new(200, stream).header("content-type", "text/event-stream")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn then_stall(self) -> Self {
        Self {
            stalls: true,
            ..self
        }
    }
}

pub struct Server {
    pub port: u16,
    pub url: String,
    shared: Arc<Shared>,
}

/// What the server's threads share with the test.
struct Shared {
    answer: Box<dyn Fn(&Received) -> Answer + Send + Sync>,
    received: Mutex<Vec<Received>>,
    connections: AtomicUsize,
    stopped: AtomicBool,
}

impl Server {
    pub fn new(answer: impl Fn(&Received) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::new(Shared {
            answer: Box::new(answer),
            received: Mutex::default(),
            connections: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        });
        let for_thread = shared.clone();
        std::thread::spawn(move || accept(&listener, &for_thread));
        Self {
            port,
            url: format!("http://127.0.0.1:{port}"),
            shared,
        }
    }

    /// Gives these answers in order, and then the last again.
    pub fn answering(answers: impl Into<Vec<Answer>>) -> Self {
        let answers = answers.into();
        let next = AtomicUsize::new(0);
        Self::new(move |_| {
            let position = next.fetch_add(1, SeqCst).min(answers.len() - 1);
            answers[position].clone()
        })
    }

    pub fn received(&self) -> Vec<Received> {
        self.shared.received.lock().clone()
    }

    /// Whether any request has had this body.
    pub fn has_received(&self, body: &str) -> bool {
        let received = self.shared.received.lock();
        received.iter().any(|request| request.body == body)
    }

    /// The body of each request, as JSON.
    pub fn bodies(&self) -> Vec<Value> {
        self.received()
            .iter()
            .map(|request| serde_json::from_str(&request.body).unwrap())
            .collect()
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        // A connection wakes the thread that accepts them, which then sees that it should stop.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// Serves each connection on a thread of its own.
fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for stream in listener.incoming() {
        if shared.stopped.load(SeqCst) {
            return;
        }
        let Ok(stream) = stream else { continue };
        shared.connections.fetch_add(1, SeqCst);
        let shared = shared.clone();
        // An error only means that the client went away or spoke no HTTP, as some tests intend.
        std::thread::spawn(move || serve(stream, &shared));
    }
}

/// Answers one request, and closes the connection.
fn serve(mut stream: TcpStream, shared: &Shared) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let request = read_request(&mut reader)?;
    shared.received.lock().push(request.clone());

    let answer = (shared.answer)(&request);
    write!(
        stream,
        "HTTP/1.1 {} X\r\nconnection: close\r\n{}\r\n",
        answer.status, answer.headers
    )?;
    stream.write_all(&answer.body)?;
    if answer.stalls {
        // The client sends nothing more, so this returns when it gives up.
        reader.fill_buf()?;
    }
    Ok(())
}

fn read_request(reader: &mut BufReader<TcpStream>) -> io::Result<Received> {
    let mut first_line = String::new();
    reader.read_line(&mut first_line)?;
    let mut words = first_line.split_whitespace();
    let method = words.next().ok_or(io::ErrorKind::InvalidData)?;
    let path = words.next().ok_or(io::ErrorKind::InvalidData)?;

    let mut headers = BTreeMap::new();
    for line in reader.by_ref().lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        if let Some((name, value)) = line.split_once(": ") {
            headers.insert(name.to_lowercase(), value.to_owned());
        }
    }

    let length = match headers.get("content-length") {
        Some(length) => length.parse().unwrap(),
        None => 0,
    };
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok(Received {
        method: method.to_owned(),
        path: path.to_owned(),
        headers,
        body: String::from_utf8_lossy(&body).into(),
    })
}

/// A client for servers on loopback. It ignores the developer's proxy, and loads no certificates.
pub fn http_client() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    builder.build().unwrap()
}

/// A loopback port that nothing is listening on, and that no other test will be given.
///
/// It is below the ports that the system hands out, so it stays free while a server starts or restarts.
pub fn free_port() -> u16 {
    const FIRST: usize = 10_000;
    const COUNT: usize = 20_000;
    // Two runs of the tests on one machine start at different places.
    static NEXT: LazyLock<AtomicUsize> =
        LazyLock::new(|| AtomicUsize::new(rand::random_range(0..COUNT)));
    loop {
        let port = (FIRST + NEXT.fetch_add(1, SeqCst) % COUNT) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}
