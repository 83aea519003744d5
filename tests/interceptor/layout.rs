//! Has the C++ compiler check our HSA bindings against AMD's headers.

#[allow(dead_code, unused_imports)]
#[path = "../../src/inject/hsa/mod.rs"]
mod hsa;

use std::mem::offset_of;
use std::path::PathBuf;
use std::{env, fs};

use rtl_testkit::{Rocm, Scratch};

use self::hsa::packet::{self, Marker, Packet};
use self::hsa::pointer::{self, PointerInfo};
use self::hsa::ring::{self, AmdQueue};
use self::hsa::signal::{self, RawSignal};
use self::hsa::table::{Header, Table};
use self::hsa::types::{self, PitchedPointer, QueueDescriptor, RawQueue, ScratchEvent, Times};
use self::hsa::{agent, executable, slots};

const PRELUDE: &str = "
#define AMD_INTERNAL_BUILD
#include <amd_hsa_queue.h>
#include <amd_hsa_signal.h>
#include <hsa_api_trace.h>
#include <type_traits>
template <size_t...> struct Sizes {};
template <class T> constexpr size_t size = sizeof(T);
template <> constexpr size_t size<void> = 0;
template <class R, class... A> Sizes<size<R>, size<A>...> sizes_of(R (*)(A...));
";

/// Pairs of a C++ expression and the value that the bindings have for it.
type Facts = Vec<(String, usize)>;

macro_rules! offsets {
    ($rust:ty => $c:literal: $($field:ident = $member:literal),*) => {
        [$((format!("offsetof({}, {})", $c, $member), offset_of!($rust, $field))),*]
    };
}

macro_rules! values {
    ($($value:expr => $c:literal),* $(,)?) => { [$(($c.to_owned(), $value as usize)),*] };
}

fn common_facts() -> Facts {
    let mut facts = Facts::new();
    facts.extend(offsets!(Header => "ApiTableVersion": major = "major_id", bytes = "minor_id"));
    facts.extend(offsets!(RawQueue => "hsa_queue_t": kind = "type", base_address = "base_address",
        doorbell = "doorbell_signal", size = "size", id = "id"));
    facts.extend(offsets!(AmdQueue => "amd_queue_t": write_index = "write_dispatch_id",
        read_index = "read_dispatch_id"));
    facts.extend(offsets!(RawSignal => "amd_signal_t": value = "value", start_ticks = "start_ts",
        end_ticks = "end_ts"));
    facts.extend(offsets!(Times => "hsa_amd_profiling_dispatch_time_t": start = "start", end = "end"));
    facts.extend(offsets!(Times => "hsa_amd_profiling_async_copy_time_t": start = "start", end = "end"));
    facts.extend(offsets!(PointerInfo => "hsa_amd_pointer_info_t": bytes = "size", kind = "type", owner = "agentOwner"));
    facts.extend(offsets!(PitchedPointer => "hsa_pitched_ptr_t": base = "base"));
    facts.extend(offsets!(Packet => "hsa_kernel_dispatch_packet_t": workgroup = "workgroup_size_x",
        grid = "grid_size_x", private_bytes = "private_segment_size", group_bytes = "group_segment_size",
        kernel_object = "kernel_object", completion_signal = "completion_signal"));
    facts.extend(values![
        size_of::<Header>() => "sizeof(ApiTableVersion)",
        size_of::<Packet>() => "sizeof(hsa_kernel_dispatch_packet_t)",
        size_of::<types::Dim3>() => "sizeof(hsa_dim3_t)",
        slot_offset(Table::Core.slot_in_root()) => "offsetof(HsaApiTable, core_)",
        slot_offset(Table::AmdExt.slot_in_root()) => "offsetof(HsaApiTable, amd_ext_)",
        types::INVALID_ARGUMENT => "HSA_STATUS_ERROR_INVALID_ARGUMENT",
        types::CU_MASK_REDUCED => "HSA_STATUS_CU_MASK_REDUCED",
        types::QUEUE_TYPE_COOPERATIVE => "HSA_QUEUE_TYPE_COOPERATIVE",
        types::QUEUE_PRIORITY_NORMAL => "HSA_AMD_QUEUE_PRIORITY_NORMAL",
        pointer::KIND_ALLOCATED => "HSA_EXT_POINTER_TYPE_HSA",
        pointer::KIND_LOCKED => "HSA_EXT_POINTER_TYPE_LOCKED",
        signal::GPU_ONLY => "HSA_AMD_SIGNAL_AMD_GPU_ONLY",
        packet::TYPE_VENDOR => "HSA_PACKET_TYPE_VENDOR_SPECIFIC",
        packet::TYPE_INVALID => "HSA_PACKET_TYPE_INVALID",
        packet::TYPE_DISPATCH => "HSA_PACKET_TYPE_KERNEL_DISPATCH",
        packet::FORMAT_BARRIER_VALUE => "HSA_AMD_PACKET_TYPE_BARRIER_VALUE",
        agent::INFO_NAME => "HSA_AGENT_INFO_NAME",
        agent::INFO_DEVICE => "HSA_AGENT_INFO_DEVICE",
        agent::INFO_BDF => "HSA_AMD_AGENT_INFO_BDFID",
        agent::INFO_PRODUCT_NAME => "HSA_AMD_AGENT_INFO_PRODUCT_NAME",
        agent::INFO_DOMAIN => "HSA_AMD_AGENT_INFO_DOMAIN",
        agent::INFO_UUID => "HSA_AMD_AGENT_INFO_UUID",
        agent::DEVICE_GPU => "HSA_DEVICE_TYPE_GPU",
        executable::INFO_TYPE => "HSA_EXECUTABLE_SYMBOL_INFO_TYPE",
        executable::INFO_NAME_LENGTH => "HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH",
        executable::INFO_NAME => "HSA_EXECUTABLE_SYMBOL_INFO_NAME",
        executable::INFO_KERNEL_OBJECT => "HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT",
        executable::KIND_KERNEL => "HSA_SYMBOL_KIND_KERNEL",
    ]);
    facts
}

