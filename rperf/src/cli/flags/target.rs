//! The flags that choose what to measure.

use std::ffi::OsString;

use rperf_common::config::MAX_CGROUPS;

use super::operands::Operands;
use crate::base::diagnostics::warn_once;
use crate::base::error::{Error, Result};
use crate::base::units::Pid;
use crate::collect::trace::Programs;
use crate::measure::target::{Cgroup, Scope, Target, TargetTask, cpus, tasks};
use crate::os::cgroups;

/// The kernel gives out ids below this only while the machine or the container starts.
const RESERVED_PIDS: u32 = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Sampling,
    Counting,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// Every task on every CPU (the default with no command)
    #[arg(short, long)]
    all_cpus: bool,

    /// Every task on these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "LIST")]
    cpu: Option<String>,

    /// These processes, all their threads, and whatever they start
    #[arg(short, long, value_name = "PIDS", group = "processes")]
    pid: Vec<String>,

    /// The running processes of this user, and whatever they start
    #[arg(short, long, value_name = "USER", group = "processes", conflicts_with_all = ["tid", "cgroup"])]
    uid: Option<String>,

    /// With -p or -u, also their existing descendants
    #[arg(long, requires = "processes")]
    tree: bool,

    /// Only these threads
    #[arg(short, long, value_name = "TIDS")]
    tid: Vec<String>,

    /// These cgroups and those below, by path or by a prefix of a container ID
    #[arg(short = 'G', long, value_name = "NAMES", value_delimiter = ',', conflicts_with_all = ["pid", "tid"])]
    cgroup: Vec<String>,
}

impl TargetArgs {
    /// Whether the flags choose CPUs or cgroups, and not tasks.
    pub fn is_of_cpus(&self) -> bool {
        !self.names_tasks() && (self.all_cpus || self.cpu.is_some() || !self.cgroup.is_empty())
    }

    fn names_tasks(&self) -> bool {
        !self.pid.is_empty() || !self.tid.is_empty() || self.uid.is_some()
    }

    /// Refuses `-p $(pidof NAME)`, whose second pid would be a duration of hours.
    pub fn check_for_stray_ids(&self, operands: &Operands) -> Result<()> {
        let (flag, list) = match (&self.pid[..], &self.tid[..]) {
            ([], []) => return Ok(()),
            ([], list) => ("-t", list.join(",")),
            (list, _) => ("-p", list.join(",")),
        };
        let name_of = |word: &str| {
            let id = Pid(word.parse().ok()?);
            TargetTask::find(id, true)
                .filter(|_| !tasks::is_kernel_thread(id))
                .map(|task| (id, task.name))
        };
        let listed: Vec<String> =
            list.split(',').filter_map(name_of).map(|(_, name)| name).collect();
        let is_id = |word: &&String| {
            name_of(word).is_some_and(|(id, name)| id.0 > RESERVED_PIDS || listed.contains(&name))
        };
        let Some(stray) = operands.durations.iter().find(is_id) else { return Ok(()) };
        Err(Error::usage(format!(
            "`{stray}` could be a duration, but is also the id of a running task"
        ))
        .hint(format!(
            "put commas between ids: `{flag} {list},{}`, or `{flag} $(pgrep -d, NAME)`; for a \
             duration, write `{stray}s`",
            operands.durations.join(",")
        )))
    }

