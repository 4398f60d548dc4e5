CREATE TABLE t (
    id int PRIMARY KEY,
    a int,
    b bigint,
    n decimal(7, 2),
    f double precision,
    s varchar(10),
    d date,
    ts timestamp,
    p boolean
);
CREATE TABLE u (id int PRIMARY KEY, a int REFERENCES t, c smallint NOT NULL);
CREATE TABLE odd (key uuid, doc jsonb, tags text[], code char(3), seen timestamptz, word text COLLATE "de");
CREATE VIEW v (k, total) AS SELECT a, sum(c) FROM u GROUP BY a;
CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 2 * $1';
CREATE TABLE note (id int PRIMARY KEY, title text, body json);
