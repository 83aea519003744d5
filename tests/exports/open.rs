//! `rtl open`, with the test in the place of the browser.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use rtl_testkit::{Scratch, wait_until};

use crate::{convert, start_trace};

const UI: &str = "https://ui.perfetto.dev";

/// The head and the body of the answer.
fn ask(port: u16, method: &str, target: &str, origin: Option<&str>) -> (String, Vec<u8>) {
    let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let origin = origin.map_or(String::new(), |origin| format!("Origin: {origin}\r\n"));
    write!(server, "{method} {target} HTTP/1.1\r\nHost: 127.0.0.1:9001\r\n{origin}\r\n").unwrap();
    let mut answer = Vec::new();
    server.read_to_end(&mut answer).unwrap();
    let body = answer.split_off(answer.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
    (String::from_utf8(answer).unwrap(), body)
}

#[test]
fn only_perfetto_gets_the_timeline_and_then_rtl_ends() {
    let scratch = Scratch::new();
    start_trace(&scratch).steps(1000, 3, "").finish();
    convert(&scratch, "pftrace");
    fs::create_dir(scratch.join("tmp")).unwrap();
    let mut rtl = scratch.rtl(["open", "trace.db", "--port", "0"]).env("TMPDIR", scratch.join("tmp")).spawn();
    let target = rtl.expect(&format!("{UI}/#!/?url=http://127.0.0.1:9001"));
    let port = wait_until("the port to forward", || {
        rtl.stderr().split_once("ssh -N -L 9001:127.0.0.1:")?.1.split_once(' ')?.0.parse().ok()
    });

    let _idle = TcpStream::connect(("127.0.0.1", port)).unwrap();
    for origin in [None, Some("https://example.com"), Some("https://ui.perfetto.dev.example.com")] {
        let (head, body) = ask(port, "GET", &target, origin);
        assert!(head.contains(" 403 ") && !head.contains("Allow-Origin") && body.is_empty(), "{head}");
    }
    for other in ["/trace.db.pftrace", "/status", "/../trace.db"] {
        let (head, body) = ask(port, "GET", other, Some(UI));
        assert!(head.contains(" 404 ") && body.is_empty(), "{head}");
    }
    assert!(ask(port, "OPTIONS", &target, Some(UI)).0.contains("Access-Control-Allow-Private-Network: true"));

    let (head, body) = ask(port, "GET", &target, Some(UI));
    assert!(head.contains(&format!("Access-Control-Allow-Origin: {UI}\r\n")), "{head}");
    assert_eq!(body, fs::read(scratch.join("pftrace")).unwrap());
    rtl.wait().ok();
    assert_eq!(fs::read_dir(scratch.join("tmp")).unwrap().count(), 0);
}

#[test]
fn an_ending_that_means_something_else_points_to_its_command() {
    let scratch = Scratch::new();
    start_trace(&scratch).steps(1000, 1, "").finish();
    for (name, advice) in [("x.HTML", "rtl report"), ("x.md", "--markdown"), ("x.xlsx", "-f csv")] {
        let refused = scratch.rtl(["convert", "trace.db", "-o", name]).output();
        assert!(refused.code() == 1 && refused.stderr.contains(advice), "{refused:?}");
    }
    assert_eq!(scratch.files(), ["trace.db"]);
    scratch.rtl(["convert", "trace.db", "-o", "x.html", "-f", "perfetto"]).ok();
    scratch.rtl(["convert", "trace.db", "-o", "x.trace"]).ok();
    assert_eq!(fs::read(scratch.join("x.html")).unwrap(), fs::read(scratch.join("x.trace")).unwrap());
}
