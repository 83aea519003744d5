//! How the lists of a capture grow.

/// Grows sixteenfold. Pages cost nothing until they are used, but each move of a list touches fresh ones, or
/// interrupts the program's other threads.
#[inline(always)]
pub(crate) fn make_room<T>(list: &mut Vec<T>, more: usize) {
    #[cold]
    fn grow<T>(list: &mut Vec<T>, more: usize) {
        list.reserve(more.max(15 * list.len()));
    }
    if list.capacity() - list.len() < more {
        grow(list, more);
    }
}
