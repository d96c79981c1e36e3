//! A loopback proxy before a test's PostgreSQL server, which fails as a network can.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::Postgres;

/// What the text of a commit's statement holds.
const COMMIT: &[u8] = b"toolcell_commit";

/// The kinds of the server's messages that matter here.
const COMMAND_COMPLETE: u8 = b'C';
const ERROR: u8 = b'E';
const READY_FOR_QUERY: u8 = b'Z';

/// It runs until the test's runtime ends.
pub struct Proxy {
    port: u16,
    faults: Arc<Faults>,
}

#[derive(Default)]
struct Faults {
    /// A connection is silent if this has changed since it was opened.
    silences: AtomicUsize,
    must_cut_a_commit: AtomicBool,
    commits_cut: AtomicUsize,
}

impl Proxy {
    pub async fn before(server: &Postgres) -> Self {
        let server_port = server.port;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            faults: Arc::default(),
        };
        let faults = proxy.faults.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                // An error only means that one side has gone, which ends the connection.
                tokio::spawn(relay(client, server_port, faults.clone()));
            }
        });
        proxy
    }

    pub fn url(&self, query: &str) -> String {
        format!("postgres://test@127.0.0.1:{}/postgres?{query}", self.port)
    }

    /// The connections that are open now stay open, and carry nothing more. New ones work.
    pub fn silence_open_connections(&self) {
        self.faults.silences.fetch_add(1, SeqCst);
    }

    /// The next commit that succeeds has its connection closed in place of its answer.
    pub fn cut_next_commit(&self) {
        self.faults.must_cut_a_commit.store(true, SeqCst);
    }

    pub fn commits_cut(&self) -> usize {
        self.faults.commits_cut.load(SeqCst)
    }
}

async fn relay(mut client: TcpStream, server_port: u16, faults: Arc<Faults>) -> io::Result<()> {
    let silences_at_start = faults.silences.load(SeqCst);
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;

    let mut request = vec![0; 1 << 16];
    let mut answer = vec![0; 1 << 16];
    // The answer to a commit is kept here until it is whole.
    let mut withheld: Option<Vec<u8>> = None;
    loop {
        let (is_request, length) = tokio::select! {
            length = client.read(&mut request) => (true, length?),
            length = server.read(&mut answer) => (false, length?),
        };
        if faults.silences.load(SeqCst) != silences_at_start {
            return std::future::pending().await;
        }
        if length == 0 {
            return Ok(());
        }

        if is_request {
            let bytes = &request[..length];
            if faults.must_cut_a_commit.load(SeqCst) && is_commit(bytes) {
                withheld.get_or_insert_default();
            }
            server.write_all(bytes).await?;
            continue;
        }
        let Some(mut so_far) = withheld.take() else {
            client.write_all(&answer[..length]).await?;
            continue;
        };
        so_far.extend_from_slice(&answer[..length]);
        let kinds = message_kinds(&so_far);
        if !kinds.contains(&READY_FOR_QUERY) {
            withheld = Some(so_far);
            continue;
        }
        let has_committed = kinds.contains(&COMMAND_COMPLETE) && !kinds.contains(&ERROR);
        if has_committed && faults.must_cut_a_commit.swap(false, SeqCst) {
            faults.commits_cut.fetch_add(1, SeqCst);
            return Ok(());
        }
        client.write_all(&so_far).await?;
    }
}

fn is_commit(request: &[u8]) -> bool {
    request.windows(COMMIT.len()).any(|part| part == COMMIT)
}

/// The kind of each of the server's messages. A message is its kind, a length that counts itself, and a body.
fn message_kinds(answer: &[u8]) -> Vec<u8> {
    let mut kinds = Vec::new();
    let mut at = 0;
    while let Some(header) = answer.get(at..at + 5) {
        kinds.push(header[0]);
        let length = u32::from_be_bytes(header[1..].try_into().unwrap());
        at += 1 + length as usize;
    }
    kinds
}
