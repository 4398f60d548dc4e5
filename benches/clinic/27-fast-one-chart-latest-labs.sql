SELECT test_code, value, collected_at
FROM (SELECT l.*, row_number() OVER (PARTITION BY test_code ORDER BY collected_at DESC, id DESC) AS rn
      FROM lab_results l WHERE patient_id = 2207) t
WHERE rn = 1
ORDER BY test_code;
