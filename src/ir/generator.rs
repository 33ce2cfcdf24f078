//! Functions with any number of results.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::value::{Address, AddressBlock, Function, Value};

/// Prefixes are looked up at the lengths that this divides.
const STRIDE: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Generator {
    /// `#split` or `#items`.
    Members(Function),
    /// A key for each prefix of an address. If a block holds the address, one of them is a key of that block.
    AddressKeys,
    /// The keys of the blocks with whole bytes for a prefix that a block falls into (controlled prefix expansion).
    BlockKeys,
}

impl Generator {
    pub fn name(self) -> &'static str {
        match self {
            Generator::Members(function) => function.name(),
            Generator::AddressKeys => "address_keys",
            Generator::BlockKeys => "block_keys",
        }
    }

    /// They may have repeats.
    pub fn results(self, arguments: &[Value]) -> Vec<Value> {
        let text = arguments[0].as_text();
        match self {
            Generator::Members(function) => function.members(arguments),
            Generator::AddressKeys => {
                let Some(address) = text.and_then(Address::parse) else { return Vec::new() };
                (1..=address.width() / STRIDE).map(|bytes| key(address.block(bytes * STRIDE))).collect()
            }
            Generator::BlockKeys => {
                let Some(AddressBlock { start, length }) = text.and_then(AddressBlock::parse) else {
                    return Vec::new();
                };
                let longer = length.max(1).next_multiple_of(STRIDE);
                let part = |index: u128| Address { bits: start.bits | index << (128 - longer), ..start }.block(longer);
                (0..1 << (longer - length)).map(|index| key(part(index))).collect()
            }
        }
    }
}

/// A hash that fits in a word. Whoever joins on it still makes the exact test.
fn key(block: AddressBlock) -> Value {
    Value::Int((FixedState::default().hash_one(block) >> 4) as i64)
}

#[test]
fn an_address_shares_a_key_with_exactly_the_blocks_that_hold_it() {
    for address in ["10.1.63.255", "10.1.64.0", "200.0.0.1", "2001:db8::1", "::"] {
        for block in ["10.1.60.0/22", "0.0.0.0/0", "128.0.0.0/1", "10.1.64.0", "2001:db8::/127", "::/0", "x"] {
            let keys = Generator::BlockKeys.results(&[block.into()]);
            let is_shared = Generator::AddressKeys.results(&[address.into()]).iter().any(|key| keys.contains(key));
            let holds =
                AddressBlock::parse(block).is_some_and(|block| block.contains(Address::parse(address).unwrap()));
            assert_eq!(is_shared, holds, "{address} in {block}");
        }
    }
}
