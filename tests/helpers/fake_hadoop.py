"""A fake ``hadoop`` command, which describes input that does not exist and runs no job.

It reads `cluster.json` in $FAKE_CLUSTER_DIRECTORY, and appends a JSON line to `calls` there.
"""

import json
import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

DIRECTORY = Path(os.environ["FAKE_CLUSTER_DIRECTORY"])
CLUSTER = json.loads((DIRECTORY / "cluster.json").read_text())
FILE_SIZE = CLUSTER["total_bytes"] // CLUSTER["file_count"]


def print_status(path, file_type="-"):
    print(f"{file_type}rw-r--r-- 3 ann staff {FILE_SIZE} 2024-05-01 10:00 {path}")


def print_permissions(path):
    """By default the user, ann, owns the home directory and a cache with every library."""
    statuses = {"file:///dev/null": "666/root/null", ".": "755/ann/ann", **CLUSTER["statuses"]}
    if status := statuses.get(path, statuses["."] and "700/ann/name"):
        print(status)
    else:
        print(f"stat: `{path}': No such file or directory", file=sys.stderr)


def list_path(path, last_job):
    """Print the listing of the input, of the output of `last_job`, or of the existing output."""
    directory = path.removesuffix("/*")
    if path.startswith("file:"):
        print_status(path)
    elif path == "hdfs:///in":
        for index in range(CLUSTER["file_count"]):
            print_status(f"{path}/day={index // 100:04}/part-{index:06}.csv")
    elif last_job and directory == last_job["output"]:
        if CLUSTER["listing_error"]:
            sys.exit(f"ls: {CLUSTER['listing_error']}")
        list_output(path, last_job["settings"])
    elif directory == "/out" and CLUSTER["output_exists"]:
        list_output(path, {"mapreduce.job.reduces": 1})
    else:
        print(f"ls: `{path}': No such file or directory", file=sys.stderr)


def list_output(pattern, settings):
    if not pattern.endswith("/*"):
        print_status(pattern, "d")
        return
    names = [f"part-{index:05}" for index in range(int(settings["mapreduce.job.reduces"]))]
    if settings.get("mapreduce.fileoutputcommitter.marksuccessfuljobs") == "true":
        names.append("_SUCCESS")
    for name in names:
        print_status(pattern.removesuffix("*") + name)


def describe_job(args):
    """Return the settings, the bytes shipped to each task, and the output of a submitted job."""
    conf_path = Path(args[args.index("-conf") + 1])
    settings = {name.text: value.text for name, value in ElementTree.parse(conf_path).getroot()}
    settings |= dict(arg[2:].split("=", 1) for arg in args if arg.startswith("-D"))
    shipped_paths = [conf_path, *re.findall(r"file:/*(/[^#,]*)", settings["tmpfiles"])]
    return {
        "settings": settings,
        "shipped_bytes": sum(map(os.path.getsize, shipped_paths)),
        "output": args[args.index("-output") + 1],
    }


def main(args):
    lines = (DIRECTORY / "calls").read_text().splitlines()
    jobs = [json.loads(line) for line in lines if "settings" in line]
    call = {"args": args[:2]}
    if args[0] == "jar":
        call |= describe_job(args)
    elif args[:2] == ["fs", "-cp"]:
        uploaded = Path(args[-2].removeprefix("file://"))
        call["manifest_count"] = len(list(uploaded.rglob(f"{CLUSTER['manifest_prefix']}*")))
    # The call is recorded before any output, after which the driver may kill this process.
    with open(DIRECTORY / "calls", "a") as file:
        print(json.dumps(call), file=file)

    if args[:2] == ["fs", "-mkdir"] and args[-1] == ".":
        sys.exit('mkdir: Permission denied: user=ann, access=WRITE, inode="/user"')
    elif args[0] == "jar":
        log_lines = CLUSTER["log_lines"][len(jobs) : len(jobs) + 1]
        log_lines += ["INFO Job: Counters: 1", "\tFile Output Format Counters"]
        log_lines.append(f"\t\tBytes Written={CLUSTER['total_bytes'] // 2}")
        print(*log_lines, sep="\n", file=sys.stderr)
    elif args[0].endswith("NodeCLI"):
        print("Configured Resources : <memory:65536, vCores:32>\n" * 100)
    elif args[:2] == ["fs", "-df"]:
        print(f"Filesystem Size Used Available Use%\n{CLUSTER['file_system']} 9 1 8 11%")
    elif args[:3] == ["fs", "-stat", "%a/%u/%n"]:
        for path in args[3:]:
            print_permissions(path)
    elif args[:2] == ["fs", "-stat"]:
        for path in args[3:]:  # the existing output is older than the input
            print("0 0" if path.startswith("file:") else f"{FILE_SIZE} {int('/in/' in path)}")
    elif args[:2] == ["fs", "-ls"]:
        for path in args[3:]:
            list_path(path, jobs[-1] if jobs else None)


main(sys.argv[1:])
