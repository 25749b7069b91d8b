//! The kernel's lockdown.

pub const REMEDY: &str = "boot with `lockdown=integrity`, which allows all that rperf does";

/// The mode in force, where the kernel shows one.
pub fn mode() -> Option<String> {
    let modes = std::fs::read_to_string("/sys/kernel/security/lockdown").ok()?;
    modes.split(['[', ']']).nth(1).map(str::to_owned)
}

/// Whether the kernel lets nobody read its memory, nor trace it.
pub fn hides_kernel() -> bool {
    mode().is_some_and(|mode| mode == "confidentiality")
}
