//! Facts that a list of commits leaves open until it is verified. JSON spells them `null`.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{CommitId, Versions};

/// A type with one value that no real record holds.
pub trait MaybeUnknown: Copy + PartialEq {
    const UNKNOWN: Self;

    fn known(self) -> Option<Self> {
        (self != Self::UNKNOWN).then_some(self)
    }
}

impl MaybeUnknown for CommitId {
    const UNKNOWN: Self = Self([0; 20]);
}

impl MaybeUnknown for Timestamp {
    const UNKNOWN: Self = Self::MIN;
}

/// A JDK's major version.
impl MaybeUnknown for u32 {
    const UNKNOWN: Self = 0;
}

pub fn serialize<T: MaybeUnknown + Serialize, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
    value.known().serialize(to)
}

pub fn deserialize<'de, T: MaybeUnknown + Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or(T::UNKNOWN))
}

pub mod each {
    use super::{Deserialize, Deserializer, MaybeUnknown, Serialize, Serializer, Versions};

    pub fn none<T: MaybeUnknown>() -> Versions<T> {
        Versions::from_fn(|_| T::UNKNOWN)
    }

    pub fn serialize<T: MaybeUnknown + Serialize, S: Serializer>(all: &Versions<T>, to: S) -> Result<S::Ok, S::Error> {
        Versions::from_fn(|version| all[version].known()).serialize(to)
    }

    pub fn deserialize<'de, T: MaybeUnknown + Deserialize<'de>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Versions<T>, D::Error> {
        let all = Versions::<Option<T>>::deserialize(from)?;
        Ok(Versions::from_fn(|version| all[version].unwrap_or(T::UNKNOWN)))
    }
}
