"""Print Markdown tables as their rows are measured."""

import argparse


def show(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def parse_sections(description, sections):
    """The command line of a benchmark: which sections to run, and where the real data are."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", help=f"any of: {', '.join(sections)}")
    parser.add_argument("--data", help="a folder of real data sets")
    arguments = parser.parse_args()
    return [sections[name] for name in arguments.only or sections], arguments.data
