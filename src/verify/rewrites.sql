-- Equivalent queries over rules/examples.sql, in pairs. Model-written and model-labelled; each pair is
-- also run on data.

SELECT a FROM t WHERE a IN (SELECT x FROM u);
SELECT t.a FROM t JOIN (SELECT DISTINCT x FROM u) s ON s.x = t.a;

SELECT a FROM t WHERE (SELECT count(*) FROM u WHERE x = a) > 0;
SELECT a FROM t WHERE EXISTS (SELECT 1 FROM u WHERE x = a);

SELECT a FROM t WHERE (SELECT count(*) FROM u WHERE x < a) = 0;
SELECT a FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE x < a);

SELECT t.id FROM t LEFT JOIN u ON x = a GROUP BY t.id HAVING count(u.id) = 0;
SELECT id FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE x = a);

SELECT DISTINCT t.id, a FROM t JOIN u ON x = a JOIN v ON p = y;
SELECT id, a FROM t WHERE a IN (SELECT x FROM u WHERE y IN (SELECT p FROM v));

SELECT a, count(*) FROM t GROUP BY a HAVING count(*) > 1;
SELECT * FROM (SELECT a, sum(1) AS n FROM t GROUP BY a) s WHERE n >= 2;

SELECT id FROM t WHERE b = (SELECT max(b) FROM t t2 WHERE t2.a = t.a);
SELECT id FROM t JOIN (SELECT a, max(b) m FROM t GROUP BY a) g ON g.a = t.a AND g.m = t.b;

SELECT id FROM t WHERE b = (SELECT max(b) FROM t t2 WHERE t2.c = t.c);
SELECT id FROM (SELECT id, b, max(b) OVER (PARTITION BY c) m FROM t) s WHERE b = m;

SELECT id FROM t WHERE c = (SELECT max(c) FROM t);
SELECT id FROM (SELECT id, rank() OVER (ORDER BY c DESC) r FROM t) s WHERE r = 1;

SELECT id FROM t WHERE c = (SELECT max(c) FROM t);
SELECT id FROM t WHERE NOT EXISTS (SELECT 1 FROM t t2 WHERE t2.c > t.c);

SELECT id FROM t WHERE c >= ALL (SELECT c FROM t);
SELECT id FROM t WHERE c = (SELECT max(c) FROM t);

SELECT a FROM t UNION SELECT x FROM u;
SELECT DISTINCT * FROM (SELECT DISTINCT x FROM u UNION ALL SELECT a FROM t GROUP BY a) s;

SELECT id FROM t WHERE a = 1 OR b = 2;
SELECT id FROM t WHERE a = 1 UNION SELECT id FROM t WHERE b = 2;

SELECT c FROM t EXCEPT SELECT z FROM u;
SELECT DISTINCT c FROM t WHERE c NOT IN (SELECT z FROM u);

SELECT c FROM t INTERSECT SELECT z FROM u;
SELECT DISTINCT z FROM u JOIN t ON c = z;

SELECT a FROM t INTERSECT SELECT x FROM u;
SELECT x FROM u INTERSECT SELECT a FROM t;

SELECT a, x FROM t FULL JOIN u ON x = a;
SELECT a, x FROM t LEFT JOIN u ON x = a UNION ALL SELECT NULL, x FROM u WHERE NOT EXISTS (SELECT 1 FROM t WHERE x = a);

SELECT a, y FROM t LEFT JOIN u ON x = a;
SELECT a, y FROM t JOIN u ON x = a UNION ALL SELECT a, NULL FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE x = a);

SELECT a, x, p FROM t LEFT JOIN u ON x = a LEFT JOIN v ON p = y;
SELECT a, x, p FROM t LEFT JOIN (u LEFT JOIN v ON p = y) ON x = a;

SELECT a, (SELECT y FROM u WHERE u.id = a) FROM t;
SELECT a, y FROM t LEFT JOIN u ON u.id = a;

SELECT a, sum(CASE WHEN f THEN 1 ELSE 0 END) FROM t GROUP BY a;
SELECT a, count(*) FILTER (WHERE f) FROM t GROUP BY a;

