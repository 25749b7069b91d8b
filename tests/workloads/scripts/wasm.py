"""Runs a WebAssembly module under Wasmtime, with a jitdump."""

import time

import wasmtime

MODULE = """
(module
  (func $spin (param $rounds i32) (result i32) (local $total i32)
    (loop $again
      (local.set $total (i32.div_u (i32.const 1000000007) (i32.or (local.get $total) (i32.const 3))))
      (br_if $again (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
    (local.get $total))
  (func $outer (export "outer") (result i32)
    (i32.add (call $spin (i32.const 1000000)) (i32.const 1))))
"""

config = wasmtime.Config()
config.profiler = "jitdump"
store = wasmtime.Store(wasmtime.Engine(config))
outer = wasmtime.Instance(store, wasmtime.Module(store.engine, MODULE), []).exports(store)["outer"]
end = time.process_time() + 1
while time.process_time() < end:
    outer(store)
