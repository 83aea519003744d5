//! llama.cpp, with ROCm 6.4. It launches a prompt's kernels one by one, and replays a graph for each token.

use std::fs;

use rtl_testkit::Scratch;

use crate::truth::whole_trace;
use crate::{PATIENCE, unpacked};

const WIDTH: u64 = 256;
const LAYERS: u32 = 2;

/// A GGUF file of a small llama. Its weights are zeros, since simulated kernels compute nothing.
fn model() -> Vec<u8> {
    const ALIGNMENT: usize = 32;
    // The numbers of the types of values and of tensors.
    const U32: u32 = 4;
    const F32: u32 = 6;
    const STRING: u32 = 8;
    const FLOATS: u32 = 0;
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
        let (axes, kind, bytes) =
            if name.ends_with("norm") { (1, FLOATS, 4 * WIDTH) } else { (2, Q8_0, WIDTH * WIDTH / 32 * 34) };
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

#[test]
#[ignore = "needs llama.cpp"]
fn every_kernel_of_a_prompt_and_of_the_tokens_after_it_is_recorded() {
    let (scratch, usr) = (Scratch::new(), unpacked("llama.cpp"));
    let folder = usr.join("lib/x86_64-linux-gnu");
    fs::write(scratch.join("model.gguf"), model()).unwrap();
    // ggml looks for its backends in the working directory.
    for backend in ["libggml-hip.so", "libggml-cpu-x64.so"] {
        std::os::unix::fs::symlink(folder.join("ggml/backends0").join(backend), scratch.join(backend))
            .unwrap();
    }
    let search = format!("{0}:{0}/llama", folder.display());
    let run = scratch.run(folder.join("ld-linux-x86-64.so.2")).args(["--library-path", &search]);
    let run = run.arg(usr.join("bin/llama-bench")).args("-m model.gguf -p 32 -n 16 -r 2 -t 1".split(' '));
    let output = run.traced(&["--no-export", "--mode", "hip"]).timeout(PATIENCE).ok();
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
}
