"""Print the latest JSON line for each event id, in the style of mrjob's tutorial."""

import json

from mrjob_base import TextOutputJob


class Latest(TextOutputJob):
    def mapper(self, _, line):
        record = json.loads(line)
        yield record["event"]["id"], (record["ts"], line)

    def combiner(self, key, versions):
        yield key, max(versions)

    def reducer(self, key, versions):
        yield None, max(versions)[1]


if __name__ == "__main__":
    Latest.run()