    /// `is_timed` tells whether a duration or a command sets the end.
    pub fn resolve(
        &self,
        program: Option<&str>,
        is_timed: bool,
        purpose: Purpose,
    ) -> Result<Target> {
        let names_tasks = self.names_tasks();
        if names_tasks && (self.all_cpus || self.cpu.is_some()) {
            let flags = if self.uid.is_some() { "-u overrides" } else { "-p and -t override" };
            warn_once(format!("as in perf, {flags} -a and -C"));
        }
        if !self.pid.is_empty() && !self.tid.is_empty() {
            warn_once("as in perf, -p overrides -t".into());
        }
        let list = self.cpu.as_deref().filter(|_| !names_tasks);
        let cpus = list.map_or_else(cpus::online, cpus::choose)?;
        let on_cpus = list.map(|list| {
            format!("{} {}", if cpus.len() == 1 { "CPU" } else { "CPUs" }, list.trim())
        });

        let (scope, description) = if !self.pid.is_empty() {
            let processes = TargetTask::processes(&self.pid.join(","))?;
            let description = describe(&processes, ["process", "processes"]);
            (Scope::Processes { processes, tree: self.tree }, description)
        } else if let Some(user) = &self.uid {
            let processes = TargetTask::of_user(user)?;
            (Scope::Processes { processes, tree: self.tree }, format!("user {}", user.trim()))
        } else if !self.tid.is_empty() {
            let threads = TargetTask::threads(&self.tid.join(","))?;
            let description = describe(&threads, ["thread", "threads"]);
            (Scope::Threads(threads), description)
        } else if !self.cgroup.is_empty() {
            let description = format!("cgroup {}", self.cgroup.join(", "));
            let description =
                on_cpus.map_or(description.clone(), |cpus| format!("{description}, {cpus}"));
            (Scope::Cgroups(self.cgroups(!is_timed, purpose)?), description)
        } else if let Some(program) = program.filter(|_| !self.all_cpus && list.is_none()) {
            (Scope::Command, format!("`{program}`"))
        } else {
            (Scope::Everything, on_cpus.unwrap_or_else(|| "all CPUs".to_owned()))
        };
        Ok(Target { cpus, scope, description })
    }

    /// The target's running programs. Mistakes in the flags are left for [`Self::resolve`] to
    /// report.
    pub fn programs(&self, operands: &Operands) -> Programs {
        let mut tasks = if let Some(user) = &self.uid {
            TargetTask::of_user(user)
        } else if self.pid.is_empty() {
            TargetTask::threads(&self.tid.join(","))
        } else {
            TargetTask::processes(&self.pid.join(","))
        }
        .unwrap_or_default();
        if self.tree {
            tasks.extend(tasks::descendants(&tasks));
        }
        let cgroups = self.cgroups(false, Purpose::Sampling).unwrap_or_default();
        let processes =
            tasks.iter().map(|task| task.process).chain(cgroups.iter().flat_map(Cgroup::processes));
        Programs {
            processes: processes.collect(),
            launched: operands.command.first().map(Into::into),
        }
    }

    /// As if `-G` had these values.
    pub fn with_cgroups(&self, cgroup: Vec<String>) -> Self {
        Self { cgroup, ..self.clone() }
    }

    /// The values of `-G` as they were typed.
    pub fn cgroup_names(&self) -> &[String] {
        &self.cgroup
    }

    /// The target as the heading of `perf stat` names it.
    pub fn title_for_perf(&self, scope: &Scope, command: &[OsString]) -> String {
        if let Some(user) = &self.uid {
            return format!("user '{user}'");
        }
        match (scope, &self.cpu) {
            (Scope::Processes { .. }, _) => format!("process id '{}'", self.pid.join(",")),
            (Scope::Threads(_), _) => format!("thread id '{}'", self.tid.join(",")),
            (Scope::Command, _) => format!("'{}'", command.join(" ".as_ref()).to_string_lossy()),
            (_, Some(list)) if !self.all_cpus => format!("'CPU(s) {list}'"),
            _ => "'system wide'".to_owned(),
        }
    }

    fn cgroups(&self, end_when_empty: bool, purpose: Purpose) -> Result<Vec<Cgroup>> {
        let names: Vec<&str> =
            self.cgroup.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect();
        if names.is_empty() || (purpose == Purpose::Sampling && names.len() > MAX_CGROUPS) {
            return Err(Error::usage(format!(
                "-G takes 1 to {MAX_CGROUPS} cgroups, not {}",
                names.len()
            ))
            .hint("a cgroup includes those below it"));
        }
        let root = match purpose {
            Purpose::Sampling => cgroups::unified_root(),
            Purpose::Counting => cgroups::perf_event_root(),
        };
        names.into_iter().map(|name| Cgroup::find(root.as_deref(), name, end_when_empty)).collect()
    }
}

fn describe(tasks: &[TargetTask], [one, several]: [&str; 2]) -> String {
    if let [task] = tasks {
        return format!("{one} {} ({})", task.id, task.name);
    }
    let ids: Vec<String> = tasks.iter().map(|task| task.id.to_string()).collect();
    format!("{several} {}", ids.join(","))
}
