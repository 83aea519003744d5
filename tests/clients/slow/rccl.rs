//! RCCL on two GPUs, with ROCm 7.2.

use rtl_testkit::{Program, Scratch};

use crate::truth::whole_trace;
use crate::{PATIENCE, unpacked};

#[test]
#[ignore = "needs RCCL"]
fn each_collectives_kernels_belong_to_its_call() {
    let folder = unpacked("rccl").join("lib/x86_64-linux-gnu").display().to_string();
    let loader =
        format!("-Wl,--disable-new-dtags,-rpath,{folder},--dynamic-linker={folder}/ld-linux-x86-64.so.2");
    let libraries =
        ["librccl.so.1", "libamdhip64.so.7", "libroctx64.so.4"].map(|name| format!("{folder}/{name}"));
    let program = Program::new("tests/clients/programs/collectives.c").flags(libraries);
    let program = program.flags([&*loader, "-Wl,--allow-shlib-undefined"]).build();

    let scratch = Scratch::new();
    // Its sockets stay on this host, and take no fixed port.
    let local = [("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_IB_DISABLE", "1"), ("NCCL_RAS_ENABLE", "0")];
    // In this order, HIP's numbers for the GPUs are not the trace's.
    let run = scratch.run(program).envs(local).envs([("SIMGPU_GPUS", "2"), ("HIP_VISIBLE_DEVICES", "1,0")]);
    run.traced(&["--no-export", "--domains", "marker_api,kernel_dispatch,rccl_api"]).timeout(PATIENCE).ok();

    let trace = whole_trace(&scratch);
    let found: Vec<String> = trace.column(
        "SELECT r.name || ': ' || count(*) || ' of ' || c.name || ' ' || substr(c.args, 1, instr(c.args, ', comm') - 1)
         FROM kernels k JOIN ranges r ON r.id = k.range_id JOIN calls c ON c.id = k.call_id
         WHERE k.name LIKE 'ncclDevKernel%' GROUP BY r.name, c.name, instr(c.args, ', comm') ORDER BY min(k.id)",
    );
    let expected = [
        "reduce: 6 of ncclAllReduce count=1000, type=float32, op=sum",
        "gather: 6 of ncclAllGather count=3000, type=float16",
        "exchange: 6 of ncclSend count=500, type=float32, peer=1",
        "fused: 6 of ncclGroupEnd ",
        "alone: 2 of ncclAllGather count=3000, type=float16",
    ];
    // Each GPU's send has the other for its peer.
    assert_eq!(found.iter().map(|row| row.replace("peer=0", "peer=1")).collect::<Vec<_>>(), expected);
    let on_its_own_gpu = "kernels k JOIN calls c ON c.id = k.call_id WHERE k.name LIKE 'ncclDevKernel%'
                          AND c.args LIKE '%, ranks=2, device=' || (1 - k.gpu) || ', %'";
    assert_eq!(trace.count(on_its_own_gpu), 20);
    assert_eq!(trace.column::<String>("SELECT args FROM calls WHERE name = 'ncclCommInitAll'"), ["ranks=2"]);
}
