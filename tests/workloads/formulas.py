"""Works out top-down by perf's formulas and by rperf's, on the same made-up counts.

usage: formulas.py PERF HEADING SMT_ON CORE_WIDE
It prints each metric's name and both values. HEADING chooses among rperf's formulas.
"""

import json
import random
import re
import subprocess
import sys

perf, heading, smt_on, core_wide = sys.argv[1:]

# perf's spelling, and rperf's.
SAME = {
    "topdown.slots": "slots",
    "cpu@int_misc.recovery_cycles,cmask=1,edge@": "int_misc.clears_count",
    "cpu@de_no_dispatch_per_slot.no_ops_from_frontend,cmask=0x6@": (
        "de_no_dispatch_per_slot.no_ops_from_frontend:c=6"
    ),
    "retiring_microcode": "heavy_operations",
    "retiring_fastpath": "light_operations",
    "bad_speculation_mispredicts": "branch_mispredicts",
    "bad_speculation_pipeline_restarts": "machine_clears",
    "frontend_bound_latency": "fetch_latency",
    "frontend_bound_bandwidth": "fetch_bandwidth",
    "backend_bound_memory": "memory_bound",
    "backend_bound_cpu": "core_bound",
}
WORDS = {"if": "if", "else": "else", "max": "max", "#smt_on": smt_on, "#core_wide": core_wide}
WORDS["d_ratio"] = "(lambda a, b: a / b)"


def output(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def count(event):
    """A part is less than its whole, so that no share is cut off at zero."""
    event = SAME.get(event, event)
    is_part = re.search("drop|clears|c=6|ucode|load_not|heavy|br-mis|fetch-lat|mem-bound", event)
    whole = 1000 if event in ("slots", "de_src_op_disp.all") else 1 if is_part else 100
    return whole * random.Random(event).uniform(1, 2)


def value(formula, metrics):
    def python(match):
        word = match[0]
        return WORDS.get(word) or str(value(metrics[word], metrics) if word in metrics else count(word))

    plain = formula.lower().replace("\\", "")
    return eval(re.sub(r"cpu@[^@]*@|(?<![\d.])[a-z#][\w.:=]*(-[a-z]+)*", python, plain))


# Each name has its description and then its formula, in brackets and perhaps on several lines.
listed = output(perf, "list", "--details", "metric")
entries = re.findall(r"^  (\S+) *\n(?:       .*\n)*       \[([^]]*)\]", listed, re.MULTILINE)
perfs = {name.lower(): " ".join(formula.split()) for name, formula in entries}
by_our_names = {SAME.get(name, name): formula for name, formula in perfs.items()}

for metric in json.loads(output("rperf", "list", "--all", "--json", "metrics")):
    if metric["MetricGroup"].startswith("Topdown"):
        details = dict(line.split(": ", 1) for line in metric["Details"])
        name, ours = metric["EventName"], details.get(heading, details["formula"])
        print(name, value(ours, {}), value(by_our_names[name], perfs))
