//! Names and numbers the processes and their tracks.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rtl_store::{Id, Process};

use super::lanes::Lanes;
use super::{Canvas, Slice, Track};
use crate::source::Source;

/// Above Linux's highest pid. Perfetto sorts a process's tracks by their numbers.
const FIRST_MADE_UP: u32 = 5_000_000;
const LANES_PER_BLOCK: u32 = 100;
const COMMAND_CHARS: usize = 60;

/// In the order on the screen, which for protobuf tracks is that of the alphabet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Thread(Id),
    Gpu { process_id: Id, gpu_id: Option<Id>, part: GpuPart },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GpuPart {
    Copies { unfinished: bool },
    Queue { id: Id, unfinished: bool },
    Ranges,
}

pub struct Tracks<'a> {
    source: &'a Source<'a>,
    canvas: &'a mut dyn Canvas,
    groups: HashMap<Id, Group>,
    places: HashMap<Place, Drawn>,
    /// For each queue, the names of the streams that launched on it.
    stream_names: BTreeMap<Id, BTreeSet<&'a str>>,
}

/// A process on the screen.
struct Group {
    pid: u32,
    tids: HashSet<u32>,
    /// Each block of made-up numbers: a place, and which hundred of its lanes.
    blocks: HashMap<(Place, u32), u32>,
}

struct Drawn {
    lanes: Lanes,
    tracks: Vec<Track>,
}

impl<'a> Tracks<'a> {
    pub fn new(source: &'a Source<'a>, canvas: &'a mut dyn Canvas) -> Result<Self> {
        let several_hosts = source.processes.values().map(|it| &it.host).collect::<HashSet<_>>().len() > 1;
        let (mut groups, mut pids) = (HashMap::default(), HashSet::default());
        for (process, index) in source.processes.values().zip(0..) {
            let is_usable = (1..FIRST_MADE_UP).contains(&process.pid) && pids.insert(process.pid);
            let pid = if is_usable { process.pid } else { FIRST_MADE_UP + index };
            canvas.process(pid, &process_name(process, several_hosts, !is_usable))?;
            groups.insert(process.id, Group { pid, tids: HashSet::default(), blocks: HashMap::default() });
        }
        for (process_id, place) in foreseen_places(source) {
            if let Some(group) = groups.get_mut(&process_id) {
                group.made_up_tid(place, 0);
            }
        }
        Ok(Self { source, canvas, groups, places: HashMap::default(), stream_names: stream_names(source)? })
    }

    pub fn is_empty(&self, place: Place) -> bool {
        !self.places.contains_key(&place)
    }

    /// Draws a slice in the first lane that has room for it. An instant needs none.
    #[inline(always)]
    pub fn draw(&mut self, place: Place, slice: &Slice) -> Result<()> {
        let drawn = match self.places.get_mut(&place) {
            Some(drawn) => drawn,
            None => {
                let nests = matches!(place, Place::Thread(_) | Place::Gpu { part: GpuPart::Ranges, .. });
                let lanes = if nests { Lanes::nested() } else { Lanes::flat() };
                self.places.entry(place).or_insert(Drawn { lanes, tracks: Vec::new() })
            }
        };
        let lane = slice.end_ns.map_or(0, |end_ns| drawn.lanes.place(slice.start_ns, end_ns));
        let track = match drawn.tracks.get(lane) {
            Some(&track) => track,
            None => self.add_lane(place, lane as u32)?,
        };
        self.canvas.slice(track, slice)
    }

    fn add_lane(&mut self, place: Place, lane: u32) -> Result<Track> {
        let (process, real_tid) = match place {
            Place::Thread(id) => {
                self.source.thread(id).map(|(thread, process)| (process, Some(thread.tid)))?
            }
            Place::Gpu { process_id, .. } => (self.source.process(process_id)?, None),
        };
        let mut name = self.name(place)?;
        if let Some(rank) = process.rank {
            name = format!("rank {rank} {name}");
        }
        if lane > 0 {
            name = format!("{name} lane {}", lane + 1);
        }
        let group = self.groups.get_mut(&process.id).expect("every process has a group");
        let real_tid = real_tid.filter(|_| lane == 0);
        let tid = match real_tid.filter(|&tid| (1..FIRST_MADE_UP).contains(&tid) && group.tids.insert(tid)) {
            Some(tid) if tid == process.pid => group.pid,
            Some(tid) => tid,
            None => group.made_up_tid(place, lane),
        };
        let track = Track { pid: group.pid, tid, is_thread: real_tid.is_some() };
        self.canvas.track(track, &name)?;
        self.places.get_mut(&place).expect("the place is being drawn on").tracks.push(track);
        Ok(track)
    }

