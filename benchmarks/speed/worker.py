"""Call one function in a fresh process: `python -m benchmarks.speed.worker MODULE.NAME FILE`.

FILE holds the pickled keywords, and afterwards the result.
"""

import pickle
import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    module, name = sys.argv[1].rsplit(".", 1)
    file = Path(sys.argv[2])
    function = getattr(import_module(f"{__package__}.{module}"), name)
    file.write_bytes(pickle.dumps(function(**pickle.loads(file.read_bytes()))))
