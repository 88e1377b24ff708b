"""make_man_page.py COMMAND OTHER...: prints a manual page, made from the command's --help."""

import subprocess
import sys
from pathlib import Path

EXIT_STATUS = """0 if it is done, 1 if it failed, 2 for bad usage or configuration, and 3 if it is
done but some input was damaged or missing. sysprof-run returns its program's status."""


def escaped(text: str) -> str:
    lines = text.replace("\\", r"\e").replace("-", r"\-").splitlines()
    return "\n".join(r"\&" + line for line in lines)


def verbatim(text: str) -> str:
    return f".PP\n.nf\n{escaped(text)}\n.fi"


def main(command: str, commands: list[str]) -> None:
    def output_of(flag: str) -> str:
        return subprocess.run([command, flag], check=True, capture_output=True, text=True).stdout

    name = Path(command).name
    example, usage, *paragraphs = output_of("--help").strip().split("\n\n")
    summary = paragraphs[0].replace("\n", " ").split(". ")[0].rstrip(".")
    print(f'.TH {name.upper()} 1 "" "sysprof {output_of("--version").split()[-1]}"')
    print(f".SH NAME\n{name} \\- {summary[0].lower()}{summary[1:]}")
    print(
        f".SH SYNOPSIS\n{verbatim(usage.replace('Usage: ', ' ' * len('Usage: ')))}\n.SH DESCRIPTION"
    )
    for paragraph in paragraphs:
        print(verbatim(paragraph) if paragraph.startswith(" ") else f".PP\n{escaped(paragraph)}")
    print(f".SH EXAMPLE\n{verbatim(example.replace('Example: ', ''))}")
    print(f".SH EXIT STATUS\n{escaped(EXIT_STATUS)}\n.SH SEE ALSO")
    print(",\n".join(f".BR {other} (1)" for other in commands if other != name))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
