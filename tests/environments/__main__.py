"""python -m tests.environments build | pin [NAME...] | test NAME [PYTEST ARGUMENTS...]"""

import sys

from tests import environments

match sys.argv[1:]:
    case ["build", *names]:
        print(*map(environments.python, names or environments.NAMES), sep="\n")
    case ["pin", *names]:
        for name in names or environments.NAMES:
            environments.pin(name)
    case ["test", name, *arguments]:
        sys.exit(environments.pytest(name, *arguments).returncode)
    case _:
        sys.exit(__doc__)
