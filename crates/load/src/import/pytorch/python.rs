//! Python's frames, as the profiler names them.

use anyhow::Result;
use rtl_store::{Frame, Id, Writer};

use crate::import::events::HostEvent;

pub fn function(name: &str, writer: &mut Writer) -> Result<HostEvent> {
    let (function_id, file_id, line) = parts(name, writer)?;
    Ok(HostEvent::Function { function_id, file_id, line })
}

/// Before PyTorch 1.11, each operator has its stack as one text, the innermost frame first.
pub fn stack(text: &str, writer: &mut Writer) -> Result<Option<HostEvent>> {
    let mut parent_id = None;
    for name in text.rsplit(';').filter(|name| !name.is_empty()) {
        let (function_id, file_id, line) = parts(name, writer)?;
        let frame = Frame { parent_id, function_id: Some(function_id), file_id, line, ..Frame::default() };
        parent_id = Some(writer.intern(frame)?);
    }
    Ok(parent_id.map(|frame_id| HostEvent::Stack { frame_id }))
}

/// The function, the file and the line of `model.py(12): forward`. A built-in or a module has only a name.
fn parts(name: &str, writer: &mut Writer) -> Result<(Id, Option<Id>, Option<u32>)> {
    if let Some((place, function)) = name.split_once("): ")
        && let Some((file, line)) = place.rsplit_once('(')
        && let Ok(line) = line.parse::<i64>()
    {
        return Ok((writer.text(function)?, Some(writer.text(file)?), line.try_into().ok()));
    }
    // The object's address would make each call a function of its own.
    let function_id = match name.split_once(" at 0x") {
        Some((built_in, _)) => writer.text(&format!("{built_in}>"))?,
        None => writer.text(name)?,
    };
    Ok((function_id, None, None))
}
