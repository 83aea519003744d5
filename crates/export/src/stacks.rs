//! The call tree of `rtl profile`, as folded stacks or in pprof's format.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use prost::Message;
use rtl_report::{CallNode, CallTree, NodeKind};
use rtl_store::printable;

use crate::staging::Staging;
use crate::stream::{self, is_gzipped};

/// Gives `take` the path to each node in which time ends, outermost first.
fn for_each_stack(
    tree: &CallTree,
    mut take: impl FnMut(&[&CallNode], &CallNode) -> Result<()>,
) -> Result<()> {
    let mut path = Vec::new();
    for node in &tree.tree {
        path.truncate(node.depth);
        path.push(node);
        if node.own.count > 0 {
            take(&path, node)?;
        }
    }
    Ok(())
}

/// A line for each stack: its frames with `;` between them, a space, and its nanoseconds.
pub fn write_folded(tree: &CallTree, staging: &mut Staging, output: &Path) -> Result<()> {
    let label = |node: &&CallNode| {
        let label = if node.kind == NodeKind::Frame { node.site.to_string() } else { name(node) };
        // The format has no escapes.
        printable(&label).replace(';', ",")
    };
    stream::write(staging, output, |stream| {
        for_each_stack(tree, |path, node| {
            writeln!(
                stream.block,
                "{} {}",
                path.iter().map(label).collect::<Vec<_>>().join(";"),
                node.own.time_ns
            )?;
            stream.pass_on()
        })
    })
}

fn name(node: &CallNode) -> String {
    if node.kind == NodeKind::Region { format!("[{}]", node.name) } else { node.name.clone() }
}

pub fn write_pprof(tree: &CallTree, staging: &mut Staging, output: &Path) -> Result<()> {
    let mut builder = Builder::default();
    builder.string("");
    let [count, time] = if tree.host { ["samples", "wall"] } else { ["launches", "gpu"] };
    // Readers show the last by default.
    for (kind, unit) in [(count, "count"), (time, "nanoseconds")] {
        let value_type = ValueType { r#type: builder.string(kind), unit: builder.string(unit) };
        builder.profile.sample_type.push(value_type);
    }
    for_each_stack(tree, |path, node| {
        let location_id = path.iter().rev().map(|node| builder.location(node)).collect();
        builder.profile.sample.push(Sample { location_id, value: vec![node.own.count, node.own.time_ns] });
        Ok(())
    })?;
    let bytes = builder.profile.encode_to_vec();
    stream::write(staging, output, |stream| {
        // The format is gzipped, whatever the file is called.
        if is_gzipped(output) {
            stream.block = bytes;
            return Ok(());
        }
        let mut encoder = GzEncoder::new(&mut stream.block, Compression::fast());
        Ok(encoder.write_all(&bytes).and_then(|()| encoder.try_finish())?)
    })
}

#[derive(Default)]
struct Builder {
    profile: Profile,
    strings: HashMap<String, i64>,
    /// By name and file.
    functions: HashMap<(i64, i64), u64>,
    /// By function and line.
    locations: HashMap<(u64, i64), u64>,
}

impl Builder {
    fn string(&mut self, text: &str) -> i64 {
        let table = &mut self.profile.string_table;
        *self.strings.entry(text.into()).or_insert_with(|| {
            table.push(text.into());
            table.len() as i64 - 1
        })
    }

    fn location(&mut self, node: &CallNode) -> u64 {
        let (name, filename) =
            (self.string(&name(node)), self.string(node.site.file.as_deref().unwrap_or("")));
        let Profile { function, location, .. } = &mut self.profile;
        let function_id = *self.functions.entry((name, filename)).or_insert_with(|| {
            function.push(Function { id: function.len() as u64 + 1, name, filename });
            function.len() as u64
        });
        let line = node.site.line.unwrap_or(0).into();
        *self.locations.entry((function_id, line)).or_insert_with(|| {
            location.push(Location { id: location.len() as u64 + 1, line: vec![Line { function_id, line }] });
            location.len() as u64
        })
    }
}

// The fields of pprof's messages that we write, under their names there.

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    r#type: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    value: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "4")]
    filename: i64,
}
