WITH readings AS (
    SELECT l.*, row_number() OVER (PARTITION BY l.patient_id ORDER BY l.collected_at, l.id) AS seq
    FROM lab_results l
    WHERE l.test_code = 'GLU'
)
SELECT cur.patient_id, cur.collected_at, cur.value, cur.value - prev.value AS change
FROM readings cur
LEFT JOIN readings prev ON prev.patient_id = cur.patient_id AND prev.seq = cur.seq - 1
WHERE cur.patient_id IN (SELECT id FROM patients WHERE primary_doctor_id = 45 AND home_clinic_id = 6)
ORDER BY cur.patient_id, cur.seq;
