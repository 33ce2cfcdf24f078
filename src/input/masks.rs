//! Looks at a block of bytes at once, and gives a bit for each.

pub const BLOCK: usize = 32;

#[cfg(target_arch = "x86_64")]
mod vector {
    use std::arch::x86_64::*;

    use super::BLOCK;

    #[inline(always)]
    fn mask(block: &[u8; BLOCK], test: impl Fn(__m128i) -> __m128i) -> u32 {
        // SAFETY: SSE2 is part of x86-64, and each unaligned load reads one half of `block`.
        unsafe {
            let (low, high) =
                (_mm_loadu_si128(block.as_ptr().cast()), _mm_loadu_si128(block[BLOCK / 2..].as_ptr().cast()));
            (_mm_movemask_epi8(test(low)) | _mm_movemask_epi8(test(high)) << 16) as u32
        }
    }

    #[inline(always)]
    pub fn find(block: &[u8; BLOCK], wanted: u8) -> u32 {
        // SAFETY: SSE2 is part of x86-64.
        mask(block, |half| unsafe { _mm_cmpeq_epi8(half, _mm_set1_epi8(wanted as i8)) })
    }

    #[inline(always)]
    pub fn find_any(block: &[u8; BLOCK], [one, other]: [u8; 2], up_to: u8) -> u32 {
        // SAFETY: SSE2 is part of x86-64.
        mask(block, |half| unsafe {
            let is = |byte: u8| _mm_cmpeq_epi8(half, _mm_set1_epi8(byte as i8));
            let is_low = _mm_cmpeq_epi8(_mm_min_epu8(half, _mm_set1_epi8(up_to as i8)), half);
            _mm_or_si128(_mm_or_si128(is(one), is(other)), is_low)
        })
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod vector {
    use super::BLOCK;

    #[inline(always)]
    fn mask(block: &[u8; BLOCK], test: impl Fn(u8) -> bool) -> u32 {
        block.iter().enumerate().fold(0, |bits, (at, &byte)| bits | u32::from(test(byte)) << at)
    }

    #[inline(always)]
    pub fn find(block: &[u8; BLOCK], wanted: u8) -> u32 {
        mask(block, |byte| byte == wanted)
    }

    #[inline(always)]
    pub fn find_any(block: &[u8; BLOCK], wanted: [u8; 2], up_to: u8) -> u32 {
        mask(block, |byte| wanted.contains(&byte) || byte <= up_to)
    }
}

pub use vector::{find, find_any};

/// Each bit becomes the parity of the bits up to it. For the quotes of a line, that marks what is quoted.
#[inline(always)]
pub fn prefix_xor(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}
