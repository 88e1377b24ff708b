"""Usage: main.py stubs|entries TABLE, or main.py header|source TABLE PREPROCESSED_MPI_H"""

import sys

import backend
import front
from prototypes import read_prototypes
from table import read_table


def main(output: str, table: str, header: str = "") -> None:
    functions = read_table(table)
    if header:
        writer = {"header": backend.write_header, "source": backend.write_source}[output]
        lines = writer(functions, read_prototypes(header))
    else:
        lines = {"stubs": front.write_stubs, "entries": front.write_entries}[output](functions)
    print("/* Generated from mpi-wrappers/functions.ini. */")
    print("\n".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
