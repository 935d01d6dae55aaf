"""A user's own modules, and the command in a process that knows them. Tables are declared once in a process."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.conftest import Ran

GUIDE = Path(__file__).parents[2] / "docs/guides/add-a-table.md"


def in_guide(language):
    [code] = re.findall(rf"(?s)```{language}\n(.*?)```", GUIDE.read_text())
    return code


class Outside:
    def __init__(self, folder):
        self.folder, self.modules = folder / "site-packages", []
        self.folder.mkdir()

    def write(self, module, text):
        (file := self.folder / f"{module.replace('.', '/')}.py").parent.mkdir(exist_ok=True)
        file.write_text(text)
        return file

    def declare(self, module, text):
        self.modules.append(module)
        return self.write(module, text)

    def install_guide(self):
        """Lay the guide's package out as an installer does."""
        project = tomllib.loads(in_guide("toml"))["project"]
        [(group, points)] = project["entry-points"].items()
        [(name, module)] = points.items()
        self.write(module, in_guide("python"))
        (info := self.folder / f"{module}-{project['version']}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
        (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {module}\n")

    def python(self, *args):
        # Bytecode would outlast an edit that is made within a second and keeps the file's size.
        known = {"PYTHONPATH": str(self.folder), "SEDIMENT_TABLES": ",".join(self.modules)}
        done = subprocess.run([sys.executable, "-B", *args], env=os.environ | known, capture_output=True, text=True)
        return Ran(done.returncode, done.stdout, done.stderr)

    def __call__(self, *args):
        return self.python("-c", "from sediment_assets.cli import main; main()", *map(str, args))
