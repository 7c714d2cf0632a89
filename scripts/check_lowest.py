"""Runs the tests of the last commit on the lowest version of each dependency that pyproject.toml allows.

python3.11 scripts/check_lowest.py [--work DIR] [TEST ...]

It needs the lowest Python too, since those versions have no wheels for later ones, and about 7 GB for that torch.
"""

import sys

from environments import TEST_TOOLS, environment, last_commit, parser_for, pip_install, run, settings_of


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("tests", nargs="*", metavar="TEST", help="default: all")
    arguments = parser.parse_args()
    with last_commit(arguments.work) as (source, work):
        project = settings_of(source)["project"]
        if project["requires-python"] != f">={sys.version_info.major}.{sys.version_info.minor}":
            sys.exit(f"Run this with Python {project['requires-python'].removeprefix('>=')}.")
        extras = [one for name, needs in project["optional-dependencies"].items() if name != "dev" for one in needs]
        lowest = [one.replace(">=", "==", 1) for one in (*project["dependencies"], *extras)]
        python = environment(sys.executable, work / "lowest")
        pip_install(python, *lowest, *TEST_TOOLS)
        pip_install(python, "--no-deps", "--editable", source)
        output = run(python, "-m", "pytest", "-q", "-rfE", "-n2", *arguments.tests, cwd=source)
        print("Lowest versions:", output.splitlines()[-1])


if __name__ == "__main__":
    main()
