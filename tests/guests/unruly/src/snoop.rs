//! Reports what a cell can see of the world. `args.port` is that of the test's own listener.

use std::io::{self, Read};
use std::{env, fs};

use serde_json::{Value, json};
use wasip2::sockets::instance_network::instance_network;
use wasip2::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::tcp_create_socket::create_tcp_socket;

use crate::toolcell::plugin::http;
use crate::toolcell::plugin::state::{Scope, get_state};
use crate::{Reply, number, refusal_kind};

pub fn snoop(args: &Value) -> Reply {
    let port = number(args, "port")?;
    let request = http::Request {
        method: "GET".into(),
        url: format!("http://127.0.0.1:{port}/"),
        headers: Vec::new(),
        body: Vec::new(),
    };
    let listing = get_state(Scope::Session, "*").map_err(|refusal| refusal.message)?;
    let report = json!({
        "env": env::vars_os().count(),
        "args": env::args_os().count(),
        "stdin": io::stdin().read_to_end(&mut Vec::new()).unwrap_or(0),
        "files": fs::read_dir("/").is_ok() || fs::read_dir(".").is_ok(),
        "tcp": connect(port).is_ok(),
        "http": http::send(&request).is_ok(),
        "state": refusal_kind(get_state(Scope::Session, "secret")),
        "listed": listing.and_then(|keys| keys.parse::<Value>().ok()),
    });
    Ok(report.to_string())
}

/// Calls WASI directly, so that a failure is the host's refusal and not a gap in the C library.
fn connect(port: u16) -> Result<(), ErrorCode> {
    let address = (127, 0, 0, 1);
    let listener = IpSocketAddress::Ipv4(Ipv4SocketAddress { address, port });
    let socket = create_tcp_socket(IpAddressFamily::Ipv4)?;
    socket.start_connect(&instance_network(), listener)?;
    socket.subscribe().block();
    socket.finish_connect().map(drop)
}
