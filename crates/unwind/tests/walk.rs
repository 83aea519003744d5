//! A walk of the calling thread allocates nothing, even of code that it has not seen before.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use rtl_unwind::{CallingThread, Walker};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes everything on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn hash_at(depth: usize, thread: &mut CallingThread, walker: &mut Walker) -> u64 {
    if depth > 0 {
        return black_box(hash_at(depth - 1, thread, walker));
    }
    thread.walk(walker);
    walker.hash()
}

#[test]
fn a_walk_allocates_nothing_at_any_depth() {
    rtl_unwind::prepare();
    let (mut thread, mut walker) = (CallingThread::new(), Walker::default());
    let before = ALLOCATIONS.get();
    let [shallow, deep, too_deep] = [1, 60, 900].map(|depth| hash_at(depth, &mut thread, &mut walker));
    assert_eq!(ALLOCATIONS.get(), before);
    // The walker leaves out its own module, which here is the test's: only the C library's frames remain.
    assert!(deep == shallow && deep != too_deep);
}