    fn name(&self, place: Place) -> Result<String> {
        let (gpu_id, part) = match place {
            Place::Gpu { gpu_id, part, .. } => (gpu_id, part),
            Place::Thread(id) => {
                return Ok(self.source.thread(id)?.0.name.as_deref().unwrap_or("thread").to_owned());
            }
        };
        let mut name = gpu_id.map_or("Host".to_owned(), |id| format!("GPU {id}"));
        if let Some(given) = gpu_id.and_then(|id| self.source.gpus.get(&id)?.name.as_ref()) {
            name += &format!(" ({given})");
        }
        match part {
            GpuPart::Ranges => name += " ranges",
            GpuPart::Copies { .. } => name += " copies",
            GpuPart::Queue { id, .. } => {
                name += &format!(" queue {}", self.source.queue(id)?.number);
                if let Some(streams) = self.stream_names.get(&id) {
                    name += &format!(" ({})", Vec::from_iter(streams.iter().copied()).join(", "));
                }
            }
        }
        if matches!(part, GpuPart::Queue { unfinished: true, .. } | GpuPart::Copies { unfinished: true }) {
            name += " unfinished";
        }
        Ok(name)
    }
}

impl Group {
    fn made_up_tid(&mut self, place: Place, lane: u32) -> u32 {
        // Block 0 would do, were it not that a made-up pid is also the main thread's number.
        let next = self.blocks.len() as u32 + 1;
        let block = *self.blocks.entry((place, lane / LANES_PER_BLOCK)).or_insert(next);
        self.pid.max(FIRST_MADE_UP) + block * LANES_PER_BLOCK + lane % LANES_PER_BLOCK
    }
}

/// The places that the small tables tell of, so that their order does not depend on the events.
fn foreseen_places(source: &Source) -> BTreeSet<(Id, Place)> {
    let mut places: BTreeSet<_> =
        source.threads.values().map(|thread| (thread.process_id, Place::Thread(thread.id))).collect();
    for queue in source.queues.values() {
        let (process_id, gpu_id) = (queue.process_id, Some(queue.gpu_id));
        let work = [false, true].into_iter().flat_map(|unfinished| {
            [GpuPart::Queue { id: queue.id, unfinished }, GpuPart::Copies { unfinished }]
        });
        let parts = work.chain([GpuPart::Ranges]);
        places.extend(parts.map(|part| (process_id, Place::Gpu { process_id, gpu_id, part })));
    }
    places
}

fn stream_names<'a>(source: &'a Source) -> Result<BTreeMap<Id, BTreeSet<&'a str>>> {
    let mut names = BTreeMap::<_, BTreeSet<_>>::new();
    if source.streams.values().all(|stream| stream.name.is_none()) {
        return Ok(names);
    }
    for (queue_id, stream_id) in source.trace.streams_of_queues()? {
        if let Some(name) = source.streams.get(&stream_id).and_then(|stream| stream.name.as_deref()) {
            names.entry(queue_id).or_default().insert(name);
        }
    }
    Ok(names)
}

/// The command up to its first option, without folders: `python3 train.py`.
fn process_name(process: &Process, with_host: bool, with_pid: bool) -> String {
    let words = process.command.split_whitespace().take_while(|word| !word.starts_with('-'));
    let command = Vec::from_iter(words.filter_map(|word| word.rsplit('/').next())).join(" ");
    let mut name: String = command.chars().take(COMMAND_CHARS).collect();
    if name.is_empty() {
        name += "process";
    }
    if let Some(rank) = process.rank {
        name = format!("rank {rank}: {name}");
    }
    if with_host && !process.host.is_empty() {
        name += &format!(" on {}", process.host);
    }
    if with_pid && process.pid != 0 {
        name += &format!(" (pid {})", process.pid);
    }
    name
}
