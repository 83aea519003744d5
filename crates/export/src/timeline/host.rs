//! Draws what threads did: ranges, calls and marks.

use anyhow::Result;
use rtl_store::{Call, Id, Mark, Range};

use super::tracks::{Place, Tracks};
use super::{Slice, Value, flag};
use crate::source::{Source, end_or_exit};

pub fn draw(source: &Source, tracks: &mut Tracks) -> Result<()> {
    // Ranges and calls share lanes, so they are drawn in one order of time.
    let turn =
        |thread_id: Id, start_ns: i64| (source.threads.get(&thread_id).map(|it| it.process_id), start_ns);
    let mut calls = source.events::<Call>().peekable();
    for range in source.events::<Range>() {
        let range = range?;
        let is_earlier =
            |call: &Call| turn(call.thread_id, call.start_ns) < turn(range.thread_id, range.start_ns);
        while let Some(call) = calls.next_if(|call| call.as_ref().map_or(true, is_earlier)) {
            draw_call(source, tracks, &call?)?;
        }
        draw_range(source, tracks, &range)?;
    }
    calls.try_for_each(|call| draw_call(source, tracks, &call?))?;
    source.events::<Mark>().try_for_each(|mark| draw_mark(source, tracks, &mark?))
}

fn draw_range(source: &Source, tracks: &mut Tracks, range: &Range) -> Result<()> {
    let (_, process) = source.thread(range.thread_id)?;
    let slice = Slice {
        category: "range",
        name: &source.text(range.name_id)?,
        start_ns: range.start_ns,
        end_ns: Some(end_or_exit(range.start_ns, range.end_ns, process)),
        arrow: None,
        look: None,
        args: &[("unclosed", flag(range.unclosed))],
    };
    tracks.draw(Place::Thread(range.thread_id), &slice)
}

fn draw_call(source: &Source, tracks: &mut Tracks, call: &Call) -> Result<()> {
    let (_, process) = source.thread(call.thread_id)?;
    let arguments = source.text(call.args_id)?;
    let slice = Slice {
        category: &source.text(call.domain_id)?,
        name: &source.text(call.name_id)?,
        start_ns: call.start_ns,
        end_ns: Some(end_or_exit(call.start_ns, call.end_ns, process)),
        arrow: None,
        look: None,
        args: &[
            ("args", (!arguments.is_empty()).then(|| Value::Text(&arguments))),
            ("unfinished", flag(call.end_ns.is_none())),
        ],
    };
    tracks.draw(Place::Thread(call.thread_id), &slice)
}

fn draw_mark(source: &Source, tracks: &mut Tracks, mark: &Mark) -> Result<()> {
    let name = &source.text(mark.name_id)?;
    let slice = Slice {
        category: "mark",
        name,
        start_ns: mark.time_ns,
        end_ns: None,
        arrow: None,
        look: None,
        args: &[],
    };
    tracks.draw(Place::Thread(mark.thread_id), &slice)
}
