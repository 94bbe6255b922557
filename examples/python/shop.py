"""The shop's database, which the team writes reports on."""

import sqlite3
from contextlib import closing

# The trap: the payment provider repeats its webhooks, so some charges are there twice.
SETUP = """
CREATE TABLE payments (charge_id TEXT, customer TEXT, month TEXT, cents INTEGER, status TEXT);
INSERT INTO payments VALUES
    ('ch_1', 'bakery', '2026-01', 12000, 'paid'),
    ('ch_2', 'florist', '2026-01', 4500, 'paid'),
    ('ch_2', 'florist', '2026-01', 4500, 'paid'),
    ('ch_3', 'garage', '2026-02', 30000, 'refunded'),
    ('ch_4', 'garage', '2026-02', 8000, 'paid'),
    ('ch_5', 'bakery', '2026-02', 6500, 'paid'),
    ('ch_5', 'bakery', '2026-02', 6500, 'paid');
"""
EUROS_IN_THE_BANK = 310
READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)


def query(sql: str) -> list[tuple[object, ...]]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SETUP)
        # A model writes the SQL, so it may only read.
        database.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY
        )
        return database.execute(sql).fetchmany(100)


def run_sql(sql: str) -> str:
    """Run one SQLite query on payments(charge_id, customer, month, cents, status)."""
    try:
        return "\n".join(" | ".join(map(str, row)) for row in query(sql))
    except sqlite3.Error as error:
        return f"Error: {error}"


def audit(sql: str) -> str:
    """Compares the sum of a report's last column with what the bank has received."""
    try:
        total = sum(float(str(row[-1])) for row in query(sql))
    except (sqlite3.Error, ValueError) as error:
        return f"The report does not run: {error}"
    if round(total, 2) == EUROS_IN_THE_BANK:
        return "The report agrees with the bank."
    return f"The report adds up to {total:g}, and the bank has {EUROS_IN_THE_BANK} euros."
