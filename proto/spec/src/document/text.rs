//! From the bytes of a file that a person saved to its text.

use std::{borrow::Cow, io};

pub(super) const NOT_TEXT: &str =
    "this is not UTF-8 text, nor UTF-16 with a byte order mark: save it as UTF-8";

/// The text, and the offset in it of the first thing that was not text.
pub(super) fn decode(bytes: &[u8]) -> (Cow<'_, str>, Option<usize>) {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let fault = text.find(|c| c == '\0' || (malformed && c == '\u{fffd}'));
    (text, fault)
}

/// Reads UTF-8, or UTF-16 with a byte order mark, and drops the mark. It stands in for
/// `fs::read_to_string` as `fs::read(path).and_then(decode_text)`.
pub fn decode_text(bytes: impl AsRef<[u8]>) -> io::Result<String> {
    match decode(bytes.as_ref()) {
        (text, None) => Ok(text.into_owned()),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, NOT_TEXT)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_no_part_of_the_text_and_other_encodings_are_refused() {
        let utf16: Vec<u8> = "\u{feff}größe".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(decode_text(&utf16).unwrap(), "größe");
        assert_eq!(decode_text("\u{feff}größe").unwrap(), "größe");
        for bytes in [&b"gr\xf6\xdfe"[..], &utf16[2..]] {
            assert_eq!(decode_text(bytes).unwrap_err().to_string(), NOT_TEXT);
        }
    }
}
