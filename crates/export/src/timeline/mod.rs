//! Lays a trace out as slices on tracks, for both of Perfetto's formats.
//!
//! Perfetto drops a slice that partly overlaps another on its track. So a *place*, such as a thread
//! or a queue, has as many tracks, its *lanes*, as it needs. A slice is drawn after those around it.

mod gpu;
mod gpu_ranges;
mod host;
mod lanes;
mod replays;
mod tracks;

use anyhow::Result;
use rtl_store::Id;

use crate::source::Source;
use tracks::Tracks;

/// What a format does with the layout. A process comes before its tracks, a track before its slices.
pub trait Canvas {
    fn process(&mut self, pid: u32, name: &str) -> Result<()>;
    fn track(&mut self, track: Track, name: &str) -> Result<()>;
    fn slice(&mut self, track: Track, slice: &Slice) -> Result<()>;
}

/// The numbers are the system's own where those are unique, and made up elsewhere.
#[derive(Clone, Copy)]
pub struct Track {
    pub pid: u32,
    pub tid: u32,
    pub is_thread: bool,
}

pub struct Slice<'a> {
    pub category: &'a str,
    pub name: &'a str,
    pub start_ns: i64,
    /// None for an instant.
    pub end_ns: Option<i64>,
    pub arrow: Option<Arrow>,
    /// If it has one, the slices on its track with the same number differ from it only in their times and arrows.
    pub look: Option<Id>,
    /// Those without a value are left out.
    pub args: &'a [(&'static str, Option<Value<'a>>)],
}

/// One end of the arrow with this number.
#[derive(Clone, Copy)]
pub enum Arrow {
    Tail(u64),
    Head(u64),
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(i64),
    Text(&'a str),
    /// Shown as the text `x,y,z`.
    Sizes([u32; 3]),
    True,
}

impl Slice<'_> {
    pub fn args(&self) -> impl Iterator<Item = (&'static str, Value<'_>)> {
        self.args.iter().filter_map(|&(name, value)| Some((name, value?)))
    }
}

fn flag(is_set: bool) -> Option<Value<'static>> {
    is_set.then_some(Value::True)
}

pub fn draw(source: &Source, canvas: &mut dyn Canvas) -> Result<()> {
    let mut tracks = Tracks::new(source, canvas)?;
    host::draw(source, &mut tracks)?;
    gpu::draw(source, &mut tracks)
}
