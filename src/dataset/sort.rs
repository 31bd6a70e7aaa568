//! Sorts more values than fit in memory: the values go to a scratch file, and only their keys are held.

use std::{
    cell::RefCell,
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
    marker::PhantomData,
    path::Path,
};

use serde::{
    Serialize, Serializer,
    de::DeserializeOwned,
    ser::{Error as _, SerializeSeq},
};

use super::{DatasetError, ScratchFile, scratch_file};

pub struct SortedFileWriter<K, V> {
    /// Each value is its length in eight bytes, and then its JSON.
    file: BufWriter<ScratchFile>,
    size: u64,
    offsets: Vec<(K, u64)>,
    values: PhantomData<fn(V)>,
}

impl<K: Ord, V: Serialize> SortedFileWriter<K, V> {
    pub fn new(cache: &Path) -> Self {
        Self { file: BufWriter::new(scratch_file(cache)), size: 0, offsets: Vec::new(), values: PhantomData }
    }

    pub fn push(&mut self, key: K, value: &V) -> Result<(), DatasetError> {
        let json = serde_json::to_vec(value).map_err(DatasetError::scratch)?;
        self.offsets.push((key, self.size));
        for part in [&(json.len() as u64).to_le_bytes()[..], &json] {
            self.file.write_all(part).map_err(DatasetError::Scratch)?;
            self.size += part.len() as u64;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<SortedFile<K, V>, DatasetError> {
        self.offsets.sort_unstable();
        self.offsets.shrink_to_fit();
        let file = self.file.into_inner().map_err(DatasetError::scratch)?;
        Ok(SortedFile { file: RefCell::new(file), offsets: self.offsets, values: PhantomData })
    }
}

/// Values in the order of their keys. Those with equal keys are in the order in which they were pushed.
pub struct SortedFile<K, V> {
    file: RefCell<ScratchFile>,
    offsets: Vec<(K, u64)>,
    values: PhantomData<fn() -> V>,
}

impl<K: Ord, V: DeserializeOwned> SortedFile<K, V> {
    pub fn count(&self) -> usize {
        self.offsets.len()
    }

    /// The distinct keys.
    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.offsets.chunk_by(|a, b| a.0 == b.0).map(|equal| &equal[0].0)
    }

    pub fn values(&self) -> impl Iterator<Item = Result<V, DatasetError>> {
        self.offsets.iter().map(|(_, offset)| self.read(*offset).map_err(DatasetError::Scratch))
    }

    /// The values that have this key.
    pub fn get(&self, key: K) -> impl Iterator<Item = Result<V, DatasetError>> {
        let first = self.offsets.partition_point(|(other, _)| *other < key);
        let equal = self.offsets[first..].iter().take_while(move |(other, _)| *other == key);
        equal.map(|(_, offset)| self.read(*offset).map_err(DatasetError::Scratch))
    }

    fn read(&self, offset: u64) -> io::Result<V> {
        let mut file = self.file.borrow_mut();
        file.seek(SeekFrom::Start(offset))?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let mut json = vec![0; u64::from_le_bytes(length) as usize];
        file.read_exact(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}

/// As the list of its values.
impl<K: Ord, V: Serialize + DeserializeOwned> Serialize for SortedFile<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.count()))?;
        for value in self.values() {
            list.serialize_element(&value.map_err(S::Error::custom)?)?;
        }
        list.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_by_key_and_then_in_their_order_also_from_disk() {
        let cache = tempfile::tempdir().unwrap();
        let large = "x".repeat(2 << 20);
        let mut writer = SortedFileWriter::new(cache.path());
        for (key, value) in [(2, "z"), (1, "b"), (3, large.as_str()), (2, "a")] {
            writer.push(key, &value.to_owned()).unwrap();
        }
        let sorted = writer.finish().unwrap();
        assert!(sorted.file.borrow().is_rolled());
        assert_eq!(sorted.keys().collect::<Vec<_>>(), [&1, &2, &3]);
        assert_eq!(sorted.values().map(Result::unwrap).collect::<Vec<_>>(), ["b", "z", "a", &large]);
        assert_eq!(sorted.get(2).map(Result::unwrap).collect::<Vec<_>>(), ["z", "a"]);
        assert_eq!(sorted.get(0).count(), 0);
    }
}
