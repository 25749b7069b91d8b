//! The hint for a vendor's event name.

pub const RAW_FORM: &str = "a processor's own event is given by its raw code, from the vendor's \
                            manual: `rUUEE` or `cpu/event=0xEE,umask=0xUU/` (event 0xa8 with \
                            umask 0x01 is `r1a8`)";

/// Vendors write their events like `ld_blocks.store_forward`.
pub fn for_vendor_name(name: &str) -> Option<String> {
    name.contains('.').then(|| format!("rperf has no tables of vendors' names; {RAW_FORM}"))
}
