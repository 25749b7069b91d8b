//! Programs without frame pointers, and how their stacks are scored. The benchmark uses them too.

/// A line for the shell, which finds the workloads' sources in `$WORKLOADS`.
pub struct Program {
    pub name: &'static str,
    /// What must be run first.
    pub setup: &'static str,
    pub line: &'static str,
    /// The share of its stacks that must be whole.
    pub whole: f64,
}

pub const DEEP: Program = Program {
    name: "300 frames of 256 bytes",
    setup: "make -sf $WORKLOADS/Makefile deep",
    line: "./deep 300 2",
    whole: 0.99,
};

pub const BRIEF: Program = Program {
    name: "100 processes of 20 ms",
    setup: "make -sf $WORKLOADS/Makefile brief",
    line: "./brief 100 0.02",
    whole: 0.995,
};

pub const COMPILE: Program = Program {
    name: "g++ -O2 -g",
    setup: "true",
    line: "g++ -std=c++17 -O2 -g -c -DKINDS=${KINDS:-1} $WORKLOADS/ordinary.cpp",
    whole: 0.99,
};

pub const PYTHON: Program = Program {
    name: "python3",
    setup: "true",
    line: "/usr/bin/python3 -m timeit -n 3000 -s 'import json, re' \
           're.findall(r\"\\d+\", json.dumps(sorted(map(str, range(300)))))'",
    whole: 0.99,
};

pub const PERL: Program = Program {
    name: "perl",
    setup: "true",
    line: "perl -e 'my %seen; $seen{$_ % 999} .= sprintf \"%x\", \"a$_\" =~ /(\\d+)/ for 1 .. 1e6'",
    whole: 0.99,
};

pub const XZ: Program = Program {
    name: "xz -T2",
    setup: "head -c 6M $(g++ -print-prog-name=cc1plus) > data",
    line: "xz -T2 -3 -kf --block-size=1M data",
    whole: 0.99,
};

pub const GIT: Program = Program {
    name: "git",
    setup: "rm -rf .git; /usr/bin/git init -q; cp -r /usr/include/c++ /usr/include/linux .",
    line: "/usr/bin/git -c core.compression=9 add c++ linux",
    whole: 0.99,
};

pub const RUSTC: Program = Program {
    name: "rustc -O",
    setup: "true",
    line: "$RUSTC -O -g -Ccodegen-units=1 --emit=obj --edition 2024 $WORKLOADS/generics.rs",
    whole: 0.99,
};

pub const NODE: Program = Program {
    name: "node",
    setup: "true",
    line: "node -e 'const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2); \
           while (process.uptime() < (process.argv[1] ?? 2)) \
           zlib.deflateSync(JSON.stringify(Array.from({length: 999}, (_, i) => [fib(12), `${i}`]).sort()))'",
    whole: 0.95,
};

pub const JAVA: Program = Program {
    name: "java",
    setup: "true",
    line: "java -XX:+PreserveFramePointer -m jdk.jdeps/com.sun.tools.jdeps.Main -s -m java.xml",
    whole: 0.95,
};

/// The entry code of programs, of the loader and of threads.
const ENTRIES: [&str; 7] =
    ["_start", "_dl_start_user", "clone", "__clone", "clone3", "__clone3", "thread_start"];

/// Whether a user stack, given from its root on, is whole. A stripped program's entry code has no
/// name, and is known by the function that it calls.
pub fn is_whole<'a>(mut frames: impl Iterator<Item = &'a str>) -> bool {
    let (root, next) = (frames.next().unwrap_or_default(), frames.next().unwrap_or_default());
    ENTRIES.contains(&root) || (root != "[truncated]" && next.starts_with("__libc_start_main"))
}

/// The share of whole stacks in folded ones, among those that have a user frame.
pub fn whole_share(folded: &str) -> f64 {
    let (mut whole, mut all) = (0.0, 0.0);
    for (stack, weight) in folded.lines().filter_map(|line| line.rsplit_once(' ')) {
        let frames = stack.split(';').skip(1).filter(|frame| !frame.ends_with("_[i]"));
        let mut user = frames.take_while(|frame| !frame.ends_with("_[k]")).peekable();
        if user.peek().is_some() {
            let weight: f64 = weight.parse().unwrap_or_default();
            all += weight;
            whole += if is_whole(user) { weight } else { 0.0 };
        }
    }
    whole / all
}

/// The share of user stacks that `-v` says the kernel has unwound.
pub fn kernel_share(stderr: &str) -> Option<f64> {
    let (_, after) = stderr.split_once(" user stacks (")?;
    Some(after.split_once('%')?.0.parse::<f64>().ok()? / 100.0)
}
