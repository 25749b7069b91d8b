//! What would give names or callers to the hot code that lacks them.

use std::collections::{BTreeMap, HashSet};

use super::summary::{Amount, Summary};
use crate::base::units::Pid;
use crate::model::profile::StackId;

/// The percent from which it is worth a hint.
const HOT: f64 = 10.0;

const PYTHON: &str = "Python's own functions have no names; with Python 3.12 or later, \
    `python -X perf` gives them";
const NODE: &str = "Node's own functions have no names; `node --perf-basic-prof` gives them, and \
    with `--interpreted-frames-native-stack` those that it interprets too";
const JAVA: &str = "Java's methods have no names; run `jcmd PID Compiler.perfmap` before the \
    recording ends, and start java with -XX:+PreserveFramePointer";
const JAVAS_STACKS: &str =
    "stacks stop in Java's methods; start java with -XX:+PreserveFramePointer";
const JIT: &str = "code from a JIT has no names; its runtime can list them in /tmp/perf-PID.map";

const REUSED: &str = "some of a JIT's code has no name: its map does not list it, or gave its \
    address to other code at about the time of the sample";

impl Summary<'_> {
    pub fn remedies(&self) -> Vec<String> {
        let profile = self.profile;
        let has_python = profile.functions.iter().any(|function| function.name.starts_with("py::"));
        let has_module = |name: &str| profile.modules.iter().any(|it| it.name().starts_with(name));
        let for_jit = match [has_module("libjvm"), has_module("node") || has_module("libnode")] {
            [true, _] => JAVA,
            [_, true] => NODE,
            _ => JIT,
        };
        let mut remedies: BTreeMap<String, Amount> = BTreeMap::new();
        for (function, amount) in self.own_amounts() {
            let module = &profile[function.module];
            let remedy = match module.path.as_str() {
                _ if function.name == "_PyEval_EvalFrameDefault" && !has_python => {
                    PYTHON.to_owned()
                }
                _ if !function.mangled.is_empty() => continue,

                path if path.starts_with('/') => format!(
                    "{} has no symbols for its hot code; install its debug package (-dbgsym or \
                     -debuginfo) and run `rperf report --debug-dir /usr/lib/debug`, or set \
                     DEBUGINFOD_URLS",
                    module.name()
                ),
                _ => continue,
            };
            *remedies.entry(remedy).or_default() += amount;
        }
        let leaves_in = |path: &'static str| {
            let is_in =
                move |stack: StackId| profile[profile[profile[stack][0]].module].path == path;
            let stacks = self.stacks.iter().filter(move |(source, _)| is_in(source.stack));
            stacks.map(|(source, amount)| (profile[source.thread].pid, *amount))
        };
        let with_map: HashSet<Pid> = leaves_in("[jit]").map(|(pid, _)| pid).collect();
        for (pid, amount) in leaves_in("[anon]") {
            let remedy = if with_map.contains(&pid) { REUSED } else { for_jit };
            *remedies.entry(remedy.to_owned()).or_default() += amount;
        }
        let hot = remedies.into_iter().filter(|(_, amount)| amount.percent_of(self.shown) >= HOT);
        let mut hot: Vec<String> = hot.map(|(remedy, _)| remedy).collect();
        let is_cut = || self.wholeness().share().is_some_and(|whole| 100.0 * (1.0 - whole) >= HOT);
        if for_jit == JAVA && !hot.iter().any(|it| it == JAVA) && is_cut() {
            hot.push(JAVAS_STACKS.to_owned());
        }
        hot
    }
}