SELECT a, count(CASE WHEN f THEN b END) FROM t GROUP BY a;
SELECT a, count(b) FILTER (WHERE f) FROM t GROUP BY a;

SELECT a, avg(b) FROM t GROUP BY a;
SELECT a, sum(b) * 1.0 / count(b) FROM t GROUP BY a;

SELECT a, avg(b) FROM t GROUP BY a;
SELECT a, sum(b) * 1.0 / nullif(count(b), 0) FROM t GROUP BY a;

SELECT count(DISTINCT a) FROM t;
SELECT count(*) FROM (SELECT DISTINCT a FROM t WHERE a IS NOT NULL) s;

SELECT a, b, sum(c) FROM t GROUP BY ROLLUP (a, b);
SELECT a, b, sum(c) FROM t GROUP BY a, b UNION ALL SELECT a, NULL, sum(c) FROM t GROUP BY a UNION ALL SELECT NULL, NULL, sum(c) FROM t;

SELECT a, b, sum(c) FROM t GROUP BY CUBE (a, b);
SELECT a, b, sum(n) FROM (SELECT a, b, sum(c) n FROM t GROUP BY a, b) s GROUP BY CUBE (a, b);

SELECT id FROM t WHERE d >= DATE '2020-01-01' AND d < DATE '2021-01-01';
SELECT id FROM t WHERE extract(year FROM d) = 2020;

SELECT id FROM t WHERE NOT (a > 1 AND b < 2);
SELECT id FROM t WHERE a <= 1 OR b >= 2;

SELECT id FROM t WHERE (a = 1 OR b = 1) AND (a = 1 OR c = 1);
SELECT id FROM t WHERE a = 1 OR (b = 1 AND c = 1);

SELECT id FROM t WHERE coalesce(a, 0) <> 2;
SELECT id FROM t WHERE a <> 2 OR a IS NULL;

SELECT id FROM t WHERE abs(a) < 3;
SELECT id FROM t WHERE a BETWEEN -2 AND 2;

SELECT t.id, count(v.p) FROM t LEFT JOIN v ON t_id = t.id GROUP BY t.id;
SELECT id, (SELECT count(p) FROM v WHERE t_id = t.id) FROM t;

SELECT s, sum(q) FROM t JOIN v ON t_id = t.id GROUP BY s;
SELECT s, sum(n) FROM t JOIN (SELECT t_id, sum(q) n FROM v GROUP BY t_id) g ON t_id = t.id GROUP BY s;

SELECT s, sum(q), count(*) FROM t LEFT JOIN v ON p = a GROUP BY s;
SELECT s, sum(n), sum(coalesce(k, 1)) FROM t LEFT JOIN (SELECT p, sum(q) n, count(*) k FROM v GROUP BY p) g ON p = a GROUP BY s;

SELECT DISTINCT a, count(*) OVER (PARTITION BY a) FROM t;
SELECT a, count(*) FROM t GROUP BY a;

SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE x = a OR y = b);
SELECT id FROM t WHERE a IN (SELECT x FROM u) OR b IN (SELECT y FROM u);

SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u, v WHERE x = a AND p = b);
SELECT id FROM t WHERE a IN (SELECT x FROM u) AND b IN (SELECT p FROM v);

SELECT id FROM t WHERE a IN (SELECT x FROM u) AND a IN (SELECT x FROM u WHERE y > 1);
SELECT id FROM t WHERE a IN (SELECT x FROM u WHERE y > 1);

SELECT id FROM t WHERE id IN (SELECT id FROM t WHERE a > 1);
SELECT id FROM t WHERE a > 1;

SELECT id FROM t WHERE id NOT IN (SELECT id FROM t WHERE c > 1);
SELECT id FROM t WHERE c <= 1;

SELECT a FROM t ORDER BY a LIMIT 1;
SELECT a FROM t ORDER BY 1 FETCH FIRST 1 ROW ONLY;

