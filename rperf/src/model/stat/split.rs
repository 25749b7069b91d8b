//! How counts are split into rows.

/// The aggregation of `stat`: `-A`, `--per-core` and the like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    None,
    Cpu,
    Core,
    Cluster,
    /// The CPUs that share a cache of this level, or else of the last.
    Cache(Option<u32>),
    Die,
    Socket,
    Node,
    Thread,
}

impl Split {
    /// Whether a row stands for several CPUs, and says how many.
    pub fn is_topology(self) -> bool {
        !matches!(self, Self::None | Self::Cpu | Self::Thread)
    }
}
