SELECT test_code, count(*) AS tests, count(*) FILTER (WHERE abnormal) AS abnormal
FROM lab_results
WHERE collected_at >= timestamp '2025-03-01' AND collected_at < timestamp '2025-04-01'
GROUP BY test_code
ORDER BY test_code;
