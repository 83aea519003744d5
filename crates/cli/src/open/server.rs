//! Hands one file to Perfetto's UI over HTTP, and nothing to anybody else.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

pub const ORIGIN: &str = "https://ui.perfetto.dev";

const MAX_REQUEST_BYTES: usize = 16 << 10;
/// Browsers open connections that they never use.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Download {
    file: PathBuf,
    /// Starts with a random word: the other users of this machine can connect too, and claim any origin.
    target: String,
}

impl Download {
    pub fn new(file: PathBuf, name: &str) -> io::Result<Self> {
        let mut random = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        Ok(Self { file, target: format!("/{:032x}/{name}", u128::from_le_bytes(random)) })
    }

    pub fn target(&self) -> &str {
        &self.target
    }
}

/// Returns once the UI has been sent the whole file.
pub fn serve_once(listener: TcpListener, download: Download) -> Result<()> {
    let (download, (done, sent)) = (Arc::new(download), mpsc::channel());
    thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let (download, done) = (Arc::clone(&download), done.clone());
            // A connection that breaks costs nothing: the user loads the page again.
            let _ = thread::Builder::new().spawn(move || {
                if answer(connection, &download).unwrap_or(false) {
                    let _ = done.send(());
                }
            });
        }
    });
    sent.recv().context("the server stopped")
}

/// True if the answer was the file.
fn answer(mut connection: TcpStream, download: &Download) -> Result<bool> {
    let Request { method, target, origin } = Request::read(&mut connection)?;
    if origin != ORIGIN {
        write_head(&mut connection, "403 Forbidden", "", 0)?;
        return Ok(false);
    }
    let allow = format!(
        "Access-Control-Allow-Origin: {ORIGIN}\r\nAccess-Control-Allow-Private-Network: true\r\nVary: Origin\r\n"
    );
    if method == "GET" && target == download.target {
        let mut file = File::open(&download.file)?;
        write_head(&mut connection, "200 OK", &allow, file.metadata()?.len())?;
        io::copy(&mut file, &mut connection)?;
        return Ok(true);
    }
    // The UI also asks this port for a trace processor.
    let status = if method == "OPTIONS" && target == download.target { "200 OK" } else { "404 Not Found" };
    write_head(&mut connection, status, &allow, 0)?;
    Ok(false)
}

fn write_head(connection: &mut TcpStream, status: &str, headers: &str, bytes: u64) -> io::Result<()> {
    let head = format!(
        "HTTP/1.1 {status}\r\n{headers}Content-Type: application/octet-stream\r\nContent-Length: {bytes}\r\n\
         Cache-Control: no-store\r\nConnection: close\r\n\r\n"
    );
    connection.write_all(head.as_bytes())
}

struct Request {
    method: String,
    target: String,
    origin: String,
}

impl Request {
    fn read(connection: &mut TcpStream) -> Result<Self> {
        connection.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        let (mut bytes, mut length) = (vec![0; MAX_REQUEST_BYTES], 0);
        loop {
            let more = connection.read(&mut bytes[length..])?;
            anyhow::ensure!(more > 0, "the request is cut off, or too long");
            length += more;
            let mut headers = [httparse::EMPTY_HEADER; 64];
            let mut request = httparse::Request::new(&mut headers);
            if request.parse(&bytes[..length])?.is_complete() {
                let origin = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("origin"));
                return Ok(Self {
                    method: request.method.unwrap_or_default().into(),
                    target: request.path.unwrap_or_default().into(),
                    origin: origin.map_or("".into(), |header| String::from_utf8_lossy(header.value)).into(),
                });
            }
        }
    }
}
