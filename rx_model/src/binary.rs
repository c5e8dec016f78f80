//! Tells binary values, such as a compressed page, a vector or a bitmap, from text.
//!
//! A binary value has no words. A long one is also *opaque*: the feed and the index hold a placeholder for it, and a
//! query that needs its bytes reads them from the key. Text in an old encoding is not binary, as it has no control
//! characters.

/// Stands for any opaque value, and is one itself. So a value that happens to equal it is read from the key like the rest.
pub const PLACEHOLDER: &[u8] = b"HYLL\0\0\0\0";

/// Up to this length a binary value is kept, so that an id or a digest can be looked up, sorted and counted.
const LONGEST_KEPT: usize = 32;
/// Of a longer value, only this many stretches of this length are looked at.
const SAMPLES: usize = 8;
const SAMPLE_BYTES: usize = 256;

/// One in nine random bytes is such a one. Line breaks, tabs and the escape of a terminal's colours are not.
fn is_control(byte: u8) -> bool {
    byte < b'\t' || (byte > b'\r' && byte < b' ' && byte != 0x1B)
}

/// PFCOUNT changes one without a notification, so no copy of it would stay true.
fn is_hyperloglog(value: &[u8]) -> bool {
    matches!(value, [b'H', b'Y', b'L', b'L', 0 | 1, 0, 0, 0, ..])
}

fn samples(value: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let (count, length) =
        if value.len() <= SAMPLES * SAMPLE_BYTES { (1, value.len()) } else { (SAMPLES, SAMPLE_BYTES) };
    let step = (value.len() - length) / (SAMPLES - 1);
    (0..count).map(move |number| &value[number * step..][..length])
}

#[inline]
pub fn is_binary(value: &[u8]) -> bool {
    let controls = |sample: &[u8]| sample.iter().map(|&byte| u16::from(is_control(byte))).sum::<u16>() as usize;
    let count = samples(value).map(controls).sum::<usize>();
    count >= 2 && has_too_many(value, count)
}

fn has_too_many(value: &[u8], controls: usize) -> bool {
    let sampled: usize = samples(value).map(<[u8]>::len).sum();
    let is_bitmap = value.len() >= 1024 && 4 * controls >= sampled;
    // Text of a fixed width may be filled up with zeros.
    let padding = samples(value).last().map_or(0, |last| last.iter().rev().take_while(|&&byte| byte == 0).count());
    let mut invalid = samples(value).flat_map(<[u8]>::utf8_chunks).scan(0, |bytes, chunk| {
        *bytes += chunk.invalid().len();
        Some(*bytes)
    });
    let is_many = |count: usize| count >= 2 && 32 * count >= sampled - padding;
    is_bitmap || is_hyperloglog(value) || (is_many(controls - padding) && invalid.any(is_many))
}

#[inline]
pub fn is_opaque(value: &[u8]) -> bool {
    if value.len() > LONGEST_KEPT { is_binary(value) } else { is_hyperloglog(value) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_bytes_are_binary_and_text_in_any_encoding_is_not() {
        let mut rng = fastrand::Rng::with_seed(1);
        for length in [200, 2048, 2049, 100_000] {
            let random: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(length).collect();
            assert!(is_opaque(&random) && is_opaque(&[b"HTTP/1.1 200 OK\r\n\r\n", &random[..]].concat()));
        }
        let vector: Vec<u8> = std::iter::repeat_with(|| rng.f32()).take(384).flat_map(f32::to_le_bytes).collect();
        assert!(is_opaque(&vector) && is_opaque(&[0; 5000]) && is_opaque(PLACEHOLDER));
        assert!(is_binary(b"\x01\x9c\x02\xff") && !is_opaque(b"\x01\x9c\x02\xff"));

        let padded = [&b"Andr\xe9 M\xfcller"[..], &[0; 80]].concat();
        let russian = b"\xec\xee\xeb\xee\xea\xee \xe8 \xf5\xeb\xe5\xe1\r\n".repeat(500);
        let fields = b"8=FIX.4.2\x0135=D\x0155=IBM\x01".repeat(100);
        let (colours, japanese) = (b"\x1b[31mred\x1b[0m".repeat(9), "東京都の天気".repeat(999));
        for text in [&b""[..], b"caf\xe9\0x", &padded, &russian, &fields, &colours, japanese.as_bytes()] {
            assert!(!is_binary(text), "{:.40}", text.escape_ascii().to_string());
        }
    }
}
