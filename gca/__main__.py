import sys

# `python -m` puts the current folder first on the import path, and that folder is usually the workspace.
if not sys.flags.safe_path:
    del sys.path[0]

from gca.cli import main

main()
