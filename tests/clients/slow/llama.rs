//! llama.cpp, with ROCm 6.4. It launches a prompt's kernels one by one, and replays a graph for each token.

use std::fs;

use rtl_testkit::{Run, Scratch};

use crate::truth::whole_trace;
use crate::{PATIENCE, unpacked};

const WIDTH: u64 = 256;
const LAYERS: u32 = 2;

/// A GGUF file of a small llama. Its weights are zeros, since simulated kernels compute nothing.
fn model(is_quantized: bool) -> Vec<u8> {
    const ALIGNMENT: usize = 32;
    // The numbers of the types of values and of tensors.
    const U32: u32 = 4;
    const F32: u32 = 6;
    const STRING: u32 = 8;
    const FLOATS: u32 = 0;
    const HALVES: u32 = 1;
    const Q8_0: u32 = 8;
    let string = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let entry = |key: &str, kind: u32, value: &[u8]| [&string(key), &kind.to_le_bytes()[..], value].concat();

    let width = WIDTH as u32;
    let sizes = [
        ("context_length", 512),
        ("vocab_size", width),
        ("embedding_length", width),
        ("feed_forward_length", width),
        ("block_count", LAYERS),
        ("attention.head_count", 4),
    ];
    let mut entries =
        sizes.map(|(key, size)| entry(&format!("llama.{key}"), U32, &size.to_le_bytes())).to_vec();
    entries.push(entry("llama.attention.layer_norm_rms_epsilon", F32, &1e-5_f32.to_le_bytes()));
    entries.push(entry("general.architecture", STRING, &string("llama")));
    entries.push(entry("tokenizer.ggml.model", STRING, &string("no_vocab")));

    let of_a_layer = "attn_norm attn_q attn_k attn_v attn_output ffn_norm ffn_gate ffn_up ffn_down";
    let layers =
        (0..LAYERS).flat_map(|layer| of_a_layer.split(' ').map(move |name| format!("blk.{layer}.{name}")));
    let mut data_bytes = 0;
    for name in ["token_embd", "output_norm", "output"].map(String::from).into_iter().chain(layers) {
        // Q8_0 takes 34 bytes for 32 weights.
        let (axes, kind, bytes) = match is_quantized {
            _ if name.ends_with("norm") => (1, FLOATS, 4 * WIDTH),
            true => (2, Q8_0, WIDTH * WIDTH / 32 * 34),
            false => (2, HALVES, WIDTH * WIDTH * 2),
        };
        let place = [&kind.to_le_bytes()[..], &u64::to_le_bytes(data_bytes)].concat();
        entries.push(entry(
            &format!("{name}.weight"),
            axes,
            &[WIDTH.to_le_bytes().repeat(axes as usize), place].concat(),
        ));
        data_bytes += bytes;
    }

    let values = sizes.len() as u64 + 3;
    let counts = [entries.len() as u64 - values, values].map(u64::to_le_bytes);
    let mut file = [b"GGUF", &3_u32.to_le_bytes(), counts.as_flattened(), &entries.concat()].concat();
    file.resize(file.len().next_multiple_of(ALIGNMENT) + data_bytes as usize, 0);
    file
}

/// Prepares two prompts of 32 tokens, and twice 16 tokens more.
fn llama_bench(scratch: &Scratch, is_quantized: bool) -> Run<'_> {
    let usr = unpacked("llama.cpp");
    let folder = usr.join("lib/x86_64-linux-gnu");
    fs::write(scratch.join("model.gguf"), model(is_quantized)).unwrap();
    // ggml looks for its backends in the working directory.
    for backend in ["libggml-hip.so", "libggml-cpu-x64.so"] {
        std::os::unix::fs::symlink(folder.join("ggml/backends0").join(backend), scratch.join(backend))
            .unwrap();
    }
    let search = format!("{0}:{0}/llama", folder.display());
    let run = scratch.run(folder.join("ld-linux-x86-64.so.2")).args(["--library-path", &search]);
    let run = run.arg(usr.join("bin/llama-bench")).args("-m model.gguf -p 32 -n 16 -r 2 -t 1".split(' '));
    let mut rocblas = fs::read_dir(folder.join("rocblas")).unwrap();
    run.env("ROCBLAS_TENSILE_LIBPATH", rocblas.next().unwrap().unwrap().path().join("library"))
        .timeout(PATIENCE)
}

#[test]
#[ignore = "needs llama.cpp"]
fn rocblas_ranges_select_the_gemms_inside_graphs_too() {
    let scratch = Scratch::new();
    // With this, rocBLAS opens a range for each call.
    let run = llama_bench(&scratch, false).envs([("ROCBLAS_LAYER", "1"), ("ROCBLAS_LOG_TRACE_PATH", "log")]);
    run.traced(&["--no-export", "-r", "rocblas_gemm_ex*"]).ok();
    let trace = scratch.trace();
    assert_eq!(trace.count("kernels"), trace.count("kernels WHERE name LIKE 'Cijk%'"));
    assert!(trace.count("kernels WHERE captured_range_id IS NOT NULL") > 0);

    // All GEMMs use one kernel, and every launch of it that the GPU saw is there.
    let log = scratch.gpu_log();
    let gemm = log.iter().find(|kernel| {
        kernel.has_signal && kernel.grid[0] == trace.one::<i64>("SELECT min(grid_x) FROM kernels")
    });
    let gemm = gemm.unwrap().object;
    assert_eq!(trace.count("kernels"), log.iter().filter(|kernel| kernel.object == gemm).count());
}

#[test]
#[ignore = "needs llama.cpp"]
fn every_kernel_of_a_prompt_and_of_the_tokens_after_it_is_recorded() {
    let scratch = Scratch::new();
    let output = llama_bench(&scratch, true).traced(&["--no-export", "--mode", "hip", "--stacks"]).ok();
    assert!(output.stdout.contains("pp32") && output.stdout.contains("tg16"), "{output:?}");

    let trace = whole_trace(&scratch);
    let launched_by =
        |call| trace.count(&format!("kernels k JOIN calls c ON c.id = k.call_id AND c.name = '{call}'"));
    assert!(launched_by("hipLaunchKernel") > 100 && launched_by("hipGraphLaunch") > 300, "{output:?}");
    assert!(trace.count("kernels WHERE name LIKE 'mul_mat_vec_q<%'") > 100);
    assert_eq!(
        trace.column::<String>("SELECT DISTINCT name FROM kernels WHERE name LIKE '\\_Z%' ESCAPE '\\'"),
        [""; 0]
    );

    // It opens no range, so its graphs are the regions.
    let report = scratch.rtl(["regions", "trace.db", "--json"]).ok().json();
    let regions = report["regions"].as_array().unwrap();
    assert!(
        regions.iter().all(|region| region["name"].as_str().unwrap().starts_with("graph ")),
        "{report:#}"
    );
    let in_regions: u64 = regions.iter().map(|region| region["kernels"].as_u64().unwrap()).sum();
    assert_eq!(in_regions as usize, launched_by("hipGraphLaunch"));

    assert_eq!(trace.count("kernels WHERE stack_id IS NULL"), 0);
    let tree = scratch.rtl(["profile", "trace.db"]).timeout(PATIENCE).ok().stdout;
    assert!(tree.contains("llama_context::decode") && tree.contains("ggml_cuda_mul_mat_vec_q"), "{tree}");
    assert!(!tree.contains("libamdhip64") && !tree.contains("callers missing"), "{tree}");
}
