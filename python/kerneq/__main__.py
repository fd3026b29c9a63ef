import os
import sys

from .commands import main

if __name__ == "__main__":
    os.environ["KERNEQ_PYTHON"] = sys.executable
    main()
