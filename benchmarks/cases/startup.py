"""Commands that do nothing but start."""

from benchmarks.cases import Case


def cases(size, folder):
    if size == "small":
        yield Case("unhelix --help", "command", ["--help"], 1, "call")
        yield Case("unhelix find --help", "command", ["find", "--help"], 1, "call")
