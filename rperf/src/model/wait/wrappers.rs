//! Tells the user's own code from the wrappers through which it waits or allocates.

use crate::model::profile::{Function, Module, Role, is_named_after};

/// How near a function is to the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    /// The kernel, the C library and a compiled language's own library.
    System,
    /// What starts a thread. The thread's own function may be inlined there, or have left by a jump.
    Start,
    /// An interpreter, a virtual machine or a scheduler of tasks.
    Runtime,
    /// A script of a language's own library.
    Library,
    Own,
    OwnScript,
}

/// The starts of files' names.
const SYSTEM_FILES: &str = "libc. libc- libpthread ld- ld64. librt. librt- libstdc++ libc++ \
                            libgcc_s libboost_thread libjemalloc libtcmalloc libmimalloc";
const RUNTIME_FILES: &str =
    "libjvm. libjava. libjli. libnio. libnet. libnode. libuv. libgomp. libomp.";

/// The starts of functions' names. A program that is linked statically has the C library's in it.
const SYSTEM_NAMES: &str = "__ _IO_ _pthread_ pthread_ futex_ lll_ std:: core:: alloc:: boost:: \
                            lock_api:: parking_lot syscall. internal/ \
                            _ZSt _ZNSt _ZNKSt hashbrown:: zmalloc zcalloc zrealloc ztry jv_mem_ CRYPTO_malloc \
                            CRYPTO_zalloc CRYPTO_realloc ggc_internal_ AllocSet MemoryContextAlloc palloc \
                            _int_ _rjem_ je_ jemallocator:: tikv_jemalloc mimalloc:: tcmalloc::";
const RUNTIME_NAMES: &str = "runtime. runtime/ sync. os. net. time. tokio:: mio:: crossbeam rayon \
                             futures_ uv_ node:: v8::";
const LIBRARY_NAMES: &str = "java. jdk. sun. kotlin. scala.";

/// Parts of the names of the functions that start threads.
const STARTS: &str = "start_thread __libc_start_ __rust_begin_short_backtrace thread::_State_impl \
                      __thread_proxy";

/// The C library's functions that may block or allocate, and those that every stack starts with.
const SYSTEM_FUNCTIONS: &str = "_start clone clone3 thread_start syscall read write \
    readv writev pread pread64 pwrite pwrite64 open open64 openat close fsync fdatasync sync flock \
    fcntl fcntl64 ioctl fread fwrite fgets fflush getline getdelim accept accept4 connect recv \
    recvfrom recvmsg send sendto sendmsg poll ppoll select pselect epoll_wait epoll_pwait sleep \
    usleep nanosleep clock_nanosleep pause sigsuspend sigwait sigtimedwait wait wait4 waitid \
    waitpid system sem_wait sem_timedwait do_futex_wait mtx_lock mtx_unlock cnd_wait thrd_join \
    malloc calloc realloc free sysmalloc tcache_init memalign posix_memalign aligned_alloc \
    reallocarray strdup strndup memcpy memmove memset xmalloc xcalloc xrealloc xstrdup g_malloc \
    g_malloc0 g_realloc";

impl Layer {
    pub fn of(function: &Function, module: &Module) -> Self {
        let starts = |text: &str, list: &str| list.split(' ').any(|start| text.starts_with(start));
        let (name, source) = (function.name.trim_start_matches('<'), &function.source_file);
        match &module.role {
            Role::Script(_) if starts(name, LIBRARY_NAMES) || is_standard(&module.path) => {
                Self::Library
            }
            Role::Script(_) => Self::OwnScript,
            _ if !module.is_kernel && STARTS.split(' ').any(|part| name.contains(part)) => {
                Self::Start
            }
            _ if module.is_kernel
                || name.starts_with('[')
                || name.ends_with("@plt")
                || name.starts_with("operator new")
                || module.is_vdso()
                || starts(module.name(), SYSTEM_FILES)
                || starts(name, SYSTEM_NAMES)
                || starts(source, "/usr/include/ /rustc/")
                || SYSTEM_FUNCTIONS.split(' ').any(|own| own == name) =>
            {
                Self::System
            }
            Role::Interpreter(language) if is_named_after(module.name(), language) => Self::Runtime,
            _ if starts(module.name(), RUNTIME_FILES)
                || starts(name, RUNTIME_NAMES)
                || module.path == "[anon]" =>
            {
                Self::Runtime
            }
            _ => Self::Own,
        }
    }
}

/// Whether a script comes with its language.
fn is_standard(path: &str) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| path.contains(part));
    ["node:", "<frozen ", "<internal:", "<cfunc"].iter().any(|start| path.starts_with(start))
        || has(&["/lib/python3", "/lib64/python3", "/lib/ruby/", "/perl/5", "/perl-base/"])
            && !has(&["-packages/", "/gems/"])
}
