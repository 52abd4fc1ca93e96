"""Count earthquakes per day, in the style of mrjob's tutorial. `--schema` names the catalog."""

import csv

from mrjob_base import CountingJob


def parse_comcat_date(line):
    row = next(csv.reader([line]))
    return row[0][:10] if row[14] == "earthquake" else None


def parse_kaggle_date(line):
    row = next(csv.reader([line]))
    if row[4] != "Earthquake":
        return None
    month, day, year = row[0].split("/")
    return f"{year}-{month}-{day}"


def parse_noaa_date(line):
    row = next(csv.reader([line], delimiter="\t"))
    return f"{row[1]}-{row[2]:0>2}-{row[3]:0>2}" if row[1].isdigit() else None


# Each returns the ISO date of a line, or None if the line is not an earthquake.
DATE_PARSERS = {"comcat": parse_comcat_date, "kaggle": parse_kaggle_date, "noaa": parse_noaa_date}


class Earthquakes(CountingJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--schema", choices=DATE_PARSERS, default="comcat")

    def mapper_init(self):
        self.parse_date = DATE_PARSERS[self.options.schema]

    def mapper(self, _, line):
        date = self.parse_date(line)
        if date:
            yield date, 1


if __name__ == "__main__":
    Earthquakes.run()
