//! A map for callers that mostly ask for the same key as last time.

use std::hash::Hash;

use foldhash::HashMap;

#[derive(Default)]
pub struct RecentMap<K, V> {
    recent: Option<(K, V)>,
    others: HashMap<K, V>,
}

impl<K: Copy + Default + Eq + Hash, V: Default> RecentMap<K, V> {
    /// Adds the default value if the key has none.
    #[inline(always)]
    pub fn of(&mut self, key: K) -> &mut V {
        if self.recent.as_ref().is_none_or(|(recent, _)| *recent != key) {
            self.make_recent(key);
        }
        &mut self.recent.get_or_insert_default().1
    }

    #[inline(always)]
    pub fn get(&self, key: K) -> Option<&V> {
        match &self.recent {
            Some((recent, value)) if *recent == key => Some(value),
            _ => self.others.get(&key),
        }
    }

    pub fn all(&mut self) -> &mut HashMap<K, V> {
        self.others.extend(self.recent.take());
        &mut self.others
    }

    #[cold]
    fn make_recent(&mut self, key: K) {
        self.recent = Some((key, self.all().remove(&key).unwrap_or_default()));
    }
}
