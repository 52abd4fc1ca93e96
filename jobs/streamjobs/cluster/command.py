"""The `streamjobs cluster` command."""

from __future__ import annotations

import argparse
import shlex

from streamjobs.cluster import daemons, lifecycle, ports
from streamjobs.cluster.home import Home, get_hadoop_home
from streamjobs.errors import JobError
from streamjobs.signals import Interrupted, raise_on_signals


def main(argv: list[str]) -> int:
    """Run the action that `argv` names, and return the exit status."""
    options = build_parser().parse_args(argv)
    home = Home.locate()
    if options.action == "up":
        try:
            with raise_on_signals():
                new_ports = options.choose_ports() if options.choose_ports else None
                lifecycle.start_cluster(home, new_ports, options.allow_other_accounts)
        except Interrupted as interrupt:
            return 128 + interrupt.number
        return _print_status(home)
    if options.action == "status":
        return _print_status(home)
    if options.action == "down":
        was_running = lifecycle.stop_cluster(home)
        print("The cluster has stopped." if was_running else "The cluster was not running.")
    else:
        _print_exports(home)
    return 0


def build_parser() -> argparse.ArgumentParser:
    cluster_parser = argparse.ArgumentParser(
        prog="streamjobs cluster",
        description="Manage a one-node Hadoop cluster on this machine.",
        epilog="Its files are kept in $STREAMJOBS_HOME, or else in ~/.local/share/streamjobs.",
    )
    actions = cluster_parser.add_subparsers(dest="action", required=True)
    up_parser = actions.add_parser("up", help="start the daemons that are not running")
    port_options = up_parser.add_mutually_exclusive_group()
    port_options.add_argument(
        "--free-ports",
        dest="choose_ports",
        action="store_const",
        const=ports.choose_free_ports,
        help="move a stopped cluster to ports that are free; later starts keep them",
    )
    port_options.add_argument(
        "--default-ports",
        dest="choose_ports",
        action="store_const",
        const=ports.DEFAULT_PORTS.copy,
        help="move a stopped cluster back to Hadoop's default ports",
    )
    up_parser.add_argument(
        "--allow-other-accounts",
        action="store_true",
        help="until the next start, let every account on this machine read HDFS and run programs",
    )
    actions.add_parser("status", help="list the daemons; the exit status is 0 if all are running")
    actions.add_parser("down", help="stop the daemons and any tasks; files in HDFS are kept")
    actions.add_parser("env", help="print shell commands that set HADOOP_HOME and PATH")
    return cluster_parser


def _print_status(home: Home) -> int:
    """Print the state of each daemon. Return the exit status, which is 0 if all are running."""
    running = daemons.find_running(home)
    if not running:
        print("The cluster is down. Start it with 'streamjobs cluster up'.")
        return 1
    cluster_ports = ports.load_ports(home)
    for name in daemons.MAIN_CLASSES:
        if name in running:
            web_port = cluster_ports[f"{name}_web"]
            print(f"{name:16} pid {running[name].pid:<8} http://127.0.0.1:{web_port}/")
        else:
            print(f"{name:16} not running")
    if len(running) < len(daemons.MAIN_CLASSES):
        print(f"Start the rest with 'streamjobs cluster up'. Logs are in {home.logs}")
        return 1
    uri = f"hdfs://127.0.0.1:{cluster_ports['namenode_rpc']}"
    print(f"The cluster is up at {uri}, with its files in {home.root}")
    return 0


def _print_exports(home: Home) -> None:
    if get_hadoop_home() is None:
        raise JobError("the cluster has not been set up: run 'streamjobs cluster up'")
    print(f"export HADOOP_HOME={shlex.quote(str(home.hadoop))}")
    print(f"export HADOOP_CONF_DIR={shlex.quote(str(home.etc))}")
    print(f'export PATH={shlex.quote(str(home.bin))}:"$PATH"')