SELECT id FROM (SELECT id, row_number() OVER (ORDER BY id) r FROM t) s WHERE r <= 3 ORDER BY id;
SELECT * FROM (SELECT id FROM t ORDER BY id LIMIT 3) s;

SELECT a FROM t GROUP BY a HAVING count(*) > 0;
SELECT DISTINCT a FROM t;

SELECT a FROM t GROUP BY a HAVING sum(CASE WHEN f THEN 1 ELSE 0 END) > 0;
SELECT DISTINCT a FROM t WHERE f;

SELECT a FROM t GROUP BY a HAVING max(b) > 3;
SELECT DISTINCT a FROM t WHERE b > 3;

SELECT greatest(c, id) FROM t;
SELECT CASE WHEN c > id THEN c ELSE id END FROM t;

SELECT CASE a WHEN 1 THEN 'x' WHEN 2 THEN 'y' ELSE 'z' END FROM t;
SELECT CASE WHEN a = 2 THEN 'y' WHEN a = 1 THEN 'x' ELSE 'z' END FROM t;

SELECT a, sum(b), max(c) FROM t GROUP BY a;
SELECT g.a, n, m FROM (SELECT a, sum(b) n FROM t GROUP BY a) g JOIN (SELECT a, max(c) m FROM t GROUP BY a) h ON g.a IS NOT DISTINCT FROM h.a;

SELECT a, sum(y) FROM t JOIN u ON x = a GROUP BY a;
SELECT a, sum(y) FROM t JOIN u ON x = a WHERE x IN (SELECT a FROM t) GROUP BY a;

SELECT a, n FROM t JOIN (SELECT x, sum(y) n FROM u GROUP BY x) g ON x = a WHERE b = 1;
SELECT a, n FROM t JOIN (SELECT x, sum(y) n FROM u WHERE x IN (SELECT a FROM t WHERE b = 1) GROUP BY x) g ON x = a WHERE b = 1;

SELECT id FROM t WHERE id % 2 = 0;
SELECT id FROM t WHERE mod(id, 2) = 0;

SELECT id FROM t WHERE s LIKE 'a%';
SELECT id FROM t WHERE left(s, 1) = 'a';

SELECT id FROM t WHERE m / 2 > 3;
SELECT id FROM t WHERE m > 6;

SELECT a, y FROM t LEFT JOIN (SELECT x, y FROM u WHERE z > 1) s ON x = a WHERE b > 1;
SELECT a, y FROM u RIGHT JOIN t ON x = a AND z > 1 WHERE b > 1;

SELECT coalesce(a, x) FROM t FULL JOIN u ON x = a;
SELECT coalesce(x, a) FROM u FULL JOIN t ON x = a;

SELECT a, b FROM t EXCEPT SELECT a, b FROM t WHERE b > 0;
SELECT DISTINCT a, b FROM t WHERE (b > 0) IS NOT TRUE;

SELECT * FROM (SELECT DISTINCT a, b FROM t) s WHERE a IN (SELECT x FROM u);
SELECT DISTINCT a, b FROM t JOIN u ON x = a;

SELECT a, sum(b) FROM t WHERE a NOT IN (SELECT z FROM u) GROUP BY a;
SELECT a, sum(b) FROM t GROUP BY a HAVING a NOT IN (SELECT z FROM u);

SELECT max(a) FROM t;
SELECT max(a) FROM t WHERE a IS NOT NULL;

SELECT id, sum(c) OVER (PARTITION BY id) FROM t;
SELECT id, c FROM t;

SELECT DISTINCT a FROM t WHERE a NOT IN (SELECT z FROM u);
SELECT a FROM t WHERE a NOT IN (SELECT DISTINCT z FROM u) GROUP BY a;

SELECT t.id, coalesce(sum(q), 0) FROM t LEFT JOIN v ON t_id = t.id GROUP BY t.id;
SELECT t.id, coalesce(n, 0) FROM t LEFT JOIN (SELECT t_id, sum(q) n FROM v GROUP BY t_id) g ON t_id = t.id;

