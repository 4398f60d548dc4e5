SELECT l.patient_id, l.collected_at, l.value,
       l.value - lag(l.value) OVER (PARTITION BY l.patient_id ORDER BY l.collected_at, l.id) AS change
FROM lab_results l
WHERE l.test_code = 'GLU'
  AND l.patient_id IN (SELECT id FROM patients WHERE primary_doctor_id = 45 AND home_clinic_id = 6)
ORDER BY l.patient_id, l.collected_at, l.id;
