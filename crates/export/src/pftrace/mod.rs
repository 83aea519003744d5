//! The timeline in Perfetto's protobuf format, in which each name is spelled out once.

mod messages;

use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use prost::Message;

use crate::source::Source;
use crate::staging::Staging;
use crate::stream::{self, Sink};
use crate::timeline::{self, Arrow, Canvas, Slice, Track, Value};
use messages::*;

/// Past this, the names are forgotten on both sides and spelled out anew.
const INTERNED_BYTES: usize = 16 << 20;
const ENTRY_OVERHEAD: usize = 96;

pub fn write(source: &Source, staging: &mut Staging, output: &Path) -> Result<()> {
    stream::write(staging, output, |stream| {
        let mut packets = Packets { stream, names: Names::default(), uuids: HashMap::default() };
        packets.forget_names()?;
        timeline::draw(source, &mut packets)
    })
}

struct Packets<'a> {
    stream: &'a mut Sink,
    names: Names,
    /// By pid and, for a track, tid. They count from 1, since every event carries one.
    uuids: HashMap<(u32, Option<u32>), u64>,
}

#[derive(Default)]
struct Names {
    iids: [HashMap<Box<str>, u64>; 4],
    bytes: usize,
    /// Those that no packet has carried yet.
    new: Option<InternedData>,
}

#[derive(Clone, Copy)]
enum Role {
    Category,
    Event,
    Argument,
    Value,
}

impl Names {
    fn iid(&mut self, role: Role, name: &str) -> u64 {
        let iids = &mut self.iids[role as usize];
        if let Some(&iid) = iids.get(name) {
            return iid;
        }
        let iid = iids.len() as u64 + 1;
        iids.insert(name.into(), iid);
        self.bytes += name.len() + ENTRY_OVERHEAD;
        let new = self.new.get_or_insert_default();
        let list = match role {
            Role::Category => &mut new.event_categories,
            Role::Event => &mut new.event_names,
            Role::Argument => &mut new.debug_annotation_names,
            Role::Value => &mut new.debug_annotation_string_values,
        };
        list.push(Interned { iid, name: name.into() });
        iid
    }

    fn annotation(&mut self, name: &str, value: Value) -> DebugAnnotation {
        let named = DebugAnnotation { name_iid: self.iid(Role::Argument, name), ..Default::default() };
        match value {
            Value::Number(number) => DebugAnnotation { int_value: Some(number), ..named },
            Value::Text(text) => {
                DebugAnnotation { string_value_iid: Some(self.iid(Role::Value, text)), ..named }
            }
            Value::Sizes([x, y, z]) => self.annotation(name, Value::Text(&format!("{x},{y},{z}"))),
            Value::True => DebugAnnotation { bool_value: Some(true), ..named },
        }
    }
}

impl Packets<'_> {
    fn send(&mut self, packet: TracePacket) -> Result<()> {
        self.stream.block.push(PACKET_KEY);
        TracePacket { trusted_packet_sequence_id: 1, ..packet }
            .encode_length_delimited(&mut self.stream.block)?;
        self.stream.pass_on()
    }

    fn forget_names(&mut self) -> Result<()> {
        self.names = Names::default();
        self.send(TracePacket { sequence_flags: SEQ_INCREMENTAL_STATE_CLEARED, ..Default::default() })
    }

    fn uuid(&mut self, pid: u32, tid: Option<u32>) -> u64 {
        let next = self.uuids.len() as u64 + 1;
        *self.uuids.entry((pid, tid)).or_insert(next)
    }

    fn describe(&mut self, track: TrackDescriptor) -> Result<()> {
        self.send(TracePacket { track_descriptor: Some(Box::new(track)), ..Default::default() })
    }

    fn event(&mut self, time_ns: i64, event: TrackEvent) -> Result<()> {
        let packet = TracePacket {
            timestamp: Some(time_ns.max(0).unsigned_abs()),
            sequence_flags: SEQ_NEEDS_INCREMENTAL_STATE,
            interned_data: self.names.new.take(),
            track_event: Some(event),
            ..Default::default()
        };
        self.send(packet)
    }
}

impl Canvas for Packets<'_> {
    fn process(&mut self, pid: u32, name: &str) -> Result<()> {
        let (uuid, process) =
            (self.uuid(pid, None), Some(ProcessDescriptor { pid, process_name: name.into() }));
        self.describe(TrackDescriptor { uuid, process, ..Default::default() })
    }

    fn track(&mut self, Track { pid, tid, is_thread }: Track, name: &str) -> Result<()> {
        let mut track = TrackDescriptor { uuid: self.uuid(pid, Some(tid)), ..Default::default() };
        if is_thread {
            track.thread = Some(ThreadDescriptor { pid, tid, thread_name: name.into() });
        } else {
            (track.parent_uuid, track.name) = (Some(self.uuid(pid, None)), Some(name.into()));
        }
        self.describe(track)
    }

    fn slice(&mut self, track: Track, slice: &Slice) -> Result<()> {
        if self.names.bytes > INTERNED_BYTES {
            self.forget_names()?;
        }
        let track_uuid = self.uuid(track.pid, Some(track.tid));
        let mut event = TrackEvent {
            r#type: if slice.end_ns.is_some() { TYPE_SLICE_BEGIN } else { TYPE_INSTANT },
            track_uuid,
            category_iids: Some(self.names.iid(Role::Category, slice.category)),
            name_iid: Some(self.names.iid(Role::Event, slice.name)),
            debug_annotations: slice.args().map(|(name, value)| self.names.annotation(name, value)).collect(),
            ..Default::default()
        };
        match slice.arrow {
            Some(Arrow::Tail(arrow)) => event.flow_ids = Some(arrow),
            Some(Arrow::Head(arrow)) => event.terminating_flow_ids = Some(arrow),
            None => {}
        }
        self.event(slice.start_ns, event)?;
        // The reader sorts by time and keeps the order of ties, so the end can follow at once.
        let end = TrackEvent { r#type: TYPE_SLICE_END, track_uuid, ..Default::default() };
        slice.end_ns.map_or(Ok(()), |end_ns| self.event(end_ns, end))
    }
}
