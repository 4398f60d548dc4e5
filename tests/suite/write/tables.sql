CREATE TABLE t (a integer, b integer, s varchar(9), d date, m decimal(10, 2), f float8);
CREATE TABLE u (a integer, c bigint, s varchar(9));
CREATE TABLE nothing_here (a integer, b integer);
INSERT INTO t VALUES
  (1, 0, 'ab', DATE '2020-01-31', 1.50, 2.5), (1, 2, 'a%b', DATE '2020-02-29', -2.50, -0.5),
  (-7, 2, 'hello', DATE '2021-12-26', 0.25, 3.5), (2, 3, '', NULL, NULL, NULL),
  (NULL, 5, NULL, DATE '1999-01-03', 10.00, 0), (1, 0, 'ab', DATE '2020-01-31', 1.50, 2.5);
INSERT INTO u VALUES (1, 10, 'ab'), (1, 11, 'x'), (2, NULL, 'y'), (NULL, 7, NULL), (9, 2, 'z');
