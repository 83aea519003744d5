//! A value that is changed often and then shared. `Arc::make_mut` would cost each change an atomic operation.

use std::mem;
use std::ops::Deref;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Shareable<T> {
    /// Empty while the value is `shared`.
    own: T,
    shared: Option<Arc<T>>,
}

impl<T: Clone + Default> Shareable<T> {
    /// Copies the value if others still hold it.
    #[inline(always)]
    pub fn change(&mut self) -> &mut T {
        if self.shared.is_some() {
            self.take_back();
        }
        &mut self.own
    }

    pub fn share(&mut self) -> Arc<T> {
        Arc::clone(self.shared.get_or_insert_with(|| Arc::new(mem::take(&mut self.own))))
    }

    #[cold]
    fn take_back(&mut self) {
        self.own = self.shared.take().map(Arc::unwrap_or_clone).unwrap_or_default();
    }
}

impl<T> Deref for Shareable<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.shared.as_deref().unwrap_or(&self.own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_does_not_reach_those_who_share_the_value() {
        let mut list = Shareable::<Vec<u8>>::default();
        list.change().push(1);
        let shared = list.share();
        assert!(Arc::ptr_eq(&shared, &list.share()) && *list == [1]);
        list.change().push(2);
        assert_eq!((&*shared, &*list), (&vec![1], &vec![1, 2]));
    }
}
