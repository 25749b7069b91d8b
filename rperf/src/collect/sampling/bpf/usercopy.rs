//! Whether the kernel lets a program read a process's memory without the risk of a deadlock.
//!
//! From Linux 5.19 on, `CONFIG_HARDENED_USERCOPY` has each such read into a map take `vmap_area_lock`,
//! which the interrupted code may hold. Commit d319f344561d mended that in 6.4, 6.3.10 and 6.1.36. A trial
//! could itself freeze the machine, so this alone is decided by the version.

use std::fs;

/// The major and the minor number, and the patch level.
type KernelVersion = (u32, u32, u32);

/// The running kernel's version strings.
pub struct KernelIdentity {
    /// As `uname -r` prints it.
    release: String,
    /// As `uname -v` does. Debian has the upstream version there.
    build: String,
    /// `/proc/version_signature`. Ubuntu has the upstream version at its end.
    signature: String,
}

impl KernelIdentity {
    pub fn of_running() -> Self {
        let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
        Self {
            release: read("/proc/sys/kernel/osrelease"),
            build: read("/proc/sys/kernel/version"),
            signature: read("/proc/version_signature"),
        }
    }

    /// Whether this version is known not to have the deadlock. A vendor's kernel that claims to be
    /// older than its helpers, like RHEL 9's 5.14, may have the bug and not the fix.
    pub fn is_free_of_deadlock(&self) -> bool {
        matches!(
            self.upstream_version(),
            Some((5, 17 | 18, _) | (6, 1, 36..) | (6, 3, 10..) | (6, 4.., _) | (7.., ..))
        )
    }

    fn upstream_version(&self) -> Option<KernelVersion> {
        let own = version(&self.release)?;
        let debians = self.build.split_once(" Debian ").map(|(_, after)| after);
        let ubuntus = self.signature.split_whitespace().next_back();
        let told = debians.into_iter().chain(ubuntus).filter_map(version);
        told.filter(|told| (told.0, told.1) == (own.0, own.1)).chain([own]).max()
    }
}

fn version(text: &str) -> Option<KernelVersion> {
    let end = text.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(text.len());
    let mut numbers = text[..end].split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_counts_as_mended_only_where_its_version_shows_that() {
        let debian =
            |version: &str| format!("#1 SMP PREEMPT_DYNAMIC Debian {version} (2023-05-08)");
        for (release, build, signature, expected) in [
            ("5.18.19", "", "", true),
            ("5.19.17", "", "", false),
            ("6.0.19", "", "", false),
            ("6.1.35", "", "", false),
            ("6.1.36\n", "", "", true),
            ("6.2.16-300.fc38.x86_64", "", "", false),
            ("6.3.9-arch1-1", "", "", false),
            ("6.3.10", "", "", true),
            ("6.4.0", "", "", true),
            ("6.12-amd64", "", "", true),
            ("7.0.0", "", "", true),
            ("6.1.34-59.116.amzn2023.x86_64", "", "", false),
            ("6.1.0-9-amd64", &debian("6.1.27-1"), "", false),
            ("6.1.0-10-amd64", &debian("6.1.37-1"), "", true),
            ("6.1.0-0.deb11.13-amd64", &debian("6.1.55-1~bpo11+1"), "", true),
            ("6.1.0-10-custom", "#1 SMP Debian 12.2.0", "", false),
            ("6.1.0-1016-oem", "#16-Ubuntu SMP", "Ubuntu 6.1.0-1016.16-oem 6.1.29\n", false),
            ("6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.73\n", true),
            ("6.2.0-39-generic", "#40-Ubuntu SMP", "Ubuntu 6.2.0-39.40-generic 6.2.16\n", false),
            ("5.14.0-427.13.1.el9_4.x86_64", "#1 SMP PREEMPT_DYNAMIC", "", false),
            ("", "", "", false),
        ] {
            let [release, build, signature] = [release, build, signature].map(str::to_owned);
            let kernel = KernelIdentity { release, build, signature };
            assert_eq!(kernel.is_free_of_deadlock(), expected, "{}", kernel.release);
        }
    }
}
