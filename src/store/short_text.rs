//! Text of up to 15 bytes in two machine words, which are copied, hashed and compared without a loop or a branch.

/// The bytes, padded with zeros, and then the length.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ShortText([u8; 16]);

impl ShortText {
    pub const LONGEST: usize = 15;

    /// The first `len` bytes, if those are few enough. It is quickest where more bytes follow them.
    #[inline(always)]
    pub fn of_first(bytes: &[u8], len: usize) -> Option<ShortText> {
        /// By length: the bits that belong to the text.
        const MASKS: [u128; ShortText::LONGEST + 1] = {
            let (mut masks, mut len) = ([0; ShortText::LONGEST + 1], 0);
            while len <= ShortText::LONGEST {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        let mask = MASKS.get(len)?;
        let bits = match bytes.first_chunk() {
            Some(padded) => u128::from_le_bytes(*padded) & mask,
            None => widened(&bytes[..len]),
        };
        Some(ShortText((bits | (len as u128) << (8 * ShortText::LONGEST)).to_le_bytes()))
    }

    #[inline(always)]
    pub fn of(text: &str) -> Option<ShortText> {
        ShortText::of_first(text.as_bytes(), text.len())
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0[..usize::from(self.0[ShortText::LONGEST])]
    }

    /// A folded multiplication, as in foldhash. The constants are digits of π.
    #[inline(always)]
    pub fn hash(self) -> u32 {
        let bits = u128::from_le_bytes(self.0);
        let product =
            u128::from(bits as u64 ^ 0x243f_6a88_85a3_08d3) * u128::from((bits >> 64) as u64 ^ 0x1319_8a2e_0370_7344);
        let folded = product as u64 ^ (product >> 64) as u64;
        (folded.wrapping_mul(0xa409_3822_299f_31d1) >> 32) as u32
    }
}

/// Up to 16 bytes as a number. Two reads that overlap are quicker than a copy of any length.
#[inline(always)]
fn widened(bytes: &[u8]) -> u128 {
    if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u128::from(u64::from_le_bytes(first)) | u128::from(u64::from_le_bytes(last)) << (8 * (bytes.len() - 8))
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (bytes.len() - 4))).into()
    } else {
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte)).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_same_whatever_follows_the_text() {
        let line = "abc\0efghijklmnopqrstuvwxyz";
        for len in 0..=ShortText::LONGEST {
            let alone = ShortText::of(&line[..len]).unwrap();
            assert_eq!(alone.as_bytes(), &line.as_bytes()[..len]);
            assert!(Some(alone) == ShortText::of_first(line.as_bytes(), len));
        }
        assert!(ShortText::of(&line[..ShortText::LONGEST + 1]).is_none());
    }
}
