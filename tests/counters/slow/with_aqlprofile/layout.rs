//! Has the C++ compiler check our bindings for aqlprofile, and for what only it needs of HSA.

use std::fs;
use std::mem::offset_of;

use rtl_testkit::{Rocm, Scratch};

use self::abi::*;
use crate::inject::hsa::{capacity, loader, memory};

#[allow(dead_code)]
#[path = "../../../../src/inject/profiler/abi.rs"]
mod abi;

macro_rules! facts {
    ($($rust:ty => $c:literal: $($field:ident = $member:literal),*;)* ; $($value:expr => $name:literal,)*) => {[
        $(
            (format!("sizeof({})", $c), size_of::<$rust>()),
            $((format!("offsetof({}, {})", $c, $member), offset_of!($rust, $field)),)*
        )*
        $(($name.to_owned(), $value as usize),)*
    ]};
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn the_bindings_agree_with_amds_headers() {
    let facts = facts![
        AgentInfo => "aqlprofile_agent_info_t": xccs = "xcc_num", shader_engines = "se_num",
            compute_units = "cu_num", arrays_per_engine = "shader_arrays_per_se";
        BlockQuery => "hsa_ven_amd_aqlprofile_id_query_t": id = "id", instances = "instance_count";
        Event => "aqlprofile_pmc_event_t": id = "event_id", accumulation = "flags", block = "block_name";
        Profile => "aqlprofile_pmc_profile_t": events = "events", count = "event_count";
        CounterPackets => "aqlprofile_pmc_aql_packets_t": stop = "stop_packet", read = "read_packet";
        TraceProfile => "aqlprofile_att_profile_t": parameters = "parameters", count = "parameter_count";
        Marker => "aqlprofile_att_codeobj_data_t": address = "addr", bytes = "size", agent = "agent";
        loader::Loader => "hsa_ven_amd_loader_1_01_pfn_t":
            iterate_code_objects = "hsa_ven_amd_loader_executable_iterate_loaded_code_objects",
            code_object_info = "hsa_ven_amd_loader_loaded_code_object_get_info";
        ;
        INFO_BLOCK_ID => "AQLPROFILE_INFO_BLOCK_ID",
        OUT_OF_RESOURCES => "HSA_STATUS_ERROR_OUT_OF_RESOURCES",
        TARGET_COMPUTE_UNIT => "HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_COMPUTE_UNIT_TARGET",
        ENGINE_MASK => "HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_SE_MASK",
        SIMD_MASK => "HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_SIMD_SELECTION",
        BUFFER_BYTES => "HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_ATT_BUFFER_SIZE",
        loader::EXTENSION => "HSA_EXTENSION_AMD_LOADER",
        loader::INFO_STORAGE_BASE => "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE",
        loader::INFO_STORAGE_SIZE => "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE",
        loader::INFO_LOAD_BASE => "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE",
        loader::INFO_LOAD_SIZE => "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE",
        memory::INFO_SEGMENT => "HSA_AMD_MEMORY_POOL_INFO_SEGMENT",
        memory::INFO_GLOBAL_FLAGS => "HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS",
        memory::FOR_KERNEL_ARGUMENTS => "HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT",
        memory::COARSE_GRAINED => "HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED",
        memory::EXECUTABLE => "HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG",
        capacity::INFO_COMPUTE_UNITS => "HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT",
        capacity::INFO_CLOCK_MHZ => "HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY",
        capacity::INFO_MEMORY_BITS => "HSA_AMD_AGENT_INFO_MEMORY_WIDTH",
        capacity::INFO_MEMORY_MHZ => "HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY",
        capacity::INFO_SHADER_ENGINES => "HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES",
        capacity::INFO_ARRAYS_PER_ENGINE => "HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE",
        capacity::INFO_FIRMWARE => "HSA_AMD_AGENT_INFO_UCODE_VERSION",
        capacity::INFO_XCCS => "HSA_AMD_AGENT_INFO_NUM_XCC",
        capacity::INFO_DRIVER_ID => "HSA_AMD_AGENT_INFO_DRIVER_UID",
    ];
    let headers =
        ["aqlprofile-sdk/aql_profile_v2.h", "hsa/hsa_ext_amd.h", "hsa/hsa_ven_amd_loader.h", "cstddef"];
    let lines = headers.map(|header| format!("#include <{header}>\n")).concat()
        + &facts.map(|(expression, value)| format!("static_assert(({expression}) == {value});\n")).concat();
    let scratch = Scratch::new();
    fs::write(scratch.join("layout.cpp"), lines).unwrap();
    let compiler = scratch.run("c++").args(["-std=c++17", "-fsyntax-only", "layout.cpp"]);
    let include = Rocm::V7_2.include_dir();
    compiler.arg("-I").arg(&include).without_simgpu().ok();
}