SELECT t.id, sum(coalesce(q, 0)) FROM t LEFT JOIN v ON t_id = t.id GROUP BY t.id;
SELECT t.id, coalesce(sum(q), 0) FROM t LEFT JOIN v ON t_id = t.id GROUP BY t.id, s;

SELECT t.id FROM t JOIN v ON t_id = t.id GROUP BY t.id HAVING count(*) >= 5;
SELECT id FROM t WHERE id IN (SELECT t_id FROM v GROUP BY t_id HAVING count(t_id) > 4);

SELECT s FROM t WHERE (SELECT count(*) FROM v WHERE t_id = t.id) >= 5;
SELECT s FROM t JOIN v ON t_id = t.id GROUP BY t.id, s HAVING count(*) >= 5;

SELECT a, b FROM t WHERE (a, b) IN (SELECT a, min(b) FROM t GROUP BY a);
SELECT a, b FROM t WHERE b = (SELECT min(b) FROM t t2 WHERE t2.a = t.a);

SELECT l.id FROM t l LEFT JOIN t r ON l.c = r.c AND l.id < r.id WHERE r.id IS NULL;
SELECT id FROM t l WHERE id = (SELECT max(id) FROM t r WHERE r.c = l.c);

SELECT id FROM t WHERE a = 1 UNION ALL SELECT id FROM t WHERE a <> 1 UNION ALL SELECT id FROM t WHERE a IS NULL;
SELECT id FROM t;

SELECT id, 'p' FROM t WHERE c > 0 UNION ALL SELECT id, 'n' FROM t WHERE c <= 0;
SELECT id, CASE WHEN c > 0 THEN 'p' ELSE 'n' END FROM t;

SELECT a, round(avg(b), 2) FROM t GROUP BY a;
SELECT a, round(sum(b) / CAST(count(b) AS DECIMAL(20,2)), 2) FROM t GROUP BY a;

SELECT a, avg(CASE WHEN f THEN 1 ELSE 0 END) FROM t GROUP BY a;
SELECT a, 1.0 * count(CASE WHEN f THEN 1 END) / count(*) FROM t GROUP BY a;

SELECT a, sum(CASE WHEN f THEN c ELSE -c END) FROM t GROUP BY a;
SELECT a, sum(CASE WHEN f THEN c ELSE 0 END) - sum(CASE WHEN f THEN 0 ELSE c END) FROM t GROUP BY a;

SELECT id FROM t WHERE d - INTERVAL '1' DAY > DATE '2020-01-01';
SELECT id FROM t WHERE d > DATE '2020-01-02';

SELECT count(*) FROM t LEFT JOIN u ON u.id = a;
SELECT count(id) FROM t;

SELECT DISTINCT a FROM t LEFT JOIN u ON x = a WHERE x IS NULL;
SELECT a FROM t EXCEPT SELECT x FROM u WHERE x IS NOT NULL;

SELECT a FROM t GROUP BY a HAVING bool_or(f);
SELECT DISTINCT a FROM t WHERE f;

SELECT a, count(*) FROM (SELECT a FROM t UNION ALL SELECT x FROM u) s GROUP BY a;
SELECT a, sum(n) FROM (SELECT a, 1 n FROM t UNION ALL SELECT x, count(*) FROM u GROUP BY x) s GROUP BY a;

SELECT id FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE x = a) AND NOT EXISTS (SELECT 1 FROM v WHERE p = a);
SELECT id FROM t WHERE NOT EXISTS (SELECT 1 FROM (SELECT x FROM u UNION SELECT p FROM v) s WHERE x = a);

SELECT id FROM t WHERE c NOT IN (SELECT z FROM u);
SELECT t.id FROM t LEFT JOIN (SELECT z, count(*) n FROM u GROUP BY z) g ON z = c WHERE coalesce(n, 0) = 0;

SELECT max(c) FROM t WHERE c < (SELECT max(c) FROM t);
SELECT max(c) FROM t WHERE c <> (SELECT max(c) FROM t);

SELECT max(c) FROM t WHERE c NOT IN (SELECT max(c) FROM t);
SELECT max(c) FROM t WHERE c <> (SELECT max(c) FROM t);

