//! Loads the kernel programs, and gives access to their maps.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::panic::resume_unwind;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use aya::maps::{Array, ArrayOfMaps, CgroupArray, HashMap, Map, MapData};
use aya::programs::{PerfEvent, ProgramError, RawTracePoint};
use aya::{Ebpf, EbpfLoader, include_bytes_aligned};
use aya_log::EbpfLogger;
use bytemuck::Pod;
use log::{Level, Log, log_enabled};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::chroot;
use rperf_common::config::{Config, follow};
use rperf_common::members;
use rperf_common::runtime::Runtime;
use rperf_common::runtime::jit::JitRuntime;
use rperf_common::unwind::directory::ENTRIES;
use rperf_common::unwind::table::{CHUNK_BLOCKS, MOST_CHUNKS};

use super::config::configure;
use super::kernel::{self, KernelFeatures};
use super::{sizes, twins};
use crate::base::error::{Context, Error, Result};
use crate::base::threads;
use crate::base::units::{Cpu, Pid};
use crate::collect::sampling::Sampling;
use crate::collect::sampling::cpu_states::CpuStates;
use crate::collect::sampling::refusal::refusal;
use crate::collect::sampling::unwind::chunks::Chunks;
use crate::collect::sampling::unwind::runtimes::{Loaded, RuntimeDirectory};
use crate::collect::sampling::unwind::table_arena::TableArena;
use crate::collect::trace::Hook;
use crate::measure::target::Target;
use crate::model::profile::CallGraph;
use crate::os::btf;
use crate::os::shared_array::SharedArray;

/// Without the tracing programs, and with them.
#[cfg(target_arch = "x86_64")]
static OBJECTS: [&[u8]; 2] = [
    include_bytes_aligned!("../../../../bpf/x86_64.o"),
    include_bytes_aligned!("../../../../bpf/x86_64-tracing.o"),
];
#[cfg(target_arch = "aarch64")]
static OBJECTS: [&[u8]; 2] = [
    include_bytes_aligned!("../../../../bpf/aarch64.o"),
    include_bytes_aligned!("../../../../bpf/aarch64-tracing.o"),
];

pub const SAMPLE: &str = "rperf_sample";
const FORK: &str = "rperf_fork";
const ITERATOR: &str = "bpf_iter_task";

pub struct Program {
    /// Shared with the thread that loads the twins, once all else is loaded.
    ebpf: Arc<Mutex<Ebpf>>,
    logger: Option<EbpfLogger<&'static dyn Log>>,
    pub members: Rc<SharedArray<u64>>,
    /// The slots of each table of counts.
    pub slots: u32,
    /// The entries of the cache of known ids.
    known: u32,
    /// One more than the highest CPU that is sampled.
    pub cpus: u32,
    /// One more than the highest possible CPU.
    pub all_cpus: u32,
    /// See [`Config::reads_stacks`].
    pub reads_stacks: bool,
    /// See [`Config::allows_runtimes`].
    pub allows_runtimes: bool,
    /// The name and the BTF id of the kernel function that the fentry programs are loaded for.
    traced_function: Option<(String, u32)>,
    /// The BTF id of [`ITERATOR`], if it is needed.
    iterator: Option<u32>,
    /// Makes the table arena's first chunk while the programs are verified.
    chunks: Option<JoinHandle<io::Result<Chunks>>>,
}

