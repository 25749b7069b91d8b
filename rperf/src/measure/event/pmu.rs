//! The PMUs that the kernel describes in sysfs.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::{env, fs};

use glob::Pattern;

use super::description::{Domain, Encoding};
use crate::measure::target::cpus;
use crate::os::perf_event::abi;

/// The suffixes of the sysfs files that hold an event's properties.
const PROPERTIES: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];

pub struct Pmu {
    pub name: String,
    folder: PathBuf,
    lists_cpus: bool,
}

/// An event that a PMU has a name for.
pub struct Alias {
    pub name: String,
    pub terms: String,
    pub scale: Option<f64>,
    pub unit: Option<String>,
}

impl Pmu {
    /// An event of this PMU with nothing set.
    pub fn encoding(&self) -> Option<Encoding> {
        let domain =
            [("cpumask", true), ("cpus", false)].into_iter().find_map(|(file, is_uncore)| {
                Some(Domain {
                    pmu: self.name.clone(),
                    cpus: cpus::parse(&self.read(file)?)?,
                    is_uncore,
                })
            });
        Some(Encoding { kind: self.read("type")?.parse().ok()?, domain, ..Encoding::default() })
    }

    /// Whether this is a core PMU. Those of Arm and of hybrid processors list their CPUs.
    pub fn is_core(&self) -> bool {
        self.name == "cpu" || self.lists_cpus
    }

    /// The bits of a term, written like `config:0-7,32-35`.
    pub fn format(&self, term: &str) -> Option<String> {
        self.read(Path::new("format").join(self.spelling("format", term)?))
    }

    pub fn terms(&self) -> Vec<String> {
        self.list("format")
    }

    pub fn alias(&self, name: &str) -> Option<Alias> {
        self.spelling("events", name)
            .filter(|name| is_event(name))
            .and_then(|name| self.read_alias(name))
    }

    pub fn aliases(&self) -> impl Iterator<Item = Alias> {
        self.list("events")
            .into_iter()
            .filter(|name| is_event(name))
            .filter_map(|name| self.read_alias(name))
    }

    fn read_alias(&self, name: String) -> Option<Alias> {
        let property = |suffix: &str| self.read(format!("events/{name}{suffix}"));
        let scale = property(".scale")
            .and_then(|scale| scale.parse().ok())
            .filter(|scale: &f64| scale.is_finite());
        Some(Alias { terms: property("")?, scale, unit: property(".unit"), name })
    }

    fn spelling(&self, folder: &str, name: &str) -> Option<String> {
        self.list(folder).into_iter().find(|entry| entry.eq_ignore_ascii_case(name))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        names_in(&self.folder.join(folder))
    }

    fn read(&self, file: impl AsRef<Path>) -> Option<String> {
        Some(fs::read_to_string(self.folder.join(file)).ok()?.trim().to_owned())
    }
}

#[derive(Default)]
pub struct Pmus {
    all: OnceCell<Vec<Pmu>>,
    /// An event of each kind of core, if there are several.
    kinds_of_core: OnceCell<Vec<Encoding>>,
}

impl Pmus {
    pub fn all(&self) -> &[Pmu] {
        self.all.get_or_init(|| {
            let devices = sysfs().join("bus/event_source/devices");
            names_in(&devices)
                .into_iter()
                .map(|name| {
                    let folder = devices.join(&name);
                    Pmu { lists_cpus: folder.join("cpus").exists(), folder, name }
                })
                .collect()
        })
    }

    pub fn has_core(&self) -> bool {
        self.all().iter().any(Pmu::is_core)
    }

    /// The PMU of that name, or else all of that family: `imc` and `uncore_imc_*` both stand for
    /// `uncore_imc_0` and `uncore_imc_1`.
    pub fn matching(&self, name: &str) -> Vec<&Pmu> {
        if let Some(pmu) = self.all().iter().find(|pmu| pmu.name.eq_ignore_ascii_case(name)) {
            return vec![pmu];
        }
        let Ok(pattern) = Pattern::new(&name.to_ascii_lowercase()) else { return Vec::new() };
        let is_member = |pmu: &&Pmu| {
            let full = pmu.name.to_ascii_lowercase();
            let short = full.strip_prefix("uncore_").unwrap_or(&full);
            let family = |name: &'_ str| {
                name.trim_end_matches(|last: char| last.is_ascii_digit())
                    .trim_end_matches('_')
                    .to_owned()
            };
            [&full, short]
                .into_iter()
                .any(|name| pattern.matches(name) || pattern.matches(&family(name)))
        };
        self.all().iter().filter(is_member).collect()
    }

    /// A hardware, cache or raw event: once, or once for each kind of core.
    pub fn on_each_core(&self, kind: u32, config: u64) -> Vec<Encoding> {
        let cores = self.kinds_of_core.get_or_init(|| {
            self.all().iter().filter(|pmu| pmu.lists_cpus).filter_map(Pmu::encoding).collect()
        });
        if cores.len() < 2 {
            return vec![Encoding::generic(kind, config)];
        }
        let on_core = |core: &Encoding| {
            let generic = match kind {
                abi::PERF_TYPE_RAW => Encoding::generic(core.kind, config),
                _ => Encoding::generic(
                    kind,
                    config | u64::from(core.kind) << abi::PERF_PMU_TYPE_SHIFT,
                ),
            };
            Encoding { domain: core.domain.clone(), ..generic }
        };
        cores.iter().map(on_core).collect()
    }
}

/// `perf` takes another tree from this variable too.
pub fn sysfs() -> PathBuf {
    env::var_os("SYSFS_PATH").map_or_else(|| PathBuf::from("/sys"), PathBuf::from)
}

fn is_event(file: &str) -> bool {
    !PROPERTIES.iter().any(|suffix| file.ends_with(suffix))
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}
