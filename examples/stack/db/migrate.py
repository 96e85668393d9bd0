"""Applies each NUMBER-*.sql that the database has not had yet, so it is safe to run twice."""

import hashlib
import os
import sqlite3
import sys
from pathlib import Path

database = sqlite3.connect(sys.argv[1])
(version,) = database.execute("PRAGMA user_version").fetchone()
for file in sorted(Path(__file__).parent.glob("*.sql")):
    number = int(file.name.split("-")[0])
    if number > version:
        print("applying", file.name, flush=True)
        script = f"BEGIN; {file.read_text()}; PRAGMA user_version = {number}; COMMIT;"
        database.executescript(script)

salt = os.urandom(16)
digest = hashlib.pbkdf2_hmac("sha256", os.environ["ADMIN_PASSWORD"].encode(), salt, 600_000)
with database:
    database.execute("REPLACE INTO admins VALUES ('admin', ?, ?)", (salt, digest))
