"""The selection of origins and magnitudes in QuakeML, SeisComP XML and ISF."""

import warnings

import pytest

from earthquakes import Earthquakes
from helpers.event_listings import import_obspy, list_events
from helpers.running import get_job_output, run_job


def format_event(day, origins, magnitudes=(), preferred_index=None, event_type="earthquake"):
    """Return an event with origins of the statuses `origins`. Origin N is at N o'clock.

    :param magnitudes: each one's value, origin index and status. The first is preferred.
    """

    def format_status(status):
        tag = "evaluationMode" if status == "automatic" else "evaluationStatus"
        return f"<{tag}>{status}</{tag}>" if status else ""

    text = f'<event publicID="smi:test/e{day}"><type>{event_type}</type>'
    if preferred_index is not None:
        text += f"<preferredOriginID>smi:test/o{day}.{preferred_index}</preferredOriginID>"
    if magnitudes:
        text += f"<preferredMagnitudeID>smi:test/m{day}.0</preferredMagnitudeID>"
    for index, status in enumerate(origins):
        text += (
            f'<origin publicID="smi:test/o{day}.{index}">{format_status(status)}'
            f"<time><value>2021-03-{day:02}T{index:02}:00:00Z</value></time>"
            "<latitude><value>1</value></latitude><longitude><value>2</value></longitude></origin>"
        )
    for index, (value, origin_index, status) in enumerate(magnitudes):
        text += (
            f'<magnitude publicID="smi:test/m{day}.{index}"><mag><value>{value}</value></mag>'
            f"<originID>smi:test/o{day}.{origin_index}</originID>{format_status(status)}</magnitude>"
        )
    return text + "</event>"


QUAKEML = "".join(
    [
        '<q:quakeml xmlns="http://quakeml.org/xmlns/bed/1.2" ',
        'xmlns:q="http://quakeml.org/xmlns/quakeml/1.2"><eventParameters publicID="smi:test/p">',
        format_event(1, ["rejected"]),
        format_event(2, ["final"], event_type="not existing"),
        format_event(3, ["automatic", "rejected"], preferred_index=1),
        format_event(4, ["rejected", "preliminary", "final"]),
        format_event(5, ["rejected", "final"], [(6, 0, ""), (4, 1, "")], preferred_index=0),
        format_event(6, ["final", "preliminary"], [(6, 1, "rejected"), (3, 1, "")], 1),
        format_event(7, [""], [(6, 0, "rejected")]),
        "</eventParameters></q:quakeml>",
    ]
)


@pytest.mark.parametrize("file_format", ["QuakeML", "SeisComP"])
def test_rejected_events_origins_and_magnitudes_are_left_out(tmp_path, file_format):
    path = tmp_path / "events.xml"
    path.write_text(QUAKEML)
    if file_format == "SeisComP":
        obspy = import_obspy()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            obspy.read_events(str(path)).write(str(path), format="SC3ML")
    assert [(row[0], row[4]) for row in list_events(path)] == [
        ("2021-03-04T02:00:00.000Z", ""),
        ("2021-03-05T01:00:00.000Z", "4.0"),
        ("2021-03-06T01:00:00.000Z", "3.0"),
        ("2021-03-07T00:00:00.000Z", ""),
    ]
    assert "3 left out: rejected" in run_job(Earthquakes, path).stderr
    assert len(list_events("--all-rows", path)) == 7


def format_isf_event(day, type_codes, magnitudes):
    """Return an event with an origin by AAA, and then the prime one, by BBB."""
    lines = [f"Event {day:8} Test Region", "   Date       Time        Err   RMS Latitude Longitude"]
    for hour, (author, code) in enumerate(zip(["AAA", "BBB"], type_codes)):
        line = f"2021/03/{day:02} {hour:02}:00:00.00".ljust(36) + " 10.0000   20.0000"
        lines.append(f"{line:115}{code:2} {author:9} {day}{hour}")
    lines += [" (#PRIME)", "Magnitude  Err Nsta Author      OrigID"]
    lines += [f"{name:6}{value:4}{'':10}{author}" for name, value, author in magnitudes]
    return "\n".join([*lines, ""])


def test_isf_uses_type_of_prime_origin_and_magnitude_of_its_author():
    import_obspy()
    bulletin = "".join(
        [
            "DATA_TYPE BULLETIN IMS1.0:short\nTest Bulletin\n",
            format_isf_event(1, ["ke", "kh"], [("mb", 3.0, "BBB")]),
            format_isf_event(2, ["kh", "ke"], [("ML", 3.1, "AAA"), ("mb", 4.2, "BBB")]),
            format_isf_event(3, ["kh", ""], [("mb", 5.1, "BBB"), ("Mw", 5.3, "BBB")]),
            format_isf_event(4, ["ke", "ke"], [("ML", 2.5, "AAA")]),
            "STOP\n",
        ]
    ).encode()
    assert [(row[0], row[4]) for row in list_events(stdin=bulletin)] == [
        ("2021-03-02T01:00:00.000Z", "4.2"),
        ("2021-03-03T01:00:00.000Z", "5.3"),
        ("2021-03-04T01:00:00.000Z", "2.5"),
    ]
    output = get_job_output(Earthquakes, "--by=magType", stdin=bulletin)
    assert output == b"ML\t1\nMw\t1\nmb\t1\n"
