"""No two modules that lie side by side in a crate may depend on each other, directly or through others.

A module may use what its parent defines, since that is how one type's methods are spread over several files.
"""

import re
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
USE = re.compile(r"^ *(?:pub\S* )?use ([^;]+);", re.MULTILINE)
CRATES = sorted([*ROOT.glob("*/src/lib.rs"), *ROOT.glob("*/src/bin/*/main.rs")])


def code_of(file):
    """Without its comments and unit tests."""
    return re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests")[0])


def modules_of(root):
    """Each module's path, and its code."""
    modules = {(): code_of(root)}
    for file in root.parent.rglob("*.rs"):
        path = file.relative_to(root.parent).with_suffix("").parts
        if file != root and path[0] != "bin":
            modules[path[:-1] if path[-1] == "mod" else path] = code_of(file)
    return modules


def expand(tree):
    """The paths in `a::{b, c::{d, e as f}}`, each with the name that it is given."""
    trees = [tree]
    while any("{" in tree for tree in trees):
        nested = next(tree for tree in trees if "{" in tree)
        inner = re.search(r"([\w:]*)\{([^{}]*)\}", nested)
        members = ",".join(inner[1] + member.strip() for member in inner[2].split(",") if member.strip())
        trees[trees.index(nested)] = nested[: inner.start()] + members + nested[inner.end() :]
    for leaf in ",".join(trees).split(","):
        path, _, alias = leaf.strip().partition(" as ")
        parts = tuple(path.removesuffix("::self").split("::"))
        yield parts, alias or parts[-1]


def imports_of(code):
    return [leaf for tree in USE.findall(code) for leaf in expand(tree)]


def owner(modules, here, path):
    """The module that defines what a path names, or None if that is in another crate."""
    first, rest = path[0], path[1:]
    relative = {"crate": (), "self": here, "super": here[:-1]}
    if first in relative or (*here, first) in modules:
        here = relative.get(first, (*here, first))
    else:
        return None
    if not rest:
        return here
    if rest[0] == "super" or (*here, rest[0]) in modules:
        return owner(modules, here, rest)
    # An indented import is that of a function or an inline module, and not the file's own.
    own_code = re.sub(r"^ +use [^;]+;", "", modules[here], flags=re.MULTILINE)
    imported = [source for source, name in imports_of(own_code) if name == rest[0]]
    return owner(modules, here, imported[0]) if imported else here


def circle_in(modules):
    """The modules of a circle, with a use that joins each to the next. Empty if there is none."""
    reasons = {}
    for user, code in modules.items():
        inline = re.findall(r"\b(?:crate|super)(?:::\w+)+", USE.sub("", code))
        for path in [path for path, _ in imports_of(code)] + [tuple(path.split("::")) for path in inline]:
            used = owner(modules, user, path) or ()
            fork = next((depth + 1 for depth, (a, b) in enumerate(zip(user, used, strict=False)) if a != b), None)
            if fork:
                reasons[user[:fork], used[:fork]] = f"{'::'.join(user)} uses {'::'.join(path)}"
    graph = TopologicalSorter()
    for user, used in reasons:
        graph.add(used, user)
    try:
        graph.prepare()
    except CycleError as error:
        circle = error.args[1]
        return [reasons[step] for step in pairwise(circle)]
    return []


@pytest.mark.parametrize("root", CRATES, ids=lambda root: str(root.parent.relative_to(ROOT)))
def test_no_modules_use_each_other_in_a_circle(root):
    assert circle_in(modules_of(root)) == []


def test_a_circle_through_a_re_export_is_found():
    modules = {
        (): "pub use table::Table;",
        ("read",): "",
        ("read", "scan"): "use crate::{Table, read::{self, x}};",
        ("table",): "fn snapshot() -> crate::read::Snapshot {}",
    }
    assert sorted(circle_in(modules)) == ["read::scan uses crate::Table", "table uses crate::read::Snapshot"]
    assert circle_in({**modules, ("table",): ""}) == []
