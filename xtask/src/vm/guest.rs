//! The guests' architectures, and the tools that each needs.

use crate::install::{self, Package};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Guest {
    #[value(name = "x86_64", alias = "x86-64", alias = "amd64")]
    X86,
    #[value(name = "aarch64", alias = "arm64")]
    Arm,
}

impl Guest {
    pub const ALL: [Self; 2] = [Self::X86, Self::Arm];

    /// As Rust, gcc and QEMU name it.
    pub fn architecture(self) -> &'static str {
        match self {
            Self::X86 => "x86_64",
            Self::Arm => "aarch64",
        }
    }

    pub fn is_foreign(self) -> bool {
        self.architecture() != std::env::consts::ARCH
    }

    pub fn compiler(self) -> String {
        if self.is_foreign() {
            format!("{}-linux-gnu-gcc", self.architecture())
        } else {
            "gcc".to_owned()
        }
    }

    pub fn debian_architecture(self) -> &'static str {
        match self {
            Self::X86 => "amd64",
            Self::Arm => "arm64",
        }
    }

    pub fn compiler_package(self) -> Package {
        match self {
            _ if !self.is_foreign() => install::GCC,
            Self::X86 => Package {
                name: "crossbuild-essential-amd64",
                check: "echo '#include <stdio.h>' | x86_64-linux-gnu-g++ -E -",
            },
            Self::Arm => Package {
                name: "crossbuild-essential-arm64",
                check: "echo '#include <stdio.h>' | aarch64-linux-gnu-g++ -E -",
            },
        }
    }

    pub fn packages(self) -> Vec<Package> {
        let qemu = match self {
            Self::X86 => Package { name: "qemu-system-x86", check: "qemu-system-x86_64 --version" },
            Self::Arm => {
                Package { name: "qemu-system-arm", check: "qemu-system-aarch64 --version" }
            }
        };
        let cpio = Package { name: "cpio", check: "cpio --version" };
        vec![qemu, cpio, install::MAKE, self.compiler_package()]
    }
}
