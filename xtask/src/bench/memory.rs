//! What `--memory` adds to a launched command, and what it takes itself.

use anyhow::Result;

use super::shell::{Bench, in_turn};
use super::table::{Series, Target, print_heading, print_row};

const TOOL: &str = "\"$RPERF\" record -q --memory";

/// Each round has so many pairs of runs of a job.
const TRIES: u32 = 3;

const JOBS: [(&str, &str); 2] = [
    ("Python parses its library", "/usr/bin/python3 parse.py"),
    ("jq groups 200,000 records", "jq -c -s 'group_by(.name | length) | tojson | length' records"),
];

const PARSE: &str = "import ast, glob, json, os
files = sorted(glob.glob(os.path.dirname(ast.__file__) + '/*.py'))
json.dumps([ast.dump(ast.parse(open(file).read())) for file in files])";

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    bench.shell("make -sf $WORKLOADS/Makefile hoard")?;
    std::fs::write(bench.folder.join("parse.py"), PARSE)?;
    bench.shell(r#"seq 200000 | sed 's/.*/{"name": "user &", "tags": [&, 2.5]}/' > records"#)?;
    let tools = [("", 50_000_000), (TOOL, 50_000_000), ("heaptrack -o tracked", 500_000)];
    let pair =
        |tool: usize| bench.number(&format!("{} ./hoard pair {}", tools[tool].0, tools[tool].1));
    let times: Vec<[f64; 3]> =
        (0..rounds).map(|round| in_turn(round, pair)).collect::<Result<_>>()?;
    let alone: Series = times.iter().map(|times| times[0]).collect();
    println!("\nA `malloc` and `free` of 32 bytes, alone {}:\n", alone.show(" ns", 1));
    print_heading("peer");
    let added: Vec<[f64; 2]> = times.iter().map(|it| [it[1] - it[0], it[2] - it[0]]).collect();
    print_row("time added by `--memory`; heaptrack", " ns", &added, &Target::RatioAtMost(0.02));

    for (figure, job) in JOBS {
        let times = (0..rounds * TRIES).map(|_| bench.side_by_side(TOOL, [job; 2]));
        let times: Vec<[f64; 2]> = times.collect::<Result<_>>()?;
        print_row(&format!("{figure}; alone"), "%", &times, &Target::RatioAtMost(1.03));
    }

    let memory = |pairs: u64| {
        bench.cost(&format!("{TOOL} ./hoard pair {pairs}")).map(|it| it.bytes as f64 / 1e6)
    };
    let figure = "rperf's memory after a billion pairs; after a tenth as many";
    print_row(figure, " MB", &[[memory(1_000_000_000)?, memory(100_000_000)?]], &Target::None);
    Ok(())
}
