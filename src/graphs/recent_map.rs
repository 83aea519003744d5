//! A map for callers that mostly ask for the same key as last time.

use std::hash::Hash;
use std::mem;

use foldhash::HashMap;

#[derive(Default)]
pub struct RecentMap<K, V> {
    recent_key: Option<K>,
    /// The default, while there is no such key.
    recent: V,
    others: HashMap<K, V>,
}

impl<K: Copy + Eq + Hash, V: Default> RecentMap<K, V> {
    /// Adds the default value if the key has none.
    #[inline(always)]
    pub fn of(&mut self, key: K) -> &mut V {
        if self.recent_key != Some(key) {
            self.make_recent(key);
        }
        &mut self.recent
    }

    #[inline(always)]
    pub fn get(&self, key: K) -> Option<&V> {
        if self.recent_key == Some(key) { Some(&self.recent) } else { self.others.get(&key) }
    }

    pub fn all(&mut self) -> &mut HashMap<K, V> {
        self.others.extend(self.recent_key.take().map(|key| (key, mem::take(&mut self.recent))));
        &mut self.others
    }

    #[cold]
    fn make_recent(&mut self, key: K) {
        self.recent = self.all().remove(&key).unwrap_or_default();
        self.recent_key = Some(key);
    }
}
