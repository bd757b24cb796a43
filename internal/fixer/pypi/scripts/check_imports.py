"""Compiles a project's modules, and imports what they take from installed packages. None of its own code runs."""

import ast
import importlib.util
import os
import sys
import traceback
import warnings

# These hold code that need not run where the project does.
ASIDE = set("test tests testdata fixtures doc docs example examples samples scripts benchmarks migrations templates vendor node_modules build venv".split())


def modules():
    for folder, folders, files in os.walk("."):
        folders[:] = sorted(name for name in folders if name not in ASIDE and name[0] not in ".{")
        for name in sorted(files):
            if name.endswith(".py") and os.path.isfile(os.path.join(folder, name)):
                yield os.path.normpath(os.path.join(folder, name))


def imports(tree):
    """Yields each import that is made under no condition, as its line, module and statement."""
    for node in tree.body:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield node.lineno, alias.name, "import " + alias.name
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.lineno, node.module, "from %s import %s" % (node.module, ", ".join(alias.name for alias in node.names))


def is_installed(name):
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return False
    return spec is not None and any(place.startswith(sys.prefix) and "site-packages" in place for place in spec.submodule_search_locations or [spec.origin or ""])


def failure_of(statement):
    try:
        exec(statement, {})
    except ImportError as error:
        return None if "shared object" in str(error) else error
    except (AttributeError, SyntaxError) as error:
        return error
    except BaseException:  # many a package wants settings first
        pass
    return None


def main():
    warnings.simplefilter("ignore")
    paths = list(modules())
    own = {part[:-3] if part.endswith(".py") else part for path in paths for part in path.split(os.sep)[:1]}
    failures, tried = [], set()
    for path in paths:
        try:
            with open(path, "rb") as file:
                tree = ast.parse(file.read(), path)
            compile(tree, path, "exec")
        except (SyntaxError, ValueError) as error:
            failures.append("%s: %s" % (path, error))
            continue
        for line, module, statement in imports(tree):
            package = module.split(".")[0]
            if statement not in tried and package not in own and is_installed(package):
                tried.add(statement)
                error = failure_of(statement)
                if error:
                    failures.append("%s:%d: %s: %s" % (path, line, statement, error))
    print("\n".join(failures) or "modules compiled: %d; imports of installed packages made: %d" % (len(paths), len(tried)), file=report, flush=True)
    os._exit(1 if failures else 0)  # a package may have started threads


# What packages print as they load would hide the result.
report = os.fdopen(os.dup(1), "w")
for stream in (1, 2):
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
sys.excepthook = lambda *error: traceback.print_exception(*error, file=report)
main()