SELECT (SELECT c FROM t ORDER BY c DESC LIMIT 1);
SELECT max(c) FROM t;

SELECT id, (SELECT z FROM u WHERE x = a ORDER BY z LIMIT 1) FROM t;
SELECT id, (SELECT min(z) FROM u WHERE x = a) FROM t;

SELECT id, CASE WHEN a IS NULL THEN 'r' WHEN id IN (SELECT a FROM t) THEN 'i' ELSE 'l' END FROM t;
SELECT id, CASE WHEN a IS NULL THEN 'r' WHEN id NOT IN (SELECT a FROM t WHERE a IS NOT NULL) THEN 'l' ELSE 'i' END FROM t;

SELECT DISTINCT l.id, CASE WHEN r.id IS NULL THEN 0 ELSE 1 END FROM t l LEFT JOIN t r ON r.a = l.id;
SELECT id, CASE WHEN EXISTS (SELECT 1 FROM t r WHERE r.a = l.id) THEN 1 ELSE 0 END FROM t l;

SELECT s || 'a' || 'b' FROM t;
SELECT s || 'ab' FROM t;

SELECT id FROM t WHERE s = 'ab' AND s LIKE 'a%';
SELECT id FROM t WHERE s = 'ab';

SELECT id FROM t WHERE a + b > c AND a + c > b;
SELECT id FROM t WHERE NOT (c >= b + a OR b - c >= a);

SELECT a, count(DISTINCT b) FROM t GROUP BY a HAVING count(DISTINCT b) = (SELECT count(*) FROM u);
SELECT a, count(b) FROM (SELECT DISTINCT a, b FROM t) s GROUP BY a HAVING count(b) = (SELECT count(DISTINCT id) FROM u);

SELECT a, x, sum(c) FROM t, u GROUP BY a, x;
SELECT a, x, n * k FROM (SELECT a, sum(c) n FROM t GROUP BY a) g, (SELECT x, count(*) k FROM u GROUP BY x) h;

SELECT id, sum(c) OVER (ORDER BY id) FROM t;
SELECT id, sum(c) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) FROM t;

SELECT id, rank() OVER (ORDER BY id) FROM t;
SELECT id, row_number() OVER (ORDER BY id, c) FROM t;

SELECT id, avg(c) OVER (PARTITION BY a ORDER BY id) FROM t;
SELECT id, sum(c) OVER (PARTITION BY a ORDER BY id) * 1.0 / count(*) OVER (PARTITION BY a ORDER BY id) FROM t;

SELECT id, r1, sum(c) OVER (ORDER BY b) FROM (SELECT *, rank() OVER (ORDER BY a) r1 FROM t) s;
SELECT id, rank() OVER (ORDER BY a), sum(c) OVER (ORDER BY b) FROM t;

SELECT a, rank() OVER (PARTITION BY b, b ORDER BY c) FROM t WHERE b = 1;
SELECT a, rank() OVER (ORDER BY c) FROM t WHERE b = 1;

SELECT a FROM t JOIN u ON x = a WHERE y = 1 OR y = 2 ORDER BY x;
SELECT a FROM u JOIN t ON x = a AND y BETWEEN 1 AND 2 ORDER BY a;

SELECT id FROM t WHERE f IS NOT FALSE;
SELECT id FROM t WHERE f OR f IS NULL;

SELECT id FROM t WHERE a = b OR (a IS NULL AND b IS NULL);
SELECT id FROM t WHERE a IS NOT DISTINCT FROM b;

SELECT id FROM t WHERE substring(s, 1, 2) IN ('ab', 'c_');
SELECT id FROM t WHERE s LIKE 'ab%' OR substring(s, 1, 2) = 'c_';

SELECT sum(c * (1 - id)) FROM t;
SELECT CASE WHEN count(*) = 0 THEN NULL ELSE coalesce(sum(c * (1 - id)), 0) END FROM t;

SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE x = a AND y <> b);
SELECT t.id FROM t JOIN (SELECT DISTINCT k.a, k.b FROM u, (SELECT DISTINCT a, b FROM t) k WHERE x = k.a AND y <> k.b) m ON m.a = t.a AND m.b = t.b;

