//! The paths of the open files that lines refer to.

use std::rc::Rc;

use foldhash::HashMap;
use nix::libc::{S_IFIFO, S_IFMT, S_IFSOCK};
use rperf_common::trace::line::{FileRecord, reach};

/// Past this many, the kernel is made to send each again, and the older ones go.
const MOST: usize = 1 << 17;

/// The newer ones first.
#[derive(Default)]
pub struct OpenPaths([HashMap<u64, Rc<[u8]>>; 2]);

impl OpenPaths {
    /// A file that is in no folder is named as in `/proc/PID/fd`.
    pub fn define(&mut self, record: &FileRecord, text: &[u8]) {
        let text = text.get(..record.length as usize).unwrap_or(text);
        let parts = text.strip_suffix(&[0]).into_iter().flat_map(|it| it.rsplit(|&byte| byte == 0));
        let within: Vec<u8> = parts.flat_map(|part| [b"/", part].concat()).collect();
        let path = match (record.reach, record.mode & S_IFMT) {
            (reach::NOWHERE, S_IFIFO) => format!("pipe:[{}]", record.inode).into(),
            (reach::NOWHERE, S_IFSOCK) => format!("socket:[{}]", record.inode).into(),
            (reach::NOWHERE, _) => within.get(1..).unwrap_or_default().to_vec(),
            (reach::ROOT, _) if within.is_empty() => b"/".to_vec(),
            (reach::ROOT, _) => within,
            _ => [b"...", &within[..]].concat(),
        };
        self.0[0].insert(record.id, path.into());
    }

    pub fn get(&self, id: u64) -> Option<Rc<[u8]>> {
        self.0.iter().find_map(|paths| paths.get(&id)).cloned()
    }

    /// Says whether the kernel must now forget which it has sent.
    pub fn renew(&mut self) -> bool {
        let is_due = self.0[0].len() > MOST;
        if is_due {
            self.0[1] = std::mem::take(&mut self.0[0]);
        }
        is_due
    }
}