fn marker_facts() -> Facts {
    let mut facts = Vec::from(values![packet::FORMAT_INTERCEPT_MARKER => "AMD_AQL_FORMAT_INTERCEPT_MARKER"]);
    facts.extend(offsets!(Marker => "amd_aql_intercept_marker_t": format = "format", callback = "callback",
        user_data = "user_data"));
    facts
}

fn scratch_facts() -> Facts {
    let tools_at = slot_offset(Table::Tools.slot_in_root());
    let mut facts = Vec::from(values![tools_at => "offsetof(HsaApiTable, tools_)"]);
    facts.extend(offsets!(ScratchEvent => "hsa_amd_event_scratch_alloc_end_t": queue = "queue",
        flags = "flags", bytes = "size"));
    facts.extend(
        offsets!(ScratchEvent => "hsa_amd_event_scratch_free_end_t": queue = "queue", flags = "flags"),
    );
    facts
}

fn descriptor_facts() -> Facts {
    let mut facts = Vec::from(values![
        size_of::<QueueDescriptor>() => "sizeof(hsa_amd_queue_create_desc_t)",
        QueueDescriptor::VERSION => "HSA_AMD_QUEUE_CREATE_DESC_VERSION",
        QueueDescriptor::COMPUTE_ENGINE => "HSA_AMD_QUEUE_ENGINE_COMPUTE",
    ]);
    facts.extend(offsets!(QueueDescriptor => "hsa_amd_queue_create_desc_t": engine = "engine_type",
        reserved_header = "reserved_header", ring_bytes = "queue_size_bytes", priority = "priority",
        on_error = "callback", error_data = "callback_data", queue = "queue",
        cu_mask = "engine.compute.cu_mask", kind = "engine.compute.type",
        private_bytes = "engine.compute.private_segment_size", cu_mask_bits = "engine.compute.cu_mask_count",
        reserved = "engine.compute.reserved"));
    facts
}

