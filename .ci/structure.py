"""Fails if a crate's top-level modules import each other in a circle, or if too many items are hidden.

It reads paths, so it does not see a method that one module adds to the type of another. Tests do not count.
"""

import graphlib
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

MOST_HIDDEN = 25
# Comments, strings and quotes as characters, in which a path means nothing.
PROSE = re.compile(r"""//[^\n]*|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'\\?"'""", re.DOTALL)


def code(file: Path) -> str:
    return PROSE.sub("", file.read_text())


def heads(text: str, start: int) -> Iterator[str]:
    """The first name of each path in the tree at `start`: `a` and `b` in `{a, b::{c, d}}`."""
    depth, is_head = 0, True
    for token in re.finditer(r"\w+|[{},*]", text[start:]):
        if token[0] in "{},":
            depth += {"{": 1, "}": -1, ",": 0}[token[0]]
            is_head = depth == 1 and token[0] != "}"
        elif is_head:
            yield token[0]
            is_head = False
        if depth == 0:
            return


def imports(root: Path) -> dict[str, dict[str, set[str]]]:
    """For each top-level module, the names that it takes from each other one, directly or through the root."""
    text = code(root)
    home = {name: name for name in re.findall(r"\bmod (\w+);", text)}
    modules = list(home)
    for module, tree in re.findall(r"\buse (?:crate::|self::)?(\w+)::([^;]+);", text):
        if module in modules:
            home |= {name: module for name in re.findall(r"(\w+)\s*(?:[,}]|$)", tree) if name not in modules}
    graph: dict[str, dict[str, set[str]]] = {}
    for module in modules:
        graph[module] = {}
        for file in [*root.parent.glob(f"{module}.rs"), *root.parent.glob(f"{module}/**/*.rs")]:
            if file.name == "tests.rs":
                continue
            text = code(file).split("#[cfg(test)]\nmod tests {")[0]
            depth = len(file.relative_to(root.parent).parts) - (file.name == "mod.rs")
            for path in re.finditer(rf"(?<![\w:])(?:crate::|(?:super::){{{depth}}})", text):
                for name in heads(text, path.end()):
                    if home.get(name, module) != module:
                        graph[module].setdefault(home[name], set()).add(name)
    return graph


def faults() -> Iterator[str]:
    hidden = 0
    for source in [Path("src"), Path("python/src"), *Path("crates").glob("*/src")]:
        hidden += sum(code(file).count("doc(hidden)") for file in source.rglob("*.rs"))
        graph = imports(source / "lib.rs" if (source / "lib.rs").exists() else source / "main.rs")
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            steps = itertools.pairwise(reversed(error.args[1]))
            uses = (f"{user} takes {', '.join(sorted(graph[user][used]))} from {used}" for user, used in steps)
            yield f"{source} has a circle of imports: {'; '.join(uses)}"
    if hidden > MOST_HIDDEN:
        yield f"{hidden} items are #[doc(hidden)], and {MOST_HIDDEN} may be; move some to a crate's `internal` module"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
