"""Reads a Paraver trace, and asserts the format's rules."""

import re
from pathlib import Path

DATE = r"\d\d/\d\d/\d{4} at \d\d:\d\d"
HEADER = rf"#Paraver \({DATE}\):(\d+)_ns:(\d+)\(([\d,]+)\):1:(\d+)\(([\d:,]+)\),(\d+)"


class Paraver:
    def __init__(self, stem):
        self.read_labels(Path(f"{stem}.pcf").read_text())
        header, *lines = Path(f"{stem}.prv").read_text().splitlines()
        self.read_header(header)
        self.communicators = [self.read_communicator(line) for line in lines[: self.comm_count]]
        self.states, self.events, self.messages = [], [], []
        self.read_body(
            [[int(field) for field in line.split(":")] for line in lines[self.comm_count :]]
        )
        self.read_rows(Path(f"{stem}.row").read_text())

    def read_labels(self, text):
        self.types, self.values = {}, {}
        for title, *lines in (part.strip().split("\n") for part in text.split("\n\n")):
            if title == "STATES":
                self.state_names = {int(n): name for n, name in (s.split(" ", 1) for s in lines)}
            elif title == "EVENT_TYPE":
                _, number, name = lines[0].split(" ", 2)
                assert int(number) not in self.types and lines[1:2] in ([], ["VALUES"])
                self.types[int(number)] = name
                self.values[int(number)] = {
                    int(n): s for n, s in (v.split(" ", 1) for v in lines[2:])
                }

    def read_header(self, header):
        end, nodes, cores, tasks, layout, communicators = re.fullmatch(HEADER, header).groups()
        self.end, self.comm_count, self.nodes = int(end), int(communicators), int(nodes)
        places = [[int(n) for n in task.split(":")] for task in layout.split(",")]
        self.threads = [threads for threads, _ in places]
        assert len(cores.split(",")) == self.nodes and len(places) == int(tasks)
        assert all(threads >= 1 and 1 <= node <= self.nodes for threads, node in places)

    def read_communicator(self, line):
        kind, application, _, size, *members = line.split(":")
        assert (kind, application, int(size)) == ("c", "1", len(members))
        assert all(1 <= int(task) <= len(self.threads) for task in members)
        return [int(task) - 1 for task in members]

    def thread_of(self, cpu, application, task, thread):
        assert (cpu, application) == (0, 1) and task >= 1 and 1 <= thread <= self.threads[task - 1]
        return task - 1, thread - 1

    def read_body(self, records):
        times = [record[5] for record in records]
        assert times == sorted(times) and 0 <= times[0] and times[-1] <= self.end
        reached = {}
        for kind, *fields in records:
            thread, (time, *rest) = self.thread_of(*fields[:4]), fields[4:]
            if kind == 1:
                end, state = rest
                assert reached.get(thread, time) == time < end <= self.end
                reached[thread] = end
                self.states.append((thread, time, end, self.state_names[state]))
            elif kind == 2:
                assert rest and len(rest) % 2 == 0
                for number, value in zip(rest[::2], rest[1::2]):
                    assert number in self.types
                    self.events.append((thread, time, number, value))
            else:
                _, *receiver, _, arrival, size, tag = rest
                assert kind == 3 and time <= arrival <= self.end
                self.messages.append((thread, self.thread_of(*receiver), time, arrival, size, tag))

    def read_rows(self, text):
        levels = {}
        for title, *names in (part.strip().split("\n") for part in text.split("\n\n")):
            _, level, _, size = title.split()
            assert int(size) == len(names)
            levels[level] = names
        assert len(levels["THREAD"]) == sum(self.threads) and len(levels["NODE"]) == self.nodes
        self.rows = levels["THREAD"]

    def named(self, *types):
        """The labels of those events that begin something."""
        return [self.values[t][value] for _, _, t, value in self.events if t in types and value]
