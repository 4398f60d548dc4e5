SELECT p.id, p.last_name, l.test_code, l.value, l.collected_at
FROM patients p
CROSS JOIN LATERAL (SELECT r.test_code, r.value, r.collected_at
                    FROM lab_results r
                    WHERE r.patient_id = p.id
                    ORDER BY r.collected_at DESC, r.id DESC
                    LIMIT 1) l
WHERE p.allergies @> ARRAY['latex']
ORDER BY p.id;