SELECT q FROM t JOIN v ON p = a WHERE c > 0 AND NOT EXISTS (SELECT 1 FROM t r WHERE r.b = t.b AND r.c <> q);
SELECT v.q FROM t JOIN v ON p = a LEFT JOIN (SELECT k.b, k.q, min(1) AS hit FROM t r, (SELECT DISTINCT b, q FROM t JOIN v ON p = a WHERE c > 0) k WHERE r.b = k.b AND r.c <> k.q GROUP BY k.b, k.q) m ON m.b = t.b AND m.q = v.q WHERE c > 0 AND hit IS NULL;

SELECT sum(c - c) FROM t;
SELECT CASE WHEN count(*) > 0 THEN 0 END FROM t;

SELECT id FROM t WHERE nullif(a, 0) <= b;
SELECT id FROM t WHERE a <> 0 AND a <= b;

SELECT t.id, y FROM t JOIN u ON nullif(a, 0) = x;
SELECT t.id, y FROM t JOIN u ON a = x WHERE a <> 0;

SELECT id FROM t WHERE nullif(a, 0) <> b;
SELECT id FROM t WHERE a <> 0 AND a <> b;

SELECT CASE WHEN s IS NULL THEN 'none' ELSE s END FROM t GROUP BY 1;
SELECT DISTINCT coalesce(s, 'none') FROM t;

SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE x = a GROUP BY y HAVING count(*) > 1);
SELECT id FROM t WHERE a IN (SELECT x FROM u GROUP BY x, y HAVING count(*) > 1);

SELECT CAST(CAST(d AS TIMESTAMP) AS DATE) FROM t;
SELECT d FROM t;

SELECT least(id, c) FROM t;
SELECT CASE WHEN id < c THEN id ELSE c END FROM t;

SELECT abs(n) FROM (SELECT abs(a) AS n FROM t) s;
SELECT abs(a) FROM t;

SELECT lower(n) FROM (SELECT upper(s) AS n FROM t) s;
SELECT lower(s) FROM t;

SELECT id FROM t WHERE (a = 1 OR b = 2) IS NOT NULL;
SELECT id FROM t WHERE a = 1 OR b = 2 OR (a IS NOT NULL AND b IS NOT NULL);

SELECT sum(CAST(c > 0 AS INTEGER)) FROM t;
SELECT sum(CASE WHEN c > 0 THEN 1 ELSE 0 END) FROM t;

SELECT a FROM (SELECT a FROM t INTERSECT ALL SELECT x FROM u) s WHERE a > 1;
SELECT a FROM t WHERE a > 1 INTERSECT ALL SELECT x FROM u WHERE x > 1;

SELECT a FROM (SELECT a FROM t EXCEPT ALL SELECT x FROM u) s WHERE a > 1;
SELECT a FROM t WHERE a > 1 EXCEPT ALL SELECT x FROM u WHERE x > 1;

SELECT a FROM (SELECT DISTINCT a FROM t UNION ALL SELECT DISTINCT x FROM u) s GROUP BY a HAVING count(*) = 2;
SELECT a FROM t INTERSECT SELECT x FROM u;

SELECT sum(n) FROM (SELECT a AS n FROM t UNION ALL SELECT NULL FROM u) AS s;
SELECT sum(a) FROM t;

SELECT id FROM t WHERE coalesce(a, b, 0) > 1;
SELECT id FROM t WHERE a > 1 OR (a IS NULL AND b > 1);

SELECT t.id FROM t LEFT JOIN u ON x = a WHERE NOT coalesce(y > 0, true);
SELECT t.id FROM t JOIN u ON x = a WHERE y <= 0;

SELECT a, sum(DISTINCT id), count(DISTINCT b) FROM t GROUP BY a;
SELECT a, sum(id), count(DISTINCT b) FROM t GROUP BY a;

