WITH t (id, a, b, n, f, s, d, p) AS (VALUES (1, 7, CAST(2 AS bigint), CAST(2.55 AS decimal(7, 2)), CAST(2.5 AS real), 'a_c', DATE '2020-01-31', true), (2, -7, 3, -1.5, CAST(0.1 AS real), ' Hello ', DATE '2021-01-03', false), (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL), (4, 7, 0, 0, 0, '', DATE '2000-02-29', true)), u (a, c) AS (VALUES (7, 1), (7, 2), (NULL, 3), (9, NULL))
SELECT a / 2, n / 3, a % 4, -a % 4, n % 2 FROM t
SELECT a / b FROM t
SELECT a // 2 FROM t
SELECT a DIV 2 FROM t
SELECT sum(a) / 2, sum(b) / 2, count(*) / 3, avg(a) / 2, avg(n), sum(n) / 7 FROM t
SELECT var_samp(a), variance(a), stddev(a), var_pop(n) FROM t
SELECT n * n * n * n * n * n * n * n * 1.0001 / 7 FROM t
SELECT floor(a) / 2, ceil(a) / 2, round(a) / 2, abs(a) / 2, sign(a) / 2 FROM t
SELECT floor(n), ceil(n), round(n), round(n, 1), round(a, -1), sign(n) FROM t
SELECT round(f), floor(f) FROM t
SELECT trunc(n), trunc(n, 1), trunc(a) / 2 FROM t
SELECT CAST(n AS int), CAST(f AS int), CAST(n AS decimal(3, 1)), CAST(2.5 AS int), CAST(n AS decimal) FROM t
SELECT CAST(s AS varchar(2)), CAST(n AS varchar(9)), CAST(p AS varchar(5)), CAST(d AS varchar(10)) FROM t
SELECT CAST(round(n, 3) AS varchar(9)), CAST(n * 1.0 AS varchar(9)), CAST(floor(n) AS varchar(9)) FROM t
SELECT CAST(s AS char(4)) = 'a_c ', length(CAST(s AS char(4))), CAST(s AS char(4)) LIKE '%c' FROM t
SELECT CAST(p AS int), CAST(a AS boolean) FROM t
SELECT TRY_CAST(s AS int), TRY_CAST(n AS int) FROM t
SELECT f = 0.1, f IN (0.1, 0.2), f > 0.1, coalesce(f, 0.1) = f FROM t
SELECT a = '7', n = '2.551', d > '2020-06-01', p = 'true' FROM t
SELECT a = '7.4' FROM t
SELECT a + '1', n * '2' FROM t
SELECT 1e2 / 8, 1.5e-1, .5, 5., -2147483648, 12345678901234567890
SELECT 7L / 2, 3S + 1Y, 1.5D, 2BD, 1.5F
SELECT -2 ^ 2, 2 * 3 ^ 2, 2 ^ 3 ^ 2
SELECT 'a' || 1 + 2
SELECT 1 + 2 || '3'
SELECT 1 = 1 IS NULL, NOT 1 = 2 IS TRUE, NOT true AND false, 1 < 2 IS NOT FALSE
SELECT true = 1 IN (1)
SELECT p = true IN (false) FROM t
SELECT a BETWEEN 1 AND 9 AND p, a NOT BETWEEN 1 AND NULL, a IN (7, NULL), a NOT IN (1, NULL) FROM t
SELECT a<-1, a>-1, a=-7, a*-1, a%-4, a<>-7, a!=7, a<=-7, a- -1, a+-1 FROM t
SELECT a ISNULL, a NOTNULL FROM t
SELECT p IS TRUE, p IS NOT TRUE, p IS FALSE, p IS NOT FALSE, p IS UNKNOWN FROM t
SELECT a IS DISTINCT FROM 7 AND p, a IS NOT DISTINCT FROM NULL FROM t
SELECT a <=> NULL, a <=> 7 FROM t
SELECT (a, b) = (7, 2), (a, b) <> (7, 2), (a, b) = (a, b), (a, b) IN ((7, 2), (NULL, NULL)) FROM t
SELECT (a, b) < (7, 1), (id, a) >= (3, 0) FROM t
SELECT (a, b) IS NULL, (id, a) IS NOT NULL, (id, a) IS NULL FROM t
SELECT id, a IN (SELECT a FROM u), a NOT IN (SELECT a FROM u), a IN (SELECT c FROM u WHERE c > 9) FROM t
SELECT id, (a, id) IN (SELECT a, c FROM u) FROM t
SELECT id FROM t WHERE (a, id) IN (SELECT a, c FROM u)
SELECT id FROM t WHERE (a, id) NOT IN (SELECT a, c FROM u)
SELECT id, a > ALL (SELECT c FROM u), a < ANY (SELECT c FROM u), a = ALL (SELECT a FROM u WHERE c < 3) FROM t
SELECT a = ANY (ARRAY[7, 8]), a <> ALL (ARRAY[7, NULL]), a < ANY (ARRAY[1, 2]) FROM t
SELECT s LIKE 'a\_c', s LIKE 'a!_c' ESCAPE '!', s ILIKE '%HELLO%', s NOT LIKE '' FROM t
SELECT s LIKE ANY ('a%', '%o_'), s NOT LIKE ANY ('a%', '%') FROM t
SELECT s LIKE ALL ('a%', '%c') FROM t
SELECT s ~~ 'a%', s !~~* 'A%' FROM t
SELECT 'a\nb', 'a\\b', length('\u0041\101\q')
SELECT 'it''s', 'a""b'
SELECT 'a' 'b', "c"
SELECT E'a\nb', $$it's$$
SELECT s || NULL, s || a, concat(s, NULL, a), concat(s), concat(d, n) FROM t
SELECT concat(p, s), concat_ws('-', s, a) FROM t
SELECT substring(s, 2), substring(s, 2, 2), substr(s, 1, 0), substring(s FROM 2 FOR 1) FROM t
SELECT substring(s, 0, 2), substring(s, -2, 4), substring(s, a) FROM t
SELECT trim(s), ltrim(s), rtrim(s), trim(BOTH 'a' FROM s), trim(LEADING ' H' FROM s), length(trim(' a ')) FROM t
SELECT ltrim(s, 'a'), rtrim(s, 'c'), trim(s, 'a') FROM t
SELECT position('l' IN s), replace(s, 'l', 'xx'), replace(s, '', 'x'), upper(s), length(s) / 2 FROM t
SELECT instr(s, 'l'), instr(s, '') FROM t
SELECT left(s, 2), right(s, 2), repeat(s, 2), left(s, -1), right(s, -1), repeat(s, -1) FROM t
SELECT greatest(a, b, NULL), least(a, n), nullif(a, 7), coalesce(a, n, 0) FROM t
SELECT if(p, a, n), ifnull(a, 0) FROM t
SELECT nvl(a, 0), nvl2(a, 1, 2), isnull(a), positive(a), negative(a) FROM t
SELECT CASE a WHEN 7 THEN 'x' WHEN NULL THEN 'y' END, CASE WHEN p THEN a ELSE n END / 2 FROM t
SELECT power(a, 2) / 2, sqrt(id), exp(0), ln(id), mod(a, 4) FROM t
SELECT sqrt(a) IS NULL, ln(b) IS NULL FROM t
SELECT d + 1, d - 1, d + INTERVAL '1' month, d - INTERVAL '1 year', d + INTERVAL '36' hour FROM t
SELECT CAST(d + INTERVAL '1' day AS varchar(30)), CAST(d + INTERVAL '2' hour AS varchar(30)) FROM t
SELECT d + INTERVAL 2 day, d - INTERVAL 1 week FROM t
SELECT d + INTERVAL '1-2' year TO month, d + INTERVAL '1 02:03' day TO minute FROM t
SELECT d + a * INTERVAL '1' day FROM t
SELECT d - DATE '2020-01-01' FROM t
SELECT datediff(d, DATE '2020-01-01'), date_add(d, 3), date_sub(d, 3), to_date('2020-02-03') FROM t
SELECT extract(year FROM d) / 8, extract(quarter FROM d), extract(week FROM d), extract(doy FROM d) FROM t
SELECT extract(dow FROM d) FROM t
SELECT extract(isodow FROM d), extract(century FROM d), extract(epoch FROM d) FROM t
SELECT extract(second FROM TIMESTAMP '2020-01-01 01:02:03.5'), date_part('year', DATE '2020-01-01') / 8
SELECT year(d), month(d), dayofmonth(d), dayofyear(d), weekofyear(d), quarter(d), hour(d) FROM t
SELECT date_trunc('month', CAST(d AS timestamp)), date_trunc('week', CAST(d AS timestamp)) FROM t
SELECT a FROM t ORDER BY a
SELECT a FROM t ORDER BY a DESC
SELECT a FROM t ORDER BY a DESC NULLS LAST, 1 LIMIT 2 OFFSET 1
SELECT -id AS id FROM t ORDER BY id
SELECT -id AS id FROM t ORDER BY id + 0
SELECT -id AS id FROM t ORDER BY t.id
SELECT s FROM t ORDER BY -id
SELECT a, id FROM t ORDER BY ALL DESC
SELECT a FROM t ORDER BY a DESC NULLS LAST FETCH FIRST 1 ROW WITH TIES
SELECT DISTINCT ON (a) a, id FROM t ORDER BY a, id DESC
SELECT DISTINCT a + 1 FROM t ORDER BY a + 1
SELECT a + 1 AS x, x + 1 AS y FROM t
SELECT id + 10 AS id, id + 1 AS y FROM t
SELECT a + 1 AS x FROM t WHERE x > 0
SELECT (SELECT max(c) FROM (SELECT 5 AS id, c FROM u WHERE c = id) AS x) FROM t
SELECT id, (SELECT count(*) FROM (SELECT 7 AS id, id + 1 AS y FROM u) AS x WHERE y = 8) FROM t
SELECT a AS k, count(*) FROM t GROUP BY k
SELECT -a AS a, count(*) FROM t GROUP BY a HAVING a > 0
SELECT sum(id) AS id FROM t GROUP BY a HAVING id > 2
SELECT a, sum(id) AS total FROM t GROUP BY 1 ORDER BY total * -1
SELECT a, sum(id) AS id FROM t GROUP BY a ORDER BY -sum(t.id)
SELECT a, 1, count(*) FROM t GROUP BY ALL
SELECT a, p, count(*), grouping(a) FROM t GROUP BY ROLLUP (a, p)
SELECT a, p, count(*) FROM t GROUP BY id, CUBE (a, p)
SELECT a, p, grouping(a, p) FROM t GROUP BY GROUPING SETS (a, (a, p), (), ROLLUP (p))
SELECT a, p, grouping_id(a, p) FROM t GROUP BY a, p WITH CUBE
SELECT count(*) FROM t WHERE id > 9 GROUP BY ROLLUP (a)
SELECT count(*) FROM t WHERE id > 9 GROUP BY GROUPING SETS (())
SELECT a, (SELECT count(*) FROM u WHERE u.a = t.a) FROM t GROUP BY ROLLUP (a)
SELECT a + 1, sum(a + 1) FROM t GROUP BY ROLLUP (a + 1)
SELECT (SELECT max(t.id)) FROM t
SELECT a FROM t GROUP BY a HAVING EXISTS (SELECT 1 FROM u WHERE c = min(t.id))
SELECT 1 FROM t HAVING true
SELECT count(a), count(DISTINCT a), count(*) FILTER (WHERE p), bool_and(p), bool_or(p), min(s) FROM t
SELECT count(DISTINCT a, b), count(a, b) FROM t
SELECT count(DISTINCT (a, b)), count((a, b)) FROM t
SELECT count_if(p) FROM t WHERE id > 9
SELECT id, rank() OVER (ORDER BY a) / 2, sum(id) OVER (ORDER BY a DESC), ntile(3) OVER (ORDER BY id) FROM t
SELECT id, lag(a) OVER w, lead(a, 2, 0) OVER w, nth_value(a, 2) OVER w, last_value(a) OVER w FROM t WINDOW w AS (ORDER BY id)
SELECT id, lag(a, 1, 0.6) OVER (ORDER BY id) FROM t
SELECT id, sum(id) OVER (w ROWS 1 PRECEDING), avg(id) OVER (w RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM t WINDOW w AS (ORDER BY id)
SELECT id, last_value(a) IGNORE NULLS OVER (ORDER BY id) FROM t
SELECT id, last_value(a IGNORE NULLS) OVER (ORDER BY id) FROM t
SELECT a, sum(count(*)) OVER (ORDER BY a) FROM t GROUP BY a
SELECT id, row_number() OVER (PARTITION BY a ORDER BY id) AS r FROM t QUALIFY r = 1
SELECT * FROM (SELECT id, a FROM t) AS x JOIN u USING (a)
SELECT *, x.a, u.a FROM (SELECT id, a FROM t) AS x FULL JOIN u USING (a)
SELECT * FROM (SELECT id, a FROM t) AS x NATURAL RIGHT JOIN u
SELECT * FROM (SELECT id, a FROM t) AS x LEFT SEMI JOIN u USING (a)
SELECT * FROM (SELECT id, a FROM t) AS x ANTI JOIN u USING (a)
SELECT a / 2 FROM t JOIN (SELECT 7.0 AS a) AS x USING (a)
SELECT id, c, x.k FROM t LEFT JOIN u JOIN (SELECT 1 AS k) AS x ON k = c ON u.a = t.a
SELECT id, c FROM t, u RIGHT JOIN (SELECT 1 AS k) AS x ON c = k + 9
SELECT id, m FROM t, LATERAL (SELECT max(c) AS m FROM u WHERE u.a = t.a) AS x
SELECT id, c FROM t LEFT JOIN LATERAL (SELECT c FROM u WHERE u.a = t.a) AS x ON c > 1
SELECT k, c FROM u AS x (k)
SELECT * EXCLUDE (a) REPLACE (c + 1 AS c) FROM u
SELECT * EXCEPT (a) FROM u
FROM u
SELECT a FROM t UNION SELECT a FROM u INTERSECT SELECT 9
SELECT a FROM t EXCEPT ALL SELECT 7 EXCEPT ALL SELECT NULL UNION ALL SELECT 1.5
SELECT a FROM t MINUS SELECT a FROM u
SELECT NULL UNION ALL SELECT d FROM t UNION ALL SELECT '2020-05-05' ORDER BY 1
SELECT 1 UNION ALL SELECT '2'
(SELECT id FROM t ORDER BY id LIMIT 3) ORDER BY id DESC LIMIT 1
SELECT * FROM (WITH RECURSIVE r (k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM r WHERE k < 4) SELECT * FROM r) AS x
SELECT * FROM (WITH u AS (SELECT c FROM u WHERE c > 1) SELECT * FROM u) AS x
SELECT id FROM t WHERE a
SELECT md5(s), split_part(s, '_', 1), lpad(s, 4, 'x'), reverse(s), a & 3 | 8, ~a + 1 FROM t
SELECT string_agg(s, ',' ORDER BY id), percentile_cont(0.5) WITHIN GROUP (ORDER BY id) FROM t
SELECT g / 2 FROM generate_series(1, 3) AS x (g)
SELECT id, e FROM t LATERAL VIEW OUTER explode(array(a, 1)) x AS e
SELECT e FROM t, unnest(ARRAY[a, 1]) AS x (e)
SELECT (ARRAY[a, 1])[1], s ~ 'a.*', s SIMILAR TO 'a%' FROM t
SELECT id AS date, id AS value, id start, id "order", id AS name FROM t sample
SELECT id, NOT (a IN (SELECT a FROM u)), NOT (a IN (SELECT a FROM u) OR id = 4), (a IN (SELECT a FROM u)) IS NULL FROM t
SELECT id FROM t WHERE NOT (a IN (SELECT a FROM u) OR id = 4)
SELECT ((SELECT 7) INTERSECT SELECT a FROM u) + 1, EXISTS ((SELECT 1) EXCEPT SELECT 1), 1 IN ((SELECT 1) UNION SELECT 2)
SELECT 0 < ALL ((SELECT 1) EXCEPT SELECT 2), ((SELECT 1) + 2), ((SELECT c FROM u) ORDER BY 1 LIMIT 1)
SELECT sum(k) / 3 FROM (SELECT count(*) AS k FROM t GROUP BY a) AS x
SELECT id, c FROM t, u JOIN (SELECT 1 AS k) AS x ON k = c AND id = k
SELECT id, a FROM t UNION ALL BY NAME SELECT c, a FROM u
SELECT a, grouping_id() FROM t GROUP BY a WITH ROLLUP
SELECT n FROM t UNION ALL SELECT CAST(a AS decimal(38, 1)) FROM u
SELECT coalesce(n, CAST(a AS decimal(38, 1))), greatest(n, CAST(0 AS decimal(38, 1))), CASE WHEN p THEN n ELSE CAST(a AS decimal(38, 1)) END FROM t
SELECT n = CAST(2.6 AS decimal(38, 1)), n IN (CAST(2.6 AS decimal(38, 1)), 9), n + CAST(1 AS decimal(38, 1)) > 3.55 FROM t WHERE id = 1
SELECT id FROM t WHERE n IN (SELECT CAST(2.6 AS decimal(38, 1)))
SELECT id FROM t WHERE n >= ANY (SELECT CAST(2.6 AS decimal(38, 1)))
SELECT n FROM t UNION ALL SELECT sum(a) FROM u
SELECT nullif(n, CAST(2.6 AS decimal(38, 1))), n BETWEEN CAST(2.6 AS decimal(38, 1)) AND 3 FROM t
SELECT a * 2 AS a, count(*) FROM t GROUP BY 1 HAVING a * 2 > 20
SELECT -id AS id FROM t GROUP BY -id HAVING id < -2
SELECT -id AS id FROM t GROUP BY id HAVING id > 2
SELECT id, CAST(-id AS varchar) AS s FROM t ORDER BY s COLLATE "C" DESC
SELECT id, CAST(-id AS varchar) FROM t ORDER BY 2 COLLATE "C" DESC
SELECT CASE WHEN id = 1 THEN 9 ELSE id END FROM t ORDER BY id
SELECT a, "case", int4 FROM (SELECT CASE WHEN p THEN 0 ELSE a END, CASE WHEN p THEN 1 END, CAST(id + 1 AS int) FROM t) AS x
SELECT * FROM (SELECT id FROM t ORDER BY id DESC) AS x WHERE id <> 3 LIMIT 2
SELECT (WITH x AS (SELECT id FROM t ORDER BY id DESC) SELECT id FROM x LIMIT 1)
SELECT * FROM (WITH x AS (SELECT id FROM t ORDER BY -id), y AS (SELECT id FROM x WHERE id < 4) SELECT id, (SELECT count(*) FROM x) FROM y) AS z LIMIT 2
SELECT id, row_number() OVER (), lag(id) OVER (), last_value(id) OVER (), sum(id) OVER () FROM (SELECT id FROM t ORDER BY -id) AS x
SELECT DISTINCT ON (a) id FROM (SELECT * FROM t ORDER BY a, id DESC) AS x
SELECT s ~~ 'a' || '%', s !~~ 'a' || '%' FROM t
SELECT 2 ** 3 ** 2, -2 ** 2, 2 * 3 ** 2
SELECT * EXCLUDE (t.a) FROM t FULL JOIN u USING (a)
SELECT * EXCLUDE (u.a) FROM t RIGHT JOIN u USING (a)
SELECT a, a_1 FROM (SELECT * FROM t JOIN u ON id = c) AS x
SELECT (WITH x (b) AS (SELECT 1 AS a, 2 AS a, 3 AS b) SELECT b_1 FROM x)
