"""Speed and memory: `python experiments/benchmark [--device D] [NAME]...`.

Run it on an idle machine. Each benchmark gets a process of its own, for its peak memory.
"""

import argparse
import compileall
import os
import subprocess
import sys

import commands
import growth
import loops
import serving
import tables
import timing
import vision

import l2d
import l2d_plugins

BENCHMARKS = {
    "wrn": loops.wrn,
    "head": loops.head,
    "sweep": commands.sweep,
    "cifar-cpu": commands.cifar_cpu,
    "precision": commands.precision,
    "grid": commands.grid,
    "start": commands.start,
    "compare": commands.compare,
    "capacity": commands.capacity,
    "table": growth.table,
    "json-lines": growth.json_lines,
    "crowd": growth.crowd,
    "router": serving.router,
    "queue": serving.queue,
    "serve": serving.serve,
    "tall": tables.tall,
    "wide": tables.wide,
    "busy": tables.busy,
    "predict": tables.predict,
    "folder-memory": vision.folder_memory,
    "fine-tune": vision.fine_tune,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(BENCHMARKS)}")
parser.add_argument("--device", default="auto")
parser.add_argument("--inner", action="store_true", help=argparse.SUPPRESS)
args = parser.parse_args()
if unknown := set(args.names) - set(BENCHMARKS):
    parser.error(f"there is no benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}")

os.environ["L2D_DATA"] = str(l2d.data_folder().resolve())  # Benchmarks change their folder.
if args.inner:
    benchmark = BENCHMARKS[args.names[0]]
    print(f"\n{args.names[0]}: {benchmark.__doc__}", flush=True)
    benchmark(args.device)
    print(f"  peak memory of one process: {timing.peak_memory() / 1e9:.2f} GB")
else:
    for package in (l2d, l2d_plugins):  # As pip does for a wheel, and did for the other libraries.
        compileall.compile_dir(package.__path__[0], quiet=1)
    print(timing.hardware(args.device), flush=True)
    inner = [sys.executable, sys.argv[0], "--inner", "--device", args.device]
    names = args.names or ["wrn", "head", "sweep"]
    sys.exit(max(subprocess.run([*inner, name]).returncode for name in names))
