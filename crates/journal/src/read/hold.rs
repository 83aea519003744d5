//! Keeps a live process from reusing its journal's space while a reader copies it.
//!
//! There is one word for all readers and no lock, so they take turns, and each checks afterwards that
//! the hold was its own throughout.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::clock::now_ns;
use crate::format::Word;

/// A reader that dies holds up the reuse of space this long. It doubles with each attempt.
const HOLD: Duration = Duration::from_secs(30);
/// How long to wait for another reader, which may be dead. It doubles too.
const PATIENCE: Duration = Duration::from_secs(1);
/// Reclaiming takes microseconds. If it seems to go on, that is a stopped process, and is harmless.
const LONGEST_RECLAIM: Duration = Duration::from_millis(500);
const ATTEMPTS: u32 = 6;

pub(super) fn while_held<T>(journal: &File, mut copy: impl FnMut() -> Result<T>) -> Result<T> {
    let get = |word: Word| {
        let mut bytes = [0; 8];
        journal.read_exact_at(&mut bytes, word.offset() as u64).map(|()| u64::from_le_bytes(bytes))
    };
    let hold_until = |ns: u64| journal.write_all_at(&ns.to_le_bytes(), Word::HoldUntilNs.offset() as u64);
    for factor in (0..ATTEMPTS).map(|attempt| 1 << attempt) {
        wait_while(PATIENCE * factor, || Ok(get(Word::HoldUntilNs)? > now_ns()))?;
        let mine = now_ns() + (HOLD * factor).as_nanos() as u64;
        hold_until(mine)?;
        wait_while(LONGEST_RECLAIM, || Ok(get(Word::Reclaiming)? != 0))?;
        let copied = copy();
        if get(Word::HoldUntilNs)? == mine && now_ns() < mine {
            hold_until(0)?;
            return copied;
        }
    }
    bail!("other readers keep the journal busy; try again")
}

fn wait_while(patience: Duration, condition: impl Fn() -> io::Result<bool>) -> io::Result<()> {
    let start = Instant::now();
    while condition()? && start.elapsed() < patience {
        sleep(Duration::from_micros(200));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_made_again_if_another_reader_released_the_hold() {
        let journal = tempfile::tempfile().unwrap();
        journal.set_len(4096).unwrap();
        let mut copies = 0;
        let copy = || {
            copies += 1;
            if copies == 1 {
                while_held(&journal, || Ok(()))?;
            }
            Ok(copies)
        };
        assert_eq!(while_held(&journal, copy).unwrap(), 2);
    }
}
