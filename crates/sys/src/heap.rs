//! An allocator that takes no lock. A signal handler may use it while it is in use, and a forked child
//! finds it whole.
//!
//! Small blocks come in powers of two, each size with a list of free ones, and are never given back to the
//! kernel. A large block is a mapping.

use std::alloc::{GlobalAlloc, Layout};
use std::arch::asm;
use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::{map, syscall, unmap};

const PAGE_BYTES: usize = 4096;
const MIN_BLOCK_BYTES: usize = 16;
const MAX_BLOCK_BYTES: usize = 64 << 10;
const SIZES: usize = MAX_BLOCK_BYTES.ilog2() as usize + 1;
const REGION_BYTES: usize = 512 << 10;
const RESERVE_BYTES: usize = 2 << 20;

/// For each size: the first free block, and a count of changes, without which a block that was taken and
/// given back meanwhile would look untouched. A free block begins with the address of the next.
static FREE: [Pair; SIZES] = [const { Pair::new() }; SIZES];
/// The start and the end of what has not been cut into blocks yet.
static UNCUT: Pair = Pair::new();

/// For when the kernel gives no more memory, since a failed allocation would abort the program.
static RESERVE: Reserve = Reserve(UnsafeCell::new([0; RESERVE_BYTES]));
/// Orders nothing.
static RESERVE_USED: AtomicUsize = AtomicUsize::new(0);

#[repr(align(4096))]
struct Reserve(UnsafeCell<[u8; RESERVE_BYTES]>);

// SAFETY: each part is handed out once.
unsafe impl Sync for Reserve {}

pub struct Heap;

// SAFETY: a block is on a free list or has one owner. Its size and its alignment, up to a page, are at least
// the layout's, and a greater alignment is refused.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let address = match block_bytes(layout) {
            _ if layout.align() > PAGE_BYTES => None,
            Some(bytes) => reuse(bytes).or_else(|| cut(bytes)),
            None => pages(layout.size()),
        };
        ptr::with_exposed_provenance_mut(address.unwrap_or(0))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the block, if there is one, has that size. New pages are zeros, and are best left untouched.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() && block_bytes(layout).is_some() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match (block_bytes(layout), NonNull::new(block)) {
            (Some(bytes), _) => {
                FREE[bytes.ilog2() as usize].update(|[first, changes]| {
                    // SAFETY: the block is the caller's until this update succeeds.
                    unsafe { link(block as usize) }.store(first, Relaxed);
                    Some([block as usize, changes.wrapping_add(1)])
                });
            }
            // SAFETY: it is a whole mapping, which the caller is done with.
            (None, Some(start)) if !is_in_reserve(block) => unsafe { unmap(start, layout.size()) },
            (None, _) => {}
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller promises a valid new layout, and a block of the old one.
        unsafe {
            let new = Layout::from_size_align_unchecked(bytes, old.align());
            match (block_bytes(old), block_bytes(new)) {
                (Some(before), Some(after)) if before == after => return block,
                (None, None) if !is_in_reserve(block) => {
                    let request = [block as usize, old.size(), bytes, libc::MREMAP_MAYMOVE as usize];
                    if let Ok(moved) = syscall(libc::SYS_mremap, request) {
                        return ptr::with_exposed_provenance_mut(moved);
                    }
                }
                _ => {}
            }
            let moved = self.alloc(new);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, old.size().min(bytes));
                self.dealloc(block, old);
            }
            moved
        }
    }
}

/// None for a large block.
fn block_bytes(layout: Layout) -> Option<usize> {
    let bytes = layout.size().max(layout.align()).max(MIN_BLOCK_BYTES);
    (bytes <= MAX_BLOCK_BYTES).then(|| bytes.next_power_of_two())
}

/// # Safety
/// `block` is the address of a small block. Those are aligned, and mapped for good.
unsafe fn link(block: usize) -> &'static AtomicUsize {
    // SAFETY: the caller's promise.
    unsafe { AtomicUsize::from_ptr(ptr::with_exposed_provenance_mut(block)) }
}

fn reuse(bytes: usize) -> Option<usize> {
    let pop = |[first, changes]: [usize; 2]| {
        // SAFETY: it is a small block. If another thread has taken it since, the update fails.
        (first != 0).then(|| [unsafe { link(first) }.load(Relaxed), changes.wrapping_add(1)])
    };
    FREE[bytes.ilog2() as usize].update(pop).map(|[first, _]| first)
}

