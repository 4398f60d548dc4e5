#!/usr/bin/env python3
"""Checks `--connect` against a PostgreSQL that it starts: what is read, what is run, and faults."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import binary, debian, environment

if TYPE_CHECKING:
    from harness.postgres import Connection

PASSWORD = "s3cret:/@ x"
ENCODED = "s3cret%3A%2F%40%20x"
ACCESS = """\
local all all trust
hostssl all sealed 127.0.0.1/32 scram-sha-256
hostssl all holder 127.0.0.1/32 cert
host all reader,stranger 127.0.0.1/32 scram-sha-256
"""
ROLES = f"""
CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}';
CREATE ROLE sealed LOGIN PASSWORD '{PASSWORD}';
CREATE ROLE stranger LOGIN PASSWORD '{PASSWORD}';
CREATE ROLE holder LOGIN;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader;
GRANT ALL ON counter, pets TO reader;
REVOKE SELECT ON locked FROM reader;
"""
NEEDLESS_JOIN = "SELECT count(*) FROM pets p JOIN owners o ON o.id = p.owner WHERE p.age <> 1"
FAST = "select name -- as it is\nfrom owners where id = 7"

# Pairs of queries, and whether the catalogs show them to be equivalent.
PAIRS = [
    *(
        (f"SELECT DISTINCT id FROM {table}", f"SELECT id FROM {table}", holds)
        for holds, tables in [
            (True, ["owners", "events", "old_pets"]),
            (False, ["deferred", "twins", "parent", "stale", '"Other side".owners']),
        ]
        for table in tables
    ),
    *(
        (f"SELECT 1 FROM {table} JOIN {to} p ON p.id = {key}", f"SELECT 1 FROM {table}", holds)
        for table, key, to, holds in [
            ("pets", "owner", "owners", True),
            ("notes", "event", "events", True),
            ("notes", "event", "early", False),
            ("unchecked", "owner", "owners", False),
            ("undying", "owner", "owners", False),
            ("ruled", "owner", "owners", False),
            ("untriggered", "owner", "owners", False),
            ("hints", "hints.secret", "secret", False),
        ]
    ),
    *(
        (f"SELECT {name} {rest}", f"SELECT 'a'::text {rest}", name == "plain")
        for name in ["plain", "folded", "hidden"]
        for rest in [f"FROM words WHERE {name} = 'a'"]
    ),
    *(
        (f"SELECT 1 FROM pets WHERE {test} AND {test}", f"SELECT 1 FROM pets WHERE {test}", holds)
        for test, holds in [("steady(id) > 0", True), ("shaky(id) > 0", False)]
    ),
    ("SELECT 1 FROM pets WHERE age < 0", "SELECT 1 WHERE false", True),
    ("SELECT 1 FROM unchecked WHERE age < 0", "SELECT 1 WHERE false", False),
]


@dataclass
class Site:
    """The server, and a home folder that holds the certificates."""

    admin: Connection
    home: Path
    port: int

    def url(self, user: str = "reader", password: str = ENCODED, settings: str = "") -> str:
        return f"postgres://{user}:{password}@127.0.0.1:{self.port}/postgres?{settings}"

    def start(self, *args: str, **variables: str) -> subprocess.Popen[str]:
        pipe, own = subprocess.PIPE, {"HOME": str(self.home), **variables}
        command = [str(binary.path()), *args]
        return subprocess.Popen(command, env=own, stdin=pipe, stdout=pipe, stderr=pipe, text=True)

    def run(
        self, *args: str, status: int = 0, stdin: str = "", **variables: str
    ) -> tuple[str, str]:
        """What a command prints on each stream, which is never the password."""
        process = self.start(*args, **variables)
        output, errors = process.communicate(stdin, timeout=60)
        assert "s3cret" not in output + errors, output + errors
        assert process.returncode == status, (process.returncode, output, errors)
        return output, errors

    def optimize(self, sql: str, *options: str, status: int = 0) -> tuple[str, str]:
        return self.run("optimize", "--connect", self.url(), *options, "-e", sql, status=status)

    def batch(self, command: str, cases: list[dict[str, str]], *options: str) -> list[Any]:
        lines = "".join(json.dumps(case) + "\n" for case in cases)
        output, _ = self.run(command, "--connect", self.url(), "--batch=-", *options, stdin=lines)
        return [json.loads(line) for line in output.splitlines()]

    def rows(self, sql: str) -> list[Any]:
        return self.admin.execute(sql).fetchall()


def check_schema(site: Site) -> None:
    answers = site.batch("same", [{"left": left, "right": right} for left, right, _ in PAIRS])
    for (left, _, holds), answer in zip(PAIRS, answers, strict=True):
        assert answer["verdict"] != "error", (left, answer)
        assert (answer["verdict"] == "equivalent") == holds, (left, answer)
    other = ["explain", "--connect", site.url(), "-e", 'SELECT "a ""b""; c" FROM owners']
    site.run(*other, status=2)
    site.admin.execute('GRANT USAGE ON SCHEMA "Other side" TO reader')
    site.run(*other, PGOPTIONS=r'-c search_path="Other\ side",public')
    classes, _ = site.run("dedup", "--connect", site.url(), "-e", PAIRS[0][0], "-e", PAIRS[0][1])
    assert len(classes.splitlines()) == 1


def check_statistics(site: Site) -> None:
    tables = json.loads(site.run("stats", "--connect", site.url())[0])["tables"]
    assert (tables["pets"]["rows"], tables["events"]["rows"]) == (20000, 300)
    age, born = (tables["pets"]["columns"][name] for name in ("age", "born"))
    assert (age["distinct"], age["nulls"], age["min"], age["max"]) == (9, 2000, 0, 8)
    assert [3, 2000] in age["most_common"]
    assert (born["distinct"], born["histogram"][0]) == (20000, "2020-01-01 01:00:00")
    (site.home / "stats.json").write_text(json.dumps({"tables": tables}))
    site.optimize("SELECT * FROM kinds", "--stats", str(site.home / "stats.json"))
    assert site.optimize("SELECT * FROM kinds")[1] == ""
    assert "no table" in site.run("stats", "--connect", site.url(), "absent", status=2)[1]


def check_results(site: Site) -> None:
    queries = [
        NEEDLESS_JOIN,
        "SELECT id FROM owners WHERE id < 9 AND id NOT IN (SELECT owner FROM pets WHERE age = 2)",
        "SELECT o.id FROM owners o WHERE (SELECT count(*) FROM pets WHERE owner = o.id) > 0",
        "SELECT DISTINCT ON (owner) owner, born FROM pets ORDER BY owner, born DESC",
        "SELECT v.id FROM old_pets v JOIN owners o ON o.id = v.owner WHERE o.mood > 'it''s'",
        FAST,
    ]
    answers = site.batch("optimize", [{"query": query} for query in queries])
    for query, answer in zip(queries, answers, strict=True):
        assert Counter(site.rows(answer["sql"])) == Counter(site.rows(query)), answer
    assert "owners" not in answers[0]["sql"]
    assert "public" not in answers[0]["sql"]
    assert answers[0]["server_cost_after"] < answers[0]["server_cost_before"]
    assert answers[-1]["sql"] == FAST
    assert site.optimize(FAST, "--format=diff")[0] == "Nothing is worth changing.\n"
    assert "Faster: " in site.optimize(NEEDLESS_JOIN, "--format=diff")[0]


def check_views(site: Site) -> None:
    queries = ["SELECT count(*) FROM pets WHERE age > 2", "SELECT max(owner) FROM pets"]
    cases = [{"query": query} for query in queries]
    answers = site.batch("optimize", cases, "--use-views")
    assert [answer["views"] for answer in answers] == [["public.By age"], []], answers
    assert site.rows(answers[0]["sql"]) == site.rows(queries[0])
    assert "By age" not in site.batch("optimize", cases)[0]["sql"]


def check_parameters(site: Site) -> None:
    output, errors = site.optimize(f"{NEEDLESS_JOIN} AND p.born <> $1 LIMIT $2", "--measure")
    assert "owners" not in output
    assert "has parameters" in errors


def check_nothing_runs(site: Site) -> None:
    for options in ([], ["--measure"]):
        site.optimize("SELECT 1; DELETE FROM pets", *options, status=2)
        site.optimize("WITH d AS (DELETE FROM pets RETURNING id) TABLE d", *options, status=2)
    writing = f"SELECT next(), n FROM ({NEEDLESS_JOIN}) AS t (n)"
    site.optimize(writing)
    assert "read-only" in site.optimize(writing, "--measure", status=2)[1]
    site.optimize("SELECT pg_sleep(100) FROM pets")
    assert site.rows("SELECT is_called, (SELECT count(*) FROM pets) FROM counter") == [
        (False, 20000)
    ]


def check_measure(site: Site) -> None:
    [answer] = site.batch("optimize", [{"query": NEEDLESS_JOIN}], "--measure")
    assert (answer["measured"]["rows"], answer["measured"]["rows_agree"]) == (1, True)
    slow = f"SELECT pg_sleep(100), n FROM ({NEEDLESS_JOIN}) AS t (n)"
    assert "timeout" in site.optimize(slow, "--measure", "--statement-timeout-ms=2000")[1]
    unsteady = f"SELECT random(), n FROM ({NEEDLESS_JOIN}) AS t (n)"
    output, errors = site.optimize(unsteady, "--measure")
    assert "rows differ" in errors
    assert output.strip() == unsteady


def check_top(site: Site) -> None:
    top = ["optimize", "--connect", site.url(), "--top=20"]
    assert "CREATE EXTENSION" in site.run(*top, status=2)[1]
    site.admin.execute("CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()")
    dear = f"/*\n```\n<b> */ {NEEDLESS_JOIN} AND born <> timestamp '2030-01-01'"
    site.admin.execute("CREATE TABLE gone (id int)")
    for query in [*[dear] * 20, FAST, "SELECT id FROM gone", "SELECT id FROM locked"]:
        site.rows(query)
    site.admin.execute("DROP TABLE gone")
    assert "pg_read_all_stats" in site.run(*top)[1]
    site.admin.execute("GRANT pg_read_all_stats TO reader")
    report = json.loads(site.run(*top, "--format=json")[0])
    first, *others = report["queries"]
    assert (report["version"], first["status"], first["calls"]) == (1, "rewritten", 20), report
    assert "foreign-keys" in [rewrite["rule"] for rewrite in first["rewrites"]]
    outcomes = " ".join(query.get("reason", query["status"]) for query in others)
    assert all(it in outcomes for it in ["unchanged", "`gone`", "permission denied"]), outcomes
    assert "````diff\n" in site.run(*top, "--format=markdown")[0]
    assert "1 with a proved rewrite" in site.run(*top)[0]


def check_logging_in(site: Site) -> None:
    query = ["explain", "-e", "SELECT 1", "--connect"]
    wrong = site.url(password="s3cret2")
    assert "authentication failed" in site.run(*query, wrong, status=2, RUST_LOG="trace")[1]
    site.run(*query, site.url(), RUST_LOG="trace")
    for slip in [["stats", wrong], ["explain", wrong], [wrong], [*query, wrong + "s3cret=1"]]:
        site.run(*slip, status=2)
    site.run("optimize", "--help", PGPASSWORD=PASSWORD)
    place = f"host=127.0.0.1 port={site.port} dbname=postgres user=reader"
    site.run(*query, f"{place} password='{PASSWORD}'")
    variables = {"PGHOST": "127.0.0.1", "PGPORT": str(site.port), "PGUSER": "reader"}
    site.run(*query, "postgres", status=0, stdin="", PGPASSWORD=PASSWORD, **variables)
    assert "password" in site.run(*query, place, status=2)[1]
    passwords = site.home / "passwords"
    passwords.touch(0o600)
    passwords.write_text("127.0.0.1:*:postgres:reader:" + PASSWORD.replace(":", "\\:"))
    site.run(*query, place, PGPASSFILE=str(passwords))
    (site.home / ".pg_service.conf").write_text("[pets]\n" + place.replace(" ", "\n"))
    site.run(*query, "service=pets", PGPASSWORD=PASSWORD)
    site.run(*query, f"host={site.admin.info.host} port={site.port} dbname=postgres user=reader")


def check_tls(site: Site) -> None:
    own, other = (f"sslrootcert={site.home}/{name}.crt" for name in ("root", "other"))
    misnamed = "host=misnamed.invalid&hostaddr=127.0.0.1"
    for settings, status in [
        ("", 0),
        ("sslmode=disable", 2),
        ("sslmode=allow", 0),
        ("sslmode=require&channel_binding=require", 0),
        (f"sslmode=require&{other}", 2),
        ("sslmode=verify-ca", 2),
        (f"sslmode=verify-ca&{other}", 2),
        (f"sslmode=verify-ca&{own}&{misnamed}", 0),
        (f"sslmode=verify-full&{own}&{misnamed}", 2),
        (f"sslmode=verify-full&{own}", 0),
        ("sslrootcert=system", 2),
        (f"user=holder&sslcert={site.home}/holder.crt&sslkey={site.home}/holder.key", 0),
        ("user=holder", 2),
    ]:
        url = site.url("sealed", settings=settings)
        site.run("explain", "--connect", url, "-e", "SELECT 1", status=status)


def check_self_signed(site: Site) -> None:
    """The server takes a certificate that is its own root, and then one of version 1."""
    url = site.url("sealed", settings=f"sslrootcert={site.home}/server.crt&sslmode=verify-ca")
    request = "openssl req -new -key server.key -subj /CN=own"
    for command, given in [
        (f"{request} -x509", url),
        (f"{request} | openssl x509 -req -signkey server.key", site.url("sealed")),
    ]:
        made = f"{command} -out server.crt"
        subprocess.run(made, shell=True, cwd=site.home, check=True, capture_output=True)
        site.rows("SELECT pg_reload_conf(), pg_sleep(1)")
        site.run("explain", "--connect", given, "-e", "SELECT 1")


def check_privileges(site: Site) -> None:
    output, errors = site.optimize("SELECT count(*) FROM locked JOIN owners o ON o.id = owner")
    assert "permission denied for table locked" in errors
    assert "owners" not in output
    output, errors = site.run("stats", "--connect", site.url("stranger"), "pets")
    assert json.loads(output)["tables"] == {"pets": {"rows": 20000, "columns": {}}}
    assert "may not be read" in errors


def check_lost_connection(site: Site) -> None:
    end = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'reader'"
    batch = site.start("optimize", "--connect", site.url(), "--batch=-")

    def ask() -> str:
        assert batch.stdin and batch.stdout
        print(json.dumps({"query": FAST}), file=batch.stdin, flush=True)
        return str(json.loads(batch.stdout.readline()).get("error"))

    assert ask() == "None"
    site.rows(end)
    assert "was lost" in ask()
    assert ask() == "None"
    batch.communicate()
    slow = f"SELECT pg_sleep(100), n FROM ({NEEDLESS_JOIN}) AS t (n)"
    single = site.start("optimize", "--connect", site.url(), "--measure", "-e", slow)
    while single.poll() is None and not site.rows(f"{end} AND wait_event = 'PgSleep'"):
        time.sleep(0.05)
    assert "was lost" in single.communicate()[1]
    assert single.returncode == 2
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgres://reader@127.0.0.1:{silent.getsockname()[1]}?connect_timeout=1"
        assert "does not answer" in site.run("stats", "--connect", url, status=2)[1]


def make_certificates(home: Path) -> None:
    """Two roots, and from the first a certificate each for the server and for a role."""
    signed = ["-CA", "root.crt", "-CAkey", "root.key", "-addext", "basicConstraints=CA:FALSE"]
    named = [*signed, "-addext", "subjectAltName=IP:127.0.0.1"]
    for name, more in [("root", []), ("other", []), ("server", named), ("holder", signed)]:
        command = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", *more]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run(command, cwd=home, check=True, capture_output=True)
    if os.geteuid() == 0:
        for path in (home, home / "server.key"):
            shutil.chown(path, "nobody")


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    environment.enter("psycopg")
    import psycopg
    from harness import postgres

    if not shutil.which("openssl"):
        debian.install("openssl")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    checks = [check for name, check in globals().items() if name.startswith("check_")]
    failures = 0
    with tempfile.TemporaryDirectory(prefix="isoplan-") as folder:
        home = Path(folder)
        make_certificates(home)
        (home / "access").write_text(ACCESS)
        options = ["listen_addresses=127.0.0.1", f"hba_file={home}/access", "ssl=on"]
        options += [f"ssl_cert_file={home}/server.crt", f"ssl_key_file={home}/server.key"]
        options += [f"ssl_ca_file={home}/root.crt", "shared_preload_libraries=pg_stat_statements"]
        with postgres.server(*options, port=port) as admin:
            admin.execute((environment.ROOT / "tests" / "connect.sql").read_text() + ROLES)
            # This fails, and leaves an invalid index behind.
            with suppress(psycopg.errors.UniqueViolation):
                admin.execute("CREATE UNIQUE INDEX CONCURRENTLY ON twins (id)")
            for check in checks:
                try:
                    check(Site(admin, home, port))
                except AssertionError:
                    failures += 1
                    traceback.print_exc()
    print(f"{len(checks) - failures} of {len(checks)} checks of the connection pass")
    return min(1, failures)


if __name__ == "__main__":
    sys.exit(main())
