//! What the driver shows under `/sys`. Node 0 is the CPU. Each further node is a discrete GPU with
//! host-visible memory, one PCIe link away from it.

use crate::knobs::KNOBS;

pub const VRAM_BYTES: u64 = 16 << 30;

const FIRST_GPU_ID: u32 = 0x5100;
const FIRST_RENDER_MINOR: u32 = 128;
const CACHE_KIB: [u64; 2] = [16, 8192];

const ROOT: &str = "/sys/devices/virtual/kfd/kfd/topology/";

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

pub fn node_count() -> u32 {
    KNOBS.gpus + 1
}

/// Something that the simulation shows in place of the machine's own files.
pub enum Entry {
    Device,
    NodeList,
    Text(String),
    Missing,
}

/// `None` means that the path is none of the simulation's business.
pub fn look_up(path: &str) -> Option<Entry> {
    if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        return is_render_minor(minor.parse().ok()?).then_some(Entry::Device);
    }
    let text = match path {
        "/dev/kfd" => return Some(Entry::Device),
        // `rocminfo` looks for the kernel module in one of these two.
        "/sys/module/amdgpu/initstate" => Some("live\n".into()),
        "/proc/modules" => Some("amdgpu 4096 0 - Live 0x0\n".into()),
        _ => match path.strip_prefix(ROOT)? {
            "nodes" => return Some(Entry::NodeList),
            "generation_id" => Some("1\n".into()),
            "system_properties" => {
                Some(properties(&[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)]))
            }
            other => node_file(other),
        },
    };
    Some(text.map_or(Entry::Missing, Entry::Text))
}

fn node_file(path: &str) -> Option<String> {
    let (node, file) = path.strip_prefix("nodes/")?.split_once('/')?;
    let file: Vec<&str> = file.split('/').collect();
    match node.parse().ok()? {
        0 => cpu_file(&file),
        node if node < node_count() => gpu_file(node - 1, &file),
        _ => None,
    }
}

fn cpu_file(file: &[&str]) -> Option<String> {
    const SYSTEM_MEMORY: u64 = 0;
    Some(match file {
        ["gpu_id"] => "0\n".into(),
        ["properties"] => properties(&[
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
    properties(&[
        ("cpu_cores_count", 0),
        // Few compute units keep the runtime's buffers for each queue small.
        ("simd_count", 64),
        ("mem_banks_count", 1),
        ("caches_count", CACHE_KIB.len() as u64),
        ("io_links_count", 1),
        ("simd_id_base", first_simd(gpu)),
        ("max_waves_per_simd", 8),
        ("lds_size_in_kb", 64),
        ("num_gws", 64),
        ("wave_front_size", 64),
        ("array_count", 2),
        ("simd_arrays_per_engine", 1),
        ("cu_per_simd_array", 8),
        ("simd_per_cu", 4),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", KNOBS.model.gfx_version),
        ("vendor_id", 0x1002),
        ("device_id", KNOBS.model.pci_device),
        ("location_id", pci_bus << 8),
        ("drm_render_minor", u64::from(FIRST_RENDER_MINOR) + gpu),
        ("num_sdma_engines", 2),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("max_engine_clk_fcompute", 1700),
        ("fw_version", 78),
        ("sdma_fw_version", 8),
        ("capability", DOORBELL_TAKES_64_BIT_INDEX),
        ("unique_id", 0x5160_0000 + gpu),
        ("num_xcc", 1),
    ])
}

fn first_simd(gpu: u64) -> u64 {
    0x8000_0000 + gpu * 0x1000
}

fn memory_bank(heap_type: u64, bytes: u64, width: u64) -> String {
    properties(&[("heap_type", heap_type), ("size_in_bytes", bytes), ("width", width), ("mem_clk_max", 1600)])
}

fn cache(gpu: u64, index: usize) -> Option<String> {
    const DATA_ON_COMPUTE_UNIT: u64 = 9;
    let kib = *CACHE_KIB.get(index)?;
    Some(properties(&[
        ("processor_id_low", first_simd(gpu)),
        ("level", index as u64 + 1),
        ("size", kib),
        ("cache_line_size", 64),
        ("type", DATA_ON_COMPUTE_UNIT),
    ]))
}

fn pcie_link(from_node: u32, to_node: u32) -> String {
    const PCIE: u64 = 2;
    const COHERENT_WITH_ATOMICS: u64 = 1;
    properties(&[
        ("type", PCIE),
        ("node_from", from_node.into()),
        ("node_to", to_node.into()),
        ("weight", 20),
        ("flags", COHERENT_WITH_ATOMICS),
    ])
}

fn properties(pairs: &[(&str, u64)]) -> String {
    pairs.iter().map(|(name, value)| format!("{name} {value}\n")).collect()
}

fn sysconf(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(name) as u64 }
}
