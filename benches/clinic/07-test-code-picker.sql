SELECT test_code, min(collected_at) AS first_used, max(collected_at) AS last_used
FROM lab_results
GROUP BY test_code
ORDER BY test_code;
