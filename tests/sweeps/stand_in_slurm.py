"""sbatch, squeue, scancel and scontrol for the clusters home, east and west, as their manuals describe them.

It is run as `stand_in_slurm.py FOLDER PROGRAM ARGUMENT...`. The folder has the queue, and a file `PROGRAM.mishaps` with
a word for what goes wrong in each of that program's next calls. Tasks run when squeue has shown them twice.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

LARGEST_ARRAYS = {"home": 1001, "east": 2, "west": 3}
TIMED_OUT = "error: Socket timed out on send/recv operation"

folder, program = Path(sys.argv[1]), sys.argv[2]
parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
usual = (program == "sbatch" and os.environ.get("SBATCH_CLUSTERS")) or os.environ.get("SLURM_CLUSTERS")
parser.add_argument("-M", "--clusters", default=usual)
for option in ("--job-name", "--chdir", "--states", "-o", *["--array"] * (program == "sbatch")):
    parser.add_argument(option)
given, rest = parser.parse_known_args(sys.argv[3:])
words = [word for word in rest if not word.startswith("-")]
clusters = list(LARGEST_ARRAYS) if given.clusters == "all" else (given.clusters or "home").split(",")
queue = json.loads((folder / "queue").read_text())


def sbatch():
    cluster, last = clusters[-1], int(given.array.partition("-")[2])
    if last >= LARGEST_ARRAYS[cluster]:
        sys.exit("error: Invalid job array specification")
    number = str(1 + sum(job["cluster"] == cluster for job in queue))
    state = "SUSPENDED" if "--hold" in rest else "PENDING"
    job = {"cluster": cluster, "id": number, "name": given.job_name, "state": state, "shown": 0}
    queue.append(job | {"count": last + 1, "words": words, "chdir": given.chdir})


def run(job):
    for index in range(job["count"]):
        subprocess.run(["sh", *job["words"]], cwd=job["chdir"], env=os.environ | {"SLURM_ARRAY_TASK_ID": str(index)})
    job["state"] = "COMPLETED"


def squeue():
    for cluster in clusters:
        print(f"CLUSTER: {cluster}\n" * bool(given.clusters) + "ARRAY_JOB_ID ARRAY_TASK_ID NAME STATE")
        for job in (job for job in queue if job["cluster"] == cluster):
            job["shown"] += 1
            if job["state"] == "PENDING" and job["shown"] > 2:
                run(job)
            for index in range(job["count"]) if job["state"] == "PENDING" or given.states == "all" else ():
                fields = {"%F": job["id"], "%K": index, "%j": job["name"], "%T": job["state"]}
                print(*map(fields.get, given.o.split()))


def scancel():
    (cluster,) = clusters
    for job in queue:
        if job["cluster"] == cluster and job["id"] in words:
            job["state"] = "CANCELLED"


def scontrol():
    (cluster,) = clusters
    print(f"MaxArraySize            = {LARGEST_ARRAYS[cluster]}")


file = folder / f"{program}.mishaps"
mishap, *later = (file.read_text().split() if file.exists() else []) or ["none"]
file.write_text(" ".join(later))
if not set(clusters) <= LARGEST_ARRAYS.keys():
    sys.exit(f"error: '{given.clusters}' can't be reached now, or it is an invalid entry for --cluster.")
if mishap not in ("fail", "hang", "refuse"):
    globals()[program]()
    (folder / "queue").write_text(json.dumps(queue))
if mishap.startswith("hang"):
    (folder / "hanging").touch()
    time.sleep(600)
sys.exit({"none": 0, "refuse": "error: invalid partition specified"}.get(mishap, TIMED_OUT))
