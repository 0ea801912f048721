import os
import subprocess

from tests.support.server import BIN, environment


def clickodds(*arguments, home=None, status=0, **settings):
    env = environment(home or os.environ["CLICKODDS_HOME"], **settings) | {"COLUMNS": "200"}
    done = subprocess.run([BIN / "clickodds", *map(str, arguments)], env=env, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done
