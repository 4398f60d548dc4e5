SELECT test_code, count(*) AS tests, count(*) FILTER (WHERE abnormal) AS abnormal
FROM lab_results
WHERE EXTRACT(YEAR FROM collected_at) = 2025 AND EXTRACT(MONTH FROM collected_at) = 3
GROUP BY test_code
ORDER BY test_code;
