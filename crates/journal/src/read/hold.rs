//! Keeps a live process from reusing its journal's space while a reader copies it.
//!
//! There is one word for all readers and no lock, so they take turns, and each checks afterwards that
//! the hold was its own throughout.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::clock::now_ns;
use crate::format::{Hold, Word};

/// A hold lapses unless it is renewed within this time, so a reader that is stopped lets the journal grow for
/// no longer. It doubles with each attempt.
const LEASE: Duration = Duration::from_millis(50);
/// How long to wait for another reader. It doubles too.
const PATIENCE: Duration = Duration::from_secs(1);
/// Reclaiming takes microseconds. If it seems to go on, its process is stopped, and that is harmless.
const LONGEST_RECLAIM: Duration = Duration::from_millis(500);
const ATTEMPTS: u32 = 10;

/// `copy` is given a function that renews the hold. That returns false once the hold is lost, and the copy is void.
pub(super) fn while_held<T>(
    journal: &File,
    mut copy: impl FnMut(&dyn Fn() -> io::Result<bool>) -> Result<T>,
) -> Result<T> {
    let get = |word: Word| {
        let mut bytes = [0; 8];
        journal.read_exact_at(&mut bytes, word.offset() as u64).map(|()| u64::from_le_bytes(bytes))
    };
    let set =
        |hold: Hold| journal.write_all_at(&hold.0.to_le_bytes(), Word::Hold.offset() as u64).map(|()| hold);
    for factor in (0..ATTEMPTS).map(|attempt| 1 << attempt) {
        wait_while(PATIENCE * factor, || Ok(Hold(get(Word::Hold)?).until_ns() > now_ns()))?;
        let extend = || set(Hold::new(now_ns() + (LEASE * factor).as_nanos() as u64, std::process::id()));
        let (mine, is_unbroken) = (Cell::new(extend()?), Cell::new(true));
        let renew = || {
            let is_mine = is_unbroken.get() && Hold(get(Word::Hold)?) == mine.get();
            is_unbroken.set(is_mine && mine.replace(extend()?).until_ns() > now_ns());
            Ok(is_unbroken.get())
        };
        wait_while(LONGEST_RECLAIM, || Ok(renew()? && get(Word::Reclaiming)? != 0))?;
        let (copied, was_held) = (copy(&renew), renew()?);
        if Hold(get(Word::Hold)?) == mine.get() {
            set(Hold(0))?;
        }
        if was_held {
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
        let copy = |_: &dyn Fn() -> io::Result<bool>| {
            copies += 1;
            if copies == 1 {
                journal.write_all_at(&[0; 8], Word::Hold.offset() as u64)?;
            }
            Ok(copies)
        };
        assert!(while_held(&journal, copy).unwrap() >= 2);
    }
}
