//! From the bytes of a file to its text.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use crate::tree::Origin;
use crate::{Error, Result};

/// The text of a file in UTF-8 or UTF-16, with or without a byte order mark.
///
/// # Errors
/// If the file is in another encoding: to guess which could change the strings in it.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (encoding, body) = match (Encoding::for_bom(bytes), bytes) {
        (Some((encoding, mark)), _) => (encoding, &bytes[mark..]),
        // SQL and JSON start with an ASCII character, which shows the byte order.
        (None, [1..=255, 0, ..]) => (UTF_16LE, bytes),
        (None, [0, 1..=255, ..]) => (UTF_16BE, bytes),
        (None, _) => (encoding_rs::UTF_8, bytes),
    };
    let (text, malformed) = encoding.decode_without_bom_handling(body);
    let stray = text.find('\0').filter(|_| encoding != encoding_rs::UTF_8);
    match if malformed { text.find(char::REPLACEMENT_CHARACTER) } else { stray } {
        None => Ok(text.into_owned()),
        Some(at) => {
            let message = format!("the text is not valid {}: save it as UTF-8", encoding.name());
            Err(Error::Invalid(message, origin_at(&text, at, 1)))
        }
    }
}

/// The place of so many characters at a byte offset.
pub(super) fn origin_at(text: &str, offset: usize, length: usize) -> Origin {
    let line = text[..offset].split('\n').count() as u32;
    let column = text[..offset].chars().rev().take_while(|c| *c != '\n').count() as u32 + 1;
    Origin::new((line, column), (line, column + length as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_unicode_in_every_form() {
        let text = "SELECT 'é'";
        let marked = format!("\u{feff}{text}");
        for source in [text, &marked] {
            let little: Vec<u8> = source.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = source.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [source.as_bytes(), &little, &big] {
                assert_eq!(decode(bytes).unwrap(), text);
            }
        }
    }

    #[test]
    fn refuses_other_encodings_at_the_first_bad_byte() {
        let origin = decode(b"SELECT\n  'caf\xe9'").unwrap_err().origin();
        assert_eq!((origin.line, origin.column), (2, 7));
    }
}
