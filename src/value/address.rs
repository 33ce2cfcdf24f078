//! IP addresses and CIDR blocks, for `#in_network`.
//!
//! The two families are apart: no IPv6 address lies in an IPv4 block, not even one that maps an IPv4 address.

use std::net::IpAddr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub is_v6: bool,
    /// From the most significant bit on, so an IPv4 address has 96 zeros at its end.
    pub bits: u128,
}

/// The addresses that share their first `length` bits with `start`, whose other bits are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AddressBlock {
    pub start: Address,
    pub length: u8,
}

impl Address {
    pub fn parse(text: &str) -> Option<Address> {
        Some(match text.parse().ok()? {
            IpAddr::V4(address) => Address { is_v6: false, bits: u128::from(address.to_bits()) << 96 },
            IpAddr::V6(address) => Address { is_v6: true, bits: address.to_bits() },
        })
    }

    /// How many bits an address of its family has.
    pub fn width(self) -> u8 {
        if self.is_v6 { 128 } else { 32 }
    }

    /// The block with a prefix of this length that holds the address.
    pub fn block(self, length: u8) -> AddressBlock {
        let host = u128::MAX.checked_shr(length.into()).unwrap_or(0);
        AddressBlock { start: Address { bits: self.bits & !host, ..self }, length }
    }
}

impl AddressBlock {
    /// Reads `ADDRESS/LENGTH`, or an address alone as a block of one. Bits after the prefix do not count.
    pub fn parse(text: &str) -> Option<AddressBlock> {
        let Some((address, digits)) = text.split_once('/') else {
            return Address::parse(text).map(|address| address.block(address.width()));
        };
        let (address, length) = (Address::parse(address)?, digits.parse().ok()?);
        (length <= address.width() && !digits.starts_with('+')).then(|| address.block(length))
    }

    pub fn contains(self, address: Address) -> bool {
        address.block(self.length) == self
    }
}

#[test]
fn a_block_holds_the_addresses_of_its_family_with_its_prefix() {
    let within = |address, block| Some(AddressBlock::parse(block)?.contains(Address::parse(address)?));
    assert_eq!(within("10.1.63.255", "10.1.60.0/22"), Some(true));
    assert_eq!(within("10.1.64.0", "10.1.60.0/22"), Some(false));
    assert_eq!(within("10.9.9.9", "10.1.2.3/8"), Some(true));
    assert_eq!(within("2001:DB8:0:0:0:0:0:1", "2001:db8::1"), Some(true));
    assert_eq!(within("::", "0.0.0.0/0"), Some(false));
    assert_eq!(within("10.1.4", "10.0.0.0/8"), None);
    assert_eq!(within("10.0.0.1", "10.0.0.0/33"), None);
}
