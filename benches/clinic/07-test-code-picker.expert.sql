WITH RECURSIVE codes AS (
    (SELECT test_code FROM lab_results ORDER BY test_code LIMIT 1)
    UNION ALL
    SELECT n.test_code
    FROM codes c
    CROSS JOIN LATERAL (SELECT l.test_code FROM lab_results l WHERE l.test_code > c.test_code ORDER BY l.test_code LIMIT 1) n
)
SELECT c.test_code,
       (SELECT min(l.collected_at) FROM lab_results l WHERE l.test_code = c.test_code) AS first_used,
       (SELECT max(l.collected_at) FROM lab_results l WHERE l.test_code = c.test_code) AS last_used
FROM codes c
ORDER BY c.test_code;
