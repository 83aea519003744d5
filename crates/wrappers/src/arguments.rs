//! Turns a call's registers and stack into the words that its template shows.

/// The most machine words that a wrapped function takes.
pub const MOST_WORDS: usize = 14;

pub type Words = [u64; MOST_WORDS];

/// The type of a parameter, as the table spells it.
#[derive(Clone, Copy)]
#[expect(non_camel_case_types)]
pub enum Kind {
    skip,
    ptr,
    size,
    uint,
    int,
    stream,
    /// Three 32-bit numbers in two words.
    dim3,
    /// Three 32-bit numbers as three parameters.
    xyz,
    /// Points to a [`LaunchConfig`].
    config,
    /// `hipMemcpyKind`.
    copy,
    /// `ncclDataType_t`.
    data,
    /// `ncclRedOp_t`.
    op,
    /// `ncclComm_t`, which is shown with its size and device.
    comm,
}

/// A parameter's part of the template that `rtl_journal::record::Function` describes.
#[rustfmt::skip]
macro_rules! template {
    ($name:tt skip) => { "" };
    ($name:tt config) => { ", grid={u}x{u}x{u}, block={u}x{u}x{u}, stream={x}" };
    ($name:tt $kind:tt) => { concat!(", ", stringify!($name), "=", template!($kind)) };
    (ptr) => { "{x}" };
    (size) => { "{u}" };
    (uint) => { "{u}" };
    (int) => { "{d}" };
    (stream) => { "{x}" };
    (dim3) => { "{u}x{u}x{u}" };
    (xyz) => { "{u}x{u}x{u}" };
    (copy) => { "{HostToHost|HostToDevice|DeviceToHost|DeviceToDevice|Default}" };
    (data) => {
        "{int8|uint8|int32|uint32|int64|uint64|float16|float32|float64|bfloat16|float8e4m3|float8e5m2}"
    };
    (comm) => { "{x}{?ranks}{?device}" };
    (op) => { "{sum|prod|max|min|avg}" };
}

/// Every part begins with a separator, which the first must not.
pub const fn joined(parts: &str) -> &[u8] {
    match parts.as_bytes() {
        [b',', b' ', rest @ ..] | rest => rest,
    }
}

/// What `hipLaunchConfig_t` and `HIP_LAUNCH_CONFIG` have in common.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct LaunchConfig {
    grid_and_block: [u32; 6],
    shared_bytes: [u32; 2],
    stream: u64,
}

/// How many machine words these parameters take.
pub const fn count_words(mut kinds: &[Kind]) -> usize {
    let mut count = 0;
    while let [kind, rest @ ..] = kinds {
        count += match kind {
            Kind::dim3 => 2,
            Kind::xyz => 3,
            _ => 1,
        };
        assert!(!matches!(kind, Kind::dim3) || count <= 6, "a dim3 on the stack is laid out differently");
        kinds = rest;
    }
    assert!(count <= MOST_WORDS);
    count
}

/// What is recorded of a call's arguments.
#[derive(Default)]
pub struct Shown {
    words: Words,
    count: usize,
    pub stream: Option<u64>,
}

impl Shown {
    /// # Safety
    /// `given` are the arguments of a valid call of a function with these parameters.
    #[inline]
    pub unsafe fn take(&mut self, kinds: &[Kind], given: &Words, describe: impl Fn(u64) -> [u64; 2]) {
        let mut given = given.iter().copied();
        let mut next = || given.next().unwrap_or(0);
        // The upper half of a register is undefined for a 32-bit argument.
        for kind in kinds {
            let word = next();
            match kind {
                Kind::skip => {}
                Kind::ptr | Kind::size => self.push(word),
                Kind::uint => self.push_all([word as u32]),
                Kind::int | Kind::copy | Kind::data | Kind::op => self.push(i64::from(word as i32) as u64),
                Kind::comm => {
                    self.push(word);
                    describe(word).into_iter().for_each(|fact| self.push(fact));
                }
                Kind::stream => self.push_stream(word),
                Kind::dim3 => self.push_all([word as u32, (word >> 32) as u32, next() as u32]),
                Kind::xyz => self.push_all([word as u32, next() as u32, next() as u32]),
                Kind::config => {
                    // SAFETY: HIP reads the same structure, unless the pointer is NULL.
                    let config =
                        unsafe { (word as *const LaunchConfig).as_ref() }.copied().unwrap_or_default();
                    self.push_all(config.grid_and_block);
                    self.push_stream(config.stream);
                }
            }
        }
    }

    pub fn words(&self) -> &[u64] {
        self.words.get(..self.count).unwrap_or(&self.words)
    }

    fn push(&mut self, word: u64) {
        if let Some(slot) = self.words.get_mut(self.count) {
            *slot = word;
            self.count += 1;
        }
    }

    fn push_all<const N: usize>(&mut self, numbers: [u32; N]) {
        numbers.into_iter().for_each(|number| self.push(number.into()));
    }

    fn push_stream(&mut self, stream: u64) {
        self.stream = Some(stream);
        self.push(stream);
    }
}