fn cut(bytes: usize) -> Option<usize> {
    let aligned = |start: usize| start.next_multiple_of(bytes.min(PAGE_BYTES));
    let advance =
        |[start, end]: [usize; 2]| (aligned(start) + bytes <= end).then(|| [aligned(start) + bytes, end]);
    UNCUT.update(advance).map(|[start, _]| aligned(start)).or_else(|| {
        // What is left of the last region is never touched, and so costs no memory.
        let region = pages(REGION_BYTES)?;
        UNCUT.update(|_| Some([region + bytes, region + REGION_BYTES]));
        Some(region)
    })
}

fn pages(bytes: usize) -> Option<usize> {
    let from_reserve = || {
        let take =
            |used: usize| Some(used + bytes.next_multiple_of(PAGE_BYTES)).filter(|&end| end <= RESERVE_BYTES);
        Some(RESERVE.0.get() as usize + RESERVE_USED.fetch_update(Relaxed, Relaxed, take).ok()?)
    };
    let mapped = map(bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
    mapped.ok().map(|start| start.as_ptr() as usize).or_else(from_reserve)
}

fn is_in_reserve(block: *mut u8) -> bool {
    (block as usize).wrapping_sub(RESERVE.0.get() as usize) < RESERVE_BYTES
}

/// Two words that change together, sequentially consistent: a block's next owner sees what its last did.
#[repr(C, align(64))]
struct Pair([AtomicUsize; 2]);

impl Pair {
    const fn new() -> Self {
        Self([const { AtomicUsize::new(0) }; 2])
    }

    /// Like `fetch_update`: returns the words that `change` replaced. It must bear with halves of different ages.
    fn update(&self, mut change: impl FnMut([usize; 2]) -> Option<[usize; 2]>) -> Option<[usize; 2]> {
        loop {
            // The count first, so that it vouches for all that is read after it.
            let high = self.0[1].load(SeqCst);
            let old = [self.0[0].load(SeqCst), high];
            if self.exchange(old, change(old)?) {
                return Some(old);
            }
        }
    }

    /// By hand, since in an unoptimised build the intrinsic calls `libatomic`.
    fn exchange(&self, old: [usize; 2], new: [usize; 2]) -> bool {
        let mut found = old;
        // SAFETY: the pair is aligned, every processor that ROCm runs on has the instruction, and rbx, which
        // the compiler keeps for itself, is put back.
        unsafe {
            asm!(
                "xchg rsi, rbx",
                "lock cmpxchg16b [rdi]",
                "mov rbx, rsi",
                in("rdi") self.0.as_ptr(),
                inout("rax") found[0], inout("rdx") found[1],
                inout("rsi") new[0] => _, in("rcx") new[1],
                options(nostack),
            );
        }
        found == old
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_that_threads_take_grow_and_give_back_never_overlap() {
        let churn = |owner: u8| {
            let (mut blocks, mut random) =
                ([(ptr::null_mut::<u8>(), Layout::new::<u8>()); 16], u64::from(owner));
            for _ in 0..20_000 {
                random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let (block, layout) = &mut blocks[(random >> 60) as usize];
                let bytes = 1 + ((random >> 20) as usize & 0x3ffff >> (random >> 50 & 15));
                // SAFETY: each block is used within its layout, and not after it is given back.
                unsafe {
                    if block.is_null() {
                        *layout = Layout::from_size_align(bytes, 1 << (random >> 40 & 7)).unwrap();
                        *block = Heap.alloc_zeroed(*layout);
                        assert!(block.addr().is_multiple_of(layout.align()) && *block.add(bytes - 1) == 0);
                    } else if random >> 45 & 1 == 0 {
                        *block = Heap.realloc(*block, *layout, bytes);
                        assert_eq!([**block, *block.add(layout.size().min(bytes) - 1)], [owner; 2]);
                        *layout = Layout::from_size_align(bytes, layout.align()).unwrap();
                    } else {
                        assert_eq!([**block, *block.add(layout.size() - 1)], [owner; 2]);
                        Heap.dealloc(std::mem::replace(block, ptr::null_mut()), *layout);
                        continue;
                    }
                    block.write_bytes(owner, bytes);
                }
            }
        };
        std::thread::scope(|scope| (1..=4).for_each(|owner| _ = scope.spawn(move || churn(owner))));
    }
}
