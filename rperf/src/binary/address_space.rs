//! What code lies at each address of a process, at each time.

use std::ops::RangeInclusive;

use super::call_chain::CallChain;
use super::code::{Address, Code};
use super::history::{Found, History};
use crate::base::units::Timestamp;

/// Code, and the address at which its offset zero is mapped.
#[derive(Clone, PartialEq)]
pub struct Placed {
    pub code: Code,
    pub base: u64,
}

impl Placed {
    /// Code that is mapped at `start` from `offset` on.
    pub fn new(code: Code, start: u64, offset: u64) -> Self {
        let base = match code {
            Code::File(_) => start.wrapping_sub(offset),
            Code::Vdso | Code::Bpf(_) => start,
            _ => 0,
        };
        Self { code, base }
    }
}

pub type AddressSpace = History<Placed>;

/// Adds the code and offset of each of the `addresses` at `time`.
pub fn locate_all(
    space: &AddressSpace,
    mut addresses: &[u64],
    time: Timestamp,
    chain: &mut CallChain,
) {
    while let Some(&first) = addresses.first() {
        let mut length = 1;
        if let Some((span, Placed { code, base })) = space.since(first, time) {
            length = addresses.iter().take_while(|address| span.contains(address)).count();
            chain.push_run(
                code,
                addresses[..length].iter().map(|address| address.wrapping_sub(*base)),
            );
        } else {
            let found = locate(space, first, &(time..=time));
            chain.extend([found.unwrap_or(Address { code: Code::Unknown, offset: first })]);
        }
        addresses = &addresses[length..];
    }
}

/// The code and offset at `address` during that time. `None` if no code was mapped there.
pub fn locate(
    space: &AddressSpace,
    address: u64,
    during: &RangeInclusive<Timestamp>,
) -> Option<Address> {
    match space.find(address, during) {
        Found::Nothing => None,
        Found::One(Placed { code, base }) => {
            Some(Address { code: code.clone(), offset: address.wrapping_sub(*base) })
        }
        Found::Several => Some(Address { code: Code::Unknown, offset: address }),
    }
}
