//! A map whose entries go unless they are renewed, so that a long run holds only what is in use.

use foldhash::HashMap;

/// Each value has a flag that says whether it is fresh.
pub struct Aging<V>(HashMap<u64, (V, bool)>);

impl<V> Default for Aging<V> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<V> Aging<V> {
    pub fn insert(&mut self, id: u64, value: V) {
        self.0.insert(id, (value, true));
    }

    pub fn get(&self, id: u64) -> Option<&V> {
        self.0.get(&id).map(|(value, _)| value)
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &V> {
        self.0.values().map(|(value, _)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.values_mut().map(|(value, _)| value)
    }

    pub fn retain(&mut self, keeps: impl Fn(&V) -> bool) {
        self.0.retain(|_, (value, _)| keeps(value));
    }

    /// From now on, only what is inserted or renewed outlives [`Self::drop_stale`].
    pub fn make_stale(&mut self) {
        self.0.values_mut().for_each(|(_, is_fresh)| *is_fresh = false);
    }

    pub fn renew(&mut self, id: u64) {
        self.0.entry(id).and_modify(|(_, is_fresh)| *is_fresh = true);
    }

    pub fn drop_stale(&mut self) {
        self.0.retain(|_, (_, is_fresh)| *is_fresh);
    }
}
