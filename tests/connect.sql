-- What scripts/check_connect.py reads through --connect. Model-written.
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE SCHEMA "Other side";
CREATE TYPE mood AS ENUM ('it''s', 'a\b', 'ok');
ALTER TYPE mood ADD VALUE 'first' BEFORE 'it''s';
CREATE TYPE pair AS (a int, b text COLLATE "C");
CREATE TYPE span AS RANGE (subtype = float8);
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE DOMAIN blind_text AS text COLLATE blind;

CREATE TABLE owners (id int PRIMARY KEY, name text NOT NULL, gone int, mood mood NOT NULL);
ALTER TABLE owners DROP COLUMN gone;
CREATE TABLE pets (
  id int PRIMARY KEY,
  owner int NOT NULL REFERENCES owners,
  age int CHECK (age >= 0),
  born timestamp NOT NULL
);
CREATE INDEX ON pets (owner, born DESC);
CREATE INDEX ON pets (born) WHERE age > 3;
CREATE INDEX ON owners (lower(name) text_pattern_ops);
INSERT INTO owners SELECT n, 'owner ' || n, 'ok' FROM generate_series(1, 5000) n;
INSERT INTO pets SELECT n, n % 4000 + 1, nullif(n % 10, 9), '2020-01-01'::date + n * interval '1 hour'
FROM generate_series(1, 20000) n;
CREATE VIEW old_pets AS SELECT id, owner FROM pets WHERE age > 5;
CREATE MATERIALIZED VIEW stale AS SELECT id FROM pets;
CREATE MATERIALIZED VIEW "By age" AS SELECT age, count(*) AS n FROM pets GROUP BY age;
CREATE MATERIALIZED VIEW unfilled AS SELECT max(owner) FROM pets WITH NO DATA;
CREATE TABLE "Other side".owners (id int, "a ""b""; c" text);

CREATE TABLE kinds (
  id bigint GENERATED ALWAYS AS IDENTITY, twice bigint GENERATED ALWAYS AS (id * 2) STORED,
  a "char", b bit varying(3), c interval day to second(3), d time(2) with time zone, e int[][],
  f pair, g span, h positive DEFAULT 1, i citext UNIQUE, j hstore, k jsonb, l bytea, m money, n inet,
  o numeric, p float8, q real, r date, s timestamptz(3), t char(3), u uuid, v boolean, w mood[], x xml,
  y point, z tsvector, own owners, "select" name, rounded numeric(2, -3),
  EXCLUDE USING gist (g WITH &&), UNIQUE NULLS NOT DISTINCT (id, u) INCLUDE (v)
);
INSERT INTO kinds (o, p, q, r, s, t, v, rounded)
SELECT o::numeric, o::float8, 1e-30, r::date, r::timestamptz, 'a', true, 1000
FROM unnest('{NaN,Infinity,1e300,1e-300,0.1,-0,12345678901234567890.5}'::text[]) o,
  unnest('{infinity,0044-03-15 BC,20000-01-01,2020-02-29}'::text[]) r;
CREATE TABLE nothing ();

-- Constraints that do not hold at every statement.
CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
CREATE TABLE unchecked (owner int NOT NULL, age int NOT NULL);
ALTER TABLE unchecked ADD FOREIGN KEY (owner) REFERENCES owners NOT VALID, ADD CHECK (age > 0) NOT VALID;
CREATE TABLE untriggered (owner int NOT NULL REFERENCES owners);
ALTER TABLE untriggered DISABLE TRIGGER ALL;
CREATE TABLE twins (id int NOT NULL);
INSERT INTO twins VALUES (1), (1);
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child () INHERITS (parent);
CREATE TABLE secret (id int PRIMARY KEY);
ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
CREATE TABLE hints (secret int NOT NULL REFERENCES secret);
CREATE TABLE words (plain text, folded text COLLATE blind, hidden blind_text);
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TABLE undying (owner int NOT NULL REFERENCES owners ON DELETE CASCADE);
CREATE TRIGGER skip BEFORE DELETE ON undying FOR EACH ROW EXECUTE FUNCTION skip();
CREATE TABLE ruled (owner int NOT NULL REFERENCES owners ON DELETE CASCADE);
CREATE RULE skip AS ON DELETE TO ruled DO INSTEAD NOTHING;

CREATE TABLE events (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (100);
CREATE TABLE late PARTITION OF events DEFAULT;
INSERT INTO events SELECT generate_series(1, 300);
CREATE TABLE notes (event int NOT NULL REFERENCES events);

CREATE FUNCTION steady(a int, b text DEFAULT ')') RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT a';
CREATE FUNCTION shaky(int) RETURNS int LANGUAGE sql AS 'SELECT $1';
CREATE FUNCTION listed(VARIADIC int[], OUT a int, OUT b text) RETURNS SETOF record STABLE
LANGUAGE sql AS $$SELECT 1, ''$$;
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
CREATE OPERATOR === (leftarg = int, rightarg = text, function = steady);
CREATE SEQUENCE counter;
CREATE FUNCTION next() RETURNS bigint LANGUAGE sql AS $$SELECT nextval('counter')$$;
CREATE TABLE locked (id int PRIMARY KEY, owner int NOT NULL REFERENCES owners);
INSERT INTO locked SELECT id, owner FROM pets;
ANALYZE;
