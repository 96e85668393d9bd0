//! The attributes of one resource in a state, which may be large and nest deeper than a parser goes.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

/// What tells two objects apart, such as the `uid` in a Kubernetes object's metadata, is nearer the top.
const LEVELS: u8 = 8;

#[derive(Default)]
pub struct Attributes {
    pub id: Value,
    /// Of the others, down to [`LEVELS`].
    pub checksum: u32,
}

impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Attributes {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("attributes")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut hasher = crc32fast::Hasher::new();
        while let Some(name) = map.next_key::<String>()? {
            match &*name {
                "id" => self.id = map.next_value()?,
                _ => map.next_value_seed(Checksum(&mut hasher, LEVELS))?,
            }
        }
        Ok(Self { checksum: hasher.finalize(), ..self })
    }
}

/// Adds the plain values within so many levels.
struct Checksum<'a>(&'a mut crc32fast::Hasher, u8);

impl<'de> DeserializeSeed<'de> for Checksum<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        match self.1 {
            0 => IgnoredAny::deserialize(from).map(drop),
            _ => from.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Checksum<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an attribute")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.0.update(&[value.into()]);
        Ok(())
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.0.update(&value.to_le_bytes());
        Ok(())
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.0.update(&value.to_le_bytes());
        Ok(())
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.0.update(&value.to_le_bytes());
        Ok(())
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.0.update(value.as_bytes());
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Checksum(self.0, self.1 - 1))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while map.next_key::<IgnoredAny>()?.is_some() {
            map.next_value_seed(Checksum(self.0, self.1 - 1))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_may_nest_to_any_depth_and_a_nested_value_tells_them_apart() {
        let read = |uid: &str, space: &str| {
            let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
            let text =
                format!(r#"{{"id":"a",{space}"metadata":[{{"uid":{uid}}}],"schema":{deep}}}"#);
            let Attributes { id, checksum } = serde_json::from_str(&text).unwrap();
            assert_eq!(id, "a");
            checksum
        };
        assert_eq!(read(r#""x""#, ""), read(r#""x""#, "\n  "));
        for other in [r#""y""#, "1", "-1", "0.5", "true"] {
            assert_ne!(read("null", ""), read(other, ""));
        }
    }
}
