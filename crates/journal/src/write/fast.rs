//! Under `RTL_SLOWER_THAN`, figures of one region's fast instances, against which the slow ones are explained.

const MAX_DURATIONS: usize = 128;

#[derive(Default)]
pub(super) struct Fast {
    pub count: u64,
    pub median_ns: u64,
    /// Of every so many instances, evenly over the run.
    durations: Vec<u64>,
    stride_bits: u32,
}

impl Fast {
    /// Returns whether the instance is to stay as an example. They are the 1st, 2nd, 3rd, 4th, 6th, 8th,
    /// 12th and so on, so that a million instances leave forty.
    pub fn note(&mut self, ns: u64) -> bool {
        if self.count.trailing_zeros() >= self.stride_bits {
            if self.durations.len() == MAX_DURATIONS {
                self.durations = self.durations.iter().step_by(2).copied().collect();
                self.stride_bits += 1;
            }
            self.durations.push(ns);
            self.median_ns = *self.durations.clone().select_nth_unstable((self.durations.len() - 1) / 2).1;
        }
        self.count += 1;
        self.count >> self.count.trailing_zeros() <= 3
    }
}
