"""build.py TITLE: fills in page.html and writes index.html."""

import html
import sys
from pathlib import Path
from string import Template

template = Template(Path("page.html").read_text(encoding="utf-8"))
page = template.substitute(title=html.escape(sys.argv[1])).encode()
Path("index.html").write_bytes(page)
print(f"wrote index.html, {len(page)} bytes")