impl Program {
    pub fn load(
        target: &Target,
        launched: Option<Pid>,
        sampling: &Sampling,
        is_precise: bool,
    ) -> Result<Self> {
        let loader = threads::spawn("rperf-loader", loader_without_btf)?;
        let KernelFeatures { offsets, has_safe_reads, function_id } =
            kernel::examine(sampling.counts_waits().then_some(ITERATOR))?;
        let reads_stacks = has_safe_reads || !sampling.may_interrupt_kernel();
        let mut loader = loader.join().unwrap_or_else(|panic| resume_unwind(panic));
        // A runtime is known by its file, which the programs find only on their way through its table.
        let allows_runtimes = reads_stacks
            && offsets.mm_root != 0
            && sampling.takes_stacks()
            && matches!(sampling.call_graph, CallGraph::Auto | CallGraph::Tables);
        let config = Config {
            allows_runtimes: allows_runtimes.into(),
            is_precise: is_precise.into(),
            reads_stacks: reads_stacks.into(),
            ..configure(target, launched, sampling, offsets)
        };
        let cpus = target.cpus.last().map_or(0, |cpu| cpu.0 + 1);
        let verbose = log_enabled!(Level::Debug);
        let log_level: u8 = if verbose { aya_log::Level::Debug as u8 } else { 0 };
        let has_members = matches!(config.follow, follow::PROCESSES | follow::THREADS);
        let member_words = if has_members { members::WORDS } else { 1 };
        let mut plan = sampling.trace.as_ref().map_or_else(bytemuck::zeroed, |trace| trace.plan);
        let all_cpus =
            aya::util::nr_cpus().map_err(|(_, cause)| cause).cannot("count the CPUs")? as u32;
        plan.has_own_shards = (plan.shard_mask > 0 && all_cpus <= plan.shard_mask + 1).into();
        plan.has_plain_values &= plan.has_own_shards & u32::from(!sampling.takes_stacks());
        let (has_stacks, is_traced) = (sampling.takes_stacks(), sampling.trace.is_some());
        for (map, entries) in sizes::of_maps(sampling, &config, &plan, [cpus, all_cpus]) {
            loader.map_max_entries(map, entries);
        }
        let mut ebpf = loader
            .btf(None)
            .override_global("PLAN", bytemuck::bytes_of(&plan), is_traced)
            .override_global("CONFIG", bytemuck::bytes_of(&config), true)
            .override_global(aya_log::LEVEL, &log_level, true)
            .map_max_entries("MEMBERS", member_words as u32)
            .load(OBJECTS[usize::from(is_traced)])
            .map_err(|cause| refusal("create the eBPF maps", &cause))?;
        let logger = verbose.then(|| EbpfLogger::init(&mut ebpf)).transpose();
        let logger = logger.cannot("read the programs' log")?;
        let members = Rc::new(shared(&ebpf, "MEMBERS", member_words)?);
        let Config { slots, known, .. } = config;
        let chunks = (has_stacks && reads_stacks).then(|| {
            let list = ebpf.take_map("RULES").and_then(|map| ArrayOfMaps::try_from(map).ok());
            let list = list.expect("the object has this map");
            threads::spawn("rperf-arena", || Chunks::new(list))
        });
        let chunks = chunks.transpose()?;
        let mut program = Self {
            ebpf: Arc::new(Mutex::new(ebpf)),
            allows_runtimes,
            logger,
            members,
            slots,
            known,
            cpus,
            all_cpus,
            reads_stacks,
            traced_function: traced_function(sampling),
            iterator: function_id,
            chunks,
        };
        if sampling.overflow.is_some() {
            let sample = program.get::<PerfEvent>(SAMPLE);
            sample.load().map_err(|cause| refusal("load the sampling program", &cause))?;
        }
        Ok(program)
    }

    /// From now on, the children of the target's processes join the target.
    pub fn follow_forks(&mut self) -> Result<()> {
        let fork = self.get::<RawTracePoint>(FORK);
        let attached = fork.load().and_then(|()| fork.attach("task_newtask"));
        attached.map(drop).map_err(|cause| refusal("load the program that follows forks", &cause))
    }

    /// Makes the programs send each task and stack again when they next meet it.
    pub fn forget_known(&self) -> Result<()> {
        self.shared::<u64>("KNOWN", self.known).map(|known| known.clear())
    }

    /// What aya needs to load the iterator over tasks.
    pub fn iterator_btf(&self) -> aya::Btf {
        self.iterator.map(|id| btf::with_one_function(ITERATOR, id)).unwrap_or_default()
    }

    /// Loads a program of a type that needs no BTF.
    pub fn load_by_name(&mut self, name: &str) -> std::result::Result<(), ProgramError> {
        twins::load_program(
            self.ebpf().program_mut(name).expect("the object has this program"),
            "",
            &aya::Btf::default(),
        )
    }

    pub fn loaded(&self, name: &str) -> io::Result<OwnedFd> {
        let ebpf = lock(&self.ebpf);
        let program = ebpf.program(name).expect("the object has this program");
        program.fd().expect("it has been loaded").as_fd().try_clone_to_owned()
    }

    /// Call it once all programs are loaded.
    pub fn runtime_directory(&self, target: &Target) -> RuntimeDirectory {
        if !self.allows_runtimes {
            return RuntimeDirectory::Absent;
        }
        let ebpf = Arc::downgrade(&self.ebpf);
        let (function, id) = self.traced_function.clone().unwrap_or_default();
        let (length, cpus) = (self.cpus as usize, target.cpus.clone());
        RuntimeDirectory::Unused(Box::new(move || {
            let ebpf = ebpf.upgrade().ok_or_else(|| Error::new("the capture has ended"))?;
            let mut ebpf = lock(&ebpf);
            twins::load(&mut ebpf, &function, &btf::with_one_function(&function, id))
                .map_err(|cause| refusal("load the programs that walk runtimes", &*cause))?;
            let runtimes = shared(&ebpf, "RUNTIMES", Runtime::ENTRIES as usize)?;
            Ok(Loaded {
                runtimes,
                jits: shared(&ebpf, "JIT_RUNTIMES", JitRuntime::ENTRIES as usize)?,
                cpus: CpuStates { states: shared(&ebpf, "CPUS", length)?, cpus },
            })
        }))
    }

