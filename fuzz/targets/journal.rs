//! Reads and folds a journal. Random bytes would not get past the first magic number, so the input
//! describes a well-framed journal with arbitrary records, and then damage to it.

#![no_main]

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use libfuzzer_sys::fuzz_target;
use rtl_fold::Fold;
use rtl_journal::format::BLOCK_BYTES;
use rtl_journal::{Description, Folder, Hooks, Journal, ProcessIdentity, Reader};
use rtl_store::Writer;

#[derive(Arbitrary, Debug)]
struct Input {
    thread_scope: bool,
    slower_than_ns: Option<Number>,
    keep_last_bytes: Option<Number>,
    damage: Vec<Damage>,
    /// One chunk for each role.
    chunks: [Vec<Record>; 3],
    more_events: Vec<Record>,
}

/// Mostly small, so that records often refer to each other.
#[derive(Arbitrary, Clone, Copy, Debug)]
struct Number(u8);

#[derive(Arbitrary, Debug)]
struct Record {
    kind: u8,
    tid: u8,
    time: Number,
    body: [Number; 6],
    length: u8,
}

#[derive(Arbitrary, Debug)]
struct Damage {
    block: u8,
    word: u8,
    value: Number,
}

impl Number {
    fn get(self) -> u64 {
        match self.0 {
            small @ ..=249 => u64::from(small % 8),
            large => [1 << 32, u32::MAX.into(), i64::MAX as u64, 1 << 63, u64::MAX - 1, u64::MAX]
                [large as usize - 250],
        }
    }
}

impl Record {
    fn encode(&self) -> Vec<u8> {
        if self.kind >= 224 {
            // A short record of any kind, which looks back a few words. A completion takes the next word too.
            let distance = 8 * u64::from(self.length % 16);
            return (u64::from(251 + self.kind % 5) | distance << 8 | self.time.get() << 32)
                .to_le_bytes()
                .into();
        }
        let length = 16 + u32::from(self.length % 64).min(48);
        let first = u64::from(self.kind % 48) | u64::from(length) << 8 | u64::from(self.tid % 3) << 32;
        let words = [first, self.time.get()].into_iter().chain(self.body.map(Number::get));
        words.take(length.div_ceil(8) as usize).flat_map(u64::to_le_bytes).collect()
    }
}

fn encode_chunk(role: u16, records: &[Record]) -> Vec<u8> {
    let bytes: Vec<u8> = records.iter().flat_map(Record::encode).collect();
    let earliest = records.iter().map(|record| record.time.get()).min().unwrap_or(0);
    let words = [32 + bytes.len() as u64, earliest, 0].map(u64::to_le_bytes).concat();
    [b"CHNK", &1u16.to_le_bytes()[..], &role.to_le_bytes(), &words, &bytes].concat()
}

fn write_journal(input: &Input, output: &Path) -> File {
    let description = Description {
        run: "run".into(),
        leader: ProcessIdentity::current(),
        process: ProcessIdentity::current(),
        thread_scope: input.thread_scope,
        slower_than_ns: input.slower_than_ns.map(Number::get),
        keep_last_bytes: input.keep_last_bytes.map(Number::get),
        ..Description::default()
    };
    let folder = Folder::create(output).unwrap();
    let hooks = Hooks { disk_failed: |error| panic!("{error}"), wants_preparing: || {} };
    let file = folder.read_write(Journal::create(output, description, hooks).unwrap().name()).unwrap();

    let chunks = input.chunks.iter().zip(0..).chain([(&input.more_events, 0)]);
    let blocks = chunks.clone().count() + 1;
    file.set_len((blocks * BLOCK_BYTES) as u64).unwrap();
    for (index, (records, role)) in chunks.enumerate() {
        file.write_all_at(&encode_chunk(role, records), ((index + 1) * BLOCK_BYTES) as u64).unwrap();
    }
    for Damage { block, word, value } in &input.damage {
        let offset = usize::from(*block) % blocks * BLOCK_BYTES + 8 * usize::from(*word);
        file.write_all_at(&value.get().to_le_bytes(), offset as u64).unwrap();
    }
    file
}

fuzz_target!(|input: Input| {
    let scratch = tempfile::tempdir_in("/dev/shm").unwrap();
    let output = scratch.path().join("trace.db");
    let Ok(journal) = Reader::new(write_journal(&input, &output)) else { return };

    // Once its head is accepted, a journal must fold: an error would cost the run's other processes too.
    let mut writer = Writer::create(&output).unwrap();
    let mut fold = Fold::new(&mut writer);
    fold.add("journal", &journal, None).unwrap();
    fold.finish(true).unwrap();
    writer.finish().unwrap();
});
