//! The Kubernetes pods on this machine.

use std::collections::HashMap;
use std::fs;

/// The kubelet has a folder here for each pod, named `NAMESPACE_NAME_ID`.
const LOGS: &str = "/var/log/pods";

/// Each one's `NAMESPACE/NAME`, by the digits of its id.
pub fn by_id() -> HashMap<String, String> {
    let pods = fs::read_dir(LOGS).into_iter().flatten().flatten().filter_map(|entry| {
        match entry.file_name().to_str()?.split('_').collect::<Vec<_>>()[..] {
            [namespace, name, id] => Some((id.replace('-', ""), format!("{namespace}/{name}"))),
            _ => None,
        }
    });
    pods.collect()
}
