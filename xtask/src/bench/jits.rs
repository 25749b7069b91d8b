//! What Java's and Node's frames cost.

use anyhow::{Result, ensure};

use super::languages::print_program_time;
use super::shell::{Bench, in_turn};
use super::table::{Target, print_heading, print_row};

/// The workloads take `ROUNDS SECONDS MEGABYTES`. The rounds of the innermost function decide whether the others get
/// compiled, and the megabytes are of live objects.
const JAVA: &str = r#"class Levels {
    static int sink;
    static byte[][] heap;
    FUNCTIONS
    public static void main(String[] words) {
        heap = new byte[Integer.parseInt(words[2]) << 10][1 << 10];
        System.out.println("started");
        int rounds = Integer.parseInt(words[0]);
        long end = System.currentTimeMillis() + 1000 * Integer.parseInt(words[1]);
        while (System.currentTimeMillis() < end) sink += level29(rounds);
    }
}"#;
const NODE: &str = r#"FUNCTIONS
const [rounds, seconds, megabytes] = process.argv.slice(2).map(Number);
globalThis.heap = Array.from({ length: megabytes << 10 }, () => new Array(128).fill(0));
require("node:fs").writeSync(1, "started\n");
let sink = 0;
// A promise's callback has none of the module loader's functions below it.
Promise.resolve().then(() => {
  for (const end = Date.now() + 1000 * seconds; Date.now() < end; ) sink += level29(rounds);
});
"#;

/// Each has a frame for each function.
const DEEP: [(&str, &str); 4] = [
    ("Java, interpreted", "java Levels 100000000 3 0"),
    ("Java, compiled", "java -XX:-Inline Levels 2000 3 0"),
    ("Node, interpreted", "node levels.cjs 100000000 3 0"),
    ("Node, compiled", "node --no-turbo-inlining levels.cjs 2000 3 0"),
];

/// `-Xrs` lets a signal end the JVM as it ends any program.
const SERVERS: [(&str, &str); 2] = [
    ("Java", "java -Xrs -Xmx3g Levels 2000 600"),
    ("Node", "node --max-old-space-size=3000 levels.cjs 2000 600"),
];

const MEGABYTES: [u32; 2] = [2000, 20];

/// Functions that call each other in turn. `level1` spins.
fn functions(keyword: &str, number: &str) -> String {
    let spin = "for (var round = 0; round < rounds; round++) total = total * 31 + round & 65535;";
    let function = |level: u32| {
        let body = match level {
            1 => format!("var total = 0; {spin} return total;"),
            _ => format!("return level{}(rounds) + 1;", level - 1),
        };
        format!("{keyword} level{level}({number} rounds) {{ {body} }}\n")
    };
    (1..30).map(function).collect()
}

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let write = |name: &str, text: &str, functions: String| {
        std::fs::write(bench.folder.join(name), text.replace("FUNCTIONS", &functions))
    };
    write("Levels.java", JAVA, functions("static int", "int"))?;
    write("levels.cjs", NODE, functions("function", ""))?;
    bench.shell("javac Levels.java")?;

    println!("\nThe program's time for a sample of 30 functions:\n");
    print_heading("30 native frames");
    for (name, workload) in DEEP {
        print_program_time(bench, rounds, name, workload, 3.0)?;
    }

    println!("\n`profile -p` for 0.2 s, from its start to a report with the names:\n");
    print_heading("a heap of 20 MB");
    for (name, server) in SERVERS {
        let attach = |side: usize| {
            let cost = bench.cost(&format!("\"$RPERF\" profile -p $(cat {side}.pid) 0.2"))?;
            let report = bench.shell("\"$RPERF\" report --stdio")?.stdout;
            ensure!(String::from_utf8_lossy(&report).contains("level1"), "{name} has no names");
            Ok([1e3 * cost.wall_seconds, cost.bytes as f64 / 1e6])
        };
        let [large, small] =
            [0, 1].map(|side| format!("echo $$ > {side}.pid; exec {server} {}", MEGABYTES[side]));
        let measure = || (0..rounds).map(|round| in_turn(round, attach)).collect();
        let costs: Vec<[[f64; 2]; 2]> =
            bench.during((&large, "started"), || bench.during((&small, "started"), measure))?;
        let column = |at: usize| costs.iter().map(|it| it.map(|own| own[at])).collect::<Vec<_>>();
        let figure = format!("{name} with a heap of 2,000 MB");
        print_row(&format!("{figure}: wall time"), " ms", &column(0), &Target::AtMost(1000.0));
        print_row(&format!("{figure}: peak memory"), " MB", &column(1), &Target::RatioAtMost(1.1));
    }
    Ok(())
}
