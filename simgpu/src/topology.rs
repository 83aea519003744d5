//! What the driver shows under `/sys`. Node 0 is the CPU. Each further node is a discrete GPU with
//! host-visible memory, one PCIe link away from it.

use crate::knobs::{CLOCK_MHZ, KNOBS};

pub const VRAM_BYTES: u64 = 16 << 30;

const FIRST_GPU_ID: u32 = 0x5100;
const FIRST_RENDER_MINOR: u32 = 128;
const CACHE_KIB: [u64; 2] = [16, 8192];

/// On a real machine the second is a link to the first.
const ROOTS: [&str; 2] = ["/sys/devices/virtual/kfd/kfd", "/sys/class/kfd/kfd"];

/// The driver's name for a GPU.
pub fn gpu_id(gpu: u32) -> u32 {
    FIRST_GPU_ID + gpu
}

pub fn gpu_with_id(id: u32) -> Option<u32> {
    id.checked_sub(FIRST_GPU_ID).filter(|&gpu| gpu < KNOBS.gpus)
}

pub fn is_render_minor(minor: u32) -> bool {
    minor.checked_sub(FIRST_RENDER_MINOR).is_some_and(|gpu| gpu < KNOBS.gpus)
}

fn node_count() -> u32 {
    KNOBS.gpus + 1
}

/// Something that the simulation shows in place of the machine's own files.
pub enum Entry {
    Device,
    /// A listing shows only its numbered folders, of which there are this many.
    Folder(u32),
    Text(String),
    Missing,
}

/// `None` means that the path is none of the simulation's business.
pub fn look_up(path: &str) -> Option<Entry> {
    if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        return is_render_minor(minor.parse().ok()?).then_some(Entry::Device);
    }
    match path {
        "/dev/kfd" => Some(Entry::Device),
        // `rocminfo` looks for the kernel module in one of these two.
        "/sys/module/amdgpu/initstate" => Some(Entry::Text("live\n".into())),
        "/proc/modules" => Some(Entry::Text("amdgpu 4096 0 - Live 0x0\n".into())),
        _ => {
            let rest = ROOTS.iter().find_map(|root| path.strip_prefix(root))?;
            let parts: Vec<&str> = rest.split('/').filter(|part| !part.is_empty()).collect();
            Some(driver_entry(&parts).unwrap_or(Entry::Missing))
        }
    }
}

fn driver_entry(path: &[&str]) -> Option<Entry> {
    Some(match path {
        [] | ["topology"] => Entry::Folder(0),
        ["topology", "generation_id"] => Entry::Text("1\n".into()),
        ["topology", "system_properties"] => {
            Entry::Text(properties(&[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)]))
        }
        ["topology", "nodes"] => Entry::Folder(node_count()),
        ["topology", "nodes", node, rest @ ..] => {
            node_entry(node.parse().ok().filter(|&node| node < node_count())?, rest)?
        }
        _ => return None,
    })
}

fn node_entry(node: u32, path: &[&str]) -> Option<Entry> {
    let file = |path: &[&str]| if node == 0 { cpu_file(path) } else { gpu_file(node - 1, path) };
    let has_item = |list, item: &str| file(&[list, item, "properties"]).is_some();
    match *path {
        [] => Some(Entry::Folder(0)),
        [list @ ("mem_banks" | "caches" | "io_links")] => {
            let items = (0_u32..).take_while(|item| has_item(list, &item.to_string()));
            Some(Entry::Folder(items.count() as u32))
        }
        [list, item] => has_item(list, item).then_some(Entry::Folder(0)),
        _ => file(path).map(Entry::Text),
    }
}

fn cpu_file(file: &[&str]) -> Option<String> {
    const SYSTEM_MEMORY: u64 = 0;
    Some(match file {
        ["gpu_id"] => "0\n".into(),
        ["name"] => "\n".into(),
        ["properties"] => node_properties(&[
            ("cpu_cores_count", sysconf(libc::_SC_NPROCESSORS_ONLN)),
            ("simd_count", 0),
            ("mem_banks_count", 1),
            ("caches_count", 0),
            ("io_links_count", KNOBS.gpus.into()),
            ("cpu_core_id_base", 0),
            ("max_engine_clk_ccompute", 3000),
        ]),
        ["mem_banks", "0", "properties"] => {
            let bytes = sysconf(libc::_SC_PHYS_PAGES) * sysconf(libc::_SC_PAGESIZE);
            memory_bank(SYSTEM_MEMORY, bytes, 64)
        }
        ["io_links", gpu, "properties"] => {
            let gpu = gpu.parse::<u32>().ok().filter(|&gpu| gpu < KNOBS.gpus)?;
            pcie_link(0, gpu + 1)
        }
        _ => return None,
    })
}

