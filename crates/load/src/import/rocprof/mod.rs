//! rocprofv3's database, JSON and CSV files, and what they share.
//!
//! A kernel's correlation id is that of its call. Where calls were not traced, it is that of its range.

mod counter_collection;
pub mod csv;
pub mod database;
pub mod json;
mod json_counters;
mod sheet;

use anyhow::Result;
use rtl_store::Gpu;
use serde::Deserialize;

use super::Builder;
use super::events::{Correlation, Details, Launcher, Operation, Span};

/// A marker or a call. The `name` of a marker is its text.
fn api_event(
    builder: &mut Builder,
    span: Span,
    [domain, name, args]: [&str; 3],
    correlation: Correlation,
) -> Result<()> {
    let launcher = (correlation != 0).then(|| Launcher::call(correlation, name, Details::default()));
    if domain.starts_with("MARKER_CORE") {
        return builder.marker(span, name, launcher);
    }
    // Pauses, and names for threads.
    if domain.starts_with("MARKER_") {
        return Ok(());
    }
    let domain = domain.strip_suffix("_EXT").unwrap_or(domain).to_lowercase();
    builder.call(span, [&domain, name, args], None, launcher)
}

/// `MEMORY_COPY_HOST_TO_DEVICE` is a copy of the kind `HostToDevice`. Also picks, of the `agents` at its
/// source and destination, the one that is a GPU.
fn copy<A>(builder: &mut Builder, direction: &str, [from, to]: [A; 2]) -> Result<(Operation, Option<A>)> {
    let mut kind = String::new();
    for word in direction.trim_start_matches("MEMORY_COPY").split('_') {
        kind.extend(
            word.chars().take(1).chain(word.chars().skip(1).map(|letter| letter.to_ascii_lowercase())),
        );
    }
    let gpu = match (kind.starts_with("Host"), kind.ends_with("Host")) {
        (true, true) => None,
        (true, false) => Some(to),
        (false, _) => Some(from),
    };
    Ok((Operation::Copy { kind_id: builder.writer.text(&kind)? }, gpu))
}

/// Zeros stand for unknown, since every kernel on AMD's GPUs has some VGPRs and SGPRs.
fn registers([vgprs, agprs, sgprs]: [Option<u32>; 3]) -> [Option<u32>; 3] {
    let (vgprs, is_amds) = (vgprs.filter(|&count| count > 0), sgprs > Some(0));
    [vgprs, agprs.filter(|_| is_amds), sgprs.filter(|_| is_amds)]
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Handle {
    handle: u64,
}

/// A CPU or a GPU, as the JSON and the database describe it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    id: Handle,
    logical_node_id: i64,
    name: String,
    product_name: String,
    cu_count: Option<u32>,
    num_xcc: Option<u32>,
    max_engine_clk_fcompute: Option<u32>,
    domain: u32,
    location_id: u32,
}

impl Agent {
    fn gpu(self, host: &str) -> Gpu {
        let Self { domain, location_id: at, .. } = self;
        let given = |text: String| Some(text).filter(|text| !text.is_empty() && text != "GPU");
        // An address tells GPUs apart only within a host.
        let has_address = at != 0 && !host.is_empty();
        Gpu {
            host: host.into(),
            model: given(self.product_name),
            architecture: given(self.name),
            pci_address: has_address
                .then(|| format!("{domain:04x}:{:02x}:{:02x}.{}", at >> 8, at >> 3 & 0x1f, at & 7)),
            compute_units: self.cu_count.filter(|&it| it > 0),
            clock_mhz: self.max_engine_clk_fcompute.filter(|&it| it > 0),
            xccs: self.num_xcc.filter(|&it| it > 0),
            ..Gpu::default()
        }
    }
}