    fn ebpf(&mut self) -> &mut Ebpf {
        let ebpf = Arc::get_mut(&mut self.ebpf).expect("only the twins are loaded later");
        ebpf.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn hash_map<V: aya::Pod>(&mut self, name: &str) -> Result<HashMap<MapData, u64, V>> {
        HashMap::try_from(self.ebpf().take_map(name).expect("the object has this map"))
            .cannot("use an eBPF map")
    }

    pub fn shared<T: Pod>(&self, name: &str, length: u32) -> Result<SharedArray<T>> {
        shared(&lock(&self.ebpf), name, length as usize)
    }

    pub fn cpu_states(&self, cpus: &[Cpu]) -> Result<CpuStates> {
        Ok(CpuStates { states: self.shared("CPUS", self.cpus)?, cpus: cpus.to_vec() })
    }

    /// `None` if the kernel unwinds nothing.
    pub fn table_arena(&mut self, target: &Target) -> Result<Option<TableArena>> {
        let Some(chunks) = self.chunks.take() else { return Ok(None) };
        let chunks = chunks.join().unwrap_or_else(|panic| resume_unwind(panic));
        let chunks = chunks.map_err(|cause| refusal("create the eBPF maps", &cause))?;
        let (directory, cpus) =
            (self.shared("DIRECTORY", ENTRIES)?, self.cpu_states(&target.cpus)?);
        Ok(Some(TableArena::new(chunks, CHUNK_BLOCKS * MOST_CHUNKS, directory, cpus)))
    }

    pub fn set_cgroup(&mut self, index: u32, folder: BorrowedFd) -> Result<()> {
        let map = self.ebpf().map_mut("CGROUPS").expect("the object has this map");
        CgroupArray::try_from(map)
            .and_then(|mut cgroups| cgroups.set(index, folder, 0))
            .map_err(|cause| refusal("follow the cgroup", &cause))
    }

    /// Gives the programs one set of rings, for as long as the result is kept.
    pub fn set_rings(
        &self,
        name: &str,
        rings: impl Iterator<Item = (Cpu, impl AsRawFd)>,
    ) -> Result<Array<MapData, i32>> {
        let Some(Map::PerfEventArray(map)) = lock(&self.ebpf).take_map(name) else {
            unreachable!("the object has this map");
        };
        // aya's own type opens events that wake the reader on every record.
        let mut array = Array::try_from(Map::Array(map)).cannot("use the map of rings")?;
        for (cpu, ring) in rings {
            array.set(cpu.0, ring.as_raw_fd(), 0).map_err(|cause| refusal("set a ring", &cause))?;
        }
        Ok(array)
    }

    pub fn print_log(&mut self) {
        if let Some(logger) = &mut self.logger {
            logger.flush();
        }
    }

    pub fn get<'a, T>(&'a mut self, name: &str) -> &'a mut T
    where
        &'a mut T: TryFrom<&'a mut aya::programs::Program>,
    {
        let program = self.ebpf().program_mut(name).and_then(|program| program.try_into().ok());
        program.expect("the object has this program")
    }
}

fn traced_function(sampling: &Sampling) -> Option<(String, u32)> {
    sampling.trace.as_ref()?.hooks.iter().find_map(|hook| match hook {
        Hook::KernelFunctions { functions, .. } => {
            Some((functions[0].name.clone(), functions[0].id?))
        }
        Hook::Futexes { function, .. } => function.clone(),
        _ => None,
    })
}

/// aya parses all of the kernel's BTF for a new loader, which is a third of rperf's start, and
/// these programs need none of it. aya skips that if the file is missing, so this thread gets an
/// empty root.
fn loader_without_btf<'a>() -> EbpfLoader<'a> {
    let _ = unshare(CloneFlags::CLONE_FS).and_then(|()| chroot("/proc/self/fdinfo"));
    EbpfLoader::new()
}

fn lock(ebpf: &Mutex<Ebpf>) -> MutexGuard<'_, Ebpf> {
    ebpf.lock().unwrap_or_else(PoisonError::into_inner)
}

fn shared<T: Pod>(ebpf: &Ebpf, name: &str, length: usize) -> Result<SharedArray<T>> {
    SharedArray::map(array(ebpf, name), length)
        .map_err(|cause| refusal("map an eBPF array", &cause))
}

fn array<'a>(ebpf: &'a Ebpf, name: &str) -> BorrowedFd<'a> {
    let Some(Map::Array(map)) = ebpf.map(name) else { unreachable!("the object has this map") };
    map.fd().as_fd()
}
