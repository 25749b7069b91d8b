//! `record --push` at 99 Hz, with a compile on each CPU.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use anyhow::{Result, ensure};

use super::shell::{BOTH, Bench, figure_before};
use super::table::{Target, print_heading, print_row};
use super::{sample, top};

const RATE: f64 = 99.0;

/// The steady state is what the longer run takes more than the shorter.
const SECONDS: [f64; 2] = [30.0, 150.0];

static RECEIVED: AtomicU64 = AtomicU64::new(0);

pub fn run(bench: &Bench, _: u32) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || listener.incoming().flatten().map(|it| take_all(&it)).for_each(drop));
    let interrupts = sample::interrupt(bench)? * RATE;
    let _load = top::keep_busy(bench)?;
    let flags = [format!("--push http://{address}"), String::new()];
    let [own, first] = [0, 1].map(|tool| steady(bench, BOTH[tool], &flags[tool]));
    let (own, first) = (own?, first?);
    ensure!(own.pushed > 0.0, "nothing was pushed");
    let row = |figure: &str, unit: &str, of: &dyn Fn(&Steady) -> f64, target: Target| {
        print_row(figure, unit, &[[of(&own), of(&first)]], &target);
    };
    println!("\nThe agent at {RATE} Hz on a busy machine, in one round:\n");
    print_heading("first release, with no push");
    row(
        "all costs, once steady",
        "%",
        &|it| it.process + it.program + interrupts,
        Target::AtMost(0.5),
    );
    row("of that, the process", "%", &|it| it.process, Target::None);
    row("the program", "%", &|it| it.program, Target::None);
    row("the interrupts", "%", &|_| interrupts, Target::None);
    row("peak memory", " MB", &|it| it.memory / 1e6, Target::AtMost(150.0));
    println!("\nIt pushes {:.0} MB a day.", own.pushed * 86_400.0 / 1e6);
    Ok(())
}

struct Steady {
    /// In percent of the machine.
    process: f64,
    program: f64,
    /// In bytes, and bytes a second.
    memory: f64,
    pushed: f64,
}

fn steady(bench: &Bench, tool: &str, flags: &str) -> Result<Steady> {
    let run = |seconds: f64| -> Result<[f64; 4]> {
        let periods = "--no-code --switch-output 15s -o spool";
        let cost = bench
            .cost(&format!("{tool} record -v -a -F {RATE} {periods} {flags} {seconds} 2> told"))?;
        let told = bench.shell("rm -r spool").and(bench.read("told"))?;
        let program =
            figure_before(&told, " ns a sample")? * figure_before(&told, " samples reached")? / 1e9;
        Ok([cost.cpu_seconds, program, RECEIVED.swap(0, Relaxed) as f64, cost.bytes as f64])
    };
    let [short, long] = [run(SECONDS[0])?, run(SECONDS[1])?];
    let per_second = |index: usize| (long[index] - short[index]) / (SECONDS[1] - SECONDS[0]);
    let cpus = thread::available_parallelism()?.get() as f64;
    let [process, program] = [0, 1].map(|index| 100.0 * per_second(index) / cpus);
    Ok(Steady { process, program, memory: long[3], pushed: per_second(2) })
}

/// A store that only counts the bytes.
fn take_all(mut stream: &TcpStream) -> io::Result<()> {
    let (mut reader, mut length) = (BufReader::new(stream), 0);
    loop {
        let mut line = String::new();
        if reader.read_line(&mut line)? == 0 {
            return Ok(());
        } else if let Some(value) = line.to_ascii_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        } else if line.trim().is_empty() {
            RECEIVED
                .fetch_add(io::copy(&mut (&mut reader).take(length), &mut io::sink())?, Relaxed);
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")?;
        }
    }
}