fn extended_dispatch_facts() -> Facts {
    let grid = offset_of!(Packet, grid);
    let mut facts = Vec::from(values![
        packet::FORMAT_EXTENDED_DISPATCH => "HSA_AMD_PACKET_TYPE_EXT_KERNEL_DISPATCH",
        grid + 4 => "offsetof(hsa_amd_ext_kernel_dispatch_packet_t, cluster_count_y)",
        grid + 8 => "offsetof(hsa_amd_ext_kernel_dispatch_packet_t, cluster_size_x)",
    ]);
    facts.extend(offsets!(Packet => "hsa_amd_ext_kernel_dispatch_packet_t": setup = "amd_format",
        workgroup = "workgroup_size_x", grid = "cluster_count_x", private_bytes = "private_segment_size",
        group_bytes = "group_segment_size", kernel_object = "kernel_object",
        completion_signal = "completion_signal"));
    facts
}

fn slot_offset(index: usize) -> usize {
    size_of::<Header>() + 8 * index
}

fn slot_facts(headers: &str) -> Facts {
    let moved_by = if headers.contains("async_copy_on_engine_fn") { 0 } else { 2 };
    let present = slots::DECLARED.iter().filter(|slot| headers.contains(&format!("{}_fn;", slot.name)));
    let facts = present.flat_map(|&slots::Declared { table, index, name, sizes }| {
        let index = if table == Table::AmdExt && index > 17 { index - moved_by } else { index };
        let table = ["CoreApiTable", "AmdExtTable", "ToolsApiTable"][table as usize];
        let sizes = Vec::from_iter(sizes.iter().map(usize::to_string)).join(", ");
        let has_sizes = format!("std::is_same_v<decltype(sizes_of({table}().{name}_fn)), Sizes<{sizes}>>");
        [(format!("offsetof({table}, {name}_fn)"), slot_offset(index)), (has_sizes, 1)]
    });
    facts.collect()
}

/// `RTL_TEST_HSA_HEADERS` names another folder of headers, such as that of a newer ROCr.
#[test]
#[ignore = "needs ROCm"]
fn the_bindings_agree_with_amds_headers() {
    let folder = env::var_os("RTL_TEST_HSA_HEADERS").map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| Rocm::chosen().include_dir().join("hsa"));
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let headers = read("hsa_api_trace.h") + &read("hsa_ext_amd.h");

    let mut facts = slot_facts(&headers);
    let newer_than_rocm_5_2 = 12;
    assert!(facts.len() / 2 >= slots::DECLARED.len() - newer_than_rocm_5_2, "a slot's name is wrong");
    facts.extend(common_facts());
    if headers.contains("amd_aql_intercept_marker_t") {
        facts.extend(marker_facts());
    } else {
        facts.extend(values![ring::ROCM_5_QUEUE_BYTES => "sizeof(amd_queue_t)"]);
    }
    if headers.contains("HSA_AMD_QUEUE_INFO_DOORBELL_ID") {
        facts.extend(values![types::QUEUE_INFO_DOORBELL => "HSA_AMD_QUEUE_INFO_DOORBELL_ID"]);
    }
    facts.extend(headers.contains("ToolsApiTable").then(scratch_facts).unwrap_or_default());
    facts.extend(headers.contains("hsa_amd_queue_create_desc_t").then(descriptor_facts).unwrap_or_default());
    facts.extend(headers.contains("ext_kernel_dispatch").then(extended_dispatch_facts).unwrap_or_default());
    println!("{} facts", facts.len());

    let scratch = Scratch::new();
    let assertions =
        facts.iter().map(|(expression, value)| format!("static_assert(({expression}) == {value});\n"));
    fs::write(scratch.join("layout.cpp"), PRELUDE.to_owned() + &String::from_iter(assertions)).unwrap();
    scratch
        .run("c++")
        .args(["-std=c++17", "-fsyntax-only", "layout.cpp", "-I"])
        .arg(folder)
        .without_simgpu()
        .ok();
}