fn gpu_file(gpu: u32, file: &[&str]) -> Option<String> {
    // With this heap type the runtime maps device memory so that the host can read it.
    const PUBLIC_FRAME_BUFFER: u64 = 1;
    Some(match file {
        ["gpu_id"] => format!("{}\n", gpu_id(gpu)),
        ["name"] => "simgpu\n".into(),
        ["properties"] => gpu_properties(gpu.into()),
        ["mem_banks", "0", "properties"] => memory_bank(PUBLIC_FRAME_BUFFER, VRAM_BYTES, 4096),
        ["caches", index, "properties"] => cache(gpu.into(), index.parse().ok()?)?,
        ["io_links", "0", "properties"] => pcie_link(gpu + 1, 0),
        _ => return None,
    })
}

fn gpu_properties(gpu: u64) -> String {
    const DOORBELL_TAKES_64_BIT_INDEX: u64 = 2 << 12;
    let pci_bus = 0x10 + gpu;
    let model = &KNOBS.model;
    let engines = u64::from(model.xccs * model.engines_per_xcc);
    node_properties(&[
        ("cpu_cores_count", 0),
        ("simd_count", 4 * engines * u64::from(model.cus_per_engine)),
        ("mem_banks_count", 1),
        ("caches_count", CACHE_KIB.len() as u64),
        ("io_links_count", 1),
        ("simd_id_base", first_simd(gpu)),
        ("max_waves_per_simd", 8),
        ("lds_size_in_kb", model.lds_kib),
        ("num_gws", 64),
        ("wave_front_size", 64),
        ("array_count", engines),
        ("simd_arrays_per_engine", 1),
        ("cu_per_simd_array", model.cus_per_engine.into()),
        ("simd_per_cu", 4),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", model.gfx_version),
        ("vendor_id", 0x1002),
        ("device_id", model.pci_device),
        ("location_id", pci_bus << 8),
        ("drm_render_minor", u64::from(FIRST_RENDER_MINOR) + gpu),
        ("num_sdma_engines", 2),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("max_engine_clk_fcompute", CLOCK_MHZ),
        ("fw_version", model.firmware),
        ("sdma_fw_version", 8),
        ("capability", DOORBELL_TAKES_64_BIT_INDEX),
        ("unique_id", 0x5160_0000 + gpu),
        ("num_xcc", model.xccs.into()),
    ])
}

fn first_simd(gpu: u64) -> u64 {
    0x8000_0000 + gpu * 0x1000
}

fn memory_bank(heap_type: u64, bytes: u64, width: u64) -> String {
    let known = [("heap_type", heap_type), ("size_in_bytes", bytes), ("width", width), ("mem_clk_max", 1600)];
    with_zeros(&known, "flags")
}

fn cache(gpu: u64, index: usize) -> Option<String> {
    const DATA_ON_COMPUTE_UNIT: u64 = 9;
    let kib = *CACHE_KIB.get(index)?;
    let known = [
        ("processor_id_low", first_simd(gpu)),
        ("level", index as u64 + 1),
        ("size", kib),
        ("cache_line_size", 64),
        ("type", DATA_ON_COMPUTE_UNIT),
    ];
    Some(with_zeros(&known, "cache_lines_per_tag association latency"))
}

fn pcie_link(from_node: u32, to_node: u32) -> String {
    const PCIE: u64 = 2;
    const COHERENT_WITH_ATOMICS: u64 = 1;
    let known = [
        ("type", PCIE),
        ("node_from", from_node.into()),
        ("node_to", to_node.into()),
        ("weight", 20),
        ("flags", COHERENT_WITH_ATOMICS),
    ];
    let others = "version_major version_minor min_latency max_latency min_bandwidth max_bandwidth \
                  recommended_transfer_size";
    with_zeros(&known, others)
}

fn node_properties(known: &[(&str, u64)]) -> String {
    let of_every_node = "cpu_core_id_base simd_id_base max_waves_per_simd lds_size_in_kb gds_size_in_kb num_gws \
        wave_front_size array_count simd_arrays_per_engine cu_per_simd_array simd_per_cu max_slots_scratch_cu \
        gfx_target_version vendor_id device_id location_id domain drm_render_minor hive_id num_sdma_engines \
        num_sdma_xgmi_engines num_sdma_queues_per_engine num_cp_queues local_mem_size max_engine_clk_ccompute";
    with_zeros(known, of_every_node)
}

/// RCCL and rocprofiler-sdk expect every property that the real driver prints, even one that is 0.
fn with_zeros(known: &[(&str, u64)], names: &str) -> String {
    let unknown = names.split(' ').filter(|name| known.iter().all(|(known, _)| known != name));
    properties(known) + &properties(&unknown.map(|name| (name, 0)).collect::<Vec<_>>())
}

fn properties(pairs: &[(&str, u64)]) -> String {
    pairs.iter().map(|(name, value)| format!("{name} {value}\n")).collect()
}

fn sysconf(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(name) as u64 }
}
