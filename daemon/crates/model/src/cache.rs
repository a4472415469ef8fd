//! A small map of shared values that forgets by age and by size.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const MAX_ENTRIES: usize = 256;
const MAX_AGE: Duration = Duration::from_secs(3600);

pub(crate) struct Cache<K, V>(Mutex<HashMap<K, (Instant, Arc<V>)>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Default> Cache<K, V> {
    pub fn get(&self, key: K) -> Arc<V> {
        let mut entries = self.0.lock();
        if let Some((_, value)) = entries.get(&key).filter(|(made, _)| made.elapsed() < MAX_AGE) {
            return value.clone();
        }
        if entries.len() >= MAX_ENTRIES {
            let oldest = entries.values().map(|(made, _)| *made).min();
            entries.retain(|_, (made, _)| Some(*made) != oldest);
        }
        let value = Arc::<V>::default();
        entries.insert(key, (Instant::now(), value.clone()));
        value
    }

    pub fn forget(&self, key: &K) {
        self.0.lock().remove(key);
    }
}
