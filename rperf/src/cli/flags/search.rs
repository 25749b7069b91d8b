//! The flags that tell where programs and their debug files are.

use std::path::PathBuf;

use crate::base::error::{Error, Result};
use crate::symbol::{Debuginfod, Search};

#[derive(clap::Args)]
#[command(next_help_heading = "Symbols")]
pub struct SearchArgs {
    /// Look for programs and debug files below DIR, a copy of the profiled machine's root
    #[arg(long, value_name = "DIR")]
    symfs: Option<PathBuf>,

    /// Look for debug files in DIR, by build ID; DIR may also be one debug file
    #[arg(long, value_name = "DIR")]
    debug_dir: Vec<PathBuf>,

    /// The uncompressed kernel image, for its code and source lines
    #[arg(short = 'k', long, value_name = "FILE")]
    vmlinux: Option<PathBuf>,
}

impl SearchArgs {
    pub fn resolve(&self) -> Result<Search> {
        let places = self.debug_dir.iter().map(|path| ("--debug-dir", path));
        let single = [("--symfs", &self.symfs), ("--vmlinux", &self.vmlinux)];
        let single = single.into_iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?)));
        for (flag, path) in single.chain(places) {
            let is_folder = path.is_dir() || flag == "--symfs";
            let opened =
                if is_folder { path.read_dir().map(drop) } else { path.metadata().map(drop) };
            opened.map_err(|cause| {
                Error::usage(format!("cannot read {}: {cause}", path.display()))
                    .hint(format!("check the path after `{flag}`"))
            })?;
        }
        let mut search = Search::default();
        search.root.clone_from(&self.symfs);
        search.places.clone_from(&self.debug_dir);
        search.vmlinux.clone_from(&self.vmlinux);
        search.servers = Debuginfod::from_environment();
        Ok(search)
    }
}
