"""Names, in the summary, the files whose times state no zone, or only an ambiguous one."""

from __future__ import annotations

from collections import defaultdict

from streamjobs.mapreduce.counters import TaskContext

_FILE_KEY = "assumed zone"  # of task metadata
_MAX_LISTED_FILES = 10  # for each zone


def _get_counter(zone_name: str) -> tuple[str, str]:
    if zone_name:
        return "dated by --input-timezone", zone_name
    return "dated as written", "no time zone is given"


class AssumedZones:
    """A task's report. The zone name "" stands for times that are dated as written."""

    def __init__(self) -> None:
        self._file_names: defaultdict[str, list[str]] = defaultdict(list)  # the first few, by zone

    def add_rows(
        self, context: TaskContext, zone_name: str, file_name: str, row_count: int
    ) -> None:
        if not row_count:
            return
        context.increment(*_get_counter(zone_name), row_count)
        file_names = sorted({*self._file_names[zone_name], file_name})[: _MAX_LISTED_FILES + 1]
        self._file_names[zone_name] = file_names
        if file_name in file_names:
            context.put_metadata((_FILE_KEY, zone_name, file_name), 0)


def annotate_zone_counters(context: TaskContext) -> None:
    """Add to each zone's counter the first files, in name order, of all map tasks."""
    names_by_zone = defaultdict(list)
    for zone_name, file_name in sorted(context.get_metadata(_FILE_KEY)):
        names_by_zone[zone_name].append(file_name)
    for zone_name, file_names in names_by_zone.items():
        if len(file_names) > _MAX_LISTED_FILES:
            file_names[_MAX_LISTED_FILES:] = ["..."]
        context.annotate_counter(*_get_counter(zone_name), ", ".join(file_names))