SELECT id FROM t JOIN u USING (id) WHERE foo(CASE WHEN a > 0 THEN CASE WHEN b > 0 THEN c END END) = x;
SELECT id FROM t JOIN u USING (id) WHERE foo(CASE WHEN a > 0 AND b > 0 THEN c END) = x;

SELECT x FROM u WHERE x IN (SELECT coalesce(coalesce(a, b), c) FROM t);
SELECT x FROM u JOIN (SELECT DISTINCT coalesce(a, b, c) AS n FROM t) s ON n = x;

SELECT CASE WHEN a IS NULL THEN b ELSE a END FROM t UNION SELECT coalesce(a, b) FROM t;
SELECT DISTINCT coalesce(a, b) FROM t;

SELECT id FROM t WHERE c > ANY (SELECT x FROM u);
SELECT id FROM t WHERE c > (SELECT min(x) FROM u);

SELECT a FROM t WHERE id = (SELECT max(id) FROM t);
SELECT a FROM (SELECT a FROM t ORDER BY id DESC LIMIT 1) g;

SELECT count(*) > 0 FROM t WHERE a > 1;
SELECT EXISTS (SELECT 1 FROM t WHERE a > 1);

SELECT z FROM u GROUP BY z HAVING min(id) > 1;
SELECT z FROM u EXCEPT SELECT z FROM u WHERE id <= 1;

SELECT c FROM t GROUP BY c HAVING min(id) >= 1 AND max(id) <= 3;
SELECT DISTINCT c FROM t WHERE c NOT IN (SELECT c FROM t WHERE id NOT BETWEEN 1 AND 3);

SELECT c FROM t GROUP BY c HAVING count(*) FILTER (WHERE a = 1) > 0 AND count(*) FILTER (WHERE a = 2) = 0;
SELECT DISTINCT c FROM t WHERE a = 1 AND c NOT IN (SELECT c FROM t WHERE a = 2);

SELECT c FROM t GROUP BY c HAVING max(CASE WHEN f THEN 1 ELSE 0 END) = 1;
SELECT DISTINCT c FROM t WHERE f;

SELECT max(2 * a + 1), min(-b) FROM t;
SELECT 2 * max(a) + 1, -max(b) FROM t;

SELECT id FROM t WHERE a IN (SELECT x FROM u) OR a IN (SELECT p FROM v);
SELECT id FROM t WHERE a IN (SELECT x FROM u UNION SELECT p FROM v);

SELECT id FROM t WHERE a IN (SELECT x FROM u) AND a IN (SELECT p FROM v);
SELECT id FROM t WHERE a IN (SELECT x FROM u INTERSECT SELECT p FROM v);

SELECT id FROM t WHERE a IN (SELECT x FROM u WHERE y = 1) OR a IN (SELECT x FROM u WHERE z = 2);
SELECT id FROM t WHERE a IN (SELECT x FROM u WHERE y = 1 OR z = 2);

SELECT id, a FROM t WHERE f UNION SELECT t.id, a FROM t JOIN u ON x = t.id;
SELECT id, a FROM t WHERE f OR id IN (SELECT x FROM u);

SELECT coalesce(t.id, u.id) FROM t FULL JOIN u ON t.id = u.id;
SELECT id FROM t UNION SELECT id FROM u;

SELECT DISTINCT c, b FROM t WHERE (c, b) IN (SELECT c, max(b) FROM t GROUP BY c);
SELECT c, max(b) FROM t GROUP BY c HAVING max(b) IS NOT NULL;

SELECT c, id FROM t WHERE NOT EXISTS (SELECT 1 FROM t o WHERE o.c = t.c AND o.id < t.id);
SELECT c, min(id) FROM t GROUP BY c;

SELECT id FROM t WHERE c NOT IN (SELECT c FROM t GROUP BY c HAVING count(*) > 1);
SELECT id FROM t WHERE c IN (SELECT c FROM t GROUP BY c HAVING count(*) = 1);

SELECT id FROM t WHERE EXISTS (SELECT 1 FROM t o WHERE o.c = t.c AND o.id <> t.id);
SELECT id FROM t WHERE c IN (SELECT c FROM t GROUP BY c HAVING count(*) > 1);

