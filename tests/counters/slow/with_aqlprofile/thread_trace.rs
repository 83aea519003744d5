//! Thread traces: which kernels, and whether their files are whole.

use std::fs;
use std::path::Path;

use rtl_testkit::{Rocm, Scratch};

use super::{traced, warnings};

/// The tokens of one `.att` file, as far as simgpu writes any.
#[derive(Default)]
struct Tokens {
    header: u32,
    waves: (usize, usize),
    marker_words: Vec<u32>,
}

fn tokens(path: &Path) -> Tokens {
    let bytes = fs::read(path).unwrap();
    let word = |at: usize| u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap());
    let (mut found, mut at) = (Tokens { header: word(0), ..Tokens::default() }, 8);
    while at < bytes.len() {
        let kind = bytes[at] & 15;
        match kind {
            2 => found.marker_words.push(word(at + 4)),
            3 => found.waves.0 += 1,
            6 => found.waves.1 += 1,
            _ => assert_eq!(kind, 0, "the token at {at}"),
        }
        at += [(2, 8), (3, 4)].into_iter().find(|it| it.0 == kind).map_or(2, |it| it.1);
    }
    found
}

/// Each capture's kernel, range, folder and files.
fn captures(scratch: &Scratch) -> Vec<(String, String, String, String)> {
    scratch.trace().rows(
        "SELECT k.name, coalesce(step.name || '/' || r.name, ''), folder, files FROM thread_traces
         JOIN kernels k ON k.id = kernel_id LEFT JOIN ranges r ON r.id = k.range_id
         LEFT JOIN ranges step ON step.id = r.parent_id ORDER BY k.id",
    )
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn exactly_the_first_selected_kernels_are_captured_whole() {
    // 37 workgroups of four waves are dealt to 2 engines, or to 32, die by die.
    for (gpu, version, waves) in [("gfx90a", 4, [76, 72]), ("gfx942", 5, [8, 4]), ("gfx950", 6, [8, 4])] {
        let scratch = Scratch::new();
        let flags =
            "--thread-trace=2 --thread-trace-engines 0x3 --thread-trace-buffer 2MB -r step*[3..] -k fla*";
        let printed = traced(&scratch, gpu, flags, "pushed 6").ok().stderr;
        let captures = captures(&scratch);
        let places: Vec<_> =
            captures.iter().map(|(kernel, range, ..)| format!("{kernel} in {range}")).collect();
        assert_eq!(places, ["flash in step 3/attention", "flash in step 4/attention"]);
        assert_eq!((scratch.trace().count("kernels"), warnings(&scratch.trace())), (4, vec![]));
        assert!(
            printed.contains("flash, in step 4/attention") && printed.contains("ROCprof Compute Viewer"),
            "{printed}"
        );

        let object = scratch.gpu_log().into_iter().find(|it| it.grid[0] == 37 * 256).unwrap().object;
        let program = fs::read(super::built(crate::work(), gpu, &scratch)).unwrap();
        for (number, (.., folder, files)) in (1..).zip(&captures) {
            let (folder, files) = (scratch.join(folder), Vec::from_iter(files.split(' ')));
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 5);
            let code = fs::read(folder.join(files[2])).unwrap();
            assert!(
                code.len() > 1000 && program.windows(code.len()).any(|it| it == code),
                "it is the program's"
            );
            for engine in 0..2 {
                assert!(files[engine].ends_with(&format!("_shader_engine_{engine}_{number}.att")));
                let Tokens { header, waves: found, marker_words } = tokens(&folder.join(files[engine]));
                assert_eq!(
                    (header >> 13 & 7, header >> 26, found),
                    (version, engine as u32, (waves[engine], waves[engine]))
                );
                let (id, address, size) = code_object_marker(&marker_words);
                assert!(files[2].ends_with(&format!("_{gpu}_code_object_id_{id}.out")), "{}", files[2]);
                assert!((address..address + size).contains(&object));
            }
        }
    }
}

/// A marker is a row of records, each of them a header with its channel in bits 8 to 15, and a value.
fn code_object_marker(words: &[u32]) -> (u64, u64, u64) {
    const CODE_OBJECT: u32 = 4;
    let channel = |wanted: u32| {
        let pair =
            words.windows(2).find(|pair| pair[0] & 0xff == CODE_OBJECT && pair[0] >> 8 & 0xf == wanted);
        u64::from(pair.unwrap_or_else(|| panic!("{words:x?}"))[1])
    };
    (channel(0) >> 2, channel(2) | channel(3) << 32, channel(1))
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn a_full_buffer_keeps_what_it_has_and_names_the_flag() {
    let scratch = Scratch::new();
    let output = traced(&scratch, "gfx90a", "--thread-trace --thread-trace-buffer 400KB", "huge").ok();
    assert!(
        output.stdout == "done\n" && output.stderr.contains("raise --thread-trace-buffer"),
        "{}",
        output.stderr
    );
    let (.., folder, files) = captures(&scratch).remove(0);
    assert!(scratch.trace().one::<bool>("SELECT truncated FROM thread_traces"));
    assert!(tokens(&scratch.join(folder).join(files.split(' ').next().unwrap())).waves.1 > 20_000);
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn each_rank_has_a_folder_of_its_own() {
    let scratch = Scratch::new();
    let program = super::built(crate::work(), "gfx90a", &scratch);
    let job = scratch.run("sh").args(["-c", "RANK=0 $0 singles & RANK=1 $0 singles; wait"]).arg(program);
    job.traced(&["--thread-trace", "--thread-trace-buffer", "1MB"]).ok();
    let mut folders: Vec<_> = captures(&scratch).into_iter().map(|(.., folder, _)| folder).collect();
    folders.sort();
    let starts = ["trace_thread_trace/rank0_", "trace_thread_trace/rank1_"];
    assert!(
        folders.len() == 2 && folders.iter().zip(starts).all(|(it, start)| it.starts_with(start)),
        "{folders:?}"
    );
}

#[test]
#[ignore = "needs ROCm 7.2.4"]
fn an_aqlprofile_without_its_unversioned_name_never_aborts_the_program() {
    // As in AMD's wheels: all of ROCm's files but that link.
    let (scratch, libraries) = (Scratch::new(), Rocm::V7_2.library_dir());
    fs::create_dir(scratch.join("lib")).unwrap();
    for file in fs::read_dir(&libraries)
        .unwrap()
        .flatten()
        .filter(|it| it.file_name() != "libhsa-amd-aqlprofile64.so")
    {
        std::os::unix::fs::symlink(file.path(), scratch.join("lib").join(file.file_name())).unwrap();
    }
    let loader =
        scratch.run(libraries.join("ld-linux-x86-64.so.2")).args(["--inhibit-rpath", "", "--library-path"]);
    let folders = format!("{}:{}", scratch.join("lib").display(), rtl_testkit::library_dir().display());
    let run = loader.arg(folders).arg(super::built(crate::work(), "gfx90a", &scratch)).arg("singles");
    let output = run.env("RTL_THREAD_TRACE", "1").via(rtl_testkit::WayIn::Linked).ok();
    assert_eq!((output.stdout.as_str(), scratch.trace().accounting().recorded), ("done\n", 5));
    let message: String = scratch.trace().one("SELECT message FROM warnings");
    assert!(message.contains("does not find it as libhsa-amd-aqlprofile64.so; put a link"), "{message}");
}
