"""Every figure of docs/performance.md. Each benchmark gets a new process. Takes --quick."""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    scripts = (
        ["study"],
        ["fit"],
        ["sweep"],
        ["compiled_kernels"],
        ["ensemble", "speed", "scaling"],
        ["solvers"],
    )
    for script, *parts in scripts:
        path = Path(__file__).with_name(f"{script}.py")
        subprocess.run([sys.executable, path, *parts, *sys.argv[1:]], check=True)
