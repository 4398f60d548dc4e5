SELECT p.id, p.last_name, l.test_code, l.value, l.collected_at
FROM patients p
JOIN (SELECT DISTINCT ON (patient_id) patient_id, test_code, value, collected_at
      FROM lab_results
      ORDER BY patient_id, collected_at DESC, id DESC) l ON l.patient_id = p.id
WHERE 'latex' = ANY (p.allergies)
ORDER BY p.id;