SELECT c, count(*), count(*) FILTER (WHERE f) FROM t GROUP BY c;
SELECT c, n, coalesce(k, 0) FROM (SELECT c, count(*) n FROM t GROUP BY c) g LEFT JOIN (SELECT c, count(*) k FROM t WHERE f GROUP BY c) h USING (c);

SELECT id, (SELECT sum(z) FROM u WHERE x = a AND y = 1), (SELECT sum(z) FROM u WHERE x = a AND y = 2) FROM t;
SELECT t.id, sum(CASE WHEN y = 1 THEN z END), sum(CASE WHEN y = 2 THEN z END) FROM t LEFT JOIN u ON x = a GROUP BY t.id;

SELECT t.id, count(DISTINCT y), count(DISTINCT q) FROM t LEFT JOIN u ON x = a LEFT JOIN v ON p = b GROUP BY t.id;
SELECT id, (SELECT count(DISTINCT y) FROM u WHERE x = a), (SELECT count(DISTINCT q) FROM v WHERE p = b) FROM t;

SELECT id, a FROM t JOIN (SELECT id FROM t ORDER BY b, id LIMIT 2 OFFSET 1) g USING (id) ORDER BY b, id;
SELECT * FROM (SELECT id, a FROM t ORDER BY b, id LIMIT 2 OFFSET 1) g;

SELECT id, n FROM (SELECT id, row_number() OVER (ORDER BY id) n FROM t) g WHERE n BETWEEN 2 AND 3;
SELECT id, row_number() OVER (ORDER BY id) + 1 FROM (SELECT id FROM t ORDER BY id LIMIT 2 OFFSET 1) g;

SELECT a, c FROM (SELECT a, c, row_number() OVER (PARTITION BY a ORDER BY c) n FROM t) g WHERE n = 1;
SELECT a, min(c) FROM t GROUP BY a;

SELECT a, y FROM t, LATERAL (SELECT y FROM u WHERE x = a ORDER BY id LIMIT 2) g;
SELECT a, y FROM t JOIN (SELECT x, y, row_number() OVER (PARTITION BY x ORDER BY id) n FROM u) g ON x = a AND n <= 2;

SELECT id, rank() OVER (ORDER BY c DESC) FROM t;
SELECT id, 1 + (SELECT count(*) FROM t o WHERE o.c > t.c) FROM t;

SELECT id, dense_rank() OVER (ORDER BY c) FROM t;
SELECT id, 1 + (SELECT count(DISTINCT c) FROM t o WHERE o.c < t.c) FROM t;

SELECT id, sum(a) OVER (ORDER BY c) FROM t;
SELECT id, (SELECT sum(a) FROM t o WHERE o.c <= t.c) FROM t;

SELECT id, first_value(b) OVER (PARTITION BY a ORDER BY b) FROM t;
SELECT id, min(b) OVER (PARTITION BY a) FROM t;

SELECT abs(a), sign(b) FROM t;
SELECT CASE WHEN a >= 0 THEN a ELSE -a END, CASE WHEN b > 0 THEN 1 WHEN b = 0 THEN 0 WHEN b < 0 THEN -1 END FROM t;

SELECT greatest(a, b) FROM t;
SELECT CASE WHEN a >= b OR b IS NULL THEN a ELSE b END FROM t;

SELECT s LIKE 'ab%', s LIKE '%ab', s LIKE '%ab%' FROM t;
SELECT starts_with(s, 'ab'), right(s, 2) = 'ab', position('ab' IN s) > 0 FROM t;

SELECT t.id, count(DISTINCT y), sum(z) FROM t LEFT JOIN u ON x = a AND y > 0 GROUP BY t.id;
SELECT id, (SELECT count(DISTINCT y) FROM u WHERE x = a AND y > 0), (SELECT sum(z) FROM u WHERE x = a AND y > 0) FROM t;

SELECT t.id, count(DISTINCT y) FROM t LEFT JOIN u ON x = a GROUP BY t.id;
SELECT id, (SELECT count(DISTINCT y) FROM u WHERE x = a) FROM t;
