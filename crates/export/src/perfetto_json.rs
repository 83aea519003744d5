//! The timeline in the Trace Event format, which Perfetto and chrome://tracing read.

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use rtl_store::Id;

use crate::json::Json;
use crate::source::Source;
use crate::staging::Staging;
use crate::stream::{self, Sink};
use crate::timeline::{self, Arrow, Canvas, Slice, Track, Value};

/// Readers hold microseconds in a double, which is sure to keep every nanosecond up to here: 26 days.
const EXACT_UNTIL_NS: i64 = 1 << 51;
const MAX_HEAD_BYTES: usize = 4 << 20;
const DAY_NS: i64 = 86_400_000_000_000;

pub fn write(source: &Source, staging: &mut Staging, output: &Path) -> Result<()> {
    let origin_ns = origin_ns(source);
    stream::write(staging, output, |stream| {
        stream.block.raw(r#"{"displayTimeUnit":"ns","otherData":{"time_origin_ns":""#).number(origin_ns);
        stream.block.raw(r#""},"traceEvents":["#);
        timeline::draw(
            source,
            &mut Events { stream, origin_ns, is_first: true, heads: HashMap::default(), head_bytes: 0 },
        )?;
        stream.block.raw("\n]}\n");
        Ok(())
    })
}

/// What is taken from every time: nothing, or whole days if the clock has run too long.
fn origin_ns(source: &Source) -> i64 {
    let processes = source.processes.values();
    if processes.clone().all(|process| process.end_ns < EXACT_UNTIL_NS) {
        return 0;
    }
    processes.map(|process| process.start_ns.max(0) / DAY_NS * DAY_NS).min().unwrap_or(0)
}

struct Events<'a> {
    stream: &'a mut Sink,
    origin_ns: i64,
    is_first: bool,
    /// By the numbers of a track, and a look.
    heads: HashMap<(u32, u32, Id), Box<[u8]>>,
    head_bytes: usize,
}

impl Events<'_> {
    fn begin(&mut self, phase: &str, pid: u32, tid: u32) -> &mut Vec<u8> {
        let separator = if std::mem::take(&mut self.is_first) { "\n" } else { ",\n" };
        let out = self.stream.block.raw(separator).raw(r#"{"ph":""#).raw(phase);
        out.raw(r#"","pid":"#).number(pid).raw(r#","tid":"#).number(tid)
    }

    /// All of a slice that its look decides.
    fn head(&mut self, track: Track, slice: &Slice, is_instant: bool) {
        let out = self.begin(if is_instant { "i" } else { "X" }, track.pid, track.tid);
        out.raw(r#","cat":"#).text(slice.category).raw(r#","name":"#).text(slice.name);
        for (index, (name, value)) in slice.args().enumerate() {
            out.raw(if index == 0 { r#","args":{""# } else { r#",""# }).raw(name).raw(r#"":"#);
            match value {
                Value::Number(number) => out.number(number),
                Value::Text(text) => out.text(text),
                Value::Sizes([x, y, z]) => {
                    out.raw("\"").number(x).raw(",").number(y).raw(",").number(z).raw("\"")
                }
                Value::True => out.raw("true"),
            };
        }
        if slice.args().next().is_some() {
            out.raw("}");
        }
    }

    /// A track's name comes before its slices, so the head begins with a comma.
    fn remember_head(&mut self, key: (u32, u32, Id), track: Track, slice: &Slice) {
        let start = self.stream.block.len();
        self.head(track, slice, false);
        if self.head_bytes > MAX_HEAD_BYTES {
            (self.heads, self.head_bytes) = Default::default();
        }
        self.head_bytes += self.stream.block.len() - start;
        self.heads.insert(key, self.stream.block[start..].into());
    }

    fn name(&mut self, what: &str, pid: u32, tid: u32, name: &str) -> Result<()> {
        self.begin("M", pid, tid)
            .raw(r#","name":"#)
            .text(what)
            .raw(r#","args":{"name":"#)
            .text(name)
            .raw("}}");
        self.stream.pass_on()
    }
}

impl Canvas for Events<'_> {
    fn process(&mut self, pid: u32, name: &str) -> Result<()> {
        self.name("process_name", pid, pid, name)
    }

    fn track(&mut self, track: Track, name: &str) -> Result<()> {
        self.name("thread_name", track.pid, track.tid, name)
    }

    fn slice(&mut self, track: Track, slice: &Slice) -> Result<()> {
        // An arrow cannot leave an instant, but it can leave a slice of no length.
        let is_instant = slice.end_ns.is_none() && slice.arrow.is_none();
        let since_origin_ns = slice.start_ns.saturating_sub(self.origin_ns);
        match slice.look.map(|look| (track.pid, track.tid, look)).filter(|_| !is_instant) {
            None => self.head(track, slice, is_instant),
            Some(key) => match self.heads.get(&key) {
                Some(head) => self.stream.block.extend_from_slice(head),
                None => self.remember_head(key, track, slice),
            },
        }
        let out = &mut self.stream.block;
        match slice.arrow {
            Some(Arrow::Tail(arrow)) => out.raw(r#","flow_out":true,"bind_id":"#).number(arrow),
            Some(Arrow::Head(arrow)) => out.raw(r#","flow_in":true,"bind_id":"#).number(arrow),
            None => out,
        };
        microseconds(out.raw(r#","ts":"#), since_origin_ns);
        match slice.end_ns {
            Some(end_ns) => microseconds(out.raw(r#","dur":"#), end_ns.saturating_sub(slice.start_ns)),
            None if is_instant => out.raw(r#","s":"t""#),
            None => out.raw(r#","dur":0"#),
        }
        .raw("}");
        self.stream.pass_on()
    }
}

fn microseconds(out: &mut Vec<u8>, signed_ns: i64) -> &mut Vec<u8> {
    let ns = signed_ns.unsigned_abs();
    let digit = |unit: u64| b'0' + (ns / unit % 10) as u8;
    if signed_ns < 0 {
        out.push(b'-');
    }
    out.number(ns / 1000).extend([b'.', digit(100), digit(10), digit(1)]);
    out
}
