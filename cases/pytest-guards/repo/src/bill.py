"""Divide a bill."""

import sys


def split(total, ways):
    return [total // ways] * ways


def count_lines(path):
    with open(path) as file:
        return len(file.readlines())


if __name__ == "__main__":
    print(*split(int(sys.argv[1]), int(sys.argv[2])))
